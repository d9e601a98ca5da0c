"""Every fault in every phase, through the real drivers in virtual time."""

import math

import pytest

from edge.daemon import orders
from edge.press.faults import Cause
from tests.support.rig import DIR_PIN, STEPPER, STOP_PIN, SWITCHES, GaugeFault, Rig, VirtualClock
from tests.support.virtual_bench import virtual_bench

ABORT_N = 3.0
PHASES = {
    "idle": lambda bench: True,
    "preparing": lambda bench: bench.controller.state == "preparing",
    "free air": lambda bench: bench.rig.position_mm > 0.1,
    "first touch": lambda bench: bench.rig.force_n > 0,
    "first felt": lambda bench: bench.motion.reading.force_n >= 0.1,
    "indenting": lambda bench: bench.motion.reading.force_n > 0.4,
    "near the target": lambda bench: bench.rig.force_n > 1.9,
    "holding": lambda bench: bench.controller.state == "holding",
    "releasing": lambda bench: bench.controller.state == "releasing" and bench.rig.force_n < 1.9,
}


def break_gauge(fault):
    return lambda bench: setattr(bench.rig.state, "gauge_fault", fault)


FAULTS = {
    **{fault.name: break_gauge(fault) for fault in GaugeFault if fault != GaugeFault.NONE},
    "button": lambda bench: setattr(bench.rig.state, "button_pressed", True),
    "limit switch": lambda bench: setattr(bench.rig.state, "limit_switch_mm", -1),
    "phantom gone": lambda bench: setattr(bench.rig.state, "gap_mm", 99),
}


def inject(bench, phase, fault):
    """Press until the fault has had its effect. One that comes late may show at the next press."""
    bench.rest(0.2)
    injected = bench.when(lambda: PHASES[phase](bench), lambda: fault(bench))
    for _ in range(2):
        if not bench.cause:
            bench.do("press")
    assert injected


def assert_latched_until_reset(bench):
    rig = bench.rig
    assert bench.snapshot.state == "fault"
    assert rig.level[STOP_PIN]
    assert not rig.motor_enabled
    rig.state.gauge_fault, rig.state.button_pressed = GaugeFault.NONE, False
    rig.state.limit_switch_mm = math.inf
    pulses = rig.state.pulses
    bench.rest(1.1)
    assert "reset" in bench.do("press")
    assert "reset" in bench.do("jog", 0.1)
    assert rig.state.pulses == pulses
    assert bench.do("reset") is None
    assert (rig.position_mm, bench.snapshot.state) == (0, "idle")
    rig.place(0.1, 10)
    assert bench.do("press") is None
    assert rig.state.peak_force_n == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("stiffness", [1, 20])
@pytest.mark.parametrize("phase", PHASES)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_any_phase_latches_below_the_abort_force(tmp_path, fault, phase, stiffness):
    stage = STEPPER | {"limit_pin": SWITCHES["limit_pin"], "travel_mm": 3}
    with virtual_bench(tmp_path, gap_mm=0.3, stiffness=stiffness, stage=stage) as bench:
        inject(bench, phase, FAULTS[fault])
        assert bench.rig.state.peak_force_n < ABORT_N
        assert bench.rig.position_mm <= 3
        assert_latched_until_reset(bench)


@pytest.mark.parametrize("phase", list(PHASES)[1:])
def test_stop_halts_at_once_in_any_phase(tmp_path, phase):
    with virtual_bench(tmp_path) as bench:
        at_stop = []
        inject(bench, phase, lambda _: (bench.stop(), at_stop.append(bench.rig.state.pulses)))
        assert bench.cause is Cause.STOP
        assert bench.rig.state.pulses == at_stop[0]
        assert_latched_until_reset(bench)


@pytest.mark.parametrize("phase", PHASES)
def test_a_knock_past_the_abort_force_stops_the_motor_in_any_phase(tmp_path, phase):
    with virtual_bench(tmp_path) as bench:
        rig, at_knock = bench.rig, []

        def knock(_):
            rig.place(rig.position_mm - 2, 4)
            at_knock.append(rig.state.steps)

        inject(bench, phase, knock)
        assert bench.cause in (Cause.ABORT_FORCE, Cause.STAGE)
        # No more than the gauge's lag hides.
        assert rig.state.steps - at_knock[0] <= 60


@pytest.mark.parametrize("stiffness", [1, 20])
@pytest.mark.parametrize("phase", ["indenting", "near the target", "holding"])
def test_a_quiet_gauge_that_freezes_in_contact_is_caught(tmp_path, phase, stiffness):
    with virtual_bench(tmp_path, stiffness=stiffness, emulator={"noise_n": 0}) as bench:
        inject(bench, phase, break_gauge(GaugeFault.FROZEN))
        assert bench.cause in (Cause.FROZEN, Cause.STILL_LOADED)
        assert bench.rig.state.peak_force_n < ABORT_N


def test_a_quiet_gauge_that_was_shaken_at_start_is_accused_only_once(tmp_path):
    with virtual_bench(tmp_path) as bench:
        for causes in ([Cause.FROZEN], [None, None]):
            bench.gauge.noise_n = 0.01
            bench.rest(0.3)
            bench.gauge.noise_n = 0
            for cause in causes:
                bench.do("reset")
                bench.do("press")
                assert bench.cause is cause


@pytest.mark.parametrize("phase", PHASES)
def test_the_taught_indentation_holds_with_a_gauge_stuck_at_zero(tmp_path, phase):
    with virtual_bench(tmp_path, stiffness=2, press={"max_indentation_mm": 1.3}) as bench:
        bench.visible_mm = math.inf
        bench.do("press")
        assert bench.do("teach") is None
        assert bench.snapshot.taught_mm == pytest.approx(0.5, abs=0.05)
        inject(bench, phase, break_gauge(GaugeFault.STUCK_AT_ZERO))
        assert bench.cause
        assert bench.rig.indentation_mm <= 1.35
        assert bench.rig.state.peak_force_n < 2.7


def test_jogs_cannot_pass_the_taught_indentation_either(tmp_path):
    memory, press = {"taught_mm": 0.5}, {"max_indentation_mm": 1.0}
    with virtual_bench(tmp_path, memory=memory, press=press) as bench:
        bench.visible_mm = math.inf
        bench.rig.state.gauge_fault = GaugeFault.STUCK_AT_ZERO
        for _ in range(3):
            bench.do("jog", 1.0)
        assert bench.rig.position_mm == 1.5


@pytest.mark.parametrize("phase", list(PHASES)[1:-1])
def test_a_camera_or_disk_fault_backs_off_by_itself(tmp_path, phase):
    with virtual_bench(tmp_path, stiffness=20) as bench:
        abandon = orders.Abandon(1, "No camera.")
        bench.when(lambda: PHASES[phase](bench), lambda: bench.orders.append(abandon))
        bench.do("press")
        assert (bench.snapshot.state, bench.snapshot.notice) == ("idle", "No camera.")
        assert bench.rig.position_mm == 0
        assert bench.rig.state.peak_force_n < 2.05


def test_backing_off_does_not_wait_for_a_main_process_that_has_hung(tmp_path):
    with virtual_bench(tmp_path) as bench:
        bench.when(lambda: bench.rig.force_n > 1, lambda: setattr(bench, "camera_answers", False))
        bench.do("press")
        assert "no picture" in bench.snapshot.notice
        assert bench.rig.position_mm == 0


def test_retract_works_while_latched_with_no_gauge_and_reset_does_not(tmp_path):
    with virtual_bench(tmp_path) as bench:
        inject(bench, "near the target", break_gauge(GaugeFault.UNPLUGGED))
        assert bench.rig.force_n > 1.9
        assert bench.do("retract") is None
        assert (bench.rig.position_mm, bench.cause) == (0, Cause.GAUGE)
        assert "gauge" in bench.do("reset")
        assert bench.cause is Cause.GAUGE


def test_a_stop_overtaking_its_press_still_cancels_it(tmp_path):
    with virtual_bench(tmp_path) as bench:
        bench.stop()
        bench.orders.append(orders.Request("earlier", "press", stops=0))
        bench.rest(0.5)
        assert "stop" in bench.answer("earlier").error
        assert bench.rig.state.pulses == 0


def test_a_press_is_refused_when_busy_but_may_wait_for_the_release(tmp_path):
    with virtual_bench(tmp_path) as bench:
        asked = []
        for phase in ("free air", "releasing"):
            bench.when(
                lambda phase=phase: PHASES[phase](bench),
                lambda: asked.append(bench.request("press")),
            )
        bench.do("press")
        bench.rest(0.1)
        assert "busy" in bench.answer(asked[0]).error
        assert bench.answer(asked[1]).error is None
        assert len(bench.heard(orders.Pressed)) == 2


@pytest.mark.parametrize("load_n", [0.2, 1.0])
def test_a_load_is_never_tared_away(tmp_path, load_n):
    with virtual_bench(tmp_path) as bench:
        bench.rest(0.2)
        bench.rig.place(-load_n / 4, 4)
        bench.rest(30)
        bench.do("press")
        assert bench.cause is Cause.STILL_LOADED
        assert (bench.rig.state.pulses, bench.rig.state.tares) == (0, 0)


def test_jog_stops_at_home_and_at_the_first_touch(tmp_path):
    with virtual_bench(tmp_path, stiffness=20) as bench:
        assert bench.do("jog", 0.25) is None
        assert (bench.rig.position_mm, bench.snapshot.parked) == (0.25, False)
        bench.do("jog", 1.0)
        bench.do("jog", 1.0)
        assert 0.1 <= bench.rig.force_n < 0.5
        bench.do("jog", -1.0)
        assert (bench.rig.position_mm, bench.snapshot.parked) == (0, True)


def leave_at(folder, force_n):
    rig = Rig(folder, gap_mm=0.5, stiffness_n_per_mm=4, clock=VirtualClock())
    rig.turn_to(force_n)
    rig.clock.now_s -= 1
    rig.place(0.5, 4)
    return rig.position_mm


@pytest.mark.parametrize("force_n", [0.23, 1.8])
def test_after_a_crash_in_contact_the_stage_must_be_homed(tmp_path, force_n):
    leave_at(tmp_path, force_n)
    memory = {"parked": False, "position_mm": None, "taught_mm": 0.5}
    with virtual_bench(tmp_path, memory=memory) as bench:
        bench.rest(0.3)
        assert "home" in bench.do("press")
        assert bench.rig.state.pulses == 0
        assert bench.do("home") is None
        assert -0.6 < bench.rig.position_mm <= 0
        assert bench.snapshot.taught_mm is None
        assert "Teach it again" in bench.snapshot.notice
        bench.do("press")
        assert bench.rig.state.peak_force_n == pytest.approx(2, abs=0.05)


def test_a_position_that_was_noted_leads_back_to_the_true_home(tmp_path):
    memory = {"parked": False, "position_mm": leave_at(tmp_path, 1.6), "taught_mm": 0.5}
    with virtual_bench(tmp_path, memory=memory) as bench:
        bench.rig.state.gauge_fault = GaugeFault.STUCK_AT_ZERO
        assert "home" in bench.do("press")
        assert bench.do("home") is None
        assert bench.rig.position_mm == pytest.approx(0)
        assert bench.snapshot.taught_mm == 0.5


def test_with_a_home_switch_home_is_the_switch(tmp_path):
    rig = Rig(tmp_path, gap_mm=0.5, stiffness_n_per_mm=4)
    rig.state.home_switch_mm = -0.4
    with virtual_bench(tmp_path, stage=STEPPER | SWITCHES, memory={"taught_mm": 0.9}) as bench:
        assert "home" in bench.do("press")
        assert bench.do("home") is None
        assert bench.rig.position_mm == pytest.approx(-0.4, abs=0.015)
        assert bench.snapshot.taught_mm == 0.9
        bench.do("press")
        assert (bench.cause, bench.snapshot.parked) == (None, True)


def test_a_home_switch_with_a_broken_wire_is_not_believed(tmp_path):
    Rig(tmp_path, gap_mm=2).state.home_switch_mm = math.inf
    with virtual_bench(tmp_path, stage=STEPPER | SWITCHES) as bench:
        for _ in range(3):
            bench.do("press")
            assert bench.cause is Cause.STAGE
            bench.do("reset")
        assert (bench.rig.position_mm, bench.rig.state.peak_force_n) == (0, 0)


def test_a_home_switch_wire_that_breaks_in_contact_does_not_leave_the_gel_loaded(tmp_path):
    Rig(tmp_path, gap_mm=1.5, stiffness_n_per_mm=4).state.home_switch_mm = 0
    with virtual_bench(tmp_path, stage=STEPPER | SWITCHES) as bench:
        inject(bench, "holding", lambda _: setattr(bench.rig.state, "home_switch_mm", math.inf))
        assert bench.cause is Cause.STAGE
        assert bench.rig.force_n == 0


@pytest.mark.parametrize("limit_mm", [0.2, math.inf])
def test_homing_with_the_direction_reversed_does_not_crush_the_gel(tmp_path, monkeypatch, limit_mm):
    pulse = Rig.pulse

    def always_advance(rig):
        rig.level[DIR_PIN] = True
        pulse(rig)

    monkeypatch.setattr(Rig, "pulse", always_advance)
    with virtual_bench(tmp_path, stiffness=20, stage=STEPPER | SWITCHES) as bench:
        bench.rig.state.limit_switch_mm = limit_mm
        assert "DIR" in bench.do("home")
        assert bench.rig.position_mm < limit_mm + 0.02
        assert bench.rig.state.peak_force_n < 1.5
