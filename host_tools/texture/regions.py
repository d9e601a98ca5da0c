"""From a lesion's files to the voxels that count."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.errors import DataError
from host_tools.texture.grid import Outline, patient_order, turned
from host_tools.texture.readers.formats import is_picture, open_volume
from host_tools.texture.readers.masks import read_outline
from host_tools.texture.readers.volume import slabs
from host_tools.texture.settings import AIR_HU, Settings
from host_tools.texture.sources import Source

MIN_VOXELS = 3
_ANISOTROPY = 1.05
# CT goes this low only where it is padded, and padding takes few values.
_BELOW_ANY_AIR_HU = -1500
_PADDING_VALUES = 8


@dataclass
class Region:
    voxels: NDArray[Any]
    mask: NDArray[np.bool_]
    spacing_mm: tuple[float, ...]
    volume_mm3: float
    warnings: list[str] = field(default_factory=list)
    outlined: int = 0
    """How many voxels the mask had before the cuts."""


def check_files(source: Source) -> None:
    """Refuse a row that lacks a file which it needs."""
    for column in ("image", "mask", "reference"):
        if column in source.blanks:
            raise DataError(f"'{column}' is empty. Fill it in or drop the row.")
        if (path := getattr(source, column)) and not path.exists():
            raise DataError(
                f"the {column} {path} does not exist. Paths are relative to the CSV. Fix the path "
                "or drop the row."
            )
    if source.segment and not source.mask:
        raise DataError("the row names a segment but no mask. Add the mask's file.")


def read_region(source: Source, settings: Settings) -> Region:
    check_files(source)
    if is_picture(source.image):
        region, is_ct = _read_picture(source), False
    else:
        region, is_ct = _read_volume(source, settings)
    region.outlined = int(np.count_nonzero(region.mask))
    low, high = (settings.min_hu, settings.max_hu) if is_ct else (None, None)
    cuts = _cut(region, low, high, settings.outlier_sigmas)
    if (kept := np.count_nonzero(region.mask)) < MIN_VOXELS:
        after = f" and {kept} after dropping those {' or '.join(cuts)}" if cuts else ""
        remedy = ", lower --min-hu" if low is not None and kept < region.outlined else ""
        raise DataError(
            f"{source.name}: too small to have a texture, with {region.outlined} voxels in the "
            f"mask{after}. Check the outline{remedy} or drop the row."
        )
    return region


def _read_picture(source: Source) -> Region:
    from host_tools.texture.readers.pictures import read_grey, read_picture_outline

    grey = read_grey(source.image, source.reference)
    outline = _whole(grey.shape)
    if source.mask:
        outline = read_picture_outline(source.mask, source.segment, grey.shape)
    area = float(np.count_nonzero(outline.inside))
    return Region(grey[outline.box].copy(), outline.inside, (1.0, 1.0), area)


def _read_volume(source: Source, settings: Settings) -> tuple[Region, bool]:
    """The region, turned to the patient's axes, and whether its values may be HU."""
    if source.reference:
        raise DataError("only a picture can have a reference. Remove the 'reference' column.")
    image = open_volume(source.image)
    grid = image.grid
    if image.layers > 1:
        raise DataError(
            f"{source.image}: a 4D or colour image of shape {(*grid.shape[::-1], image.layers)}. "
            "Save the one volume that you want as a file of its own."
        )
    if source.mask:
        outline = read_outline(source.mask, source.segment, image, resample=settings.resample_mask)
    else:
        outline = _whole(grid.shape)
    volume_mm3 = np.count_nonzero(outline.inside) * math.prod(grid.spacing_mm) * grid.squareness

    turn = patient_order(grid)
    if settings.voxel_mm:
        from host_tools.texture.resample import read_cubic

        voxels, mask, extremes = read_cubic(
            image, outline, settings.voxel_mm, settings.interpolation
        )
        spacing_mm: tuple[float, ...] = (settings.voxel_mm,) * 3
    else:
        (voxels, extremes), mask = image.read(outline.box), outline.inside
        spacing_mm = tuple((grid.spacing_mm @ np.abs(turn)).tolist())
    region = Region(turned(voxels, turn), turned(mask, turn), spacing_mm, float(volume_mm3))

    if max(spacing_mm) > _ANISOTROPY * min(spacing_mm):
        sides = " × ".join(f"{side:.3g}" for side in spacing_mm[::-1])
        region.warnings.append(f"voxels are not cubes (see --voxel-mm): {sides} mm")
    if grid.squareness < 0.999:
        angle = math.degrees(math.acos(grid.squareness))
        region.warnings.append(f"the slices are tilted, so steps across them slant: {angle:.0f}°")
    is_ct = image.modality in ("", "CT")
    if not image.modality and settings.min_hu == AIR_HU:
        _check_air_cut(source, region, extremes)
    if is_ct and settings.min_hu is not None and not _could_be_hu(*extremes):
        region.warnings.append(
            "the values do not look like HU, so the cut may miss air (see --no-cut): "
            f"{extremes[0]:.6g} to {extremes[1]:.6g}"
        )
    return region, is_ct


def _could_be_hu(low: float, high: float) -> bool:
    """Stored DICOM values and MRI are never negative, and normalised images span a few units."""
    return low < 0 and high - low > 30 and high < 2**15


def _check_air_cut(source: Source, region: Region, extremes: tuple[float, float]) -> None:
    """Refuse to drop "air" from signed MRI or PET, in a format that does not name the modality."""
    if extremes[0] >= _BELOW_ANY_AIR_HU and _could_be_hu(*extremes):
        return
    dropped = deep = 0
    depths: set[float] = set()
    for part in slabs(region.mask.shape):
        values = region.voxels[part][region.mask[part]]
        dropped += int(np.count_nonzero(values < AIR_HU))
        values = values[values < _BELOW_ANY_AIR_HU]
        deep += values.size
        depths.update(np.unique(values)[: _PADDING_VALUES + 1].tolist())
    too_deep = len(depths) > _PADDING_VALUES and deep > 0.02 * np.count_nonzero(region.mask)
    if too_deep or (dropped and extremes[1] >= 2**15):
        raise DataError(
            f"{source.name}: its values, {extremes[0]:.6g} to {extremes[1]:.6g}, are not HU, and "
            f"the cut at {AIR_HU:g} would drop {dropped} of the region's voxels. Pass --no-cut."
        )


def _whole(shape: tuple[int, ...]) -> Outline:
    return Outline(tuple(slice(0, side) for side in shape), np.ones(shape, bool))


def _cut(region: Region, low: float | None, high: float | None, sigmas: float | None) -> list[str]:
    """Take unknown and out-of-range voxels out of the mask, and say which cuts were made."""
    voxels, mask, cuts = region.voxels, region.mask, []
    if voxels.dtype.kind == "f":
        for part in slabs(mask.shape):
            mask[part] &= np.isfinite(voxels[part])
        if unknown := region.outlined - np.count_nonzero(mask):
            region.warnings.append(f"NaN or infinite voxels were dropped: {unknown}")
            cuts.append("that are NaN")
    _keep_between(voxels, mask, low, high)
    cuts += [f"below {low:g} HU"] if low is not None else []
    cuts += [f"above {high:g} HU"] if high is not None else []
    if sigmas and (count := np.count_nonzero(mask)):
        mean = sum(voxels[p][mask[p]].sum(dtype=np.float64) for p in slabs(mask.shape)) / count
        squares = sum(np.square(voxels[p][mask[p]] - mean).sum() for p in slabs(mask.shape))
        reach = sigmas * math.sqrt(squares / count)
        _keep_between(voxels, mask, mean - reach, mean + reach)
        cuts.append(f"beyond {sigmas:g} σ")
    return cuts


def _keep_between(
    voxels: NDArray[Any], mask: NDArray[np.bool_], low: float | None, high: float | None
) -> None:
    for part in slabs(mask.shape):
        if low is not None:
            mask[part] &= voxels[part] >= low
        if high is not None:
            mask[part] &= voxels[part] <= high
