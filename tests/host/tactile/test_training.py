import json
import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
from ai_edge_litert.tools import flatbuffer_utils
from safetensors.numpy import save_file

from edge.errors import DataError, ModelError
from edge.inference.card import Card
from edge.inference.classifier import Classifier
from edge.inference.quality import QualityLimits
from edge.inference.runtime import Network
from host_tools.datasets.degradation import groups_a_to_d
from host_tools.datasets.loading import load_dataset, read_frames
from host_tools.tactile.conditions import with_references_alike, with_references_for
from host_tools.tactile.export import build_model, write_model
from host_tools.tactile.graph import with_head, with_logits_divided
from host_tools.tactile.head import Dense, Head, Stretch
from host_tools.tactile.overlap import without_training_groups
from host_tools.tactile.prediction import classify_samples
from host_tools.tactile.recalibration import recalibrate
from host_tools.tactile.run import load_run
from host_tools.tactile.settings import RESNET_18, Settings, choose
from host_tools.tactile.training import fit_encoder, train
from host_tools.tactile.weights import read_weights
from tests.support.imprints import write_dataset
from tests.support.models import bare_interpreter
from tests.support.programs import palpa


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder in which a user has trained and exported a model."""
    home = tmp_path_factory.mktemp("home")
    write_dataset(home / "seen", force_n=2.0, gel="gel-1")
    write_dataset(home / "new", seed=1, gel="gel-2")
    done = palpa("train", "seen", "-o", "run", "--arch", "tiny", "--epochs", 0, cwd=home)
    assert "12 held-out groups" in done.stdout
    assert "Classes: bars (6), rows (6)." in done.stdout
    assert "tensorflow" not in done.stderr.lower()
    assert not palpa("export", "run", "-o", "model.tflite", cwd=home).stderr
    return home


def test_predict_the_run_and_a_bare_interpreter_agree(home):
    samples, run = load_dataset(home / "new"), load_run(home / "run")
    lines = palpa("predict", home / "model.tflite", home / "new", "--json").stdout.splitlines()
    in_run = run.predictions(run.encoder.encode(samples, groups_a_to_d(len(samples))))[::4]
    for sample, line, expected in zip(samples, map(json.loads, lines), in_run, strict=True):
        assert (line["image"], line["verdict"]) == (str(sample.image), expected.verdict)
        assert line["probabilities"] == pytest.approx(expected.probabilities, abs=1e-3)
        assert line["prediction_set"][0] == sample.label
        crop = run.card.preprocessing.crop(*read_frames(sample))
        bare = bare_interpreter(home / "model.tflite", crop)
        assert bare.tolist() == list(line["probabilities"].values())


@pytest.mark.parametrize("stretch", [Stretch(), Stretch(0.25, 3.0)])
@pytest.mark.parametrize("correlations", [False, True])
def test_the_files_head_and_temperature_are_the_runs(home, stretch, correlations):
    run, rng = load_run(home / "run"), np.random.default_rng(0)
    (pooled,) = Network(run.encoder.int8_body).run(run.known_crop)
    strengths = run.neighbours.features
    assert len(pooled) - strengths == math.comb(12, 2)
    features = len(pooled) if correlations else strengths
    layers = (
        Dense(rng.standard_normal(shape, np.float32), rng.standard_normal(shape[1], np.float32))
        for shape in ((features, 8), (features + 8, 3))
    )
    head = Head(*layers, stretch)
    network = with_logits_divided(with_head(run.encoder.int8_body, head, 2.0, strengths), 1.5)
    _, logits, embedding = Network(network).run(run.known_crop)
    np.testing.assert_allclose(logits, head.logits(pooled) / 3, rtol=1e-3)
    np.testing.assert_allclose(embedding, pooled[:strengths], rtol=1e-5)


def test_no_mistakes_on_few_groups_do_not_make_the_model_certain(home):
    run = load_run(home / "run")
    assert run.card.metrics["clean_accuracy"] == 1
    samples = load_dataset(home / "new")
    answers = run.predictions(run.encoder.encode(samples, groups_a_to_d(len(samples))))
    assert np.mean([max(a.probabilities.values()) for a in answers if a.probabilities]) < 0.99


def test_the_card_knows_the_window_the_force_and_the_gel(home):
    card = Classifier.load(home / "model.tflite").card
    left, _, width, height = card.preprocessing.window
    assert left + width / 2 == pytest.approx(83, abs=4)
    assert 45 < width == height < 75
    assert (card.force_n, card.gels, card.simulated) == (2.0, ["gel-1"], False)


def test_every_convolution_is_a_plain_int8_one_and_some_are_dilated(home):
    model = flatbuffer_utils.read_model_from_bytearray(build_model(load_run(home / "run")).network)
    graph = model.subgraphs[0]
    names = [flatbuffer_utils.opcode_to_name(model, op.opcodeIndex) for op in graph.operators]
    assert not {"SPACE_TO_BATCH_ND", "CUSTOM"} & set(names)
    convolutions = [
        op for op, name in zip(graph.operators, names, strict=True) if name == "CONV_2D"
    ]
    types = {flatbuffer_utils.type_to_name(graph.tensors[op.inputs[1]].type) for op in convolutions}
    assert types == {"INT8"}
    assert {op.builtinOptions.dilationWFactor for op in convolutions} == {1, 2}


def test_the_int8_body_follows_the_float_one(home):
    encoder, samples = load_run(home / "run").encoder, load_dataset(home / "new")[:2]
    rough, exact = (encoder.encode(samples, groups_a_to_d(2), int8).embeddings for int8 in (1, 0))
    assert np.abs(rough - exact).mean() < 0.03 * exact.mean()


def test_a_model_without_references_still_uses_one_to_find_an_empty_gel(home):
    model = Classifier.load(home / "model.tflite").model
    card, limits = model.card, model.card.thresholds
    changes = {
        "preprocessing": card.preprocessing.model_copy(update={"subtracts_reference": False}),
        "thresholds": limits.model_copy(
            update={"quality": QualityLimits(min_contact=0, min_sharpness=0)}
        ),
    }
    classifier = Classifier(replace(model, card=card.model_copy(update=changes)))
    pressed, other = load_dataset(home / "new")[:2]
    empty = replace(pressed, image=other.reference)
    answers = classify_samples(classifier.model, [pressed, empty, replace(empty, reference=None)])
    assert [each.prediction.verdict == "retake" for each in answers] == [False, True, False]


def test_a_class_left_out_of_training_is_unfamiliar(home, tmp_path):
    classifier = Classifier.load(home / "model.tflite")
    for sample in load_dataset(write_dataset(tmp_path / "dots", ["dots"], groups=3)):
        assert classifier.classify(*read_frames(sample)).prediction.verdict == "unfamiliar"


def test_recalibration_changes_only_the_temperature_and_needs_no_tensorflow(home, tmp_path):
    manifest = shutil.copytree(home / "new", tmp_path / "new") / "manifest.csv"
    manifest.write_text(manifest.read_text().replace(",bars,", ",Rows,", 2))
    (tmp_path / "tensorflow.py").write_text("raise ImportError")
    without = {"PYTHONPATH": str(tmp_path)}
    palpa("recalibrate", home / "model.tflite", manifest, "-o", tmp_path / "2.tflite", env=without)

    old, new = Classifier.load(home / "model.tflite"), Classifier.load(tmp_path / "2.tflite")
    assert new.card.temperature > 1.2 * old.card.temperature
    assert (new.card.recalibrated_from, new.card.gels) == (old.id, ["gel-2"])
    assert without_training_groups(new.card, load_dataset(manifest))[1].seen_in_recalibration == 12
    before, after = (each.classify(*read_frames(load_dataset(manifest)[0])) for each in (old, new))
    np.testing.assert_allclose(after.logits, before.logits, atol=1e-3)
    assert max(after.prediction.probabilities.values()) < max(
        before.prediction.probabilities.values()
    )


def test_new_presses_of_trained_groups_cannot_raise_the_confidence(home):
    model = Classifier.load(home / "model.tflite").model
    hot = model.card.temperature * 5
    cautious = replace(
        model,
        network=with_logits_divided(model.network, 5),
        card=model.card.model_copy(
            update={"temperature": hot, "known_answer": [x / 5 for x in model.card.known_answer]}
        ),
    )
    new = load_dataset(home / "new")
    again = [replace(each, group=each.group.replace("-1-", "-0-")) for each in new]
    assert recalibrate(Classifier(cautious), new, "store").model.card.temperature < hot / 2
    assert recalibrate(Classifier(cautious), again, "store").model.card.temperature == hot
    renamed = [*new, replace(load_dataset(home / "seen")[0], group=new[0].group)]
    assert recalibrate(Classifier(cautious), renamed, "store").model.card.temperature == hot


@pytest.mark.parametrize("change", [{"temperature": 1e308}, {"classes": ["\ud800", "rows"]}])
def test_a_card_whose_answers_could_not_be_published_is_invalid(home, change):
    with pytest.raises(ValueError, match=next(iter(change))):
        Card.model_validate(load_run(home / "run").card.model_dump() | change)


def test_recalibration_refuses_presses_that_cannot_support_it(home):
    classifier, new = Classifier.load(home / "model.tflite"), load_dataset(home / "new")
    for samples, cause in (
        (load_dataset(home / "seen"), "not trained on, and there are 0"),
        ([replace(each, label="bars") for each in new], "no new press is labelled 'rows'"),
        ([replace(each, label="V") for each in new], "labelled 'V'"),
        ([replace(each, details={"force_n": "0.5"}) for each in new], "force.*there are 0"),
    ):
        with pytest.raises(DataError, match=cause):
            recalibrate(classifier, samples, "store")


def test_export_fails_where_int8_ruined_the_body(home):
    run = load_run(home / "run")
    ruined = replace(run.cost, int8_accuracy=0.5, least_accuracy_loss=0.3)
    with pytest.raises(ModelError, match=r"int8 lowers accuracy .* to 50.0%"):
        build_model(replace(run, cost=ruined))


def test_export_never_replaces_a_file_that_is_no_model_of_its_own(home, tmp_path):
    model = build_model(load_run(home / "run"))
    (tmp_path / "other.tflite").write_bytes(model.network)
    for path in (home / "seen" / "manifest.csv", tmp_path / "other.tflite"):
        with pytest.raises(ModelError, match="not a model"):
            write_model(model, path)


def test_recalibration_never_replaces_its_input(home):
    done = palpa("recalibrate", "model.tflite", "new", "-o", "./model.tflite", cwd=home, status=2)
    assert "the model itself" in done.stderr


def test_presses_without_a_reference_never_cost_a_class(home):
    samples, card = load_dataset(home / "new"), load_run(home / "run").card
    mixed = [replace(each, reference=None) if each.label == "rows" else each for each in samples]
    with pytest.raises(DataError, match="no press of the class 'rows' has a reference"):
        with_references_alike(mixed)
    assert with_references_for(card, mixed[4:]) == samples[4:6]


def test_a_damaged_or_newer_run_is_refused(home, tmp_path):
    folder = shutil.copytree(home / "run", tmp_path / "run")
    (folder / "arrays.npz").write_bytes((folder / "arrays.npz").read_bytes()[:9999])
    with pytest.raises(DataError, match="damaged"):
        load_run(folder)
    (folder / "run.json").write_text('{"format_version": 7}')
    with pytest.raises(DataError, match="format version 7"):
        load_run(folder)


def test_an_image_alone_needs_a_reference(home):
    command = ("predict", "model.tflite", "new/bars-1-0.png")
    refusal = palpa(*command, cwd=home, status=1).stderr
    assert "bars-1-0.png: the model subtracts a reference" in refusal
    done = palpa(*command, "--reference", "new/bars-1-0-reference.png", "--json", cwd=home)
    assert json.loads(done.stdout)["prediction_set"][0] == "bars"
    assert not done.stderr


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.unlink(), "does not exist"),
        (lambda path: path.write_bytes(path.read_bytes()[:99]), "cannot be decoded"),
    ],
)
def test_a_bad_image_stops_training_with_one_message_and_no_output(tmp_path, spoil, cause):
    write_dataset(tmp_path / "data", groups=2)
    spoil(tmp_path / "data" / "rows-0-1.png")
    (message,) = palpa("train", "data", "-o", "run", cwd=tmp_path, status=1).stderr.splitlines()
    assert "rows-0-1.png" in message
    assert cause in message
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_a_trained_body_resumes_and_is_calibrated_on_groups_it_never_saw(tmp_path, monkeypatch):
    from host_tools.tactile import body

    samples = load_dataset(write_dataset(tmp_path / "data", groups=3))
    settings = choose("clean", "tiny", epochs=8)
    keep, kept = body._keep, []

    def keep_then_interrupt_once(model, epochs, path):
        keep(model, epochs, path)
        kept.append(epochs)
        if len(kept) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(body, "_keep", keep_then_interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        train(samples, settings, checkpoints=tmp_path / "checkpoints")
    run = train(samples, settings, checkpoints=tmp_path / "checkpoints")
    assert kept == [4, 8]
    assert len(run.encoder.trained_groups) == 4
    assert set(run.held_out.groups) == {s.group for s in samples} - run.encoder.trained_groups


def test_weights_that_do_not_fit_are_refused_by_name(home, tmp_path):
    samples, path = load_dataset(home / "seen"), tmp_path / "w.safetensors"
    path.write_text("not weights")
    with pytest.raises(ModelError, match=r"w\.safetensors: cannot be read"):
        fit_encoder(samples, choose(weights=str(path)))
    save_file({"conv1.weight": np.float32([np.nan])}, path)
    with pytest.raises(ModelError, match=r"conv1\.weight holds NaN"):
        read_weights(str(path))
    save_file({"conv1.weight": np.zeros((8, 3, 7, 7), np.float32)}, path)
    with pytest.raises(ModelError, match=r"w\.safetensors: its tensors do not fit"):
        fit_encoder(samples, choose(weights=str(path)))


def test_the_default_model_tells_real_surfaces_apart(reference_data):
    try:
        read_weights(RESNET_18)
    except ModelError as error:
        pytest.skip(str(error))
    surfaces = reference_data / "gelsight_textures"
    run = train(load_dataset(surfaces / "train.csv")[::8], Settings())
    classifier, test = Classifier(build_model(run)), load_dataset(surfaces / "test.csv")
    answers = [classifier.classify(*read_frames(sample)).logits.argmax() for sample in test]
    assert np.mean(np.array(run.classes)[answers] == [sample.label for sample in test]) >= 0.9
