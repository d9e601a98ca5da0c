"""Masks as other tools write them."""

from itertools import permutations

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as Polygon

from edge.errors import DataError
from host_tools.texture.readers.dicom_masks import _fill
from host_tools.texture.settings import Settings
from tests.support.scans import (
    ORIGIN,
    SHAPE,
    blob,
    features,
    image_of,
    lesion,
    save,
    save_rtstruct,
    save_seg,
    save_series,
    scan,
)

ORIENTATIONS = ["".join(axes) for code in ("LPS", "RAS", "RPI") for axes in permutations(code)]


@pytest.fixture
def image(tmp_path):
    return save(tmp_path / "image.nii.gz", scan())


def assert_region(found, mask):
    expected = scan()[(mask != 0) & (scan() >= -450)]
    np.testing.assert_array_equal(found.voxels[found.mask], expected)
    assert found.volume_mm3 == np.count_nonzero(mask)


def test_rounding_in_a_header_is_no_mismatch(image, tmp_path):
    geometry = {"origin": np.add(ORIGIN, 1e-3), "spacing": (1.00001, 1, 0.99999)}
    assert_region(lesion(image, save(tmp_path / "mask.nrrd", blob(), **geometry)), blob())


@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_flips_swaps_and_crops_change_nothing(image, tmp_path, orientation):
    mask = sitk.DICOMOrient(image_of(blob())[2:16, 1:, 2:8], orientation)
    assert_region(lesion(image, save(tmp_path / "mask.nrrd", mask)), blob())
    turned = save(tmp_path / "turned.nii", sitk.DICOMOrient(image_of(scan()), orientation))
    plain = save(tmp_path / "plain.mha", blob())
    for options in ({}, {"voxel_mm": 0.7}):
        np.testing.assert_array_equal(
            features(turned, plain, **options), features(image, plain, **options)
        )


@pytest.mark.parametrize(
    "geometry",
    [
        {"origin": np.add(ORIGIN, (0.3, 0, 0))},
        {"origin": np.add(ORIGIN, (0, 0, 5))},
        {"origin": (0, 0, 0)},
        {"spacing": (1, 1.01, 1)},
    ],
)
def test_equal_shapes_on_different_grids_are_refused_with_both(image, tmp_path, geometry):
    with pytest.raises(DataError, match=r"Image: size \(17, 14, 9\).*Mask: size \(17, 14, 9\)"):
        lesion(image, save(tmp_path / "mask.nrrd", blob(), **geometry))


def test_a_mask_is_resampled_only_on_request(image, tmp_path):
    fine = blob().repeat(2, axis=2)
    mask = save(
        tmp_path / "m.nrrd", fine, spacing=(0.5, 1, 1), origin=np.add(ORIGIN, (-0.25, 0, 0))
    )
    with pytest.raises(DataError, match="--resample-mask"):
        lesion(image, mask)
    assert_region(lesion(image, mask, resample_mask=True), blob())


@pytest.mark.parametrize("value", [np.uint8(255), np.int16(2), np.int8(-1), np.float32(0.00392)])
def test_any_single_value_is_the_region(image, tmp_path, value):
    mask = save(tmp_path / "mask.nii", blob().astype(value.dtype) * value)
    assert_region(lesion(image, mask), blob())
    assert_region(lesion(image, mask, str(value)), blob())


def test_several_values_are_listed_for_a_choice(image, tmp_path):
    labels = blob() * 3
    labels[0] = 7
    mask = save(tmp_path / "mask.nii", labels)
    for wanted in ("", "5", "liver"):
        with pytest.raises(DataError, match=r"'segment' column: 3, 7\."):
            lesion(image, mask, wanted)
    assert_region(lesion(image, mask, "3"), blob())


def test_an_image_or_an_empty_file_is_no_mask(image, tmp_path):
    with pytest.raises(DataError, match="looks like an image"):
        lesion(image, image)
    with pytest.raises(DataError, match="mask is empty"):
        lesion(image, save(tmp_path / "mask.nii", 0 * blob()))


def test_a_mask_without_background_is_valid(image, tmp_path):
    everything = np.ones(SHAPE, np.uint8)
    assert_region(lesion(image, save(tmp_path / "mask.nii", everything)), everything)
    assert_region(lesion(image), everything)


@pytest.mark.parametrize("shared_layers", [True, False])
def test_slicer_segments_are_chosen_by_name(image, tmp_path, shared_layers):
    lung = np.ones(SHAPE, np.uint8)
    fields = {"Segment0_Name": "Lung", "Segment1_Name": "Nodule é"}
    nodule = blob()
    if shared_layers:
        nodule[0] = 2
        fields |= {"Segment0_Layer": 0, "Segment0_LabelValue": 1}
        fields |= {"Segment1_Layer": 1, "Segment1_LabelValue": 1}
        fields |= {"Segment2_Name": "Rib", "Segment2_Layer": 1, "Segment2_LabelValue": 2}
    mask = save(tmp_path / "a.seg.nrrd", np.stack([lung, nodule], axis=-1), **fields)
    for wanted in ("", "1"):
        with pytest.raises(DataError, match=r"'Lung'.*'Nodule é'"):
            lesion(image, mask, wanted)
    assert_region(lesion(image, mask, "nodule É"), blob())
    assert_region(lesion(image, mask, "Lung"), lung)


@pytest.mark.parametrize("suffix", ["nii", "nrrd", "mha"])
def test_a_fourth_axis(image, tmp_path, suffix):
    def series(name, *arrays):
        return save(tmp_path / f"{name}.{suffix}", sitk.JoinSeries([*map(image_of, arrays)]))

    assert_region(lesion(series("one", scan()), series("mask", blob())), blob())
    layers = series("layers", 1 - blob(), blob())
    with pytest.raises(DataError, match=r"'layer 1'.*'layer 2'"):
        lesion(image, layers)
    assert_region(lesion(image, layers, "2"), blob())
    with pytest.raises(DataError, match=r"4D .* shape \(17, 14, 9, 2\)"):
        lesion(series("two", scan(), scan()))


@given(st.integers(0, 999), st.integers(3, 30))
def test_any_polygon_is_filled_as_matplotlib_fills_it(seed, corners):
    points = np.random.default_rng(seed).uniform(-1, 20, (corners, 2))
    centres = np.indices((20, 19)).reshape(2, -1).T
    expected = Polygon(points).contains_points(centres).reshape(20, 19)
    np.testing.assert_array_equal(_fill([points], (20, 19)), expected)


def test_contours_with_a_hole(image, tmp_path):
    rois = {"Body": [(1, 1, 5, 1, 5)], "GTV": [(3, 2, 9, 4, 14), (3, 4, 5, 6, 8), (4, 2, 9, 4, 9)]}
    expected = np.zeros(SHAPE)
    expected[3, 2:10, 4:15] = expected[4, 2:10, 4:10] = 1
    expected[3, 4:6, 6:9] = 0
    series = save_series(tmp_path / "ct", scan())
    mask = save_rtstruct(series / "RS.dcm", rois)
    turned = save(tmp_path / "turned.nii", sitk.DICOMOrient(image_of(scan()), "SRA"))
    for scan_file in (series, image, turned):
        assert_region(lesion(scan_file, mask, "gtv"), expected)
    with pytest.raises(DataError, match=r"'Body' \(1\), 'GTV' \(2\)"):
        lesion(series, mask)


@pytest.mark.parametrize(
    ("rectangle", "options", "message"),
    [
        ((3.5, 1, 5, 1, 5), {}, "between its slices"),
        ((12, 1, 5, 1, 5), {}, "outside the image"),
        ((3, 1, 50, 1, 5), {}, "outside the image"),
        ((3, 1, 5, 1, 5), {"frame": "1.2.3"}, "another scan"),
    ],
)
def test_contours_of_another_scan_are_refused(tmp_path, rectangle, options, message):
    mask = save_rtstruct(tmp_path / "RS.dcm", {"GTV": [rectangle]}, **options)
    with pytest.raises(DataError, match=message):
        lesion(save_series(tmp_path / "ct", scan()), mask)


def test_dicom_seg_with_missing_frames_and_overlapping_segments(tmp_path):
    split, single = blob(), blob()
    split[4] = single[3:] = 0
    mask = save_seg(tmp_path / "seg.dcm", {"Whole": blob(), "Split": split, "Single": single})
    series = save_series(tmp_path / "ct", scan())
    for name, expected in {"Whole": blob(), "2": split, "single": single}.items():
        assert_region(lesion(series, mask, name), expected)


def test_large_files_are_read_and_counted_in_slabs_with_the_same_result(
    image, tmp_path, monkeypatch
):
    mask = save(tmp_path / "mask.nii.gz", blob())
    options = {"distances": (1, 3), "outlier_sigmas": 1.5}
    whole = lesion(image, mask, **options).matrices(Settings(**options))
    monkeypatch.setattr("host_tools.texture.readers.volume._SLAB_VOXELS", 150)
    np.testing.assert_array_equal(
        lesion(image, mask, **options).matrices(Settings(**options)), whole
    )
