"""The report that explains a texture model's answers with SHAP maps."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import PowerNorm

from host_tools.fusion.catalogue import TITLES
from host_tools.fusion.explanation import Explanation
from host_tools.fusion.model import TextureModel
from host_tools.reports.figures import DIVERGING, Canvas, Figure
from host_tools.reports.page import Block, Caution, Report, Section, write_report
from host_tools.reports.tables import Cell, Column, Table
from host_tools.reports.texture_words import describe, group_titles
from host_tools.texture.sources import Source

_ABOVE_IN, _PANEL_IN, _BELOW_IN = 0.25, 1.9, 1.0


def write_explanations(
    model: TextureModel, explained: Sequence[tuple[Source, Explanation]], folder: Path
) -> Path:
    sections = []
    for number, (source, explanation) in enumerate(explained, 1):
        name = f"lesion_{number}"
        # The two most probable classes, in the model's order.
        shown = sorted(np.argsort(-explanation.probabilities, kind="stable")[:2].tolist())
        blocks: list[Block] = [
            _maps(name, model, source, explanation, shown),
            _sums(name, model, explanation, shown),
        ]
        if explanation.unfamiliar:
            caution = "It is unlike the training lesions in texture or size, and gets no label."
            blocks.insert(0, Caution(caution))
        sections.append(Section(f"{source.name} {source.segment}".strip(), blocks))
    members = model.choice.members
    report = Report(
        title="What a texture model sees",
        summary="Each lesion's co-occurrence matrices, group by group, and how much each cell "
        "moves the probability of a class. The values are estimates from sampling.",
        facts={
            "Model": ", ".join(f"{TITLES.get(m.method, m.method)} {m.share:.0%}" for m in members),
            "Trained on": f"{model.n_lesions:,} lesions of {model.n_patients:,} patients",
            "Binning": describe(model.settings, len(model.directions[0])),
            "Background": f"{len(model.examples.volumes)} training lesions",
        },
        sections=sections,
        cautions=model.cautions,
    )
    return write_report(report, folder)


def _maps(
    name: str, model: TextureModel, source: Source, explanation: Explanation, shown: list[int]
) -> Figure:
    titles, maps = group_titles(model.directions), explanation.maps[shown]
    n_levels, height_in = maps.shape[-1], _ABOVE_IN + _PANEL_IN * len(titles) + _BELOW_IN
    edge = n_levels + 0.5
    # A few cells would otherwise take the whole scale.
    reach = float(np.percentile(abs(maps), 99.8)) or 1.0

    def draw(canvas: Canvas) -> None:
        # Fixed margins, since working out a layout would nearly double the time of drawing.
        canvas.set_layout_engine("none")
        grid = canvas.add_gridspec(
            len(titles),
            3,
            left=0.07,
            right=0.99,
            top=1 - _ABOVE_IN / height_in,
            bottom=_BELOW_IN / height_in,
            wspace=0.1,
            hspace=0.06,
        )
        panels = grid.subplots(squeeze=False)
        cells: dict[str, Any] = {"extent": (0.5, edge, edge, 0.5), "interpolation": "none"}
        shares = PowerNorm(0.5, 0, explanation.matrices.max())
        for group, row in enumerate(panels):
            pairs = row[0].imshow(explanation.matrices[group], cmap="Greys", norm=shares, **cells)
            row[0].set_ylabel(titles[group])
            for axes, values in zip(row[1:], maps[:, group], strict=True):
                pushes = axes.imshow(values, cmap=DIVERGING, vmin=-reach, vmax=reach, **cells)
        levels = [1, n_levels // 2, n_levels]
        for (group, column), axes in np.ndenumerate(panels):
            axes.set_xticks(levels if group == len(panels) - 1 else [])
            axes.set_yticks(levels if column == 0 else [])
        panels[0, 0].set_title(f"GLCM, label {source.label}" if source.label else "GLCM")
        for axes, k in zip(panels[0, 1:], shown, strict=True):
            axes.set_title(f"{model.classes[k]}: p = {explanation.probabilities[k]:.2f}")
        for axes in panels[-1]:
            axes.set_xlabel("Grey level")
        for image, label, ticks, left, width in (
            (pairs, "Share of pairs", [0, shares.inverse(0.5), shares.inverse(1.0)], 0.1, 0.23),
            (pushes, "SHAP value", [-reach, 0, reach], 0.45, 0.47),
        ):
            place = canvas.add_axes((left, 0.4 / height_in, width, 0.1 / height_in))
            bar = canvas.colorbar(
                image, place, orientation="horizontal", label=label, ticks=ticks, format="%.2g"
            )
            # As pixels, its colours would leave a buffer of the whole page for each lesion.
            assert bar.solids is not None
            bar.solids.set(rasterized=False, edgecolor="face")

    return Figure(
        name,
        "The mean matrix of each group, and its SHAP maps (the paper's Figure 2). Red cells push "
        "the answer towards the class, and blue ones away. A blank map is a group that the model "
        "does not use.",
        draw,
        height_in=height_in,
    )


def _sums(name: str, model: TextureModel, explanation: Explanation, shown: list[int]) -> Table:
    parts = {
        "Mean of the training examples": explanation.baseline,
        **dict(zip(group_titles(model.directions), explanation.maps.sum((2, 3)).T, strict=True)),
        "Volume": explanation.by_volume,
        "Probability": explanation.probabilities,
    }
    rows: list[list[Cell]] = [[title, *values[shown].tolist()] for title, values in parts.items()]
    columns = [Column("Part"), *(Column(model.classes[k], "z.3f", "Class") for k in shown)]
    return Table(name, "The SHAP values add up to the probability.", columns, rows, [len(rows) - 1])
