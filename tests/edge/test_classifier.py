import hashlib
import io
import json
import os
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.errors import ModelError
from edge.inference.classifier import Classifier
from edge.inference.model_file import DEMO_MODEL, MAX_BYTES, parse_model, read_model
from edge.simulation.contact import Contact
from edge.simulation.gel import Gel
from edge.simulation.phantom import LABELS, Phantom
from tests.support.models import bare_interpreter, write_model

DATA = DEMO_MODEL.read_bytes()
MODEL = read_model(DEMO_MODEL)


@pytest.fixture(scope="module")
def classifier():
    return Classifier.load(DEMO_MODEL)


@pytest.fixture(scope="module")
def presses():
    gel, rng = Gel(4321), np.random.default_rng(0)
    contacts = [
        (label, Contact(Phantom(label, geometry, "A-40", 4321)))
        for label in LABELS
        for geometry in range(1, 7)
    ]
    return [
        (label, gel.render(contact, contact.depth_mm(2), rng, 0), gel.render(None, 0, rng, 0))
        for label, contact in contacts
    ]


def with_card(fields):
    out = io.BytesIO(MODEL.network)
    with zipfile.ZipFile(io.BytesIO(DATA)) as old, zipfile.ZipFile(out, "a") as new:
        for name in old.namelist():
            new.writestr(name, json.dumps(fields) if name == "card.json" else old.read(name))
    return out.getvalue()


def test_the_demo_model_classifies_unseen_phantoms_on_an_unseen_gel(classifier, presses):
    answers = [classifier.classify(*frames).prediction for _, *frames in presses]
    right = [answer.label == label for answer, (label, *_) in zip(answers, presses, strict=True)]
    assert np.mean(right) >= 0.75


def test_a_bare_interpreter_gives_the_same_calibrated_probabilities(classifier, presses):
    answer = classifier.classify(*presses[0][1:])
    probabilities = bare_interpreter(DEMO_MODEL, answer.crop)
    assert probabilities.tolist() == list(answer.prediction.probabilities.values())
    weights = np.exp(answer.logits / classifier.card.temperature)
    np.testing.assert_allclose(probabilities, weights / weights.sum(), atol=1e-5)


def test_no_contact_and_the_wrong_force_are_retaken(classifier, presses):
    _, frame, reference = presses[0]
    assert "No contact" in classifier.classify(presses[1][2], reference).prediction.reason
    assert classifier.classify(frame, reference, 2.1).prediction.probabilities
    pressed_hard = classifier.classify(frame, reference, 2.9).prediction
    assert (pressed_hard.verdict, pressed_hard.probabilities) == ("retake", None)


def test_a_chequered_imprint_is_unfamiliar(classifier, presses):
    reference = presses[0][2]
    y, x = np.mgrid[:360, :480]
    frame = np.clip(reference + 45 * ((x // 24 + y // 24) % 2)[..., None], 0, 255).astype(np.uint8)
    assert classifier.classify(frame, reference).prediction.verdict == "unfamiliar"


def test_the_id_is_the_start_of_the_files_hash():
    for data in (DATA, with_card(MODEL.card.model_dump())):
        assert parse_model(data, "given").id == hashlib.sha256(data).hexdigest()[:12]


@pytest.mark.parametrize(
    ("bench", "cause"),
    [
        ({"real_camera": True}, "only on simulated"),
        ({"real_camera": False, "frame_size": (640, 480)}, "640 × 480"),
        ({"real_camera": False, "target_n": 1.0}, "target_n is 1 N"),
    ],
)
def test_a_bench_that_the_card_rules_out_is_refused(bench, cause):
    MODEL.card.check_bench(real_camera=False, frame_size=(480, 360), target_n=2.0)
    with pytest.raises(ModelError, match=cause):
        MODEL.card.check_bench(**bench)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "not a TFLite model"),
        (lambda: b"image,label\n", "not a TFLite model"),
        (lambda: MODEL.network, "no Palpa card"),
        (lambda: DATA[:-100], "cut short"),
        (lambda: DATA[:5000] + bytes([DATA[5000] ^ 1]) + DATA[5001:], "checksum"),
        (lambda: DATA + bytes(MAX_BYTES), "larger than"),
        (lambda: with_card({"format_version": 99, "new": 1}), "format version 99"),
        (lambda: with_card(MODEL.card.model_dump() | {"temperature": 0}), "temperature"),
    ],
)
def test_a_file_that_is_no_model_is_refused_with_its_cause(tmp_path, make, cause):
    (tmp_path / "given.tflite").write_bytes(make())
    with pytest.raises(ModelError, match=rf"given\.tflite: .*{cause}"):
        Classifier.load(tmp_path / "given.tflite")


def test_a_model_that_misses_its_known_answer_is_refused(tmp_path):
    path = write_model(tmp_path / "m.tflite", known_answer=[-x for x in MODEL.card.known_answer])
    with pytest.raises(ModelError, match="known answer"):
        Classifier.load(path)


def test_a_network_that_the_interpreter_rejects_is_refused():
    with pytest.raises(ModelError, match="cannot load"):
        Classifier(replace(MODEL, network=MODEL.network[:8] + bytes(64)))


@settings(max_examples=200)
@given(st.one_of(st.integers(-400, -1), st.integers(0, len(DATA) - 1)), st.integers(1, 255))
def test_a_changed_byte_is_refused_or_changes_nothing(position, change):
    data = bytearray(DATA)
    data[position] ^= change
    with suppress(ModelError):
        assert replace(parse_model(bytes(data), "fuzzed")).id == replace(MODEL).id


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=5,
)


@settings(max_examples=200)
@given(st.sampled_from(sorted(MODEL.card.model_dump())), JSON)
def test_any_value_in_the_card_is_refused_or_works(presses, field, value):
    with suppress(ModelError):
        model = parse_model(with_card(MODEL.card.model_dump() | {field: value}), "fuzzed")
        assert Classifier(model).classify(*presses[0][1:], 2.0).prediction.verdict


def test_models_loaded_side_by_side_leave_standard_error_open(capfd):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(Classifier, [MODEL] * 24))
    os.write(2, b"still here")
    assert "still here" in capfd.readouterr().err
