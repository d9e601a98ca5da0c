"""Cohorts: the table, failures, resuming, and what is saved beside it."""

import hashlib
import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from edge.errors import ConfigError, DataError
from edge.images import encode_image
from host_tools.texture import MEASURES, column_names, directions, measures, merged
from host_tools.texture import extract as extraction
from host_tools.texture.extract import extract
from host_tools.texture.lesions import read_lesions
from host_tools.texture.provenance import read_settings
from host_tools.texture.settings import Binning, Settings
from host_tools.texture.sources import read_sources
from tests.support import scans
from tests.support.programs import palpa
from tests.support.scans import SHAPE, blob, features, rows_of, save, save_cohort, scan
from tests.support.scripted_bench import fill_store

COLUMNS = column_names(directions())


def values_of(row):
    return [float(row[column]) for column in COLUMNS]


@pytest.fixture
def manifest(tmp_path):
    return save_cohort(tmp_path, 4)


@pytest.fixture
def table(tmp_path):
    return tmp_path / "out" / "features.csv"


def test_bad_lesions_are_named_and_the_rest_go_on(manifest, table, tmp_path):
    speck, sheet = np.zeros((2, *SHAPE), np.uint8)
    speck[1, 1, 1:6] = sheet[3] = 1
    save(tmp_path / "speck.nii", speck)
    save(tmp_path / "sheet.nii", sheet)
    save(tmp_path / "air.nii", np.full(SHAPE, -1000, np.int16))
    save(tmp_path / "flat.nii", np.full(SHAPE, -20, np.int16) - 900 * (blob() == 0))
    manifest.write_text(
        "image,mask,label\nair.nii,speck.nii\nlost.nii,mask.nii.gz\n0.nii.gz,\n0.nii.gz,sheet.nii\n"
        "flat.nii,mask.nii.gz\n1.nii.gz,mask.nii.gz,=1+1\n"
    )
    done = palpa("texture", "extract", manifest, "-o", table, status=1)
    assert "line 2: air.nii: too small" in done.stderr
    assert "5 voxels in the mask and 0 after dropping those below -450 HU" in done.stderr
    assert "lost.nii does not exist" in done.stderr
    assert "line 4: 'mask' is empty" in done.stderr
    assert "Warning: the region is nearly flat" in done.stderr
    assert "Measured 3 of 6" in done.stdout

    rows = rows_of(table)
    assert [row["status"] for row in rows] == [*["failed"] * 3, "incomplete", "ok", "ok"]
    assert "without any pair are NaN: z1y0x0 z1y-1x0" in rows[3]["notes"]
    assert np.isnan(values_of(rows[3])).sum() == 9 * 28
    assert np.isfinite(values_of(rows[4])).all()
    assert rows[5]["label"] == "'=1+1"
    expected = features(tmp_path / "1.nii.gz", tmp_path / "mask.nii.gz")
    assert values_of(rows[5]) == expected.ravel().tolist()


@pytest.mark.parametrize(
    "voxels", [[(1, 1, 1)], [(1, 1, 1), (1, 1, 2)], [(1, 1, 1), (3, 3, 3), (5, 5, 5)]]
)
def test_regions_without_a_texture_fail_with_their_size(manifest, table, tmp_path, voxels):
    mask = np.zeros(SHAPE, np.uint8)
    mask[tuple(np.transpose(voxels))] = 1
    save(tmp_path / "mask.nii.gz", mask)
    failures = extract(manifest, table, Settings(min_hu=None)).failures
    assert [f"{len(voxels)} voxels in the mask" in each.reason for each in failures] == [True] * 4


def test_an_interrupted_run_resumes_and_redoes_what_changed(manifest, table, tmp_path, monkeypatch):
    read = extraction.read_lesion

    def interrupt(source, settings):
        if source.name == "3.nii.gz":
            raise KeyboardInterrupt
        return read(source, settings)

    def interrupted_run():
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(extraction, "read_lesion", interrupt)
            extract(manifest, table, Settings())

    interrupted_run()
    (journal,) = table.parent.iterdir()
    journal.write_bytes(journal.read_bytes() + b'{"key": "cut sho')
    save(tmp_path / "1.nii.gz", scan(99))
    assert extract(manifest, table, Settings()).resumed == 2
    assert not journal.exists()
    resumed = table.read_bytes()
    assert extract(manifest, table, Settings()).resumed == 0
    assert table.read_bytes() == resumed

    interrupted_run()
    assert table.read_bytes() == resumed
    assert extract(manifest, table, Settings(Binning(n_levels=8))).resumed == 0


def test_the_record_has_settings_versions_and_hashes_but_no_identifiers(table, tmp_path):
    series = scans.save_series(tmp_path / "ct", scan())
    broken = next(scans.save_series(tmp_path / "broken", scan()).iterdir())
    broken.write_bytes(broken.read_bytes()[:-100])
    mask = scans.save_seg(tmp_path / "seg.dcm", {"a": blob()})
    (tmp_path / "lesions.csv").write_text("image,mask\nct,seg.dcm\nbroken,seg.dcm\n")
    assert len(extract(tmp_path / "lesions.csv", table, Settings(voxel_mm=2)).failures) == 1
    record = json.loads((table.parent / "features.settings.json").read_text())
    assert record["settings"]["voxel_mm"] == 2
    assert record["versions"]["numpy"] == np.__version__
    assert record["lesions"][0]["mask_sha256"] == hashlib.sha256(mask.read_bytes()).hexdigest()
    saved = "".join(file.read_text() for file in table.parent.iterdir())
    for identifier in (scans.PATIENT, scans.FRAME, next(series.iterdir()).stem, broken.stem):
        assert identifier not in saved


def test_pooled_edges_are_saved_and_serve_another_cohort(manifest, table, tmp_path):
    palpa("texture", "extract", manifest, "-o", table, "--binning", "pooled", "--levels", 8)
    record = table.with_suffix(".settings.json")
    manifest.write_text("image,mask\n2.nii.gz,mask.nii.gz\n")
    palpa("texture", "extract", manifest, "-o", tmp_path / "new.csv", "--settings", record)
    assert values_of(rows_of(tmp_path / "new.csv")[0]) == values_of(rows_of(table)[2])

    record.write_text(record.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(ConfigError, match="format version 2"):
        read_settings(record)
    with pytest.raises(ConfigError, match=r"not the \.settings\.json"):
        read_settings(table)


def test_summaries_matrices_and_drawings(manifest, table, tmp_path):
    manifest.write_text("image,mask\n0.nii.gz,mask.nii.gz\n")
    extra = tmp_path / "extra"
    extract(manifest, table, Settings(), summaries=True, matrices=extra, drawings=extra)
    (row,), counts = rows_of(table), np.load(extra / "0001-0.npy")
    contrast = measures(counts)[:, MEASURES.index("contrast")]
    assert values_of(row) == measures(counts).ravel().tolist()
    assert float(row["contrast_mean"]) == pytest.approx(contrast.mean())
    assert float(row["contrast_range"]) == np.ptp(contrast)
    assert float(row["joint_entropy_merged"]) == merged(counts)[MEASURES.index("joint_entropy")]
    assert cv2.imread(str(extra / "0001-0.png")).std() > 20


def test_a_rerun_redoes_only_failures_and_missing_files(manifest, table, tmp_path):
    (tmp_path / "3.nii.gz").rename(tmp_path / "aside")
    assert len(extract(manifest, table, Settings(), matrices=tmp_path / "glcm").failures) == 1
    (tmp_path / "aside").rename(tmp_path / "3.nii.gz")
    (tmp_path / "glcm/0002-1.npy").write_bytes(b"spoilt")
    assert extract(manifest, table, Settings(), matrices=tmp_path / "glcm").resumed == 2
    saved = [measures(np.load(file)).ravel() for file in sorted((tmp_path / "glcm").iterdir())]
    np.testing.assert_array_equal(saved, [values_of(row) for row in rows_of(table)])


def test_a_folder_for_each_class_is_an_input(table, tmp_path):
    for label in ("oval", "round"):
        (tmp_path / "frames" / label).mkdir(parents=True)
        cv2.imwrite(str(tmp_path / "frames" / label / "a.png"), scan()[0].astype(np.uint8))
    extract(tmp_path / "frames", table, Settings(distances=(1, 3)))
    rows = rows_of(table)
    assert [(row["image"], row["label"]) for row in rows] == [
        ("oval/a.png", "oval"),
        ("round/a.png", "round"),
    ]
    assert float(rows[0]["contrast_y3x-3"]) > 0


@pytest.mark.parametrize("given", ["store", "store/presses"])
def test_a_benchs_store_is_an_input(table, tmp_path, monkeypatch, given):
    frame = np.dstack([scan()[0].astype(np.uint8)] * 3)
    fill_store(tmp_path / "store", 3, encode_image(frame))
    monkeypatch.chdir(tmp_path)
    assert not extract(Path(given), table, Settings()).failures
    assert [row["voxels"] for row in rows_of(table)] == [str(14 * 17)] * 3


def test_a_spreadsheets_manifest_gives_the_same_table(manifest, table, tmp_path):
    extract(manifest, table, Settings())
    text = manifest.read_text().replace(",", ";").replace("image;mask", " Image ;MASK")
    manifest.write_bytes(f"\ufeffOur cohort\n\n{text}\n;;\n".replace("\n", "\r\n").encode())
    extract(manifest, tmp_path / "again.csv", Settings())
    assert (tmp_path / "again.csv").read_bytes() == table.read_bytes()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,masks\n0.nii.gz,mask.nii.gz", "no 'mask'"),
        ("image,patient\n0.nii.gz,a\n1.nii.gz,", "line 3: 'patient' is empty"),
        ("image\n0.nii.gz\na.png", "separate manifests"),
    ],
)
def test_manifests_that_would_mislead_are_refused(manifest, text, message):
    manifest.with_name("a.png").touch()
    manifest.write_text(text)
    with pytest.raises(DataError, match=message):
        read_lesions(manifest, Settings())


def test_the_manifest_is_never_overwritten(manifest):
    with pytest.raises(ConfigError, match="would be overwritten"):
        extract(manifest, manifest, Settings())


@pytest.mark.parametrize("options", ["--levels 9999", "--binning window", "--no-cut --min-hu 0"])
def test_contradictory_options_are_bad_usage(manifest, table, options):
    palpa("texture", "extract", manifest, "-o", table, *options.split(), status=2)


def test_only_an_earlier_table_is_overwritten(manifest, tmp_path):
    (other := tmp_path / "outcomes.csv").write_text("patient,grade\np0,2\n")
    with pytest.raises(ConfigError, match="Choose another name"):
        extract(manifest, other, Settings())
    assert other.read_text() == "patient,grade\np0,2\n"


def test_a_table_outlives_a_run_that_finds_no_image(manifest, table, tmp_path):
    extract(manifest, table, Settings())
    before = table.read_bytes()
    manifest.write_text("image\nunmounted/0.nii.gz\n")
    with pytest.raises(DataError, match="left as it was"):
        extract(manifest, table, Settings())
    assert table.read_bytes() == before


def test_a_lesion_that_now_fails_loses_its_earlier_matrices(manifest, table, tmp_path):
    extract(manifest, table, Settings(), matrices=tmp_path / "counts")
    (tmp_path / "1.nii.gz").write_bytes(b"damaged")
    extract(manifest, table, Settings(), matrices=tmp_path / "counts")
    assert sorted(path.name[:4] for path in (tmp_path / "counts").iterdir()) == [
        "0001",
        "0003",
        "0004",
    ]


def test_a_missing_picture_does_not_change_the_columns_of_volumes(manifest, table):
    manifest.write_text("image\nlost.png\n0.nii.gz\n")
    extract(manifest, table, Settings())
    assert values_of(rows_of(table)[1]) == features(manifest.parent / "0.nii.gz").ravel().tolist()


def test_a_dicom_folder_and_a_picture_do_not_share_a_table(manifest, table, tmp_path):
    scans.save_series(tmp_path / "ct", scan())
    cv2.imwrite(tmp_path / "a.png", scan()[0].astype(np.uint8))
    manifest.write_text("image\nct\na.png\n")
    with pytest.raises(DataError, match="separate manifests"):
        extract(manifest, table, Settings())


@pytest.mark.parametrize("title", ["label", "seg", "ROI"])
def test_masks_under_another_title_are_not_ignored(manifest, table, title):
    manifest.write_text(f"image,{title}\n0.nii.gz,mask.nii.gz\n")
    with pytest.raises(DataError, match=f"'{title}' but no 'mask'"):
        extract(manifest, table, Settings())


@pytest.mark.parametrize("title", ["PatientID", "patient id", "subject", "case_id"])
def test_patients_under_another_title_are_not_split(manifest, title):
    manifest.write_text(f"image,{title}\n0.nii.gz,a\n1.nii.gz,b\n")
    assert len(read_sources(manifest)) == 2
    manifest.write_text(f"image,{title}\n0.nii.gz,a\n1.nii.gz,a\n")
    assert len(read_sources(manifest, for_splitting=False)) == 2
    with pytest.raises(DataError, match="Rename it to 'patient'"):
        read_sources(manifest)


def test_an_image_is_one_unnamed_patient_however_its_path_is_spelt(manifest, table):
    spellings = ("0.nii.gz", "./0.nii.gz", ".\\0.nii.gz")
    manifest.write_text("image,mask\n" + "".join(f"{each},mask.nii.gz\n" for each in spellings))
    assert len({source.patient for source in read_sources(manifest)}) == 1
    extract(manifest, table, Settings())
    assert [row["patient"] for row in rows_of(table)] == [""] * 3


def test_saved_settings_refuse_an_option_beside_them(manifest, table):
    options = ("--settings", "earlier.json", "--levels", 32)
    done = palpa("texture", "extract", manifest, "-o", table, *options, status=2)
    assert "--settings replaces" in done.stderr
