"""The whole daemon with the real drivers, used as a lab would, and judged by what the gel felt."""

import json
import socket

import psutil
import pytest

from edge.images import read_image
from tests.support.fake_camera import GEL_RGB
from tests.support.lab import Lab
from tests.support.programs import palpa, wait_for
from tests.support.rig import (
    LIGHT_PINS,
    STEPPER,
    STOP_PIN,
    SWITCHES,
    CameraFault,
    GaugeFault,
)


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path, gap_mm=0.1, stage=STEPPER) as lab:
        yield lab


def once(lab, condition, action):
    """Act between two readings, so that no load on the test machine can make it late."""

    def replied(_reply):
        if condition():
            lab.gauge.replied = lambda _: None
            action()

    lab.gauge.replied = replied


def fail_gauge(lab, fault):
    return lambda: setattr(lab.rig.state, "gauge_fault", fault)


def readings_pass(lab, count=60):
    goal = lab.rig.state.readings + count
    lab.wait_until(lambda: lab.rig.state.readings >= goal)


def reset(lab):
    lab.rig.state.gauge_fault = GaugeFault.NONE
    wait_for(lambda: lab.send("reset")["ok"])
    lab.wait_for_state("idle")


def child(lab, name):
    children = psutil.Process(lab.process.pid).children()
    return next(each for each in children if each.cmdline()[-1:] == [name])


def colour(lab, result, name):
    """Of the middle of a stored picture."""
    return read_image(lab.state_dir / "presses" / result["press_id"] / name)[120, 160].astype(int)


def is_plain_gel(pixel):
    return abs(pixel - GEL_RGB).max() <= 3


def test_every_gauge_fault_stops_the_motor_and_retract_still_frees_the_gel(lab):
    lab.configure(stage=STEPPER, gauge={"timeout_s": 0.5})
    lab.start()
    for fault in set(GaugeFault) - {GaugeFault.NONE}:
        lab.rig.place(0.1, 10)
        once(lab, lambda: lab.rig.force_n > 0.6, fail_gauge(lab, fault))
        assert lab.send("press")["ok"]
        assert lab.wait_for_state("fault")["latched"]
        assert lab.rig.state.peak_force_n < 3, fault
        assert lab.rig.level[STOP_PIN] and not lab.rig.motor_enabled
        assert not lab.send("press")["ok"]
        assert lab.send("retract")["ok"]
        assert lab.rig.position_mm == 0
        reset(lab)
    result = lab.press()
    assert (result["sequence"], result["simulated"]) == (1, False)
    assert 1.95 < lab.rig.state.peak_force_n < 2.1
    assert is_plain_gel(colour(lab, result, "reference.png"))
    assert not is_plain_gel(colour(lab, result, "frame.png"))


def test_a_gauge_that_freezes_in_free_air_does_not_crush_a_stiff_phantom(lab):
    lab.rig.place(0.6, 20)
    lab.start()
    once(lab, lambda: lab.rig.position_mm > 0.3, fail_gauge(lab, GaugeFault.FROZEN))
    lab.send("press")
    assert "frozen" in lab.wait_for_state("fault")["fault"]
    assert lab.rig.state.peak_force_n < 3


def test_a_gauge_stuck_at_zero_does_not_crush_a_stiff_phantom(lab):
    lab.configure(stage=STEPPER, camera={"preview_hz": 1})
    lab.rig.place(0.2, 20)
    lab.start()
    for _ in range(2):
        lab.rig.state.gauge_fault = GaugeFault.STUCK_AT_ZERO
        lab.send("press")
        assert "camera sees contact" in lab.wait_for_state("fault")["fault"]
        reset(lab)
        assert lab.press()["force_n"] == pytest.approx(2, abs=0.05)
    assert lab.rig.state.peak_force_n < 3


def test_restarting_does_not_move_home_into_the_gel_when_the_gauge_is_stuck_at_zero(lab):
    lab.rig.state.gauge_fault = GaugeFault.STUCK_AT_ZERO
    lab.start()
    assert lab.send("teach", mm=0.1)["ok"]
    lab.send("press")
    assert "camera sees contact" in lab.wait_for_state("fault")["fault"]
    lab.stop()
    lab.start()
    assert lab.send("home")["ok"]
    assert lab.rig.position_mm == 0
    assert lab.wait_for_state("idle")["stage"]["contact_mm"] == 0.1


def test_a_crash_at_a_light_touch_is_made_safe_and_never_tared(lab):
    lab.rig.place(0.1, 1)
    lab.start()
    control = child(lab, "control")
    once(lab, lambda: lab.rig.force_n > 0.2, control.kill)
    lab.send("press")
    assert lab.process.wait(60) == 1
    assert lab.rig.motor_enabled
    palpa("safe-off", "--config", lab.config, program="palpa-edge", env=lab.env)
    assert not lab.rig.motor_enabled and not any(lab.rig.level[pin] for pin in LIGHT_PINS)

    wait_for(lambda: lab.status["state"] == "offline")
    pulses = lab.rig.state.pulses
    lab.start()
    readings_pass(lab)
    assert "home" in lab.send("press")["error"]
    assert lab.rig.state.pulses == pulses
    assert lab.send("home")["ok"]
    assert lab.rig.force_n == 0
    lab.rig.place(0.1, 5)
    assert lab.press()["force_n"] == pytest.approx(lab.rig.state.peak_force_n, abs=0.05)


def test_a_broken_home_switch_wire_does_not_leave_the_gel_loaded(lab):
    lab.configure(stage=STEPPER | SWITCHES)
    lab.rig.state.home_switch_mm = -0.1
    lab.start()
    assert lab.send("home")["ok"]
    lab.rig.place(0.7, 4)  # Within 1 mm of home, a tripped switch is believed.
    once(lab, lambda: lab.rig.force_n > 0.5, lambda: setattr(lab.rig.state, "home_switch_mm", 99))
    lab.send("press")
    assert "home switch" in lab.wait_for_state("fault")["fault"]
    for action in ("retract", "reset"):
        lab.send(action)
        assert lab.rig.force_n == 0


def test_the_stage_backs_off_from_a_hung_camera_which_then_recovers(lab):
    lab.configure(stage=STEPPER, camera={"timeout_s": 1})
    lab.rig.place(0.1, 10)
    lab.start()
    state = lab.rig.state
    once(
        lab, lambda: lab.rig.force_n > 1.5, lambda: setattr(state, "camera_fault", CameraFault.HUNG)
    )
    assert lab.send("press")["ok"]
    assert "camera" in lab.wait_for_state("fault")["fault"]
    assert lab.rig.position_mm == 0
    state.camera_fault = CameraFault.NONE
    lab.wait_for_state("idle")
    assert lab.press()["sequence"] == 1


def test_by_hand_the_lamp_tells_the_truth_even_when_the_gauge_does_not(lab):
    lab.configure()
    lab.start()
    lab.wait_until(lambda: len(lab.heard["preview"]) > 8)
    for count, (force_n, verdict) in enumerate([(2.05, "unclassified"), (2.5, "retake")], 1):
        lab.rig.turn_to(1.9)
        readings_pass(lab, 10)
        assert not lab.rig.level[STOP_PIN]
        lab.rig.turn_to(force_n)
        result = lab.wait_until(lambda count=count: lab.results[count - 1 :])[0]
        assert lab.rig.level[STOP_PIN]
        assert (result["verdict"], result["force_n"]) == (verdict, pytest.approx(force_n, abs=0.05))
        assert is_plain_gel(colour(lab, result, "reference.png"))
        lab.rig.turn_to(0)
        lab.wait_for_state("idle")
    for fault in (GaugeFault.FROZEN, GaugeFault.STUCK_AT_ZERO):
        previews = len(lab.heard["preview"])
        lab.wait_until(lambda previews=previews: len(lab.heard["preview"]) > previews + 5)
        lab.rig.state.gauge_fault = fault
        lab.rig.turn_to(1.0)
        assert lab.wait_for_state("fault")["latched"]
        assert lab.rig.level[STOP_PIN]
        lab.rig.turn_to(0)
        reset(lab)
    assert len(lab.results) == 2


def test_a_stalled_control_loop_stops_the_pings_and_drops_the_press_that_waited(lab):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        lab.env["NOTIFY_SOCKET"] = str(lab.folder / "notify")
        systemd.bind(lab.env["NOTIFY_SOCKET"])
        systemd.settimeout(60)
        lab.start(wait=False)
        assert systemd.recv(100) == b"READY=1"
        assert lab.rig.state.readings and lab.rig.state.frames
        assert systemd.recv(100) == b"WATCHDOG=1"
        lab.wait_for_state("idle")

        control = child(lab, "control")
        control.suspend()
        try:
            command = json.dumps({"id": "late", "action": "press"}).encode()
            lab.client.deliver("palpa/bench-1/command", command)
            systemd.settimeout(3)
            with pytest.raises(TimeoutError):
                for _ in range(200):
                    systemd.recv(100)
            assert "stalled" in lab.wait_for_state("fault")["fault"]
        finally:
            control.resume()
        systemd.settimeout(60)
        assert systemd.recv(100) == b"WATCHDOG=1"
        assert not lab.wait_until(lambda: lab.heard["reply"])[0]["ok"]
        assert lab.rig.state.pulses == 0
