"""The sections that the reports of a study and of one model share.

Each takes trials by name. `key` titles the column of names, and is empty for a single model.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from edge.manifest import Sample
from edge.tables import write_table
from host_tools.datasets.degradation import MAX_TEST_BLUR, MAX_TEST_NOISE, PAPER_WIDTH, TEST_GROUPS
from host_tools.datasets.loading import lacks_groups
from host_tools.reports import calibration_report
from host_tools.reports.calibration_tables import (
    FLOOR_MEANING,
    PERCENT,
    SCORE_COLUMNS,
    judgement,
    keyed,
    scaling_table,
    score_cells,
)
from host_tools.reports.class_cautions import class_cautions
from host_tools.reports.page import Block, Headline, Section
from host_tools.reports.sweep_figure import sweep_figure
from host_tools.reports.tables import Cell, Column, Table
from host_tools.tactile.scoring import VERDICTS, Trial

Trials = Mapping[str, Trial]

_FEW_GROUPS = 20
_TEST_GROUPS_MEANING = (
    f"A is each frame as recorded. B adds blur (σ from 1 to {MAX_TEST_BLUR:g} pixels of a frame "
    f"{PAPER_WIDTH} wide), C adds noise (σ from 1 to {MAX_TEST_NOISE:g} levels), and D adds both."
)


def describe(samples: Sequence[Sample]) -> str:
    return f"{len(samples):,} images in {len({sample.group for sample in samples}):,} groups"


def data_cautions(samples: Sequence[Sample], trial: Trial) -> list[str]:
    """About the whole dataset, `samples`, and the part of it that `trial` tested."""
    cautions = class_cautions(trial.classes, trial.after.labels, trial.after.predicted)
    if simulated := sum(sample.simulated for sample in samples):
        share = "All" if simulated == len(samples) else f"{simulated:,} of the {len(samples):,}"
        cautions.append(f"{share} images are simulated, and say nothing about a real sensor.")
    if lacks_groups(samples):
        cautions.append(
            "Each image is its own group. If several show one specimen, name it in a 'group' "
            "column: otherwise the scores are too good and the intervals too narrow."
        )
    if (groups := len({sample.group for sample in trial.samples})) < _FEW_GROUPS:
        cautions.append(f"Only {groups} group(s) were tested, so even the intervals are rough.")
    return cautions


def calibration_summary(trial: Trial) -> str:
    """The judgement of all frames, and of a part whose miscalibration the whole may hide."""
    text = judgement(trial.scaling)
    for name, kind in (("A", "clean"), ("B to D", "degraded")) if trial.by_test_group else ():
        scores = trial.by_test_group[name].final
        if scores.ece.value > scores.ece_floor.high:
            text += (
                f" On {kind} frames alone it is {scores.ece.value:.3f}, more than chance explains, "
                f"with {scores.confidence.value:.1%} confidence at "
                f"{scores.accuracy.value:.1%} accuracy."
            )
    return text


def headlines(trial: Trial) -> list[Headline]:
    items = calibration_report.headlines(trial.scaling)
    if trial.by_test_group:
        clean = trial.by_test_group["A"].final.accuracy.value
        items[0] = Headline(items[0].column, items[0].value, f"{clean:.1%} when clean")
    wrong = list(trial.verdicts.values())[-1].confidently_wrong
    return [*items, Headline(Column("Confident but wrong", PERCENT), wrong, "of all frames")]


def brief_table(key: str, trials: Trials) -> Table:
    """The gist of a report, narrow enough for a terminal."""
    rows: list[list[Cell]] = []
    for name, trial in trials.items():
        parts = {"as recorded": trial.scaling}
        if trial.by_test_group:
            parts = {"A": trial.by_test_group["A"], "A to D": trial.scaling}
        for frames, scaling in parts.items():
            accuracy, _, ece, floor = score_cells(scaling.final)[:4]
            rows.append([name, frames, accuracy, ece, floor])
    columns = [Column(key), Column("Frames"), SCORE_COLUMNS[0], *SCORE_COLUMNS[2:4]]
    return keyed(Table("brief", "", columns, rows))


def _main_table(key: str, trials: Trials) -> Table:
    frames = "test groups A to D" if _first(trials).by_test_group else "the frames as recorded"
    caption = (
        f"Calibration on {frames}, before and after temperature scaling. Small figures are 95% "
        f"intervals from resampling groups. {FLOOR_MEANING}"
    )
    scalings = {name: trial.scaling for name, trial in trials.items()}
    return scaling_table("calibration", caption, key, scalings)


def shared_sections(key: str, trials: Trials, coverage: float) -> list[Section]:
    scalings = {name: trial.scaling for name, trial in trials.items()}
    calibration: list[Block] = [
        "Every frame counts, by its most probable class. A frame sent back for a retake has no "
        "class, and counts as wrong with confidence 0.",
        _main_table(key, trials),
        calibration_report.reliability_block(key, scalings),
    ]
    first = _first(trials)
    finals = {name: scaling.final for name, scaling in scalings.items()}
    classes = [*calibration_report.classes_section(first.classes, key, finals).blocks]
    if first.neoplastic:
        classes.append(_neoplastic_table(key, trials))
    sections = [Section("Calibration", calibration), Section("Classes", classes)]
    if first.by_test_group:
        blocks: list[Block] = [
            _TEST_GROUPS_MEANING,
            _test_groups_table(key, trials),
            sweep_figure(key, trials),
        ]
        sections.append(Section("Blur and noise", blocks))
    return [*sections, Section("Verdicts", [_verdicts_table(key, trials, coverage)])]


def breakdown_sections(trial: Trial, subject: str) -> list[Section]:
    tables = [
        Table(
            f"by_{title}",
            f"{subject} by {title}, after scaling.",
            [Column(title.capitalize()), Column("Frames"), *SCORE_COLUMNS],
            [[name, scores.n_rows, *score_cells(scores)] for name, scores in parts.items()],
        )
        for title, parts in trial.by_detail.items()
    ]
    return [Section(f"By {' and '.join(trial.by_detail)}", tables)] if tables else []


def write_predictions(key: str, trials: Trials, dataset: Path, folder: Path) -> None:
    """`predictions.csv`: a row for each frame, with the logits before the temperature."""
    classes = _first(trials).classes
    titles = [key.lower(), "image", "group", "test_group", "label", "verdict", "temperature"]
    rows = [
        [
            name,
            relative_name(sample, dataset),
            sample.group,
            test_group,
            sample.label,
            str(trial.answers.verdicts[row, view]),
            float(trial.answers.temperatures[row, view]),
            *trial.answers.logits[row, view],
        ]
        for name, trial in trials.items()
        for row, sample in enumerate(trial.samples)
        for view, test_group in enumerate(trial.test_groups)
    ]
    first = 0 if key else 1
    titles += [f"logit_{name}" for name in classes]
    write_table(folder / "predictions.csv", titles[first:], (row[first:] for row in rows))


def relative_name(sample: Sample, dataset: Path) -> str:
    return os.path.relpath(sample.image, dataset if dataset.is_dir() else dataset.parent)


def _test_groups_table(key: str, trials: Trials) -> Table:
    rows: list[list[Cell]] = []
    for name, trial in trials.items():
        for test_group, scaling in trial.by_test_group.items():
            title = f"{test_group}: {TEST_GROUPS.get(test_group, 'degraded')}"
            before, after = score_cells(scaling.before), score_cells(scaling.final)
            rows.append([name, title, after[0], *before[1:4], *after[1:4]])
    scores = [
        Column(column.title, column.format, stage)
        for stage in ("Before scaling", "After scaling")
        for column in SCORE_COLUMNS[1:4]
    ]
    columns = [Column(key), Column("Test group"), SCORE_COLUMNS[0], *scores]
    caption = "Calibration on clean and on degraded frames. One temperature serves them all."
    return keyed(Table("test_groups", caption, columns, rows))


def _verdicts_table(key: str, trials: Trials, coverage: float) -> Table:
    columns = [
        Column(key),
        Column("Test groups"),
        *(Column(verdict.value, PERCENT, "Verdict") for verdict in VERDICTS),
        Column("Confident but wrong", PERCENT),
        Column("Coverage", PERCENT, "Prediction sets"),
        Column("Mean size", ".2f", "Prediction sets"),
    ]
    rows: list[list[Cell]] = [
        [name, frames, *each.shares.values(), each.confidently_wrong, each.coverage, each.set_size]
        for name, trial in trials.items()
        for frames, each in trial.verdicts.items()
    ]
    caption = (
        "What the operator would be told, as shares of all frames. Coverage is how often the set "
        f"holds the true class; the target is {coverage * 100:g}%, and a retake counts as a miss."
    )
    return keyed(Table("verdicts", caption, columns, rows))


def _neoplastic_table(key: str, trials: Trials) -> Table:
    columns = [Column(key), Column("Sensitivity", PERCENT), Column("Specificity", PERCENT)]
    rows: list[list[Cell]] = [[name, *trial.neoplastic.values()] for name, trial in trials.items()]
    caption = "Telling neoplastic patterns (oval, gyrus) from the others, by the top class."
    return keyed(Table("neoplastic", caption, columns, rows))


def _first(trials: Trials) -> Trial:
    return next(iter(trials.values()))
