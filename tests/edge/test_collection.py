import json
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.errors import DataError, PalpaError
from edge.store.samples import is_store, read_store
from tests.support.daemon import Daemon
from tests.support.scripted_bench import ScriptedBench, steps


@pytest.fixture
def bench(tmp_path):
    bench = ScriptedBench(tmp_path / "state")
    bench.do("plan", name="day", steps=steps("A", "G", "O", "R"))
    return bench


def next_number(bench):
    step = bench.services.next_step()
    return step and step.number


def test_plan_labels_presses_and_asks_again_after_a_bad_one(bench):
    verdicts = ("unclassified", "retake", "confident", "unfamiliar", "uncertain")
    assert [bench.press(verdict).step.label for verdict in verdicts] == list("AGGOR")
    assert bench.press().step is None


def test_void_opens_a_step_again_and_restore_closes_it(bench):
    first, _ = bench.press(), bench.press()
    before = (bench.store.folder / first.press_id / "record.json").read_bytes()
    bench.do("void", press=1, reason="dust")
    assert next_number(bench) == 1
    entry = bench.do("restore", press=first.press_id, reason="it was fine")["entry"]
    assert next_number(bench) == 3
    assert [each["reason"] for each in entry["amendments"]] == ["dust", "it was fine"]
    assert (bench.store.folder / first.press_id / "record.json").read_bytes() == before


def test_relabelling_opens_a_step_only_if_another_phantom_was_pressed(bench):
    bench.press()
    bench.do("relabel", press=1, label="G", reason="the plan had it wrong")
    assert next_number(bench) == 2
    bench.do("relabel", press=1, label="G", group="G1", reason="wrong phantom")
    assert next_number(bench) == 1


def test_a_kudo_class_typed_by_its_name_is_the_class_of_its_letter(bench):
    for number, label in enumerate(["G", "G", "Gyrus", "round"], 1):
        bench.press()
        bench.do("relabel", press=number, label=label, reason="typed")
    assert [sample.label for sample in read_store(bench.config.state_dir)] == [
        "G",
        "G",
        "G",
        "round",
    ]


def test_a_repeated_retake_or_skip_acts_once(bench):
    bench.press(), bench.press()
    bench.do("retake")
    assert len(bench.do("retake")["entry"]["amendments"]) == 1
    bench.do("skip", step=2)
    with pytest.raises(DataError, match="Step 3 is next"):
        bench.do("skip", step=2)


def test_a_void_during_a_press_cannot_give_it_another_label(tmp_path, mosquitto):
    with Daemon(tmp_path, mosquitto, simulation={"hurry": False}) as bench:
        bench.send("plan", name="day", steps=steps("A", "G", "O"))
        bench.press()
        assert bench.send("press")["ok"]
        reply = bench.send("void", press=1, reason="dust")
        # On a busy machine the press may have ended first.
        assert reply["ok"] or "during a press" in reply["error"]
        assert bench.wait_until(lambda: bench.results[1:])[0]["step"]["label"] == "G"
        assert bench.send("void", press=1, reason="dust")["plan"]["next"]["label"] == "A"


def test_a_paused_plan_labels_nothing_and_resumes_with_its_skipped_steps(bench):
    bench.press()
    bench.do("skip")
    bench.do("pause")
    bench.restart()
    assert bench.press().step is None
    bench.do("plan", name="day", steps=steps("A", "G", "O", "R", "R"))
    assert next_number(bench) == 2


def test_steps_that_were_pressed_cannot_be_changed(bench):
    bench.press()
    with pytest.raises(DataError, match=r"Step 1 .* has been pressed"):
        bench.do("plan", name="day", steps=steps("G", "A"))
    assert bench.services.status()["plan"].total == 4


@settings(max_examples=10)
@given(st.lists(st.sampled_from(["press", "bad", "void", "restart"]), min_size=10, max_size=45))
def test_next_step_is_the_first_without_a_usable_press(events):
    with tempfile.TemporaryDirectory() as folder:
        bench = ScriptedBench(Path(folder))
        bench.do("plan", name="long", steps=steps(*"AG" * 25))
        usable = {}
        for event in events:
            if event == "press":
                result = bench.press()
                usable[result.sequence] = result.step.number
            elif event == "bad":
                bench.press("retake")
            elif event == "void" and usable:
                bench.do("void", press=min(usable), reason="test")
                del usable[min(usable)]
            else:
                bench.restart()
            assert next_number(bench) == min(set(range(1, 51)) - set(usable.values()))


def test_a_long_plan_resumes_from_its_checkpoint_and_the_presses_since(bench):
    bench.do("plan", name="long", steps=steps(*"A" * 40))
    for _ in range(30):
        bench.press()
    assert json.loads((bench.config.state_dir / "plans" / "long.json").read_text())["seen"] == 25
    bench.restart()
    assert next_number(bench) == 31


def test_any_copy_is_a_dataset_with_the_amendments(bench, tmp_path):
    for verdict in ("confident", "retake", "confident", "confident", "confident", "confident"):
        bench.press(verdict)
    bench.do("void", press=3, reason="dust")
    bench.do("relabel", press=4, label="a", group="A0", reason="wrong phantom")
    alone = shutil.copytree(bench.store.folder, tmp_path / "only the presses")
    for path in (bench.config.state_dir, bench.store.folder, alone):
        samples = read_store(path)
        named = [(each.label, each.group, each.details["sequence"]) for each in samples]
        assert named == [("A", "A0", "1"), ("A", "A0", "4"), ("R", "R3", "5")]
        assert all(each.simulated and each.reference.is_file() for each in samples)
    assert len(read_store(alone, labelled=False)) == 4
    assert not is_store(tmp_path)


def test_the_models_answer_is_never_a_label(tmp_path):
    bench = ScriptedBench(tmp_path)
    bench.press("confident")
    with pytest.raises(DataError, match="none of its 1 presses is usable and labelled"):
        read_store(tmp_path)
    with pytest.raises(DataError, match="has no group"):
        bench.do("relabel", press=1, label="G", reason="seen")


def test_a_newer_amendment_is_refused_by_name_but_does_not_stop_the_bench(bench):
    folder = bench.store.folder / bench.press().press_id
    (folder / "amendment-000001.json").write_text('{"format": 2}')
    with pytest.raises(DataError, match=r"amendment-000001.json.*format is 2"):
        read_store(bench.config.state_dir)
    bench.restart()
    assert bench.press().sequence == 2


@pytest.mark.parametrize(
    ("action", "arguments", "cause"),
    [
        ("void", {"press": 1}, "reason"),
        ("void", {"press": 1, "reason": " "}, "reason"),
        ("void", {"press": 9, "reason": "x"}, "no press 9"),
        ("void", {"press": "../plans", "reason": "x"}, "press"),
        ("plan", {"name": "../x", "steps": steps("A")}, "name"),
        ("plan", {"name": "x", "steps": []}, "steps"),
        ("rollback", {}, "nothing to roll back"),
    ],
)
def test_bad_arguments_are_named(bench, action, arguments, cause):
    bench.press()
    with pytest.raises(PalpaError, match=cause):
        bench.do(action, **arguments)


def test_any_arguments_get_an_answer_or_a_refusal(bench):
    bench.press()
    names = st.sampled_from(["press", "reason", "label", "name", "steps", "step", "presses"])
    values = st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=2),
        max_leaves=4,
    )

    @settings(max_examples=200)
    @given(st.sampled_from(bench.services.actions), st.dictionaries(names, values, max_size=3))
    def check(action, arguments):
        try:
            assert json.dumps(bench.do(action, **arguments))
        except PalpaError as error:
            assert str(error)

    check()
