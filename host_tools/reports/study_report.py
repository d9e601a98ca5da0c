"""The report of `palpa study`."""

from pathlib import Path

from host_tools.reports import tactile_sections as shared
from host_tools.reports.calibration_tables import PERCENT, SCORE_COLUMNS, score_cells
from host_tools.reports.metrics import write_metrics
from host_tools.reports.page import Report, Section, write_report
from host_tools.reports.tables import Cell, Column, Table
from host_tools.tactile.study import Study

KEY = "Recipe"
_RECIPES = {
    "clean": "no blur or noise (the paper's Dataset I)",
    "blur": "blur on half of the frames (Dataset II)",
    "noise": "noise on half of the frames (Dataset III)",
    "robust": "both (Palpa's default)",
}


def write_study_report(study: Study, dataset: Path, folder: Path) -> Path:
    design, settings = study.design, study.design.settings
    featured = _featured(study)
    trial = study.trials[featured]
    body = "frozen" if settings.frozen else f"trained for {settings.epochs} epochs"
    report = Report(
        title="Calibration study",
        summary=summary(study),
        facts={
            "Dataset": f"{dataset}: {shared.describe(study.samples)}, {len(trial.classes)} classes",
            "Split": _split(study),
            "Test set": f"{shared.describe(trial.samples)}, each in test groups A to D: "
            f"{len(trial.after):,} frames",
            "Recipes": "; ".join(f"{name}: {_RECIPES[name]}" for name in design.recipes),
            "Network": f"{settings.arch}, in int8, its body {body}; seed {settings.seed}",
            "Bins": f"{trial.bins} of equal width",
        },
        headlines=shared.headlines(trial),
        cautions=cautions(study),
        sections=[
            *shared.shared_sections(KEY, study.trials, settings.coverage),
            *shared.breakdown_sections(trial, f"The {featured} recipe"),
            Section("Cross-validation", [_cross_validation_table(study)]),
            Section("Leakage", study.findings.lines()),
        ],
    )
    page = write_report(report, folder)
    shared.write_predictions(KEY, study.trials, dataset, folder)
    write_metrics(study.metrics(), folder)
    return page


def summary(study: Study) -> str:
    featured = _featured(study)
    scaling = study.trials[featured].scaling
    text = (
        f"The {featured} recipe is right on "
        f"{scaling.final.accuracy.value:.1%} of the frames of test groups A to D. "
    )
    if others := [recipe for recipe in study.trials if recipe != featured]:
        rival = max(others, key=lambda recipe: study.trials[recipe].after.correct.mean())
        gap = study.advantage(featured, over=rival)
        text += (
            f"Its difference from {rival}, the best of the others, is {gap.value * 100:+.1f} "
            f"points (95% interval {gap.low * 100:+.1f} to {gap.high * 100:+.1f}). "
        ).replace("-", "−")
    return text + shared.calibration_summary(study.trials[featured])


def cautions(study: Study) -> list[str]:
    lines = study.findings.cautions()
    lines += shared.data_cautions(study.samples, study.trials[_featured(study)])
    if study.design.random_split:
        lines.append(
            "This is the paper's random split, in which images of one specimen stand on both "
            "sides. Expect lower scores on new specimens."
        )
    return lines


def _featured(study: Study) -> str:
    """The default recipe, and not the one that happened to test best."""
    return "robust" if "robust" in study.trials else study.design.recipes[0]


def _split(study: Study) -> str:
    unit = "image, at random" if study.design.random_split else "group"
    if study.n_splits > 1:
        return (
            f"{study.n_splits} folds by {unit}, each the test set in turn, with its own "
            "temperature; the T shown is their median"
        )
    share = len(study.trials[_featured(study)].samples) / len(study.samples)
    return f"{1 - share:.0%} for training and {share:.0%} for testing, by {unit}"


def _cross_validation_table(study: Study) -> Table:
    n_folds = max(len(each.fold_accuracies) for each in study.cross_validations.values())
    columns = [
        Column(KEY),
        *(Column(str(fold + 1), PERCENT, "Accuracy in fold") for fold in range(n_folds)),
        *(Column(each.title, each.format, "All folds") for each in SCORE_COLUMNS[:4]),
    ]
    rows: list[list[Cell]] = [
        [recipe, *each.fold_accuracies, *score_cells(each.scores)[:4]]
        for recipe, each in study.cross_validations.items()
    ]
    caption = (
        "Stratified cross-validation within the training data"
        f"{' of the first split' if study.n_splits > 1 else ''}, after scaling. The temperature "
        "and thresholds were fitted on these answers, which span test groups A to D, so the ECE "
        "here is a little optimistic."
    )
    return Table("cross_validation", caption, columns, rows)
