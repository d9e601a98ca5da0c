"""The report of a texture study."""

from pathlib import Path

import numpy as np

from edge.tables import write_table
from host_tools.fusion.catalogue import ADAPTIVE, AUTO, TITLES, VOLUME, Scheme
from host_tools.fusion.outcomes import SELECTING
from host_tools.fusion.study import Result, Study
from host_tools.reports import texture_figures as figures
from host_tools.reports import texture_tables as tables
from host_tools.reports.metrics import write_metrics
from host_tools.reports.page import Block, Caution, Headline, Report, Section, write_report
from host_tools.reports.tables import Column, Table
from host_tools.reports.texture_words import describe

_LEAK = (
    "The paper's protocol selects variables by their AUC on the halves that it then reports, so "
    "it scores far above 0.5 even on pure noise. Quote the nested figures."
)


def write_study(study: Study, folder: Path) -> Path:
    """Write the report, whose path is returned, with metrics.json and tables/lesions.csv."""
    sections = [Section("Methods compared", [tables.comparison(study), figures.roc_curves(study)])]
    if len(study.nested) > 1:
        sections.append(Section("Differences", [tables.differences(study)]))
    if adaptive := {name: study.nested[name] for name in ADAPTIVE if name in study.nested}:
        sections.append(Section("Adaptive learning", _adaptive_learning(study, adaptive, "")))
    if study.paper:
        blocks = [Caution(_LEAK), *_adaptive_learning(study, study.paper, "_paper")]
        sections.append(Section("With the paper's protocol", blocks))
    if selecting := [name for name in study.nested if name in SELECTING]:
        blocks = [
            tables.stabilities(study),
            figures.selection_map(study, selecting),
            tables.favourites(study, selecting[-1]),
        ]
        sections.append(Section("Stability of the selection", blocks))
    if AUTO in study.nested:
        ece, floor = study.nested[AUTO].calibration.ece, study.nested[AUTO].calibration.ece_floor
        about = (
            "This is what 'palpa texture fit' does by default, repeated in each training set. In "
            f"each lesion's first test, its probabilities have an ECE of {ece.value:.3f} "
            f"({ece.low:.3f}–{ece.high:.3f}). A perfectly calibrated model would score about "
            f"{floor.mean:.3f} on so many lesions."
        )
        sections.append(Section("Automatic choice", [about, tables.choices(study.nested[AUTO])]))
    if skipped := study.cohort.skipped:
        rows = [[each.source.name, each.reason] for each in skipped]
        columns = [Column("Image"), Column("Reason")]
        left_out = Table("skipped", "Lesions that could not be used.", columns, rows)
        sections.append(Section("Left out", [left_out]))
    report = Report(
        title="Texture study",
        summary="Classifiers on grey-level co-occurrence, each scaled, ranked, selected and "
        "trained without the patients on whom it is tested.",
        facts=_facts(study),
        sections=sections,
        headlines=_headlines(study),
        cautions=cautions(study),
    )
    # The page takes longest, and until it is written an earlier study's files must agree.
    metrics, page = study.metrics(), write_report(report, folder)
    write_metrics(metrics, folder)
    _write_lesions(study, folder / "tables" / "lesions.csv")
    return page


def cautions(study: Study) -> list[str]:
    cohort, volume = study.cohort, study.nested[VOLUME].evidence
    found = [_LEAK] if study.paper else []
    if study.best != VOLUME:
        best = study.nested[study.best].evidence
        if best.auc.low <= 0.5:
            found.append("Even the best method's interval includes an AUC of 0.5, which is chance.")
        elif AUTO in study.nested and study.nested[AUTO].evidence.auc.low <= 0.5:
            found.append(
                "The best method may be best by luck: the interval of the automatic choice, which "
                "has no hindsight, includes an AUC of 0.5."
            )
        elif best.gain_over(volume).low <= 0:
            found.append(
                f"Texture is not shown to add to size: volume alone scores {volume.auc.value:.3f}, "
                f"and the interval of the best method's gain over it includes 0."
            )
    elif len(study.nested) > 1:
        found.append("Texture adds nothing here: no method beats lesion volume alone.")
    scores = study.nested[study.best].scores
    if min(scores["sensitivity"].mean, scores["specificity"].mean) < 0.5 < scores["auc"].mean:
        found.append(
            "Sensitivity and specificity take each lesion's most probable class, which favours "
            "the larger classes. The ROC curves show what other thresholds would give."
        )
    if any(source.simulated for source in cohort.sources):
        found.append("Some or all of these images are simulated.")
    if cohort.skipped:
        found.append(f"{len(cohort.skipped)} lesion(s) could not be used, and are left out.")
    return [*found, *cohort.warnings]


def _facts(study: Study) -> dict[str, str]:
    cohort, data = study.cohort, study.cohort.everything
    counts = [f"{name} ({np.sum(data.labels == k)})" for k, name in enumerate(cohort.classes)]
    scored = "each is scored against the rest, and the scores are averaged"
    if len(counts) == 2:
        scored = f"{cohort.classes[1]} is positive"
    splits = "leave one patient out"
    if study.scheme == Scheme.TWO_FOLD:
        splits = f"{len(study.splits.folds)} repeats of two halves, by patient"
    shape = data.inputs.measures.shape
    ndim = len(cohort.directions[0])
    sizes = "{:,} lesions of {:,} patients" if ndim == 3 else "{:,} pictures in {:,} groups"
    return {
        "Data": f"{cohort.name}: {sizes.format(shape[0], data.patients.max() + 1)}",
        "Classes": f"{', '.join(counts)}; {scored}",
        "Variables": f"{shape[1] * shape[2]}: {shape[2]} measures in {shape[1]} directions",
        "Binning": describe(cohort.settings, ndim),
        "Splits": f"{splits}; seed {data.seed}",
    }


def _headlines(study: Study) -> list[Headline]:
    shown = dict.fromkeys(
        name for name in (study.best, "mghm", AUTO, VOLUME) if name in study.nested
    )
    return [
        Headline(
            Column(f"AUC, {TITLES[name]}"),
            study.nested[name].evidence.auc,
            "the best of these methods, in hindsight" if name == study.best else "nested protocol",
        )
        for name in shown
    ]


def _adaptive_learning(study: Study, results: dict[str, Result], suffix: str) -> list[Block]:
    blocks: list[Block] = []
    if not suffix:
        blocks.append(
            "Each training set makes its own choices. The AUC in selection is what guided them, "
            "and for MGHM it counts close pairs only in part. It rises by construction, so only "
            "the test AUC says what a new lesion would get."
        )
    blocks.append(tables.groups_alone(study, results, suffix))
    if mghm := results.get("mghm"):
        blocks.append(figures.auc_by_variables(study, mghm, suffix))
        blocks.append(tables.group_parts(study, mghm, suffix))
    return [*blocks, *(tables.levels(name, result, suffix) for name, result in results.items())]


def _write_lesions(study: Study, path: Path) -> None:
    """For each lesion and method, the share of its tests in which it was classed correctly."""
    labels, columns = study.cohort.everything.labels, []
    for result in study.nested.values():
        tests = ~np.isnan(result.rounds[:, :, 0])
        right = tests & (np.nan_to_num(result.rounds).argmax(axis=2) == labels)
        columns.append(np.ma.divide(right.sum(axis=0), tests.sum(axis=0)).tolist())
    rows = [
        [source.name, source.mask_name, source.segment, source.patient, source.label, *shares]
        for source, *shares in zip(study.cohort.sources, *columns, strict=True)
    ]
    write_table(path, ["image", "mask", "segment", "patient", "label", *study.nested], rows)
