"""How the texture reports name groups of directions, and settings."""

import math
from collections.abc import Sequence

from host_tools.texture.names import Direction, direction_groups
from host_tools.texture.settings import Settings


def group_titles(directions: Sequence[Direction]) -> list[str]:
    """Such as "G2, distance √2"."""
    titles = []
    for number, group in enumerate(direction_groups(directions), 1):
        square = sum(part * part for part in directions[group[0]])
        length = math.isqrt(square) if math.isqrt(square) ** 2 == square else f"√{square}"
        titles.append(f"G{number}, distance {length}")
    return titles


def describe(settings: Settings, ndim: int) -> str:
    binning = settings.binning
    span = "each lesion's range" if binning.rule == "lesion" else "the training lesions' quantiles"
    if binning.window:
        span = f"{binning.window[0]:g} to {binning.window[1]:g}"
    parts = [f"{binning.n_levels} levels over {span}"]
    for text, value in (
        ("voxels from {:g} HU", settings.min_hu),
        ("voxels up to {:g} HU", settings.max_hu),
        ("resampled to {:g} mm", settings.voxel_mm),
    ):
        parts += [text.format(value)] if value is not None and ndim == 3 else []
    if settings.outlier_sigmas:
        parts.append(f"within {settings.outlier_sigmas:g} deviations")
    return "; ".join(parts).replace("-", "−")
