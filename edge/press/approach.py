"""How far the motor may go after each reading. Readings in, steps out, and no I/O.

A reading is `lag_s` old, so the stage has always gone further than the gauge has felt. Each
decision counts that unfelt travel at the steepest stiffness that the readings so far allow.
"""

import math
from bisect import bisect_right
from collections import deque
from dataclasses import dataclass
from statistics import fmean

from edge.config import Config, StageConfig
from edge.press.exposure import EXPOSURE_S
from edge.press.faults import Cause, Fault, reversed_sign, unfelt_contact
from edge.press.lookout import Lookout
from edge.press.readings import Reading

BATCH_S = 0.005
"""One reading allows at most this long at top speed."""

_PATIENCE_S = 0.2
_GAIN = 0.5
_NOISE_N = 0.03
_AIM_PAST_N = 0.025
_CONFIRMING_READINGS = 8
_SHORT_BY_N = 0.012
_SECANT_N = 0.25
_STIFFENING = 4.0


def batch_steps(stage: StageConfig) -> int:
    return max(1, round(stage.max_steps_per_s * BATCH_S))


def furthest_mm(config: Config, taught_mm: float | None) -> float:
    """The bound that needs no sensor: the travel, and the indentation past a taught contact."""
    deepest_mm = math.inf if taught_mm is None else taught_mm + config.press.max_indentation_mm
    return min(config.stage.travel_mm, deepest_mm)


@dataclass(frozen=True)
class _Felt:
    """A force, and the span of positions that it may belong to."""

    force_n: float
    from_mm: float
    to_mm: float


class Approach:
    """One approach, from rest to the target force."""

    def __init__(
        self, config: Config, start_mm: float, taught_mm: float | None, recent_contact_mm: float
    ) -> None:
        self._config = config
        self._press = config.press
        self._step_mm = 1 / config.stage.steps_per_mm
        self._furthest_mm = furthest_mm(config, taught_mm)
        self._patience_s = config.gauge.lag_s + _PATIENCE_S
        self._times_s = [-math.inf]
        self._positions_mm = [start_mm]
        self._recent_n: deque[float] = deque(maxlen=_CONFIRMING_READINGS)
        self._felt: list[_Felt] = []
        self._peak_n = 0.0
        self._frozen_at_mm = math.inf
        self._lookout = Lookout(config, start_mm, recent_contact_mm)
        self.contact_mm: float | None = None
        """Where the gauge first felt the surface."""

    def camera_saw_contact(self, exposed_s: float) -> None:
        self._lookout.saw_contact(self._position_at(exposed_s + EXPOSURE_S))

    def camera_saw_nothing(self, exposed_s: float) -> None:
        self._lookout.saw_nothing(self._position_at(exposed_s))

    def decide(self, reading: Reading, position_mm: float, now_s: float) -> int | None:
        """The steps allowed now, or None at the target. Raises `Fault`."""
        self._times_s.append(now_s)
        self._positions_mm.append(position_mm)
        force_n = reading.force_n
        felt = _Felt(
            force_n, self._position_at(reading.time_s - self._config.gauge.lag_s), position_mm
        )
        self._peak_n = max(self._peak_n, force_n)
        self._check_plausible(force_n)
        if self.contact_mm is None and force_n >= self._press.contact_n:
            self.contact_mm = felt.from_mm
        self._recent_n.append(force_n)
        # One reading at the target halts the stage. If its neighbours show that it was noise,
        # the stage creeps on.
        if max(self._recent_n) >= self._press.target_n:
            return None if fmean(self._recent_n) >= self._press.target_n - _SHORT_BY_N else 0

        steps = batch_steps(self._config.stage)
        touching = force_n > self._press.contact_n / 2
        if not touching:
            steps = min(steps, self.steps_to(self._lookout.wait_at_mm))
        if self.contact_mm is not None or touching:
            steps = min(steps, self._steps_in_contact(felt))
        else:
            self._felt, self._frozen_at_mm = [felt], math.inf
            steps = min(steps, self._steps_left(felt, self._press.max_stiffness_n_mm))

        bound_mm, cause = min(self._bounds(touching), key=lambda bound: bound[0])
        room = self.steps_to(bound_mm)
        # At a bound, wait for the gauge to catch up: the force may be just about to show.
        if room <= 0 and self._position_at(reading.time_s - self._patience_s) == position_mm:
            raise self._fault(cause, felt)
        return max(0, min(steps, room))

    def steps_to(self, goal_mm: float) -> int:
        """The whole steps from the latest position that do not pass the goal, or the travel."""
        left_mm = min(goal_mm, self._config.stage.travel_mm) - self._positions_mm[-1]
        return math.floor(left_mm / self._step_mm + 1e-6)

    def _position_at(self, time_s: float) -> float:
        return self._positions_mm[bisect_right(self._times_s, time_s) - 1]

    def _check_plausible(self, force_n: float) -> None:
        if force_n < -2 * self._press.contact_n:
            raise reversed_sign(force_n)
        if force_n < self._peak_n / 2 - self._press.contact_n:
            raise Fault(
                Cause.GAUGE,
                f"The force fell from {self._peak_n:.2f} to {force_n:.2f} N as the stage advanced. "
                "Check the gauge, and that the phantom has not slipped.",
            )

    def _steps_in_contact(self, felt: _Felt) -> int:
        stiffness = self._stiffness_n_mm(felt)
        if not self._felt or felt.force_n != self._felt[-1].force_n:
            # Should the gauge freeze on this value, a surface that stiffens must still be safe.
            worst = max(stiffness, min(self._press.max_stiffness_n_mm, _STIFFENING * stiffness))
            self._frozen_at_mm = felt.from_mm + (self._press.abort_n - felt.force_n) / worst
        self._felt.append(felt)
        return self._steps_left(felt, stiffness, _GAIN)

    def _steps_left(self, felt: _Felt, stiffness_n_mm: float, share: float = 1) -> int:
        """A share of the steps that are left to the target. From rest, at least one."""
        unfelt_mm = felt.to_mm - felt.from_mm
        left_mm = (self._press.target_n + _AIM_PAST_N - felt.force_n) / stiffness_n_mm - unfelt_mm
        return max(math.floor(share * left_mm / self._step_mm), 0 if unfelt_mm else 1)

    def _stiffness_n_mm(self, felt: _Felt) -> float:
        """The steepest slope that fits the latest rise in force, given noise and lag."""
        ceiling = self._press.max_stiffness_n_mm
        for earlier in reversed(self._felt):
            rise_n = felt.force_n - earlier.force_n
            least_mm = felt.from_mm - earlier.to_mm
            if (rise_n >= _SECANT_N and least_mm > 0) or earlier is self._felt[0]:
                steepest = (max(rise_n, 0) + _NOISE_N) / least_mm if least_mm > 0 else math.inf
                gentlest = (rise_n - _NOISE_N) / max(felt.to_mm - earlier.from_mm, self._step_mm)
                return max(gentlest, min(steepest, ceiling))
        return ceiling

    def _bounds(self, touching: bool) -> list[tuple[float, Cause]]:
        at_travel = self._furthest_mm == self._config.stage.travel_mm
        bounds = [
            (self._furthest_mm, Cause.END_OF_TRAVEL if at_travel else Cause.INDENTATION),
            (self._frozen_at_mm, Cause.FROZEN),
        ]
        # A soft surface that the camera has just seen gives a force that only a mean can show.
        faint = min(self._recent_n[-1], fmean(self._recent_n)) > self._press.contact_n / 4
        if not (touching or faint):
            bounds.append((self._lookout.respond_by_mm, Cause.UNFELT_CONTACT))
        if self.contact_mm is None:
            return [*bounds, (self._lookout.feel_by_mm, Cause.UNFELT_CONTACT)]
        return [*bounds, (self.contact_mm + self._press.max_indentation_mm, Cause.INDENTATION)]

    def _fault(self, cause: Cause, felt: _Felt) -> Fault:
        force = f"{felt.force_n:.2f} N"
        messages = {
            Cause.END_OF_TRAVEL: f"The stage reached the end of its travel ({felt.to_mm:.2f} mm) "
            f"at {force}. Check that a phantom is mounted within reach, and the gauge.",
            Cause.INDENTATION: f"The stage is press.max_indentation_mm past contact at only "
            f"{force}. Check the gauge and the phantom, and teach the contact again if it moved.",
            Cause.FROZEN: f"The gauge is frozen at {force} although the stage advances. "
            "Check that it shows the live force, and that the motor turns.",
        }
        return Fault(cause, messages[cause]) if cause in messages else unfelt_contact(felt.force_n)
