"""A state folder of format 1 must always open whole. Never write `format_1/` again.

A simulated bench with 96 × 72 frames made it. Press 1 came before any model or plan, and is freed.
Press 2 was voided and restored, 3 retaken, and 4 made on a new gel and relabelled. Step 3 was
skipped, and the daemon was killed after a jog.
"""

import json
import shutil
from pathlib import Path

import pytest

from edge.daemon.stage_memory import Memory, StageFiles
from edge.images import read_image
from edge.store.amendments import Amendment
from edge.store.archive import Archive
from edge.store.deployments import Deployed
from edge.store.gels import Gels
from edge.store.plans import Plan, Running
from edge.store.record import Record
from edge.store.samples import read_store
from tests.support.daemon import Daemon

STATE = Path(__file__).parent / "format_1"
DOCUMENTS = {
    "*/*/record.json": Record,
    "*/*/amendment-*.json": Amendment,
    "gels.json": Gels,
    "plan.json": Running,
    "plans/*.json": Plan,
    "models/deployed.json": Deployed,
}


def holds(read, written):
    """Whether all that was written has been read. Later versions may add fields."""
    if isinstance(written, dict):
        return all(key in read and holds(read[key], value) for key, value in written.items())
    if isinstance(written, list):
        return len(read) == len(written) and all(map(holds, read, written))
    return read == written


@pytest.mark.parametrize("pattern", DOCUMENTS)
def test_every_field_is_read(pattern):
    paths = list(STATE.glob(pattern))
    assert paths
    for path in paths:
        read = DOCUMENTS[pattern].read(path).model_dump(mode="json")
        assert holds(read, json.loads(path.read_bytes())), path


def test_the_history_has_every_press_as_amended():
    archive = Archive(STATE)
    entries = map(archive.entry, archive.press_ids())
    assert [(each.label, each.voided, len(each.amendments)) for each in entries] == [
        ("", False, 0),
        ("A", False, 2),
        ("G", True, 1),
        ("R", False, 1),
    ]


def test_it_is_a_dataset():
    samples = read_store(STATE)
    assert [(each.label, each.group) for each in samples] == [("A", "A1"), ("R", "G1")]
    assert [each.details["gel"].partition("/")[0] for each in samples] == ["gel-1", "spare"]
    for sample in samples:
        assert (sample.simulated, sample.details["material"]) == (True, "A-70")
        assert read_image(sample.image).shape == read_image(sample.reference).shape == (72, 96, 3)


def test_the_daemon_goes_on_where_it_left_off(tmp_path, mosquitto):
    shutil.copytree(STATE, tmp_path / "state")
    assert StageFiles(STATE).read() == Memory(parked=False, position_mm=None, taught_mm=0.6)
    used_id = json.loads((STATE / "commands.json").read_bytes())[-1]
    with Daemon(tmp_path, mosquitto, camera={"size": [96, 72]}) as bench:
        status = bench.status
        assert (status["sequence"], status["unsent"], status["stage"]["homed"]) == (4, 0, False)
        assert (status["gel"]["id"], status["gel"]["presses"]) == ("spare", 1)
        assert (status["plan"]["done"], status["plan"]["skipped"]) == (2, 1)
        assert "has been used" in bench.send("home", id=used_id)["error"]
        assert bench.send("home")["ok"]
        result = bench.press()
        assert bench.results == [result]
        assert (result["sequence"], result["step"]["number"]) == (5, 4)
        assert result["gel"]["condition"] == status["gel"]["condition"]
        assert result["probabilities"].keys() == set("AGOR")
