"""The page of `palpa calibration`, and the sections that the tactile reports share with it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from host_tools.calibration import Assessment
from host_tools.calibration.check import Check
from host_tools.calibration.scaling import Scaling
from host_tools.reports import calibration_tables as tables
from host_tools.reports.calibration_figures import (
    MAX_DRAWN_CLASSES,
    confusion_figure,
    reliability_figure,
)
from host_tools.reports.calibration_summary import findings, sample_of
from host_tools.reports.metrics import write_metrics
from host_tools.reports.page import Block, Headline, Report, Section, write_report
from host_tools.reports.tables import Column


def write_calibration_report(check: Check, source: str, folder: Path) -> Path:
    scaling = check.scaling
    caption = f"Calibration, with 95% intervals. {tables.FLOOR_MEANING}"
    report = Report(
        title=f"Calibration of {source}",
        summary=" ".join(findings(check)),
        facts={"Sample": sample_of(check)},
        headlines=headlines(scaling),
        cautions=check.remarks,
        sections=[
            Section(
                "Calibration",
                [
                    tables.scaling_table("calibration", caption, "", {"": scaling}),
                    reliability_block("", {"": scaling}),
                ],
            ),
            classes_section(check.classes, "", {"": scaling.final}),
        ],
    )
    page = write_report(report, folder)
    write_metrics(check.metrics(), folder)
    return page


def headlines(scaling: Scaling) -> list[Headline]:
    scores = scaling.final
    items = [
        Headline(Column("Accuracy", tables.PERCENT), scores.accuracy),
        Headline(Column("Mean confidence", tables.PERCENT), scores.confidence),
        Headline(Column("ECE"), scores.ece, f"noise floor {scores.ece_floor.mean:.3f}"),
    ]
    if scaling.after:
        before = f"ECE {scaling.before.ece.value:.3f} without it"
        items.append(Headline(Column("Temperature", ".3g"), scaling.temperature, before))
    return items


def reliability_block(key: str, scalings: Mapping[str, Scaling]) -> Block:
    return replace(reliability_figure(scalings), data=tables.bins_table(key, scalings))


def classes_section(
    classes: Sequence[str], key: str, assessments: Mapping[str, Assessment]
) -> Section:
    blocks: list[Block] = [tables.classes_table(classes, assessments)]
    if len(classes) <= MAX_DRAWN_CLASSES:
        counts = tables.confusion_table(classes, key, assessments)
        blocks.append(replace(confusion_figure(classes, assessments), data=counts))
    else:
        blocks.append("There are too many classes to draw the confusion matrix.")
    return Section("Classes", blocks)
