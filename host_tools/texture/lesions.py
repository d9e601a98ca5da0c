"""Lesions in memory: the voxels of a region, and the matrices and measures that follow."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from host_tools.texture.binning import Histogram, pool_edges, to_levels
from host_tools.texture.formulas import measures
from host_tools.texture.matrices import glcm
from host_tools.texture.names import Direction, directions
from host_tools.texture.readers.volume import slabs
from host_tools.texture.regions import read_region
from host_tools.texture.settings import Binning, Settings
from host_tools.texture.sources import Source, read_sources
from host_tools.texture.workers import Failure, map_sources


@dataclass(frozen=True, eq=False)
class Lesion:
    """A region cut to its box: (z, y, x) for a volume, (y, x) for a picture."""

    source: Source
    voxels: NDArray[Any]
    """HU, or a picture's grey values less its reference's."""
    mask: NDArray[np.bool_]
    """The voxels that count: those of the outline that passed the cuts."""
    spacing_mm: tuple[float, ...]
    volume_mm3: float
    """Of the whole outline, before the cuts. For a picture, its area in pixels."""
    warnings: tuple[str, ...] = ()
    """Each is a kind of trouble, a colon, and this lesion's details."""
    outlined: int = 0
    """How many voxels the outline had before the cuts."""

    @cached_property
    def histogram(self) -> Histogram:
        parts = [np.unique(values, return_counts=True) for values in self._values()]
        values, counts = (np.concatenate(each) for each in zip(*parts, strict=True))
        return values, counts

    @cached_property
    def extremes(self) -> tuple[float, float]:
        ends = [float(end) for part in self._values() for end in (part.min(), part.max())]
        return min(ends), max(ends)

    def directions(self, settings: Settings) -> list[Direction]:
        return directions(self.mask.ndim, settings.distances)

    def levels(self, settings: Settings, part: slice = slice(None)) -> NDArray[np.uint16]:
        return to_levels(self.voxels[part], self.mask[part], settings.binning, self.extremes)

    def matrices(self, settings: Settings, *, threads: int | None = None) -> NDArray[np.int64]:
        """Ordered counts, (directions, n_levels, n_levels)."""
        n_levels, reach = settings.binning.n_levels, max(settings.distances)
        count = partial(glcm, n_levels=n_levels, distances=settings.distances, threads=threads)
        counts = np.zeros((len(self.directions(settings)), n_levels, n_levels), np.int64)
        for part in slabs(self.mask.shape):
            # With the slices that its pairs reach into, less the pairs that start in those.
            levels = self.levels(settings, slice(part.start, part.stop + reach))
            counts += count(levels)
            if part.stop < len(self.mask):
                counts -= count(levels[part.stop - part.start :])
        return counts

    def measures(self, settings: Settings) -> NDArray[np.float64]:
        """(directions, 28), NaN in a direction without pairs."""
        return measures(self.matrices(settings))

    def _values(self) -> Iterator[NDArray[Any]]:
        parts = (self.voxels[part][self.mask[part]] for part in slabs(self.mask.shape))
        return (values for values in parts if values.size)


def read_lesion(source: Source, settings: Settings) -> Lesion:
    region = read_region(source, settings)
    return Lesion(
        source,
        region.voxels,
        region.mask,
        region.spacing_mm,
        region.volume_mm3,
        tuple(region.warnings),
        region.outlined,
    )


def read_lesions(
    manifest: Path, settings: Settings, *, jobs: int | None = None, scheduler: str | None = None
) -> tuple[list[Lesion], list[Failure]]:
    """The lesions of a manifest or tactile dataset, in order, and those that cannot be used."""
    read = partial(read_lesion, settings=settings)
    outcomes = list(map_sources(read, read_sources(manifest), "Reading", jobs, scheduler))
    return (
        [each for each in outcomes if isinstance(each, Lesion)],
        [each for each in outcomes if isinstance(each, Failure)],
    )


def fit_binning(binning: Binning, lesions: Iterable[Lesion]) -> Binning:
    """Pooled binning with edges from these (training) lesions. Other rules have nothing to fit."""
    if binning.rule != "pooled":
        return binning
    return pool_edges(binning, (lesion.histogram for lesion in lesions))


def by_kind(warnings: Iterable[tuple[Source, Iterable[str]]]) -> dict[str, list[Source]]:
    """The lesions that met each kind of trouble, from each lesion's warnings."""
    kinds: dict[str, list[Source]] = {}
    for source, own in warnings:
        for warning in own:
            kinds.setdefault(warning.partition(":")[0], []).append(source)
    return kinds
