"""The report of `palpa evaluate`."""

from pathlib import Path

import cv2
import numpy as np

from edge.images import encode_image
from host_tools.bench.wording import percent
from host_tools.reports import tactile_sections as shared
from host_tools.reports.calibration_tables import PERCENT, SCORE_COLUMNS, score_cells
from host_tools.reports.metrics import write_metrics
from host_tools.reports.page import Block, Gallery, Picture, Report, Section, write_report
from host_tools.reports.tables import Cell, Column, Table
from host_tools.tactile.evaluate import Evaluation, Mistake


def write_evaluation_report(
    evaluation: Evaluation, model_name: str, dataset: Path, folder: Path
) -> Path:
    trial, card = evaluation.trial, evaluation.model.card
    trials = {"": trial}
    report = Report(
        title=f"Evaluation of {model_name}",
        summary=summary(evaluation),
        facts={
            "Model": f"{evaluation.model.id}: {card.architecture}, recipe {card.recipe}, trained "
            f"on {'simulated' if card.simulated else 'real'} frames",
            "Dataset": f"{dataset}: {shared.describe(trial.samples)}",
            "Test set": f"{len(trial.after):,} frames: {_frames(evaluation)}",
            "Bins": f"{trial.bins} of equal width",
        },
        headlines=shared.headlines(trial),
        cautions=cautions(evaluation),
        sections=[
            *shared.shared_sections("", trials, card.thresholds.coverage),
            *shared.breakdown_sections(trial, "Scores"),
            Section("Float and int8", _quantization(evaluation)),
            Section("Mistakes", [_mistakes(evaluation, dataset)]),
        ],
    )
    page = write_report(report, folder)
    shared.write_predictions("", trials, dataset, folder)
    write_metrics(evaluation.metrics(), folder)
    return page


def summary(evaluation: Evaluation) -> str:
    trial = evaluation.trial
    text = f"The model is right on {trial.scaling.final.accuracy.value:.1%} of "
    if trial.by_test_group:
        clean = trial.by_test_group["A"].final.accuracy.value
        text += f"the frames of test groups A to D, and on {clean:.1%} of "
    return f"{text}the frames as recorded. {shared.calibration_summary(trial)}"


def cautions(evaluation: Evaluation) -> list[str]:
    samples, overlap = evaluation.trial.samples, evaluation.overlap
    lines = []
    if overlap.left_out:
        lines.append(
            f"Left out {overlap.left_out:,} image(s) of groups that the model was trained on. "
            f"The scores are of the other {len(samples):,}."
        )
    if overlap.seen_in_training:
        lines.append(
            f"The model was trained on {overlap.seen_in_training:,} of these {len(samples):,} "
            "images, so the scores are too good. Evaluate it on other specimens."
        )
    if overlap.named_as_in_training:
        lines.append(
            f"{overlap.named_as_in_training:,} of these {len(samples):,} images are in a group "
            "that is named like one of the training data. If it is the same specimen, the scores "
            "are too good."
        )
    if overlap.seen_in_recalibration:
        lines.append(
            f"The model was recalibrated on {overlap.seen_in_recalibration:,} of these "
            f"{len(samples):,} images, so the ECE and the coverage are too good."
        )
    lines += shared.data_cautions(samples, evaluation.trial)
    if evaluation.model.card.simulated and not all(sample.simulated for sample in samples):
        lines.append("The model was trained only on simulated frames, and these are not.")
    return lines


def _frames(evaluation: Evaluation) -> str:
    if evaluation.trial.by_test_group:
        return f"each image in test groups A to D, drawn with seed {evaluation.seed}"
    return "the images as recorded"


def _quantization(evaluation: Evaluation) -> list[Block]:
    if floats := evaluation.float_comparison:
        rows: list[list[Cell]] = [
            ["float32", *score_cells(floats.scores), None],
            ["int8", *score_cells(evaluation.trial.scaling.final), floats.agreement],
        ]
        columns = [Column("Body"), *SCORE_COLUMNS, Column("Same class", PERCENT)]
        caption = (
            "The body before and after quantization, on the same frames. Both have the model's "
            "head and temperature, which were fitted on the int8 body."
        )
        return [Table("quantization", caption, columns, rows)]
    metrics = evaluation.model.card.metrics
    rows = [
        [title, metrics.get(f"{body}_accuracy"), metrics.get(f"{body}_ece")]
        for title, body in (("float32", "float"), ("int8", "int8"))
    ]
    columns = [Column("Body"), Column("Accuracy", PERCENT), Column("ECE")]
    caption = (
        "From the model's card: a linear probe on each body, cross-validated on the training data "
        "in test groups A and D. It is simpler than the model's head, so only the difference "
        "matters."
    )
    return [
        "The file holds only the int8 network. To compare the two on this dataset, with intervals, "
        "give --run the folder that it was exported from.",
        Table("quantization", caption, columns, rows),
    ]


def _mistakes(evaluation: Evaluation, dataset: Path) -> Block:
    if not evaluation.mistakes:
        return "No frame was given a wrong class."
    caption = (
        "The most confident mistakes, at most one for each image. On the left is the frame as "
        "recorded, and on the right what the network was given."
    )
    return Gallery(caption, [_picture(mistake, dataset) for mistake in evaluation.mistakes])


def _picture(mistake: Mistake, dataset: Path) -> Picture:
    height, width = mistake.frame.shape[:2]
    size = (round(width * len(mistake.crop) / height), len(mistake.crop))
    pair = np.hstack([cv2.resize(mistake.frame, size, interpolation=cv2.INTER_AREA), mistake.crop])
    sigmas = {"blur": mistake.degradation.blur, "noise": mistake.degradation.noise}
    added = [f"{kind} σ {sigma:.0f}" for kind, sigma in sigmas.items() if sigma] or ["as recorded"]
    return Picture(
        encode_image(pair, ".jpg", cv2.IMWRITE_JPEG_QUALITY, 85),
        f"{mistake.sample.label} taken for {mistake.answer}, {percent(mistake.confidence)}",
        f"{mistake.verdict}; {', '.join(added)}; {shared.relative_name(mistake.sample, dataset)}",
    )
