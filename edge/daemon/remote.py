"""The control process as the main process sees it."""

import logging
import subprocess
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace

from edge.config import Config
from edge.daemon import orders
from edge.daemon.child import spawn
from edge.daemon.control_process import control
from edge.daemon.link import Link
from edge.daemon.stage_memory import StageFiles
from edge.errors import DeviceError, PalpaError

log = logging.getLogger(__name__)

_OPENING_S = 30.0
_SILENT_S = 3.0


class RemoteControl:
    """Any thread may send. `run` is the thread that listens."""

    snapshot: orders.Snapshot
    live: orders.Live

    def __init__(self, config: Config, lock_descriptor: int) -> None:
        self._files = StageFiles(config.state_dir)
        memory = self._files.read()
        self._saved_taught_mm = memory.taught_mm
        self._backing_off_s = 5 + (
            config.stage.travel_mm * config.stage.steps_per_mm / config.stage.max_steps_per_s
        )
        # The child keeps the lock too, so no new daemon starts while it may still move the stage.
        self._process, end = spawn(control, config, memory, keep_open=[lock_descriptor])
        self._link = Link(end)
        self._lock = threading.Lock()
        self._unanswered = 0
        self._outcomes: dict[int, Future[orders.Pressed]] = {}
        self._closing = False

    def open(self) -> None:
        """Wait until the devices are open."""
        deadline_s = time.monotonic() + _OPENING_S
        while not hasattr(self, "snapshot"):
            if time.monotonic() > deadline_s:
                raise DeviceError("The gauge and stage did not open. Run palpa-edge doctor.")
            self._listen(lambda _: None)

    def run(self, on_event: Callable[[orders.Event], None]) -> None:
        try:
            while not self._link.closed:
                self._listen(on_event)
        finally:
            for outcome in self._outcomes.values():
                outcome.cancel()

    @property
    def beating(self) -> bool:
        return time.monotonic() - self.live.time_s < _SILENT_S

    def send(self, order: orders.Order) -> None:
        self._link.send(order)

    def ask(self, request: orders.Request) -> None:
        """Pass a request on. Before the stage may leave home, the disk must know that it has."""
        with self._lock:
            self._unanswered += 1
        try:
            if request.action in ("press", "jog"):
                self._files.mark_away()
        except OSError:
            with self._lock:
                self._unanswered -= 1
            raise
        self.send(request)

    def outcome(self, attempt: int) -> Future[orders.Pressed]:
        """How the attempt went, once the control process has said so."""
        with self._lock:
            kept = {key: each for key, each in self._outcomes.items() if key > attempt - 10}
            self._outcomes = kept
            return kept.setdefault(attempt, Future())

    def close(self) -> None:
        """Back the stage off, unless a fault is latched, and end the process."""
        self._closing = True
        self.send(orders.Shutdown(back_off=True))
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(self._backing_off_s)
        self._process.kill()

    def _listen(self, on_event: Callable[[orders.Event], None]) -> None:
        for event in self._link.receive(timeout_s=0.5):
            match event:
                case PalpaError():
                    raise event
                case orders.Shutdown() if self._closing:
                    return
                case orders.Shutdown():
                    raise DeviceError("The control process died. Start the daemon again.")
                case orders.Live():
                    self.live = event
                case orders.Pressed():
                    self.outcome(event.attempt).set_result(event)
                case orders.Snapshot():
                    self.snapshot = event
                    self._remember()
                case orders.Answer():
                    with self._lock:
                        self._unanswered -= 1
                    if (error := self._remember()) and not event.error:
                        event = replace(event, error=error)
            on_event(event)

    def _remember(self) -> str | None:
        """Bring the disk up to date with the snapshot, or say why it cannot be."""
        taught_mm = self.snapshot.taught_mm
        try:
            if taught_mm != self._saved_taught_mm:
                self._files.save_taught(taught_mm)
                self._saved_taught_mm = taught_mm
            with self._lock:
                if self.snapshot.parked and not self._unanswered:
                    self._files.mark_parked()
        except OSError as error:
            log.error("The stage's state cannot be saved: %s", error)
            unsaved = taught_mm != self._saved_taught_mm
            return f"The taught contact holds only until a restart: {error}." if unsaved else None
        return None
