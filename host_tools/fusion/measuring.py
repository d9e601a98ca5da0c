"""From a lesion's files to the inputs of the methods."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from edge.errors import DataError
from host_tools.fusion.arrays import Floats, Singles
from host_tools.fusion.catalogue import ON_MATRICES, ON_SLICES
from host_tools.fusion.inputs import Inputs
from host_tools.texture import measures
from host_tools.texture.features import NO_PAIRS, check_matrices
from host_tools.texture.lesions import Lesion, by_kind, read_lesion
from host_tools.texture.names import Direction
from host_tools.texture.settings import Binning, Settings
from host_tools.texture.sources import Source
from host_tools.texture.workers import Failure, map_sources


@dataclass(frozen=True)
class Measured:
    source: Source
    directions: list[Direction]
    inputs: Inputs
    warnings: tuple[str, ...]
    lesion: Lesion | None
    """Kept only while pooled edges remain to be fitted, since frames are large."""


def measure_all(
    sources: Sequence[Source], settings: Settings, methods: Collection[str], jobs: int | None = None
) -> list[Measured | Failure]:
    """Each lesion with the inputs that `methods` need, or why it has none."""
    read = partial(_measure, settings=settings, methods=methods)
    return list(map_sources(read, sources, "Measuring", jobs, None))


def warnings_of(lesions: Sequence[Measured | Failure]) -> list[str]:
    """One line for each kind of trouble."""
    kinds = by_kind((each.source, each.warnings) for each in lesions if isinstance(each, Measured))
    return [
        f"In {len(some)} of {len(lesions)} lesions, such as {some[0].name}, {kind}."
        for kind, some in kinds.items()
    ]


def inputs_of(counts: NDArray[np.int64], volume: float, *, matrices: bool) -> Inputs:
    """One lesion's row, from its matrices (directions, levels, levels)."""
    inputs = Inputs(measures(counts)[None], np.array([volume], np.float64))
    if not matrices:
        return inputs
    shares = (counts + counts.swapaxes(1, 2)) / (2 * counts.sum(axis=(1, 2), keepdims=True))
    return replace(inputs, matrices=shares[None].astype(np.float32))


def from_matrices(matrices: Singles, volumes: Floats) -> Inputs:
    """The rows of some lesions, from their `Inputs.matrices`."""
    return Inputs(measures(matrices), volumes, matrices)


def stacked(rows: Sequence[Inputs]) -> Inputs:
    names = [each.name for each in fields(Inputs) if getattr(rows[0], each.name) is not None]
    return Inputs(**{name: np.concatenate([getattr(row, name) for row in rows]) for name in names})


def _measure(source: Source, settings: Settings, methods: Collection[str]) -> Measured:
    lesion = read_lesion(source, settings)
    unfitted = settings.binning.rule == "pooled" and settings.binning.edges is None
    if unfitted:  # Any binning shows whether each direction has pairs.
        settings = replace(settings, binning=Binning(n_levels=settings.binning.n_levels))
    counts = lesion.matrices(settings)
    warnings = (*lesion.warnings, *check_matrices(lesion, counts, settings))
    for warning in warnings:
        if warning.startswith(NO_PAIRS):
            raise DataError(
                f"{source.name}: has {lesion.mask.sum()} voxels after the cuts, and its {warning}. "
                "Outline more of it, or cut less."
            )
    inputs = inputs_of(counts, lesion.volume_mm3, matrices=bool(set(methods) & set(ON_MATRICES)))
    if set(methods) & set(ON_SLICES):
        from host_tools.fusion.slices import salient_slices

        inputs = replace(inputs, slices=salient_slices(lesion, settings.binning)[None])
    steps = lesion.directions(settings)
    return Measured(source, steps, inputs, warnings, lesion if unfitted else None)
