"""From the reading that crosses the target to the stop pin, beside a bare pyserial loop.

The real daemon and the bare loop each read an emulated gauge on a pseudo-terminal and drive a fake
pin. They cross together, while the daemon previews, classifies and stores
1296 × 972 frames and another process runs the model without pause.

Run: python benchmarks/stop_latency.py [PRESSES]
"""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.lab import Lab
from tests.support.mark10 import Mark10Terminal
from tests.support.models import write_model
from tests.support.programs import wait_for
from tests.support.rig import STEPPER, STOP_PIN, Rig

TARGET_N = 2.0
WIDTH, HEIGHT = 1296, 972

BARE_LOOP = f"""
import contextlib, os, sys, serial
from RPi import GPIO
with contextlib.suppress(OSError):  # The same priority as the daemon's control process.
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(10))
GPIO.setmode(GPIO.BCM)
GPIO.setup({STOP_PIN}, GPIO.OUT, initial=0)
port = serial.Serial(sys.argv[1], 115200, timeout=5)
port.write(b"N\\rFULL\\rIPOL0\\rFLTC3\\r")
while True:
    port.write(b"?C\\r")
    GPIO.output({STOP_PIN}, float(port.readline().split()[0]) >= {TARGET_N})
"""
# As nice as the daemon's own interpreter.
INFERENCE = f"""
import os, pathlib, sys, numpy
from edge.inference.classifier import Classifier
os.nice(5)
classifier = Classifier.load(pathlib.Path(sys.argv[1]))
frames = numpy.random.default_rng(0).integers(256, size=(2, {HEIGHT}, {WIDTH}, 3), dtype="uint8")
while True:
    classifier.classify(*frames)
"""


class Stopwatch:
    """From when a gauge first sends a reading at the target until its stop pin rises."""

    def __init__(self, gauge):
        self.rig, self.crossed_s, self.latencies_ms = gauge.rig, None, []
        self.on_force = lambda force_n: None
        gauge.replied = self._replied

    def _replied(self, reply):
        if self.crossed_s is None and reply.endswith(b" N\r\n"):
            self.on_force(force_n := float(reply[:-3]))
            if force_n >= TARGET_N:
                self.crossed_s = time.monotonic()

    def arm(self):
        wait_for(lambda: not self.rig.level[STOP_PIN])
        self.crossed_s = None

    def read(self):
        wait_for(lambda: self.crossed_s and self.rig.state.rose_s[STOP_PIN] > self.crossed_s)
        self.latencies_ms.append((self.rig.state.rose_s[STOP_PIN] - self.crossed_s) * 1000)


def start(stack, script, argument, env=None):
    process = stack.enter_context(
        subprocess.Popen([sys.executable, "-c", script, argument], env=env)
    )
    stack.callback(process.kill)


def measure(folder, stage, presses):
    model = write_model(folder / "model.tflite", (WIDTH, HEIGHT), simulated=False)
    pause = random.Random(0)
    camera = {"size": [WIDTH, HEIGHT], "preview_hz": 5}
    with ExitStack() as stack:
        lab = Lab(
            folder, gap_mm=0.02, stiffness_n_per_mm=10, stage=stage, camera=camera, model=model
        )
        other = Mark10Terminal(Rig(folder / "bare"))
        stack.enter_context(lab)
        stack.enter_context(other)
        # With no noise the tare is exactly zero, so both loops cross on the same reading.
        lab.gauge.noise_n = other.noise_n = 0
        other.lag_s = 0
        ours, bare = Stopwatch(lab.gauge), Stopwatch(other)
        start(stack, BARE_LOOP, other.port, other.rig.environment())
        start(stack, INFERENCE, model)
        lab.start()
        lab.wait_until(lambda: len(lab.heard["preview"]) > 5)
        by_hand = stage["driver"] == "manual"
        # The bare loop's gauge follows ours, so that both cross under the same load.
        ours.on_force = other.rig.turn_to
        for count in range(1, presses + 1):
            ours.arm()
            bare.arm()
            if by_hand:
                lab.rig.turn_to(1.0)
                time.sleep(pause.uniform(0.01, 0.04))
                lab.rig.turn_to(2.05)
            else:
                lab.send("press")
            ours.read()
            bare.read()
            other.rig.turn_to(0)
            lab.wait_until(lambda count=count: len(lab.results) == count)
            if by_hand:
                lab.rig.turn_to(0)
            lab.wait_for_state("idle")
            shutil.rmtree(lab.state_dir / "presses" / lab.results[-1]["press_id"])
        assert all(result["probabilities"] for result in lab.results), lab.results[-1]
    return ours.latencies_ms, bare.latencies_ms


def main(presses=300):
    print(f"{'stage':8} {'loop':9} {'presses':>7} {'median':>8} {'p99':>8} {'worst':>8}  (ms)")
    for stage, count in (({"driver": "manual"}, presses), (STEPPER, presses // 3)):
        with tempfile.TemporaryDirectory() as folder:
            times_ms = measure(Path(folder), stage, count)
        ours, bare = np.percentile(times_ms, [50, 99, 100], axis=1).T
        for name, row in (("Palpa", ours), ("pyserial", bare)):
            print(f"{stage['driver']:8} {name:9} {count:7}", *(f"{each:8.3f}" for each in row))
        print(f"p99 is {ours[1] - bare[1]:+.3f} ms from the bare loop's (target: at most +1)")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
