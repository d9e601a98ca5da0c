import shutil
from dataclasses import replace

import numpy as np
import pytest

from edge.errors import ConfigError, DataError
from edge.images import encode_image, read_image
from host_tools.calibration import softmax
from host_tools.datasets.loading import load_dataset
from host_tools.tactile.conditions import on_newest_gel, usual_force_n
from host_tools.tactile.cropping import fit_preprocessing
from host_tools.tactile.cross_fitting import CrossFitter
from host_tools.tactile.familiarity import fit_neighbours
from host_tools.tactile.findings import examine
from host_tools.tactile.quantization_cost import measure_cost
from host_tools.tactile.recipes import Warp, draw_view
from host_tools.tactile.settings import choose
from tests.support.imprints import write_dataset

LABELS = np.arange(120) % 3
GROUPS = (np.arange(120) // 3).astype(str)
SPLITS = [(np.arange(60), np.arange(60, 120)), (np.arange(60, 120), np.arange(60))]
STRENGTHS = 20


def embeddings(signal):
    """Four near copies of each sample, as views are."""
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(120, 1, 40)) + signal * np.eye(40)[LABELS, None]
    return (samples + rng.normal(0, 0.1, (120, 4, 40))).astype(np.float32)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("signal", "low", "high"), [(0, 0.2, 0.47), (7, 0.97, 1)])
def test_held_out_answers_find_a_signal_and_none_in_noise(signal, low, high):
    views = embeddings(signal)
    fitter = CrossFitter(views, LABELS, GROUPS, SPLITS, STRENGTHS)
    head, held_out = fitter.fit(fitter.probe(views), np.arange(120), 0)
    assert low <= np.mean(held_out.logits.argmax(axis=1) == held_out.labels) <= high
    assert np.mean(head.logits(views[:, 0]).argmax(axis=1) == LABELS) > 0.6


@pytest.mark.parametrize(("moved_by", "features"), [(0, STRENGTHS), (STRENGTHS, 40)])
def test_the_head_reads_the_correlations_only_where_they_help(moved_by, features):
    views = np.roll(embeddings(2), moved_by, axis=-1)
    fitter = CrossFitter(views, LABELS, GROUPS, SPLITS, STRENGTHS)
    head, held_out = fitter.fit(fitter.probe(views), np.arange(120), 0)
    assert head.features == features
    assert np.mean(held_out.logits.argmax(axis=1) == held_out.labels) > 0.6
    assert fit_neighbours(views, LABELS, GROUPS, head, STRENGTHS).features == STRENGTHS


def test_with_no_signal_the_probabilities_are_the_classes_frequencies():
    views, labels = embeddings(0), (np.arange(120) % 5 > 0).astype(int)
    fitter = CrossFitter(views, labels, GROUPS, SPLITS, STRENGTHS)
    _, held_out = fitter.fit(fitter.probe(views), np.arange(120), 0)
    probabilities = softmax(held_out.logits, held_out.fit_temperature())
    assert probabilities[:, 1].mean() == pytest.approx(0.8, abs=0.05)
    assert np.mean(probabilities[:, 1] > 0.5) > 0.97


def test_odd_logits_add_to_the_distance_of_a_frame():
    views = embeddings(7)
    fitter = CrossFitter(views, LABELS, GROUPS, SPLITS, STRENGTHS)
    head, _ = fitter.fit(fitter.probe(views), np.arange(120), 0)
    neighbours = fit_neighbours(views, LABELS, GROUPS, head, STRENGTHS)
    usual = neighbours.usual_logits[0]
    near, weak = neighbours.distances(views[[0, 0], 0], np.array([usual, usual / 5]))
    assert weak == pytest.approx(near + 0.4, abs=0.01)


def test_a_body_that_lost_its_signal_is_an_objection_and_rounding_is_not():
    exact = embeddings(6)
    assert measure_cost(exact, exact.round(1), LABELS, GROUPS, SPLITS).objection() is None
    assert (
        "lowers accuracy" in measure_cost(exact, embeddings(2), LABELS, GROUPS, SPLITS).objection()
    )


def test_a_picture_saved_again_in_another_group_joins_the_two(tmp_path):
    samples = load_dataset(write_dataset(tmp_path / "data"))
    samples[1].image.write_bytes(encode_image(read_image(samples[0].image), ".bmp"))
    joined, findings = examine(samples)
    assert findings.duplicates == [(str(samples[0].image), str(samples[1].image))]
    assert joined[0].group == joined[1].group
    assert len({sample.group for sample in joined}) == 11


def test_a_sitting_for_each_class_is_reported(tmp_path):
    mixed = examine(load_dataset(write_dataset(tmp_path / "mixed", groups=15)))[1]
    apart = examine(load_dataset(write_dataset(tmp_path / "apart", tints={"bars": 4})))[1]
    assert "say little" in mixed.lines()[1]
    assert "alone predict the label (100% right" in apart.lines()[1]


def test_frames_of_two_sizes_are_refused(tmp_path):
    samples = load_dataset(write_dataset(tmp_path / "data", groups=2))
    samples[2].image.write_bytes(encode_image(np.zeros((64, 64, 3), np.uint8)))
    with pytest.raises(DataError, match=r"rows-0-0.png: is 64 × 64, but .* is 128 × 96"):
        fit_preprocessing(samples)


def test_the_window_finds_the_imprints_without_references(tmp_path):
    for sample in load_dataset(write_dataset(tmp_path / "data")):
        (tmp_path / "classes" / sample.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(sample.image, tmp_path / "classes" / sample.label)
    preprocessing = fit_preprocessing(load_dataset(tmp_path / "classes"))
    left, _, width, _ = preprocessing.window
    assert not preprocessing.subtracts_reference
    assert left + width / 2 == pytest.approx(83, abs=5)


def test_force_and_gel_come_from_the_optional_columns(tmp_path):
    sample = load_dataset(write_dataset(tmp_path / "data", groups=1))[0]

    def having(column, *values):
        return [replace(sample, details={column: value}) for value in values]

    assert usual_force_n(having("force_n", "1,9", "2", "", "2.1")) == 2
    assert usual_force_n(having("force_n", "1", "2", "4")) is None
    with pytest.raises(DataError, match="force_n is 'nan'"):
        usual_force_n(having("force_n", "nan"))
    assert on_newest_gel(having("gel", "1", "2", "2")) == having("gel", "2", "2")


@pytest.mark.parametrize(
    ("recipe", "shares", "limits"),
    [
        ("clean", (0, 0), (0, 0)),
        ("blur", (0.5, 0), (256, 0)),
        ("noise", (0, 0.5), (0, 50)),
        ("robust", (0.5, 0.5), (32, 30)),
    ],
)
def test_recipes_degrade_as_often_and_as_much_as_stated(recipe, shares, limits):
    rng = np.random.default_rng(0)
    views = [draw_view(recipe, rng) for _ in range(1000)]
    sigmas = np.array([(view.degradation.blur, view.degradation.noise) for view in views])
    np.testing.assert_allclose((sigmas > 0).mean(axis=0), shares, atol=0.05)
    np.testing.assert_allclose(sigmas.max(axis=0), limits, rtol=0.05)
    assert 44 < max(abs(view.warp.turn_deg) for view in views) <= 45


def test_warps_mirror_and_turn_about_the_middle():
    crop = np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8)
    assert (Warp().apply(crop) == crop).all()
    assert (Warp(mirror=(-1, 1)).apply(crop) == crop[:, ::-1]).all()
    assert (Warp(turn_deg=90).apply(crop) == np.rot90(crop)).all()


@pytest.mark.parametrize(
    "options",
    [{"arch": "vgg"}, {"recipe": "IV"}, {"coverage": 90}, {"scratch": True, "weights": "a/b"}],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ConfigError, match=f"--{next(iter(options))}"):
        choose(**options)
