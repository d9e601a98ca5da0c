"""The control loop: orders, faults and reports. It waits on the gauge and on nothing else."""

import math
from collections.abc import Callable
from contextlib import suppress

from edge.config import Config
from edge.daemon import orders
from edge.daemon.motion import PERIOD_S, Devices, Motion
from edge.daemon.presser import Abandoned, Presser
from edge.daemon.stage_memory import Memory
from edge.devices.protocols import Clock, Cue
from edge.errors import PalpaError
from edge.mqtt.freshness import MAX_DELAY_S
from edge.mqtt.messages import State
from edge.press.faults import Cause, Fault, still_loaded, unfelt_contact

_LIVE_PERIOD_S = 0.04
_FOLLOW_DRIFT_S = 10.0
_UNHOMED = "The stage's position is unknown. Send home."


class _Exit(Exception):
    pass


class Controller:
    def __init__(
        self,
        config: Config,
        devices: Devices,
        port: orders.Port,
        clock: Clock,
        memory: Memory,
    ) -> None:
        self._config, self._press, self._port, self._clock = config, config.press, port, clock
        self._by_hand = devices.stage is None
        self._switched = config.stage.driver == "stepper" and config.stage.home_pin is not None
        off_switch = self._switched and devices.stage and not devices.stage.at_home()
        self._homed = self._by_hand or (memory.parked and not off_switch)
        self._counted = memory.position_mm is not None and not (self._switched and not self._homed)
        self._taught_mm = memory.taught_mm
        self.motion = Motion(config, devices, clock, self._attend)
        self.motion.place_at(memory.position_mm or 0)
        self._presser = Presser(config, self.motion, port, clock, self._enter)
        self.state: State = "idle"
        self.fault: Fault | None = None
        self._snapshot: orders.Snapshot | None = None
        self._next: orders.Request | None = None
        self._shutdown: orders.Shutdown | None = None
        self._stops = 0
        self._live_s = self._tared_s = -math.inf

    @property
    def known_position_mm(self) -> float | None:
        return self.motion.position_mm if self._counted else None

    def run(self) -> None:
        """Serve until told to shut down."""
        try:
            with suppress(_Exit):
                while not self._shutdown:
                    self.serve()
                if self._homed and not self.fault and self.motion.position_mm:
                    self._guarded(self._presser.release)
        finally:
            self.motion.close()

    def serve(self) -> None:
        """Carry out the waiting request or a press by hand, or else take one reading."""
        request, self._next = self._next, None
        self._guarded(lambda: self._carry_out(request) if request else self._rest())

    def _guarded(self, action: Callable[[], None]) -> None:
        try:
            action()
        except Fault as fault:
            self._latch(fault)
        if self.state != "idle":
            self.motion.power(False)
            self.motion.period_s = PERIOD_S
        self._enter("idle")

    def _latch(self, fault: Fault) -> None:
        self.motion.show(Cue.FAULT)
        self.fault = self.fault or fault
        self._presser.recent_contacts.forget()
        if self.state != "idle":
            self._cancel_next(str(fault))

    def _rest(self) -> None:
        if self.fault:
            with suppress(Fault):
                self.motion.watch()
            return
        force_n = self.motion.advance().force_n
        if self.motion.cue is Cue.STOP and force_n < self._press.contact_n:
            self.motion.show(Cue.CLEAR)
        tare, now_s = self.motion.tare, self._clock.monotonic()
        due = not tare.taken or now_s > self._tared_s + _FOLLOW_DRIFT_S or tare.was_loaded(force_n)
        at_home = self._homed and not self.motion.position_mm
        if due and at_home and tare.take(self._press.contact_n / 4):
            self._tared_s = now_s
        elif self._by_hand and force_n >= (
            self._press.contact_n if tare.taken else self._press.max_tare_n
        ):
            self._presser.by_hand()
        elif not tare.taken and tare.ready and tare.resting_n < -self._press.max_tare_n:
            raise still_loaded(tare.resting_n)

    def _attend(self) -> None:
        """Hear and report. Runs between any two batches of steps, so it must stay quick."""
        self._report()
        interruptions = [error for order in self._port.receive() if (error := self._hear(order))]
        if interruptions:
            # Of several, one that halts the stage outranks one that backs it off.
            raise min(interruptions, key=lambda error: isinstance(error, Abandoned))

    def _hear(self, order: orders.Order) -> Exception | None:
        abandonable = self.state in ("preparing", "approaching", "holding", "jogging")
        match order:
            case orders.Stop(count):
                self._stops = count
                self._cancel_next("A stop came after it.")
                if self.state != "idle":
                    return Fault(Cause.STOP, "Stopped by a command.")
            case orders.Shutdown(back_off):
                self._shutdown = order
                self._cancel_next("The daemon is shutting down.")
                if not back_off or self._by_hand:
                    return _Exit()
                if abandonable:
                    return Abandoned("The daemon is shutting down.")
            case orders.Request():
                if refusal := self._refusal(order):
                    self._port.send(orders.Answer(order.id, refusal))
                else:
                    self._next = order
            case orders.ContactSeen() if self._by_hand:
                return unfelt_contact(self.motion.reading.force_n)
            case orders.Exposed() | orders.ContactSeen() | orders.NothingSeen():
                self._presser.hear(order)
            case orders.Abandon(self._presser.attempt, reason) if abandonable:
                return Abandoned(reason)
        return None

    def _refusal(self, request: orders.Request) -> str | None:
        if request.stops < self._stops:
            return "A stop came after it."
        if self._clock.monotonic() - request.sent_s > MAX_DELAY_S:
            return "It was held up inside the daemon. Send it again."
        if self._by_hand and request.action != "reset":
            return "This stage is turned by hand: force starts a press, and no command moves it."
        # A result can reach a script before the stage is back, so the next press may wait for it.
        may_wait = self.state in ("releasing", "homing") and request.action == "press"
        if self._next or self._shutdown or not (self.state == "idle" or may_wait):
            return f"The bench is busy ({self.state}). Wait until it is idle, or send stop."
        return None

    def _cancel_next(self, reason: str) -> None:
        if self._next:
            self._port.send(orders.Answer(self._next.id, reason))
            self._next = None

    def _enter(self, state: State) -> None:
        self.state = state
        self._report()

    def _report(self) -> None:
        motion, now_s = self.motion, self._clock.monotonic()
        fault = f"{self.fault} Then send reset." if self.fault else None
        fault = fault or (None if self._homed else _UNHOMED)
        snapshot = orders.Snapshot(
            state="fault" if fault and self.state == "idle" else self.state,
            attempt=self._presser.attempt,
            fault=fault,
            notice=self._presser.notice,
            gauge_problem=motion.gauge_problem,
            homed=self._homed,
            parked=self._homed and self.state == "idle" and not motion.position_mm,
            taught_mm=self._taught_mm,
        )
        changed, self._snapshot = snapshot != self._snapshot, snapshot
        if changed or now_s >= self._live_s + _LIVE_PERIOD_S:
            self._live_s = now_s
            rested_s = motion.recovered_s
            self._port.send(
                orders.Live(
                    now_s,
                    None if motion.gauge_problem else motion.reading.force_n,
                    None if self._by_hand else motion.position_mm,
                    rested_s if rested_s < now_s and motion.tare.taken and not self.fault else None,
                )
            )
        if changed:
            self._port.send(snapshot)

    def _carry_out(self, request: orders.Request) -> None:
        """Motion toward the gel is answered as it begins, and backing off when it is done."""
        advancing = request.action in ("press", "jog")
        try:
            if advancing:
                self._check_may_advance()
                self._enter("preparing" if request.action == "press" else "jogging")
            elif request.action == "teach":
                self._teach(request.mm)
            else:
                self._back_off(request.action)
        except PalpaError as error:
            self._port.send(orders.Answer(request.id, str(error)))
            if isinstance(error, Fault):
                raise
            return
        self._report()
        self._port.send(orders.Answer(request.id))
        if request.action == "press":
            self._presser.by_motor(request.id, self._taught_mm)
        elif request.action == "jog":
            self._presser.jog(request.mm or 0, self._taught_mm)

    def _check_may_advance(self) -> None:
        if self.fault:
            raise PalpaError(f"A fault is latched: {self.fault} Then send reset.")
        if not self._homed:
            raise PalpaError(_UNHOMED)

    def _teach(self, mm: float | None) -> None:
        """Without `mm`, take the last press's contact. Infinity forgets the position."""
        mm = self._presser.contact_mm if mm is None else mm
        if mm is None:
            raise PalpaError("No press has found the contact yet. Press once, or give mm.")
        self._taught_mm = mm if math.isfinite(mm) else None

    def _back_off(self, action: str) -> None:
        motion = self.motion
        self._enter("homing")
        motion.power(True)
        if self._switched and (action != "retract" or not self._homed):
            motion.seek_switch(counted=self._counted)
        elif self._counted and not self._by_hand:
            motion.retract(blind=True)
        elif not self._by_hand:
            motion.seek_clearance()
            if self._taught_mm is not None:
                self._taught_mm = None
                self._presser.notice = (
                    "Home has moved, so the taught contact is forgotten. Teach it again."
                )
        self._homed = self._counted = True
        if action == "reset":
            motion.reconnect()
            motion.check_released()
            motion.zero()
            motion.advance()
            self.fault = None
            motion.show(Cue.CLEAR)
        motion.power(False)
        self._enter("idle")
