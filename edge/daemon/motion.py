"""The gauge, stage and signals together: no step is taken but through the checks made here."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from edge.config import Config
from edge.devices.protocols import Clock, Cue, Gauge, Signals, Stage
from edge.errors import DeviceError
from edge.press.approach import batch_steps
from edge.press.faults import Cause, Fault, reversed_sign, still_loaded
from edge.press.readings import Flicker, Reading, Tare, Trace

PERIOD_S = 0.005
"""Readings at rest come no faster than this."""
CLEARANCE_MM = 0.5
MAX_AGE_S = 0.1
"""An older reading allows no motion."""

_STALE_READINGS = 20
_RECONNECT_S = 1.0


@dataclass(frozen=True)
class Devices:
    open_gauge: Callable[[], Gauge]
    stage: Stage | None
    """None for a stage turned by hand."""
    signals: Signals


class Motion:
    """`attend` runs before each batch of steps, and raises to prevent it."""

    def __init__(
        self, config: Config, devices: Devices, clock: Clock, attend: Callable[[], None]
    ) -> None:
        self._config = config
        self._press = config.press
        self._devices = devices
        self._clock = clock
        self._attend = attend
        self._stage = devices.stage
        self._gauge: Gauge | None = devices.open_gauge()
        self._home_steps = self._stale_readings = 0
        self._moved_s = self._reconnect_s = -math.inf
        self._flicker = Flicker()
        self._smooth_n = 0.0
        self.gauge_problem: str | None = None
        self.tare = Tare(config.press)
        self.trace: Trace | None = None
        self.reading = Reading(-math.inf, 0.0)
        self.cue = Cue.CLEAR
        self.period_s = PERIOD_S
        self.recovered_s = -math.inf
        """When the gel will have recovered from the last touch."""

    @property
    def position_mm(self) -> float:
        steps = self._stage.steps - self._home_steps if self._stage else 0
        return steps / self._config.stage.steps_per_mm

    def advance(self, steps: int = 0) -> Reading:
        """Take up to one batch of steps and a reading. Raises `Fault` if either is unsafe."""
        stale = self._clock.monotonic() - self.reading.time_s > MAX_AGE_S
        self._stale_readings = self._stale_readings + bool(steps) if stale else 0
        if self._stale_readings > _STALE_READINGS:
            self._stale_readings = 0
            raise Fault(
                Cause.GAUGE,
                f"Readings take over {MAX_AGE_S:g} s, which is too slow to guide the motor. "
                "Check the gauge's baud rate, and the load on this computer.",
            )
        reading = self._cycle(0 if stale or self._flicker.suspect else steps)
        self._flicker.check()
        if steps and self._stage and self.position_mm > 2 * CLEARANCE_MM and self._stage.at_home():
            raise self._false_home()
        if reading.force_n + max(self.tare.offset_n, 0) >= self._press.abort_n:
            raise Fault(
                Cause.ABORT_FORCE,
                f"The force reached {reading.force_n:.2f} N, and press.abort_n is "
                f"{self._press.abort_n:g} N. Back the stage off and inspect the gel.",
            )
        # A sticky gel pulls a little as it is released, so only a strong pull counts here.
        if reading.force_n <= -self._press.target_n / 2:
            raise reversed_sign(reading.force_n)
        return reading

    def watch(self) -> None:
        """One cycle at rest with a fault latched: keep the force live, and mend the gauge."""
        if self._gauge is None and self._clock.monotonic() >= self._reconnect_s:
            self.reconnect()
        self._cycle_if_able(0)

    def reconnect(self) -> None:
        if self._gauge is None:
            try:
                self._gauge, self.gauge_problem = self._devices.open_gauge(), None
            except DeviceError as error:
                self.gauge_problem = str(error)
            self._reconnect_s = self._clock.monotonic() + _RECONNECT_S

    def zero(self) -> None:
        """Tare at home. Anywhere else the old zero stands, and the gel must be clear by it."""
        self._settle()
        tare, contact_n = self.tare, self._press.contact_n
        clear = tare.resting_n - tare.offset_n < contact_n
        if not (clear if self.position_mm else tare.take(contact_n)):
            raise still_loaded(tare.resting_n)

    def back_off_by(self, mm: float) -> None:
        self._retreat_to(max(self.position_mm - mm, 0), blind=False)

    def retract(self, *, blind: bool) -> None:
        """Count the steps back to home. With `blind`, go on even without the gauge."""
        if self._retreat_to(0, blind=blind, heed_switch_above_mm=CLEARANCE_MM):
            fault = self._false_home()
            self.place_at(0)
            raise fault

    def place_at(self, position_mm: float) -> None:
        """Declare where the stage stands."""
        if self._stage:
            away = round(position_mm * self._config.stage.steps_per_mm)
            self._home_steps = self._stage.steps - away

    def seek_switch(self, *, counted: bool) -> None:
        """A switch that is tripped already may have a broken wire, so a count is trusted more."""
        assert self._stage is not None
        if self._stage.at_home():
            if counted:
                self.retract(blind=True)
            elif self._cycle(0).force_n > self._press.contact_n:
                self.seek_clearance()
            self.place_at(0)
            return
        limit_mm = self.position_mm - self._config.stage.travel_mm - CLEARANCE_MM
        if not self._retreat_to(limit_mm, blind=True, heed_switch_above_mm=-math.inf):
            raise Fault(Cause.STAGE, "The home switch was not reached. Check it and the motor.")
        self.place_at(0)

    def seek_clearance(self) -> None:
        """With no switch and no count, home is where backing off no longer lowers the force."""
        limit_mm = self.position_mm - self._config.stage.travel_mm
        self._settle()
        while self.position_mm > limit_mm:
            before_n = self.tare.resting_n
            self._retreat_to(self.position_mm - CLEARANCE_MM, blind=False)
            self._settle()
            if self.tare.resting_n > before_n - self._press.contact_n / 4:
                break
        self.check_released()
        self.place_at(0)

    def check_released(self) -> None:
        self._wait_out_lag(self._cycle)
        force_n = self._cycle(0).force_n
        if abs(force_n) > self._press.max_tare_n:
            raise still_loaded(force_n)

    def power(self, on: bool) -> None:
        if self._stage:
            self._stage.enable(on)

    def show(self, cue: Cue) -> None:
        self.cue = cue
        self._devices.signals.show(cue)

    def close(self) -> None:
        self.power(False)
        if self._gauge:
            self._gauge.close()

    def _steps_to(self, position_mm: float) -> int:
        return round((position_mm - self.position_mm) * self._config.stage.steps_per_mm)

    def _settle(self) -> None:
        while not self.tare.ready:
            self._cycle(0)

    def _false_home(self) -> Fault:
        return Fault(
            Cause.STAGE,
            f"The home switch is tripped {self.position_mm:.1f} mm from home. "
            "Check its wire, and that the motor loses no steps.",
        )

    def _retreat_to(
        self, goal_mm: float, *, blind: bool, heed_switch_above_mm: float = math.inf
    ) -> bool:
        """True if the home switch ended it, by tripping on the way and with the gel clear."""
        assert self._stage is not None
        stage = self._stage
        cycle = self._cycle_if_able if blind else self._cycle
        self._wait_out_lag(cycle)
        lowest_n, reading = math.inf, cycle(0)
        was_home, was_at_limit = stage.at_home(), stage.at_limit()
        while (left := self._steps_to(goal_mm)) < 0:
            loaded = reading and reading.force_n > self._press.max_tare_n
            tripped = stage.at_home()
            if tripped and not (was_home or loaded) and self.position_mm > heed_switch_above_mm:
                return True
            was_home = tripped
            # With DIR wired the wrong way round, backing off would drive into the gel.
            lowest_n = min(lowest_n, max(reading.force_n, 0)) if reading else lowest_n
            rising = reading and reading.force_n > lowest_n + 3 * self._press.contact_n
            if rising or (stage.at_limit() and not was_at_limit):
                raise Fault(
                    Cause.STAGE,
                    "The stage came nearer to the gel as it backed off. "
                    "Check that DIR high advances it, and that nothing pushes on the gel.",
                )
            reading = cycle(max(left, -batch_steps(self._config.stage)))
        return False

    def _wait_out_lag(self, cycle: Callable[[int], object]) -> None:
        while self._clock.monotonic() < self._moved_s + self._config.gauge.lag_s:
            cycle(0)

    def _cycle_if_able(self, steps: int) -> Reading | None:
        before = self._stage.steps if self._stage else 0
        try:
            return self._cycle(steps)
        except Fault as fault:
            if fault.cause is not Cause.GAUGE:
                raise
        if not steps:
            self._clock.sleep(PERIOD_S)
        elif self._stage and self._stage.steps == before:
            self._step(steps)
        self._devices.signals.show(self.cue)
        return None

    def _cycle(self, steps: int) -> Reading:
        if steps == 0:
            self._clock.sleep(max(0, self.reading.time_s + self.period_s - self._clock.monotonic()))
        self._attend()
        if steps:
            self._check_button()
        if steps > 0 and self._stage and self._stage.at_limit():
            raise Fault(Cause.END_OF_TRAVEL, "The limit switch tripped. Check the phantom's place.")
        if self._gauge is None:
            raise Fault(Cause.GAUGE, str(self.gauge_problem))
        asked_s, position_mm = self._clock.monotonic(), self.position_mm if self._stage else None
        try:
            self._gauge.ask()
            self._step(steps)
            raw_n = self._gauge.read()
        except DeviceError as error:
            self._devices.signals.show(Cue.FAULT)
            # Closed at once: a gauge replugged while its port is open comes back under a new name.
            self._gauge.close()
            self._gauge, self.gauge_problem = None, str(error)
            self._reconnect_s = self._clock.monotonic() + _RECONNECT_S
            self.tare.disturb()
            raise Fault(Cause.GAUGE, str(error)) from error
        force_n = raw_n - self.tare.offset_n
        self._signal(force_n)
        self._smooth_n += (force_n - self._smooth_n) / 4
        if self._smooth_n > self._press.contact_n / 2:
            self.recovered_s = asked_s + self._press.recovery_s
        self._flicker.observe(raw_n, asked_s)
        self.reading = Reading(asked_s, force_n, position_mm)
        if asked_s >= self._moved_s + self._config.gauge.lag_s:
            self.tare.observe(raw_n)
        if self.trace:
            self.trace.add(self.reading)
        # Last, so that the force stays live for whoever backs the stage off with the button down.
        self._check_button()
        return self.reading

    def _check_button(self) -> None:
        if self._devices.signals.stop_pressed():
            raise Fault(Cause.STOP, "The stop button was pressed. Release it.")

    def _step(self, steps: int) -> None:
        if steps and self._stage:
            try:
                self._stage.step(steps)
            except DeviceError as error:
                raise Fault(Cause.STAGE, str(error)) from error
            self._moved_s = self._clock.monotonic()
            self.tare.disturb()

    def _signal(self, force_n: float) -> None:
        """Comes straight after the reading, since a hand stops only when it is told."""
        if self.cue in (Cue.CLEAR, Cue.NEAR):
            if force_n >= self._press.target_n:
                self.cue = Cue.STOP
            else:
                near = force_n >= self._press.warn_n
                self.cue = Cue.NEAR if near else Cue.CLEAR
        self._devices.signals.show(self.cue)
