"""A scan or mask whose header has been read, and whose voxels come a few slices at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from edge.errors import DataError
from host_tools.texture.grid import Box, Grid

MAX_VOXELS = 2**31
_SLAB_VOXELS = 2**21
_BEST_COMPRESSION = 1100  # Deflate cannot pass 1032 to 1.

InflateError = cast(type[Exception], isal_zlib.error)  # Its stub declares an instance.


@dataclass(frozen=True)
class Segment:
    """One region of a mask file: the voxels of `layer` that hold `value`."""

    name: str
    value: float | None
    layer: int = 0


@dataclass(frozen=True, eq=False)
class Volume:
    path: Path
    grid: Grid
    slabs: Callable[[int, int, int], Iterator[NDArray[Any]]]
    """Given (layer, start, stop), yields consecutive runs (n, y, x) of those slices."""
    layers: int = 1
    segments: list[Segment] = field(default_factory=list)
    """Those that the header names."""
    modality: str = ""
    frame_of_reference: str = ""
    """DICOM's name for the coordinates. It is compared, and never saved or shown."""
    qform: Callable[[], Grid | None] = lambda: None
    """The second grid of a NIfTI file that has two. `grid` is then its sform."""

    def __post_init__(self) -> None:
        grid = self.grid
        if not (
            np.isfinite(grid.origin).all()
            and all(0 < side < math.inf for side in grid.spacing_mm)
            and grid.squareness > 0.1
        ):
            raise DataError(
                f"{self.path}: its header gives no usable position, spacing or axes. "
                "Export it again."
            )

    def read(self, box: Box) -> tuple[NDArray[Any], tuple[float, float]]:
        """The voxels of a box, and the lowest and highest value of the slices that it crosses."""
        shape = [part.stop - part.start for part in box]
        voxels: NDArray[Any] | None = None
        low, high, done = math.inf, -math.inf, 0
        for slab in self.slabs(0, box[0].start, box[0].stop):
            for plane in slab if slab.dtype.kind == "f" else [slab]:
                known = plane[np.isfinite(plane)] if slab.dtype.kind == "f" else plane
                if known.size:
                    low, high = min(low, float(known.min())), max(high, float(known.max()))
            part = slab[:, box[1], box[2]]
            if len(part) == shape[0] and 2 * part.size > math.prod(self.grid.shape):
                voxels = part  # Most of the file, in one piece: a copy would double the memory.
                continue
            if voxels is None:
                voxels = np.empty(shape, part.dtype.newbyteorder("="))
            elif not np.can_cast(part.dtype, voxels.dtype):  # Slices may be scaled differently.
                voxels = voxels.astype(np.result_type(part, voxels))
            voxels[done : done + len(part)] = part
            done += len(part)
        assert voxels is not None
        return voxels, (low, high)


def slabs(shape: tuple[int, ...]) -> Iterator[slice]:
    """Runs of an array's slices, so small that working on one at a time takes little memory."""
    step = max(1, _SLAB_VOXELS // math.prod(shape[1:]))
    return (slice(start, min(start + step, shape[0])) for start in range(0, shape[0], step))


def rescaled(stored: NDArray[Any], slope: float, intercept: float) -> NDArray[Any]:
    """`stored * slope + intercept`, as int16 if that holds it exactly, and otherwise as float64."""
    if stored.dtype.kind in "iu" and slope == 1 and intercept % 1 == 0:
        ends = (int(stored.min()) + intercept, int(stored.max()) + intercept, intercept)
        if all(-(2**15) <= end < 2**15 for end in ends):
            return stored.astype(np.int16) + np.int16(intercept)
    values = stored.astype(np.float64) * slope + intercept
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int16)
    return whole if np.array_equal(whole, values) else values


def check_size(path: Path, shape: tuple[int, ...], bytes_each: float = 0) -> None:
    """Refuse a header that claims too many voxels, or more than its file could hold."""
    voxels = math.prod(shape)
    claim = f"{path}: its header claims {' × '.join(map(str, shape))} voxels"
    if min(shape) < 1 or voxels > MAX_VOXELS:
        raise DataError(
            f"{claim}, and Palpa reads 1 to {MAX_VOXELS:,}. The file is damaged, or needs cropping."
        )
    if voxels * bytes_each > _BEST_COMPRESSION * path.stat().st_size:
        raise DataError(f"{claim}, more than the file can hold. It is damaged: copy it again.")
