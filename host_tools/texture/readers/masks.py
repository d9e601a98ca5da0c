"""A mask file's region, on the grid of its image."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge.errors import DataError
from host_tools.texture.grid import Grid, Outline, align, same_grid
from host_tools.texture.readers.formats import is_picture, is_volume_file, open_volume
from host_tools.texture.readers.labels import check_values, find_region
from host_tools.texture.readers.segments import choose_segment, number
from host_tools.texture.readers.volume import Segment, Volume


def read_outline(path: Path, wanted: str, image: Volume, *, resample: bool) -> Outline:
    """The segment `wanted` of a label volume, an RTSTRUCT or a DICOM SEG."""
    if is_picture(path):
        raise DataError(f"{path}: a picture cannot be the mask of a volume. Give a 3D mask.")
    if not is_volume_file(path):
        from host_tools.texture.readers.dicom_masks import read_dicom_mask

        region, grid = read_dicom_mask(path, wanted, image)
        return _place(path, region, grid, image, resample)

    mask = open_volume(path)
    _check_headers(mask, image)
    layers = [Segment(f"layer {n + 1}", n + 1, n) for n in range(min(mask.layers, 1000))]
    value, layer = number(wanted) if wanted else None, 0
    if mask.segments:
        segment = choose_segment(path, mask.segments, wanted)
        value, layer, wanted = segment.value, segment.layer, segment.name
    elif mask.layers > 1:
        value, layer, wanted = None, choose_segment(path, layers, wanted).layer, ""
    if not 0 <= layer < mask.layers:
        raise DataError(f"{path}: its list of segments names a missing layer. Save it again.")
    found, values = find_region(mask.slabs(layer, 0, mask.grid.shape[0]), value)
    if found is None and mask.segments:
        raise DataError(f"{path}: the segment {wanted!r} is empty. Outline it, or drop the row.")
    placed = found and _place(path, found, mask.grid, image, resample)
    return check_values(path, placed, values, wanted)


def _check_headers(mask: Volume, image: Volume) -> None:
    """Refuse headers that would put a region drawn on this very array somewhere else in it."""
    if mask.grid.shape != image.grid.shape or same_grid(image.grid, mask.grid):
        return
    grids = f"Image: {image.grid}. Mask: {mask.grid}."
    if (qform := image.qform()) and same_grid(mask.grid, qform):
        raise DataError(
            f"{image.path}: its sform and qform disagree, and the mask follows the qform. {grids} "
            "Copy the right form over the other, for example with fslorient."
        )
    shift_mm = mask.grid.corners_mm().mean(axis=0) - image.grid.corners_mm().mean(axis=0)
    shifted = np.abs(shift_mm).max() > min(image.grid.spacing_mm) / 2
    if shifted and mask.grid.origin.any() != image.grid.origin.any():
        raise DataError(
            f"{mask.path}: lies on another grid than its image, and one of the two seems to have "
            f"lost its position, since its origin is 0. {grids} Save it with the other's header."
        )


def _place(path: Path, region: Outline, grid: Grid, image: Volume, resample: bool) -> Outline:
    inside: NDArray[np.bool_] = region.inside
    # A file of one slice often states a made-up thickness.
    single = 1 in grid.shape or 1 in image.grid.shape
    placed = align(inside, grid.cropped(region.box), image.grid, any_thickness=single)
    if placed is None and resample:
        from host_tools.texture.resample import resample_region

        placed = resample_region(inside, grid.cropped(region.box), image.grid)
    if placed is None:
        remedy = "" if resample else " If only the sampling differs, pass --resample-mask."
        raise DataError(
            f"{path}: the region lies on another grid than its image, or reaches outside it. "
            f"Image: {image.grid}. Mask: {grid}. Check that the two belong together.{remedy}"
        )
    return placed
