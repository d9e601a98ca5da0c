"""A gauge stuck at zero under default settings, through the real drivers in virtual time."""

import pytest

from edge.press.faults import Cause
from tests.support.rig import GaugeFault
from tests.support.virtual_bench import virtual_bench

ABORT_N = 3.0


@pytest.fixture
def bench(tmp_path):
    with virtual_bench(tmp_path, stiffness=20) as bench:
        yield bench


def press_stuck(bench, gap_mm):
    """The force that a press on 20 N/mm reaches. The bench is then mended and reset."""
    bench.rig.place(gap_mm, 20)
    bench.rig.state.gauge_fault = GaugeFault.STUCK_AT_ZERO
    assert bench.do("press") is None
    assert bench.cause is Cause.UNFELT_CONTACT
    bench.rig.state.gauge_fault = GaugeFault.NONE
    assert bench.do("reset") is None
    return bench.rig.state.peak_force_n


def press_s(bench, gap_mm):
    bench.rig.place(gap_mm, 20)
    started_s = bench.clock.monotonic()
    assert (bench.do("press"), bench.cause) == (None, None)
    return bench.clock.monotonic() - started_s


@pytest.mark.parametrize("picture_s", [0.02, 0.1, 0.7])
def test_from_the_start_it_stays_below_the_abort_force_however_slow_the_camera(bench, picture_s):
    bench.picture_s = picture_s
    assert max(press_stuck(bench, 0.1 + 0.007 * number) for number in range(5)) < ABORT_N


@pytest.mark.parametrize("further_mm", [0, 0.013, 0.2])
def test_after_good_presses_it_stays_below_the_abort_force(bench, further_mm):
    for _ in range(3):
        press_s(bench, 0.5)
    assert press_stuck(bench, 0.5 + further_mm) < ABORT_N


@pytest.mark.parametrize("picture_s", [0.1, 0.7])
def test_a_phantom_taller_than_a_recent_one_is_bounded_by_one_long_stride(bench, picture_s):
    press_s(bench, 1.6)
    bench.picture_s = picture_s
    assert ABORT_N < press_stuck(bench, 0.46) < 20 * 0.61


@pytest.mark.parametrize("since", ["a fault", "a long rest", "20 taller phantoms"])
def test_a_far_contact_is_forgotten(bench, since):
    press_s(bench, 1.0)
    if since == "a fault":
        press_stuck(bench, 1.0)
    elif since == "a long rest":
        bench.clock.sleep(301)
    else:
        for _ in range(20):
            press_s(bench, 0.2)
    assert press_stuck(bench, 0.2) < ABORT_N


def test_only_the_first_press_is_slow(bench):
    first_s, *later_s = (press_s(bench, 1.0) for _ in range(3))
    assert max(later_s) < 1.8 < 4 < first_s


def test_with_no_pictures_the_stage_waits_and_then_backs_off(bench):
    bench.rig.state.gauge_fault = GaugeFault.STUCK_AT_ZERO
    bench.when(lambda: bench.rig.position_mm > 0.4, lambda: setattr(bench, "camera_answers", False))
    bench.do("press")
    assert "no picture" in bench.snapshot.notice
    assert (bench.cause, bench.rig.position_mm, bench.rig.state.peak_force_n) == (None, 0, 0)


def test_jogs_stay_below_the_abort_force_too(bench):
    bench.rig.state.gauge_fault = GaugeFault.STUCK_AT_ZERO
    bench.do("jog", 1.0)
    assert bench.cause is Cause.UNFELT_CONTACT
    assert "reset" in bench.do("jog", 1.0)
    assert bench.rig.state.peak_force_n < ABORT_N


@pytest.mark.parametrize("visible_mm", [0, 0.05])
@pytest.mark.parametrize(
    "emulator", [{}, {"noise_n": 0}, {"noise_n": 0.005, "resolution_n": 0.05}], ids=str
)
def test_a_soft_surface_that_the_camera_sees_first_is_no_fault(tmp_path, emulator, visible_mm):
    press = {"target_n": 0.3}
    with virtual_bench(tmp_path, emulator=emulator, press=press) as bench:
        bench.visible_mm = visible_mm
        for number in range(8):
            bench.rig.place(0.1 + 0.033 * number, 0.5)
            assert (bench.do("press"), bench.cause) == (None, None)
            assert bench.rig.state.peak_force_n == pytest.approx(0.3, abs=0.05)
