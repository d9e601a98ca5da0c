"""The course of one press, by motor or by hand."""

from collections.abc import Callable

from edge.config import Config
from edge.daemon import orders
from edge.daemon.motion import Motion
from edge.devices.protocols import Clock, Cue
from edge.errors import PalpaError
from edge.mqtt.messages import State
from edge.press.approach import Approach, batch_steps, furthest_mm
from edge.press.exposure import force_objection, has_settled
from edge.press.faults import Fault, still_loaded
from edge.press.lookout import RecentContacts
from edge.press.readings import Trace

_BRISK_PERIOD_S = 0.001


class Abandoned(PalpaError):
    """The press ends without a frame, and nothing is wrong with the gauge or the stage."""


class Presser:
    """Each reading may raise `Fault`, which is left to the caller, or `Abandoned`, which is not."""

    def __init__(
        self,
        config: Config,
        motion: Motion,
        port: orders.Port,
        clock: Clock,
        enter: Callable[[State], None],
    ) -> None:
        self._config = config
        self._press = config.press
        self._motion = motion
        self._port = port
        self._clock = clock
        self._enter = enter
        self._approach: Approach | None = None
        self._exposed_s: float | None = None
        self._camera_due_s = 0.0
        self.recent_contacts = RecentContacts()
        self.attempt = 0
        """Counts the presses begun, so that late news of an earlier one can be told apart."""
        self.notice: str | None = None
        self.contact_mm: float | None = None
        """Where the last press that reached its target met the surface."""

    def hear(self, picture: orders.Picture) -> None:
        if picture.attempt != self.attempt:
            return
        self._expect_picture()
        match picture:
            case orders.Exposed():
                self._exposed_s = picture.time_s
            case orders.ContactSeen() if self._approach:
                self._approach.camera_saw_contact(picture.time_s)
            case orders.NothingSeen() if self._approach:
                self._approach.camera_saw_nothing(picture.time_s)

    def by_motor(self, command_id: str, taught_mm: float | None) -> None:
        motion, trace = self._motion, self._begin()
        try:
            self._prepare()
            approach = self._begin_approach(taught_mm)
            self._enter("approaching")
            steps: int | None = 0
            while steps is not None:
                steps = self._advance(approach, steps)
            assert approach.contact_mm is not None
            self.contact_mm = approach.contact_mm
            self.recent_contacts.add(approach.contact_mm, self._clock.monotonic())
            self._hold(trace, command_id, motion.position_mm - approach.contact_mm)
        except Abandoned as error:
            self.notice = str(error)
        finally:
            self._approach = motion.trace = None
        self.release()

    def by_hand(self) -> None:
        motion, trace = self._motion, self._begin()
        trace.add(motion.reading)
        released_n = 0.75 * self._press.contact_n if motion.tare.taken else self._press.max_tare_n
        try:
            if not motion.tare.taken:
                self.notice = str(still_loaded(motion.reading.force_n))
            else:
                self._enter("approaching")
                while motion.cue is not Cue.STOP and motion.reading.force_n >= released_n:
                    motion.advance()
                if motion.cue is Cue.STOP:
                    self._hold(trace, None, None)
        except Abandoned as error:
            self.notice = str(error)
            motion.show(Cue.FAULT)
        finally:
            motion.trace = None
        self._enter("releasing")
        while motion.reading.force_n >= released_n:
            motion.advance()
        motion.show(Cue.CLEAR)

    def jog(self, mm: float, taught_mm: float | None) -> None:
        """Move no further than home, the furthest allowed position or a first touch."""
        self.attempt += 1
        self.notice = None
        try:
            if mm > 0:
                self._jog_toward_gel(mm, taught_mm)
            elif mm < 0:
                self._motion.power(True)
                self._motion.back_off_by(-mm)
        except Abandoned as error:
            self.notice = str(error)
        finally:
            self._approach = None

    def release(self) -> None:
        self._enter("releasing")
        self._motion.power(True)
        self._motion.retract(blind=False)
        self._motion.check_released()
        self._motion.show(Cue.CLEAR)

    def _begin(self) -> Trace:
        self.attempt += 1
        self.notice = None
        self._motion.trace = Trace()
        if self._config.stage.driver == "manual" or self._config.hurried:
            self._motion.period_s = _BRISK_PERIOD_S
        return self._motion.trace

    def _jog_toward_gel(self, mm: float, taught_mm: float | None) -> None:
        """A slow approach, with a reference so that the camera can watch as in a press."""
        self._await_picture(orders.Want(self.attempt, frame=False))
        goal_mm = min(self._motion.position_mm + mm, furthest_mm(self._config, taught_mm))
        approach = self._begin_approach(taught_mm)
        slow, steps = max(1, batch_steps(self._config.stage) // 4), 0
        while approach.contact_mm is None and approach.steps_to(goal_mm) > 0:
            steps = min(self._advance(approach, steps) or 0, slow, approach.steps_to(goal_mm))

    def _begin_approach(self, taught_mm: float | None) -> Approach:
        recent_mm = self.recent_contacts.furthest_mm(self._clock.monotonic())
        self._approach = Approach(self._config, self._motion.position_mm, taught_mm, recent_mm)
        self._motion.power(True)
        return self._approach

    def _advance(self, approach: Approach, steps: int) -> int | None:
        """Take the steps, and return those allowed next, or None at the target."""
        if self._config.camera.real:
            self._check_camera()
        reading = self._motion.advance(steps)
        return approach.decide(reading, self._motion.position_mm, self._clock.monotonic())

    def _prepare(self) -> None:
        # A gauge that has drifted up looks like a touch, so the zero comes before the wait.
        self._motion.zero()
        recovered_s = self._motion.recovered_s
        while self._clock.monotonic() < recovered_s:
            self._motion.advance()
        self._await_picture(orders.Want(self.attempt, frame=False))

    def _hold(self, trace: Trace, command_id: str | None, indentation_mm: float | None) -> None:
        """Have the frame taken. From here on even a fault leaves a record, marked to retake."""
        want = orders.Want(self.attempt, True, command_id)
        asked, force_n = False, None
        objection: str | None = "The press was cut short."
        try:
            self._enter("holding")
            stopped_s = self._motion.reading.time_s
            while not has_settled(trace, stopped_s, self._press):
                self._motion.advance()
            asked = True
            exposed_s = self._await_picture(want)
            force_n = trace.force_at(exposed_s)
            objection = force_objection(trace, exposed_s, self._press)
            self._enter("releasing")
        except Fault as fault:
            self._motion.show(Cue.FAULT)
            objection = str(fault)
            raise
        finally:
            if not asked:
                self._port.send(want)
            readings, peak_n = list(trace.readings), trace.peak_n
            self._port.send(
                orders.Pressed(self.attempt, readings, force_n, peak_n, indentation_mm, objection)
            )

    def _await_picture(self, want: orders.Want) -> float:
        self._exposed_s = None
        self._expect_picture()
        self._port.send(want)
        while self._exposed_s is None:
            self._check_camera()
            self._motion.advance()
        return self._exposed_s

    def _expect_picture(self) -> None:
        # A preview may be under way, so the camera gets the time for two pictures.
        self._camera_due_s = self._clock.monotonic() + 2 * self._config.camera.timeout_s + 1

    def _check_camera(self) -> None:
        if self._clock.monotonic() > self._camera_due_s:
            raise Abandoned("The camera gave no picture in time.")
