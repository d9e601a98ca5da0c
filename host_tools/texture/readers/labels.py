"""The region that an array of labels marks."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from host_tools.texture.grid import Outline, bounding_box
from host_tools.texture.readers.segments import choice_error
from host_tools.texture.readers.volume import slabs

_VALUES_KEPT = 1000
_EXACT_ABOVE = 10_000  # Or the tolerance would soon take in the next whole number.


def find_region(
    runs: Iterable[NDArray[Any]], value: float | None
) -> tuple[Outline | None, list[float]]:
    """Where a mask holds `value`, or anything but 0 and NaN, and all such values that it has."""
    pieces: list[tuple[tuple[int, ...], tuple[int, ...], NDArray[np.uint8]]] = []
    values: set[float] = set()
    done = 0
    for run in runs:
        for part in slabs(run.shape):
            slab = run[part]
            marked = slab != 0
            if slab.dtype.kind == "f":
                marked &= ~np.isnan(slab)
            found = slab[marked]
            if found.size and len(values) < _VALUES_KEPT:
                several = found.min() != found.max()
                values.update((np.unique(found) if several else found[:1])[:_VALUES_KEPT].tolist())
            if value is not None:  # To the digits with which `check_values` lists them.
                inexact = slab.dtype.kind == "f" and not abs(value) > _EXACT_ABOVE
                marked &= np.isclose(slab, value, 1e-5, 0) if inexact else slab == value
            if box := bounding_box(marked):
                start = (done + part.start + box[0].start, box[1].start, box[2].start)
                # As bits, because the whole mask may still be in memory.
                pieces.append((start, marked[box].shape, np.packbits(marked[box])))
        done += len(run)
    if not pieces:
        return None, sorted(values)

    low = [min(start[axis] for start, _, _ in pieces) for axis in range(3)]
    high = [max(start[axis] + shape[axis] for start, shape, _ in pieces) for axis in range(3)]
    inside = np.zeros([stop - start for start, stop in zip(low, high, strict=True)], bool)
    for corner, shape, bits in pieces:
        place = tuple(slice(s - o, s - o + n) for s, o, n in zip(corner, low, shape, strict=True))
        inside[place] = np.unpackbits(bits, count=inside[place].size).reshape(shape)
    return Outline(tuple(map(slice, low, high)), inside), sorted(values)


def check_values(path: Path, region: Outline | None, values: list[float], wanted: str) -> Outline:
    """Insist on one region: the one asked for, or the only one that there is."""
    if region is None or (len(values) > 1 and not wanted):
        options = [f"{value:.6g}" if value % 1 else f"{value:.0f}" for value in values]
        raise choice_error(path, options, wanted, 0)
    return region
