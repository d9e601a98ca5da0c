"""From a frame to a stored press, which only then goes to the outbox."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from datetime import timedelta
from functools import partial
from queue import Empty, SimpleQueue

from edge.config import Config
from edge.daemon.interpreter import Interpreter
from edge.daemon.orders import Pressed
from edge.daemon.services import Services
from edge.errors import PalpaError
from edge.images import Frame
from edge.inference.verdict import Prediction
from edge.mqtt.messages import Result, utc_now
from edge.mqtt.outbox import Outbox
from edge.simulation.cameras import View
from edge.store.png import encode_png
from edge.store.presses import Draft, Store
from edge.store.record import FRAME, REFERENCE, TRACE, Record

log = logging.getLogger(__name__)

_MAX_WAITING = 3
_CHECK_S = 0.5
_OUTCOME_S = 10.0
_CAMERA_SETTINGS = {"exposure_us", "gain", "colour_gains", "tuning_file"}


class Recorder:
    """`run` is its thread, and takes the presses in order."""

    def __init__(
        self,
        config: Config,
        store: Store,
        interpreter: Interpreter,
        services: Services,
        outbox: Outbox,
    ) -> None:
        self._config = config
        self._store = store
        self._interpreter = interpreter
        self._services = services
        self._outbox = outbox
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._drafted: tuple[Frame | None, Draft] | None = None
        self._waiting = 0
        self._progress = threading.Condition()
        self._closing = threading.Event()
        self._space_problem: str | None = None
        self._write_problem: str | None = None
        self._check_space()

    @property
    def disk_problem(self) -> str | None:
        return self._write_problem or self._space_problem

    def hindrance(self) -> str | None:
        """Why no more presses can be taken now."""
        if self._waiting >= _MAX_WAITING:
            return "Earlier presses are still being stored. Wait, and check the disk."
        return self.disk_problem

    def prepare(self, reference: Frame | None) -> None:
        """Do the reference's share of the work before the frame comes."""
        if reference is not None and self._jobs.empty():
            self._jobs.put(partial(self._prepare, reference))

    def record(
        self, view: View, reference: Frame | None, outcome: Future[Pressed], command_id: str | None
    ) -> None:
        with self._progress:
            self._waiting += 1
        self._jobs.put(partial(self._record, view, reference, outcome, command_id))

    def wait_until_idle(self, timeout_s: float) -> bool:
        with self._progress:
            return self._progress.wait_for(lambda: not self._waiting, timeout_s)

    def close(self) -> None:
        """Let `run` store what it holds, and end."""
        self._closing.set()
        self._jobs.put(None)

    def run(self) -> None:
        while True:
            with suppress(Empty):
                if (job := self._jobs.get(timeout=_CHECK_S)) is None:
                    return
                job()
            self._check_space()
            if self._jobs.empty() and not self._closing.is_set():
                self._interpreter.revive()

    def _check_space(self) -> None:
        try:
            self._store.check_space()
            self._space_problem = None
        except (PalpaError, OSError) as error:
            self._space_problem = str(error)

    def _prepare(self, reference: Frame) -> None:
        self._draft_with(reference)
        # If the interpreter has failed, classifying will say so.
        with suppress(PalpaError):
            self._interpreter.prepare(reference)

    def _draft_with(self, reference: Frame | None) -> Draft:
        if self._drafted:
            drafted_reference, draft = self._drafted
            if drafted_reference is reference:
                return draft
            draft.discard()
        draft = self._store.draft()
        if reference is not None:
            draft.put(REFERENCE, partial(encode_png, reference))
        self._drafted = reference, draft
        return draft

    def _record(
        self,
        view: View,
        reference: Frame | None,
        outcome: Future[Pressed],
        command_id: str | None,
    ) -> None:
        config = self._config
        draft, self._drafted = self._draft_with(reference), None
        draft.put(FRAME, partial(encode_png, view.frame))
        draft.put(TRACE, lambda: _trace_csv(_await(outcome), view.exposed_s))
        prediction, model = self._interpreter.classify(view.frame, reference)
        pressed = _await(outcome)
        if pressed.objection:
            prediction = Prediction.retake(pressed.objection)
        step, gel, unverified = self._services.describe(reference, model.card if model else None)
        result = Result(
            press_id=self._store.next_press_id(),
            sequence=self._store.sequence + 1,
            bench=config.bench,
            time=utc_now() - timedelta(seconds=time.monotonic() - view.exposed_s),
            force_n=None if pressed.force_n is None else round(pressed.force_n, 3),
            peak_force_n=round(pressed.peak_force_n, 3),
            simulated=config.simulated,
            model=model.id if model else None,
            **prediction.model_dump(mode="json"),
            unverified=unverified,
            crop=model.card.preprocessing.window if model else None,
            step=step,
            gel=gel,
            command_id=command_id,
        )
        record = Record(
            result=result,
            target_n=config.press.target_n,
            drivers={name: getattr(config, name).driver for name in ("gauge", "camera", "stage")},
            camera=config.camera.model_dump(include=_CAMERA_SETTINGS) if config.camera.real else {},
            indentation_mm=pressed.indentation_mm,
            source=view.source,
        )
        self._keep(record, draft)
        with self._progress:
            self._waiting -= 1
            self._progress.notify_all()

    def _keep(self, record: Record, draft: Draft) -> None:
        """A press that cannot be written stays in memory, and is tried until it can be."""
        while True:
            last_try = self._closing.is_set()
            try:
                folder = self._store.add(record, draft)
                break
            except OSError as error:
                problem = f"A press cannot be stored: {error}. Make room, or check the disk."
                if last_try or not self._write_problem:
                    log.error(
                        "%s %s", problem, "It is lost." if last_try else "It is kept waiting."
                    )
                self._write_problem = problem
                if last_try:
                    return
                self._closing.wait(_CHECK_S)
        self._write_problem = None
        self._services.stored(record.result)
        self._outbox.add(folder)
        result = record.result
        log.info("Press %d: %s", result.sequence, f"{result.verdict} {result.label or ''}".strip())


def _await(outcome: Future[Pressed]) -> Pressed:
    try:
        return outcome.result(_OUTCOME_S)
    except (TimeoutError, CancelledError):
        return Pressed(0, [], None, 0.0, None, "The control process did not report the force.")


def _trace_csv(pressed: Pressed, exposed_s: float) -> bytes:
    """Times count from the exposure."""
    rows = (
        f"{time_s - exposed_s:.4f},{force_n:.3f},{'' if mm is None else f'{mm:.4f}'}\n"
        for time_s, force_n, mm in pressed.readings
    )
    return f"time_s,force_n,position_mm\n{''.join(rows)}".encode()
