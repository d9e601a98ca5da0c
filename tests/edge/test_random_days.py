"""Commands and faults in a random order, through the real drivers, in virtual time."""

import math
import random

import pytest

from tests.support.rig import STEPPER, SWITCHES, GaugeFault
from tests.support.virtual_bench import virtual_bench

TRAVEL_MM = 1.0


@pytest.mark.parametrize("seed", range(8))
def test_no_order_of_events_crushes_the_gel_moves_home_or_hangs(tmp_path, seed):
    rng = random.Random(seed)
    stage = STEPPER | {"travel_mm": TRAVEL_MM} | (SWITCHES if seed % 2 else {})
    with virtual_bench(tmp_path, stage=stage, emulator={"seed": seed}) as bench:
        rig, state = bench.rig, bench.rig.state
        rig.place(rng.uniform(0.2, 0.5), math.exp(rng.uniform(math.log(5), math.log(20))))
        state.home_switch_mm = 0.0
        deadline_s = math.inf

        def disturb():
            assert bench.clock.monotonic() < deadline_s, "a request never ended"
            if rng.random() < 0.003:
                match rng.choice(["gauge", "gauge", "stop", "button", "request"]):
                    case "gauge":
                        state.gauge_fault = rng.choice(list(GaugeFault))
                    case "stop":
                        bench.stop()
                    case "button":
                        state.button_pressed = True
                    case "request":
                        bench.request(rng.choice(["press", "retract", "reset"]))

        bench.rest(1)
        bench.each_cycle = disturb
        for _ in range(40):
            deadline_s = bench.clock.monotonic() + 30
            if rng.random() < 0.6:
                state.gauge_fault, state.button_pressed = GaugeFault.NONE, False
                bench.do("reset")
            action = rng.choice(["press", "press", "press", "jog", "retract", "home"])
            bench.do(action, rng.uniform(-1, 1) if action == "jog" else None)
            assert state.peak_force_n < bench.config.press.abort_n
            assert -0.02 <= rig.position_mm <= TRAVEL_MM + 0.02
            assert bench.motion.position_mm == pytest.approx(rig.position_mm, abs=0.02)
            assert not rig.motor_enabled
        assert state.peak_force_n > 1.9, "no press got through, so little was tested"
