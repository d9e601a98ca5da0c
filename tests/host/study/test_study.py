"""A real study and evaluation, of a small untrained network on gratings that it can tell apart."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

from edge.errors import DataError, ModelError
from edge.images import encode_image
from edge.tables import read_table, write_table
from host_tools.calibration.files import read_outputs
from host_tools.datasets.loading import load_dataset
from host_tools.reports import evaluation_report
from host_tools.reports.study_report import cautions, write_study_report
from host_tools.tactile import evaluate as evaluating
from host_tools.tactile import study as studying
from host_tools.tactile.export import build_model, write_model
from host_tools.tactile.overlap import Overlap
from host_tools.tactile.run import load_run
from host_tools.tactile.settings import Settings
from host_tools.tactile.study import Design, run_study
from tests.support.programs import palpa

pytestmark = [pytest.mark.xdist_group("study"), pytest.mark.filterwarnings("error:.*layout")]

DESIGN = Design(Settings(arch="tiny", weights=None, coverage=0.7), ["clean", "robust"])
CLASSES = ["<i>across</i>", "down $5"]


def write_gratings(folder):
    """Two classes of five specimens, each pressed twice."""
    rng = np.random.default_rng(0)
    folder.mkdir()
    (folder / "gel.png").write_bytes(encode_image(np.full((48, 64, 3), 120, np.uint8)))
    rows = []
    for axis, specimen, angle in np.ndindex(2, 5, 2):
        waves = np.sin(np.indices((48, 64))[1 - axis] * rng.uniform(0.4, 0.6) + rng.uniform(0, 6))
        frame = 120 + (waves * (20 + 40 * axis))[..., None] + rng.normal(0, 2, (48, 64, 3))
        name = f"{axis}{specimen}{angle}.png"
        (folder / name).write_bytes(encode_image(frame.astype(np.uint8)))
        rows.append([name, CLASSES[axis], f"{axis}-{specimen}", "gel.png", 45 * angle])
    columns = ["image", "label", "group", "reference", "angle_deg"]
    write_table(folder / "manifest.csv", columns, rows)
    return load_dataset(folder)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("study")


@pytest.fixture(scope="module")
def samples(root):
    return write_gratings(root / "data")


@pytest.fixture(scope="module")
def study(root, samples):
    done = run_study(samples, DESIGN, root / "study", 15, print)
    write_study_report(done, root / "data", root / "study")
    return done


@pytest.fixture(scope="module")
def run(root, study):
    return load_run(root / "study/split-1/robust/run")


def test_no_tested_group_was_trained_on(study, run):
    tested = {sample.group for sample in study.trials["robust"].samples}
    assert len(tested) == 2
    assert len(set(run.held_out.groups)) == 8
    assert tested.isdisjoint(run.held_out.groups)


def test_figures_can_be_recomputed_from_the_predictions(root, study):
    metrics = json.loads((root / "study/metrics.json").read_text())
    assert list(metrics) == DESIGN.recipes
    assert metrics["robust"]["test_groups"]["A"]["after"]["accuracy"] == 1
    table = read_table(root / "study/predictions.csv", ["recipe"])
    for recipe, figures in metrics.items():
        rows = [row for row in table.rows if row["recipe"] == recipe]
        assert [row["test_group"] for row in rows] == list("ABCD" * 4)
        logits = np.array([[float(cell) for cell in list(row.cells.values())[-2:]] for row in rows])
        answered = np.array([row["verdict"] != "retake" for row in rows])
        right = logits.argmax(axis=1) == [CLASSES.index(row["label"]) for row in rows]
        confidence = 1 / (1 + np.exp(-np.ptp(logits, axis=1) / figures["temperature"]))
        assert figures["after"]["accuracy"] == pytest.approx(np.mean(right & answered))
        assert figures["after"]["confidence"] == pytest.approx(np.mean(confidence * answered))
        assert len(figures["cross_validation"]["fold_accuracies"]) == 4
        assert list(figures["breakdown"]["angle"]) == ["0", "45"]


def test_every_file_that_the_page_links_exists(root, study):
    page = (root / "study/report.html").read_text()
    links = re.findall(r'href="((?:tables|figures)/[^"]+)"', page)
    assert {"tables/calibration.tex", "figures/sweeps.pdf", "figures/reliability.svg"} <= set(links)
    assert all((root / "study" / link).stat().st_size for link in links)
    assert "<i>" not in page


def test_command_resumes_and_gives_the_same_report(root, study, tmp_path):
    folder = shutil.copytree(root / "study", tmp_path / "study")
    (folder / "report.html").unlink()
    shutil.rmtree(folder / "split-1/robust")
    (folder / "split-1/clean/tested.npz").write_bytes(b"PK cut short")
    options = ["--arch", "tiny", "--epochs", 0, "--coverage", 0.7, "--recipes", "clean,robust"]
    done = palpa("study", root / "data", "-o", folder, *options)
    assert "clean (done before)" in done.stderr
    assert "robust (done before)" not in done.stderr
    assert (folder / "report.html").read_bytes() == (root / "study/report.html").read_bytes()


def test_another_study_is_never_resumed(root, samples, study):
    for other_samples, design, cause in [
        (samples[1:], DESIGN, "dataset"),
        (samples, replace(DESIGN, random_split=True), "random_split"),
        (samples, replace(DESIGN, settings=replace(DESIGN.settings, seed=1)), "seed"),
    ]:
        with pytest.raises(DataError, match=f"differs in: {cause}"):
            run_study(other_samples, design, root / "study", 15, print)
    with pytest.raises(DataError, match="holds files but no study"):
        run_study(samples, DESIGN, root / "data", 15, print)


@pytest.fixture
def trained_on(monkeypatch, run):
    """The images of each training, which is replaced by one that was done before."""
    trainings = []

    def train(samples, *_):
        trainings.append({sample.image for sample in samples})
        return run

    monkeypatch.setattr(studying, "train", train)
    return trainings


def test_all_folds_test_each_image_once_and_keep_twins_together(samples, trained_on, tmp_path):
    twin = replace(
        samples[0], image=shutil.copy(samples[0].image, tmp_path / "twin.png"), group="x"
    )
    design = replace(DESIGN, recipes=["robust"], all_folds=True)
    done = run_study([*samples, twin], design, tmp_path / "study", 15, print)
    trial = done.trials["robust"]
    images = {sample.image for sample in done.samples}
    assert len(trial.samples) == len({sample.image for sample in trial.samples}) == 21
    assert sorted(each for seen in trained_on for each in images - seen) == sorted(images)
    assert all((twin.image in seen) == (samples[0].image in seen) for seen in trained_on)
    assert trial.sweep[0].accuracy.value == 1


def test_random_split_parts_groups_and_says_so(samples, trained_on, tmp_path):
    design = replace(DESIGN, recipes=["robust"], random_split=True)
    done = run_study(samples, design, tmp_path, 15, print)
    seen = {sample.group for sample in samples if sample.image in trained_on[0]}
    assert seen & {sample.group for sample in done.trials["robust"].samples}
    assert "random split" in " ".join(cautions(done))
    with pytest.raises(ModelError, match="--random-split"):
        build_model(load_run(tmp_path / "split-1" / "robust" / "run"))


def test_random_split_needs_no_groups_and_keeps_twins_together(samples, trained_on, tmp_path):
    twins = [replace(each, group=each.label) for each in samples[::2] * 2]
    design = replace(DESIGN, recipes=["robust"], random_split=True)
    done = run_study(twins, design, tmp_path, 15, print)
    assert trained_on[0].isdisjoint(each.image for each in done.trials["robust"].samples)


def test_one_twin_does_not_hide_that_groups_are_missing(samples, trained_on, tmp_path):
    twin = replace(
        samples[0], image=shutil.copy(samples[0].image, tmp_path / "twin.png"), label=CLASSES[1]
    )
    alone = [replace(each, group=str(each.image)) for each in [*samples, twin]]
    done = run_study(alone, replace(DESIGN, recipes=["robust"]), tmp_path / "study", 15, print)
    assert "Each image is its own group" in " ".join(cautions(done))
    assert "another label than their twin" in " ".join(cautions(done))


def test_references_that_give_the_label_away_head_the_report(study):
    confounded = replace(study, findings=replace(study.findings, reference_accuracy=0.97))
    assert "references alone" not in " ".join(cautions(study))
    assert "references alone predict the label" in cautions(confounded)[0]


def test_a_press_at_another_force_is_a_retake_as_on_the_pi(samples, run, tmp_path, monkeypatch):
    at_2_n = replace(run, card=run.card.model_copy(update={"force_n": 2.0}))
    monkeypatch.setattr(studying, "train", lambda *_: at_2_n)
    forces = [replace(each, details={"force_n": "21"[i % 2]}) for i, each in enumerate(samples)]
    done = run_study(forces, replace(DESIGN, recipes=["robust"]), tmp_path, 15, print)
    assert list(done.trials["robust"].answers.verdicts[:, 0] == "retake") == [False, True] * 2


def test_a_study_that_cannot_start_leaves_nothing(samples, tmp_path):
    small = tmp_path / "small.png"
    small.write_bytes(encode_image(np.zeros((40, 40, 3), np.uint8)))
    with pytest.raises((DataError, ModelError), match="40 × 40"):
        run_study(
            [replace(each, reference=small) for each in samples],
            DESIGN,
            tmp_path / "out",
            15,
            print,
        )
    assert not (tmp_path / "out").exists()


def test_calibration_refuses_to_pool_the_recipes(root, study):
    with pytest.raises(DataError, match="several networks"):
        read_outputs(root / "study/predictions.csv")


def test_too_few_groups_or_an_unknown_recipe(root, samples, tmp_path):
    with pytest.raises(DataError, match="has 2 group"):
        run_study(samples[6:], DESIGN, tmp_path / "out", 15, print)
    done = palpa("study", root / "data", "-o", tmp_path / "out", "--recipes", "sharp", status=2)
    assert "Choose from clean" in done.stderr
    assert not (tmp_path / "out").exists()


def test_exported_file_answers_as_its_run_did_in_the_study(study, run, tmp_path):
    studied = study.trials["robust"]
    done = evaluating.evaluate(build_model(run), studied.samples, tmp_path, bins=15, run=run)
    assert done.trial.answers.logits[:, 0] == pytest.approx(studied.answers.logits[:, 0], abs=1e-2)
    assert done.overlap == Overlap(0, 0, 0, 0)
    assert done.float_comparison.agreement.value > 0.8
    page = evaluation_report.write_evaluation_report(done, "model.tflite", tmp_path, tmp_path)
    assert "Same class" in page.read_text()


def test_evaluate_command_shows_mistakes_and_leaves_out_training_images(study, run, tmp_path):
    samples, tested = study.samples, study.trials["robust"].samples
    write_model(build_model(run), tmp_path / "model.tflite")
    rows = [[each.image, each.label.upper(), each.reference] for each in samples]
    rows[samples.index(tested[0])][1] = CLASSES[1]
    rows.append([samples[0].reference, CLASSES[0], samples[0].reference])
    write_table(tmp_path / "test.csv", ["image", "label", "reference"], rows)
    done = palpa("evaluate", "model.tflite", "test.csv", "-o", "out", "--clean", cwd=tmp_path)
    assert "Left out 16 image(s)" in done.stdout
    metrics = json.loads((tmp_path / "out/metrics.json").read_text())
    assert metrics["after"]["accuracy"] == pytest.approx(3 / 5)
    assert metrics["confusion"] == [[1, 0, 1], [1, 2, 0]]
    page = (tmp_path / "out/report.html").read_text()
    assert page.count("data:image/jpeg") == 1
    assert "down $5 taken for &lt;i&gt;across" in page


def test_evaluation_knows_other_presses_of_trained_specimens(study, run, tmp_path):
    tested = study.trials["robust"].samples
    seen = next(each for each in study.samples if each not in tested)
    pressed_again = replace(tested[0], group=seen.group)
    for samples, overlap, caution in [
        ([seen, pressed_again, tested[2]], Overlap(2, 0, 0, 0), "Left out 2"),
        ([seen, pressed_again], Overlap(0, 1, 0, 0), "trained on 1 of these 2"),
        ([pressed_again, tested[2]], Overlap(0, 0, 1, 0), "named like one of the training data"),
    ]:
        done = evaluating.evaluate(build_model(run), samples, tmp_path, bins=15, degrade=False)
        assert done.overlap == overlap
        assert caution in evaluation_report.cautions(done)[0]


def test_a_refused_evaluation_leaves_nothing(root, samples, run, tmp_path, monkeypatch):
    monkeypatch.setattr(evaluating, "_FRAMES_A_STEP", 4)
    broken = [samples[0], replace(samples[1], reference=None)]
    with pytest.raises(ModelError, match="reference"):
        evaluating.evaluate(build_model(run), broken, tmp_path / "out", bins=15)
    assert not (tmp_path / "out").exists()
    write_model(build_model(run), tmp_path / "model.tflite")
    done = palpa(
        "evaluate", tmp_path / "model.tflite", root / "data", "-o", root / "data", status=2
    )
    assert "the dataset itself" in done.stderr


def test_evaluation_resumes(samples, run, tmp_path, monkeypatch):
    model = build_model(run)
    classify, views = evaluating._classify, []

    def interrupted_once(model, samples, degradations):
        views.append(len(degradations[0]))
        if len(views) == 2:
            raise KeyboardInterrupt
        return classify(model, samples, degradations)

    monkeypatch.setattr(evaluating, "_classify", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        evaluating.evaluate(model, samples[:2], tmp_path, bins=15)
    assert len(evaluating.evaluate(model, samples[:2], tmp_path, bins=15).trial.after) == 8
    assert views == [4, 15, 15]
    assert not list(tmp_path.iterdir())


def test_evaluation_refuses_what_does_not_match_the_model(root, samples, run, tmp_path):
    model = build_model(run)
    with pytest.raises(DataError, match="has the label 'V'"):
        evaluating.evaluate(model, [replace(samples[0], label="V")], tmp_path, bins=15)
    with pytest.raises(ModelError, match=r"000\.png.*reference"):
        evaluating.evaluate(model, [replace(samples[0], reference=None)], tmp_path, bins=15)
    other = load_run(root / "study/split-1/clean/run")
    flipped = replace(run.head, output=replace(run.head.output, weights=-run.head.output.weights))
    for wrong in (other, replace(run, head=flipped)):
        with pytest.raises(ModelError, match="not exported from"):
            evaluating.evaluate(model, samples, tmp_path, bins=15, run=wrong)
