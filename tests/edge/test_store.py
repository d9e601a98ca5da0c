import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays

from edge.errors import DataError
from edge.images import read_image
from edge.inference.verdict import Prediction
from edge.mqtt.messages import Result, utc_now
from edge.store.png import encode_png
from edge.store.presses import Store
from edge.store.record import FRAME, RECORD, Record, read_record


def next_record(store):
    result = Result(
        press_id=store.next_press_id(),
        sequence=store.sequence + 1,
        bench="b",
        time=utc_now(),
        force_n=2,
        peak_force_n=2,
        simulated=True,
        model=None,
        **Prediction.unclassified("No model.").model_dump(mode="json"),
    )
    return Record(result=result, target_n=2, drivers={})


def with_frame(store):
    draft = store.draft()
    draft.put(FRAME, lambda: b"frame")
    return draft


def test_everything_is_synced_before_the_press_appears(tmp_path, monkeypatch):
    store, synced = Store(tmp_path), {}
    monkeypatch.setattr(
        os, "fsync", lambda fd: synced.update({os.fstat(fd).st_ino: bool(list(store.presses()))})
    )
    folder = store.add(next_record(store), with_frame(store))
    visible = [synced[path.stat().st_ino] for path in (folder / FRAME, folder / RECORD, folder)]
    assert visible == [False] * 3
    assert synced[store.folder.stat().st_ino]


@pytest.mark.parametrize("failing", [FRAME, RECORD, "presses"])
def test_a_failed_write_can_be_tried_again(tmp_path, monkeypatch, failing):
    def sync(path):
        if path.name == failing:
            if path.is_file():
                path.write_bytes(b"")
            raise OSError(28, "No space left on device")

    store = Store(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr("edge.store.presses.sync", sync)
        record, draft = next_record(store), with_frame(store)
        with pytest.raises(OSError, match="No space"):
            store.add(record, draft)
    assert store.sequence == 0
    folder = store.add(record, draft)
    assert list(store.folder.iterdir()) == [folder]
    assert (read_record(folder), (folder / FRAME).read_bytes()) == (record, b"frame")


def test_what_a_crash_left_half_written_is_cleared(tmp_path):
    (tmp_path / "incoming").mkdir()
    (tmp_path / "incoming" / "reference.png").touch()
    store = Store(tmp_path)
    assert not (tmp_path / "incoming").exists()
    assert store.sequence == 0


def test_sequences_go_on_after_every_press_is_removed(tmp_path):
    store = Store(tmp_path)
    for _ in range(3):
        store.add(next_record(store), store.draft())
    (store.folder / ".DS_Store").touch()
    (tmp_path / "announced").write_bytes(b"\0\0")
    assert (Store(tmp_path).sequence, Store(tmp_path).announced) == (3, 0)
    store.mark_announced(3)
    shutil.rmtree(store.folder)
    assert Store(tmp_path).sequence == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [(json.dumps({"format": 2}), "format is 2"), ("", "Expecting"), ("{}", "result")],
)
def test_a_newer_or_damaged_record_is_refused_by_name(tmp_path, text, cause):
    (tmp_path / RECORD).write_text(text)
    with pytest.raises(DataError, match=f"{RECORD}.*{cause}"):
        read_record(tmp_path)


def test_png_is_written_without_isal_as_on_32_bit_pi_os(tmp_path):
    script = (
        "import sys; sys.modules['isal'] = None; import numpy; from edge.store import png; "
        "sys.stdout.buffer.write(png.encode_png(numpy.uint8([[[1, 2, 3], [4, 5, 6]]])))"
    )
    (tmp_path / FRAME).write_bytes(subprocess.check_output([sys.executable, "-c", script]))
    assert read_image(tmp_path / FRAME).tolist() == [[[1, 2, 3], [4, 5, 6]]]


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=40).map(lambda s: (*s, 3))))
def test_png_is_lossless(tmp_path_factory, frame):
    path: Path = tmp_path_factory.getbasetemp() / "lossless.png"
    for picture in (frame, frame[:, ::-1, ::-1]):
        path.write_bytes(encode_png(picture))
        np.testing.assert_array_equal(read_image(path), picture)
