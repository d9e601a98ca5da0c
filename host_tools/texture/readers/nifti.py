"""NIfTI, through NiBabel.

SimpleITK would read a file that was cut short as if it ended in zeros, and NaN as 0 HU.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header
from nibabel.spatialimages import HeaderDataError
from numpy.typing import NDArray

from edge.errors import DataError
from host_tools.texture.grid import Grid
from host_tools.texture.readers.volume import (
    InflateError,
    Volume,
    check_size,
    rescaled,
    slabs,
)

_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and micrometres.
_RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])


def open_nifti(path: Path) -> Volume:
    with _opened(path) as file:
        block = file.read(Nifti2Header.sizeof_hdr)
        kind: Any = Nifti2Header if block[4:7] == b"n+2" else Nifti1Header
        if kind is Nifti1Header and block[344:347] != b"n+1":
            raise ValueError("it has no NIfTI header")
        header = kind(block[: kind.sizeof_hdr], check=False)
        sides, dtype = header.get_data_shape(), header.get_data_dtype()
        scale, offset = header.get_slope_inter(), header.get_data_offset()
        if header["pixdim"][0] == 0:  # The standard reads this handedness as 1.
            header["pixdim"][0] = 1
        grid = _grid(header, sides, _affine(header))
    check_size(path, sides, dtype.itemsize)
    if dtype.kind not in "iuf":
        raise DataError(f"{path}: holds colours or complex numbers. Save one number a voxel.")
    read = partial(_slabs, path, grid.shape, dtype, max(offset, kind.single_vox_offset), scale)
    return Volume(path, grid, read, math.prod(sides[3:]), qform=partial(_second_grid, header))


def _affine(header: Any) -> Any:
    if header["sform_code"] > 0:
        return header.get_sform()
    if header["qform_code"] > 0:
        return header.get_qform()
    # No position is stored. ITK and Slicer then take the axes for DICOM's.
    return np.diag([*(_RAS_TO_LPS * (*header.get_zooms(), 1, 1)[:3]), 1])


def _second_grid(header: Any) -> Grid | None:
    with suppress(HeaderDataError, ValueError):
        if header["sform_code"] > 0 and header["qform_code"] > 0:
            return _grid(header, header.get_data_shape(), header.get_qform())
    return None


def _grid(header: Any, sides: tuple[int, ...], affine: NDArray[np.float64]) -> Grid:
    rows = affine[:3].T * _RAS_TO_LPS * _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)
    return Grid((*sides, 1, 1)[2::-1], rows[3], rows[2::-1])


def _slabs(
    path: Path,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    offset: int,
    scale: tuple[float | None, float | None],
    layer: int,
    start: int,
    stop: int,
) -> Iterator[NDArray[Any]]:
    area = shape[1] * shape[2]
    with _opened(path) as file:
        file.seek(offset + (layer * shape[0] + start) * area * dtype.itemsize)
        for part in slabs((stop - start, *shape[1:])):
            size = (part.stop - part.start) * area * dtype.itemsize
            data = file.read(size)
            if len(data) < size:
                raise EOFError("it ends before its last voxel")
            yield _scaled(np.frombuffer(data, dtype).reshape(-1, *shape[1:]), *scale)
        while file.read(2**16):  # Damage to compressed data shows only in the closing checksum.
            pass


def _scaled(stored: NDArray[Any], slope: float | None, intercept: float | None) -> NDArray[Any]:
    if slope is None or (slope == 1 and not intercept):
        return stored
    values = rescaled(stored, slope, intercept or 0.0)
    if values.dtype.kind != "f":
        return values
    # The header keeps seven digits of the scale, so a mask's background may just miss 0.
    values[np.abs(values) < 1e-6 * abs(intercept or 0.0)] = 0
    return values.astype(np.result_type(stored, "f4"))


@contextmanager
def _opened(path: Path) -> Iterator[BufferedIOBase]:
    opener: Any = igzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as file:
            yield file
    except (
        EOFError,
        HeaderDataError,
        KeyError,
        OverflowError,
        ValueError,
        igzip.BadGzipFile,
        InflateError,
    ) as error:
        raise DataError(
            f"{path}: cannot be read as NIfTI ({error}). It is damaged, cut short or in another "
            "format. Copy or export it again."
        ) from error
