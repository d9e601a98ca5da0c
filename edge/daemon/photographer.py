"""Takes the pictures: previews, references, frames, and a watch for contact during an approach."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

import cv2

from edge.config import Config
from edge.daemon import orders
from edge.daemon.child import Worker, WorkerLost
from edge.daemon.recorder import Recorder
from edge.daemon.remote import RemoteControl
from edge.daemon.viewfinder import Viewfinder
from edge.errors import DeviceError, PalpaError
from edge.images import Frame, encode_image
from edge.inference.preprocessing import halve
from edge.inference.quality import measure_quality
from edge.mqtt.care import Step
from edge.simulation.cameras import Scene, View

log = logging.getLogger(__name__)

_OPENING_S = 30.0
_RETRY_S = 2.0
_PREVIEW_WIDTH = 720
_STILL_UNTOUCHED_S = 0.1
_DRIFT_S = 30.0


class Photographer:
    """Owns the camera's process, and replaces it when it fails. `run` is its thread."""

    def __init__(self, config: Config, control: RemoteControl) -> None:
        self._config = config
        self._control = control
        self._real = config.camera.real
        self._worker = Worker("camera", Viewfinder, config)
        self._wants: SimpleQueue[orders.Want | None] = SimpleQueue()
        self._reference: Frame | None = None
        self._candidate: View | None = None
        self._untouched: View | None = None
        self._referenced = -1
        """The attempt for which the motor had a reference taken."""
        self._sequence = 0
        self._closing = False
        self.problem: str | None = None

    def open(self, sequence: int) -> tuple[int, int]:
        """Wait for a first frame, and return its width and height."""
        self._sequence = sequence
        self._worker.wait_until_made(_OPENING_S)
        first = self._worker.call(_OPENING_S, Viewfinder.view, time.monotonic(), Scene(sequence))
        return first.frame.shape[1], first.frame.shape[0]

    def request(self, want: orders.Want) -> None:
        self._wants.put(want)

    def close(self) -> None:
        """Let `run` finish the pictures that were asked for, and end."""
        self._closing = True
        self._wants.put(None)

    def kill(self) -> None:
        self._worker.close()

    def run(
        self,
        recorder: Recorder,
        next_step: Callable[[], Step | None],
        show: Callable[[bytes], object],
    ) -> None:
        due_s = 0.0
        while not (self._closing and self._wants.empty()):
            # Only a real camera can know more than the gauge does.
            snapshot = self._control.snapshot
            # The stage sets off as soon as the reference is taken, before its state says so.
            advancing = snapshot.state in ("preparing", "approaching", "jogging")
            watching = self._real and advancing and snapshot.attempt == self._referenced
            watching &= not self.problem
            want = None
            with suppress(Empty):
                want = self._wants.get(timeout=0 if watching else max(0, due_s - time.monotonic()))
            try:
                if want:
                    self._take(want, recorder, next_step)
                    # A preview now would compete with the result that everyone is waiting for.
                    due_s = time.monotonic() + 1 / self._config.camera.preview_hz
                elif self._closing:
                    pass
                elif self.problem:
                    self._reopen()
                elif watching or time.monotonic() >= due_s:
                    view = self._look(recorder, next_step, watching)
                    if time.monotonic() >= due_s:
                        due_s = view.exposed_s + 1 / self._config.camera.preview_hz
                        show(_preview(view.frame))
            except PalpaError as error:
                self._fail(error)
                due_s = time.monotonic() + _RETRY_S

    def _take(
        self, want: orders.Want, recorder: Recorder, next_step: Callable[[], Step | None]
    ) -> None:
        if hindrance := self.problem or recorder.hindrance():
            self._control.send(orders.Abandon(want.attempt, hindrance))
            return
        if not self._real:
            # The plan moves on only once the last press is stored.
            recorder.wait_until_idle(self._config.camera.timeout_s)
        # A drawn or replayed gel needs no time to recover, so its reference can be had at once.
        if not want.frame or (not self._real and self._reference is None):
            view = self._view(Scene(self._sequence))
            self._reference = None if view.blank else view.frame
        if want.frame:
            force_n = self._control.live.force_n or 0
            view = self._view(Scene(self._sequence, force_n, next_step()))
            outcome = self._control.outcome(want.attempt)
            recorder.record(view, self._reference, outcome, want.command_id)
            self._sequence += 1
            self._candidate = None
            if not self._real:
                self._reference = None
        else:
            self._referenced = want.attempt
            recorder.prepare(self._reference)
        self._control.send(orders.Exposed(want.attempt, view.exposed_s))

    def _look(
        self, recorder: Recorder, next_step: Callable[[], Step | None], watching: bool
    ) -> View:
        snapshot = self._control.snapshot
        # As the stage backs off, the gel still holds the phantom that was just recorded.
        sequence = max(1, self._sequence - (snapshot.state == "releasing"))
        view = self._view(Scene(sequence, self._control.live.force_n or 0, next_step()))
        if watching and self._reference is not None:
            contact = measure_quality(view.frame, self._reference).contact
            seen = contact >= self._config.camera.contact_level
            news = orders.ContactSeen if seen else orders.NothingSeen
            self._control.send(news(self._referenced, view.exposed_s))
        elif self._real and self._config.stage.driver == "manual":
            self._keep_idle_frame(view)
            if snapshot.state == "approaching":
                recorder.prepare(self._reference)
        return view

    def _keep_idle_frame(self, view: View) -> None:
        """A frame becomes the reference once the gauge has stayed quiet for a while after it."""
        live, snapshot, earlier = self._control.live, self._control.snapshot, self._candidate
        if snapshot.fault:
            self._untouched = None
        elif earlier and earlier.exposed_s >= (live.rested_s or math.inf):
            if live.time_s < earlier.exposed_s + _STILL_UNTOUCHED_S:
                return
            if self._shows_unfelt_contact(earlier):
                self._control.send(orders.ContactSeen(snapshot.attempt, earlier.exposed_s))
            else:
                self._reference = earlier.frame
        self._candidate = view

    def _shows_unfelt_contact(self, view: View) -> bool:
        """Against an older frame than the reference, which a slow hand would drag along with it."""
        untouched = self._untouched or view
        # A hand may rest at a touch too light to feel, so the mark must be twice as plain.
        level = 2 * self._config.camera.contact_level
        if measure_quality(view.frame, untouched.frame).contact >= level:
            return True
        self._untouched = view if view.exposed_s > untouched.exposed_s + _DRIFT_S else untouched
        return False

    def _view(self, scene: Scene) -> View:
        # The driver has the same deadline and says more, so it gets the first chance.
        timeout_s = self._config.camera.timeout_s + 1
        return self._worker.call(timeout_s, Viewfinder.view, time.monotonic(), scene)

    def _fail(self, error: PalpaError) -> None:
        if isinstance(error, WorkerLost):
            error = DeviceError(f"{error} Check its ribbon cable. If this persists, reboot.")
        if self.problem != str(error):
            log.error("%s", error)
        self.problem = str(error)
        self._control.send(orders.Abandon(self._control.snapshot.attempt, self.problem))
        self._worker.close()

    def _reopen(self) -> None:
        self._worker = Worker("camera", Viewfinder, self._config)
        self.open(self._sequence)
        self.problem = None
        log.info("The camera works again.")


def _preview(frame: Frame) -> bytes:
    while frame.shape[1] > _PREVIEW_WIDTH:
        frame = halve(frame)
    return encode_image(frame, ".jpg", cv2.IMWRITE_JPEG_QUALITY, 80)
