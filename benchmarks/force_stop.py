"""The true peak force of 1,000 presses through the real drivers, beside a plain polling loop.

The camera takes 10 pictures a second, is heard of 0.1 s later, and sees a dent of 0.05 mm.
Time is virtual, so the figures are the same on any machine. Run: python benchmarks/force_stop.py
"""

import math
import random
import sys
import tempfile
from pathlib import Path
from statistics import fmean

sys.path.insert(0, str(Path(__file__).parents[1]))

from edge.config import GaugeConfig, StageConfig
from edge.daemon import orders
from edge.devices.gpio import Stepper
from edge.devices.mark10 import Mark10Gauge
from tests.support.mark10 import virtual_mark10
from tests.support.rig import STEPPER, GaugeFault, Rig, VirtualClock
from tests.support.virtual_bench import virtual_bench

TARGET_N = 2.0
STIFFNESSES = (0.5, 1, 2, 5, 20)


def phantoms(count, seed):
    """Gaps of 1 to 3 mm, and stiffness log-uniform from 0.5 to 20 N/mm."""
    rng = random.Random(seed)
    return [
        (rng.uniform(1, 3), math.exp(rng.uniform(math.log(0.5), math.log(20))))
        for _ in range(count)
    ]


def palpa(folder, cases, seed):
    """Each press's true peak force, and its time from the command to the stop."""
    with virtual_bench(folder, emulator={"seed": seed}) as bench:
        for gap_mm, stiffness in cases:
            bench.rig.place(gap_mm, stiffness)
            bench.rest(bench.config.press.recovery_s + 0.1)
            bench.events.clear()
            started_s = bench.clock.monotonic()
            assert bench.do("press") is None
            assert not bench.controller.fault, bench.controller.fault
            (pressed,) = bench.heard(orders.Pressed)
            stopped_s = pressed.readings[-1].time_s - bench.config.press.settle_s
            yield bench.rig.state.peak_force_n, stopped_s - started_s


def plain_loop(folder, cases, seed):
    """Top speed throughout. Every 20 ms it looks at a reading as fresh as Palpa's."""
    for number, (gap_mm, stiffness) in enumerate(cases):
        clock = VirtualClock()
        rig = Rig(folder / str(number), gap_mm=gap_mm, stiffness_n_per_mm=stiffness, clock=clock)
        with rig.installed(), virtual_mark10(rig, seed=seed + number):
            gauge, stage = (
                Mark10Gauge(GaugeConfig(port="x"), clock),
                Stepper(StageConfig(**STEPPER), clock),
            )
            stage.enable(True)
            started_s, force_n = clock.monotonic(), 0.0
            while force_n < TARGET_N:
                stage.step(60)
                gauge.ask()
                stage.step(20)
                force_n = gauge.read()
            yield rig.state.peak_force_n, clock.monotonic() - started_s


def stuck_at_zero(folder, stiffness, earlier_gap_mm):
    """The greatest force of 10 presses under default settings, each with a gauge stuck at zero.

    Unless `earlier_gap_mm` is None, the gauge first works in a press that much further away.
    """
    peaks = []
    with virtual_bench(folder) as bench:
        for number in range(10):
            gap_mm = 1 + number * 0.0253  # so that contact falls anywhere between two pictures
            if earlier_gap_mm is not None:
                bench.rig.place(gap_mm + earlier_gap_mm, stiffness)
                assert bench.do("press") is None
            bench.rig.place(gap_mm, stiffness)
            bench.rig.state.gauge_fault = GaugeFault.STUCK_AT_ZERO
            assert bench.do("press") is None
            peaks.append(bench.rig.state.peak_force_n)
            bench.rig.state.gauge_fault = GaugeFault.NONE
            assert bench.do("reset") is None
    return max(peaks)


def main(count=1000, seed=0):
    cases, rows = phantoms(count, seed), {}
    for name, presser in (("Palpa", palpa), ("plain loop", plain_loop)):
        with tempfile.TemporaryDirectory() as folder:
            peaks, times = zip(*presser(Path(folder), cases, seed), strict=True)
        # A press that stops short counts as no overshoot, not as a negative one.
        rows[name] = fmean(max(peak - TARGET_N, 0) for peak in peaks), fmean(times)
        outside = sum(not 1.97 <= peak <= 2.05 for peak in peaks)
        print(
            f"{name:10}  peak {min(peaks):.3f} to {max(peaks):.3f} N ({outside} of {count} outside "
            f"1.97 to 2.05), mean overshoot {rows[name][0]:.4f} N, mean time {rows[name][1]:.3f} s"
        )
    overshoot, time = (ours / theirs for ours, theirs in zip(*rows.values(), strict=True))
    print(f"Overshoot {overshoot:.3f}× (target 0.1), time {time:.3f}× (target 1.15)")
    print(f"Force reached with the gauge stuck at zero, at {STIFFNESSES} N/mm:")
    for name, earlier_gap_mm in (
        ("from the start", None),
        ("after a press at the same height", 0),
        ("after a press 1 mm further away", 1),
    ):
        with tempfile.TemporaryDirectory() as folder:
            peaks = [stuck_at_zero(Path(folder) / str(k), k, earlier_gap_mm) for k in STIFFNESSES]
        print(f"  {name:33}", *(f"{peak:5.1f}" for peak in peaks), "N")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
