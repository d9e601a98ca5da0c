"""The main process: starts the other three and its own threads, and speaks for the bench."""

import logging
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from edge.config import Config
from edge.daemon import orders
from edge.daemon.commands import Commands
from edge.daemon.interpreter import Interpreter, launch
from edge.daemon.lock import locked
from edge.daemon.notify import notify
from edge.daemon.photographer import Photographer
from edge.daemon.recorder import Recorder
from edge.daemon.remote import RemoteControl
from edge.daemon.services import Services
from edge.errors import ModelError
from edge.mqtt.connection import BrokerError, Connection
from edge.mqtt.messages import (
    STATUS_PERIOD_S,
    Force,
    Health,
    ModelStatus,
    Reply,
    StageStatus,
    Status,
    utc_now,
)
from edge.mqtt.outbox import Outbox
from edge.mqtt.topics import topic
from edge.store.presses import Store

log = logging.getLogger(__name__)

_TICK_S = 0.1
_PING_S = 0.25
_STORING_S = 1.0
_FINISH_S = 15.0


def run_daemon(config: Config, stop: threading.Event) -> None:
    """Run the bench until `stop` is set. Raises `PalpaError` if it cannot start or go on."""
    with locked(config.state_dir) as lock_descriptor, ExitStack() as stack:
        _Supervisor(config, lock_descriptor, stack).run(stop)


class _Supervisor:
    def __init__(self, config: Config, lock_descriptor: int, stack: ExitStack) -> None:
        self._config = config
        self._stack = stack
        self._started_s = time.monotonic()
        self._failure: BaseException | None = None
        self._publishing = threading.Lock()
        self._published: tuple[float, Status | None] = (0.0, None)
        self._broker_problem: str | None = None
        self._offline = Status(bench=config.bench, state="offline").encode()
        self._connection = Connection(
            config.mqtt,
            subscriptions=[self._topic("command"), self._topic("status")],
            on_message=self._on_message,
            on_connect=self._on_connect,
            on_disconnect=self._on_disconnect,
            # Under a fixed id, any account could knock the daemon off by taking it.
            client_id=f"palpa-{uuid.uuid4().hex[:16]}",
            will=(self._topic("status"), self._offline),
            retain_as_published=True,
        )
        # The children start side by side, and are waited for afterwards.
        self._control = RemoteControl(config, lock_descriptor)
        stack.callback(self._control.close)
        self._photographer = Photographer(config, self._control)
        stack.callback(self._photographer.kill)
        self._store = Store(config.state_dir, config.store.min_free_mb)
        self._services = Services(config, self._store, self)
        self._interpreter = self._open_devices_and_model()
        self._outbox = Outbox(self._store, self._connection, self._topic("result"))
        self._recorder = Recorder(
            config, self._store, self._interpreter, self._services, self._outbox
        )
        self._commands = Commands(
            config, self._control, self._services, self._hindrance, self._reply
        )

    def _open_devices_and_model(self) -> Interpreter:
        path = self._services.model_path()
        if worker := launch(path):
            self._stack.callback(worker.close)
        self._control.open()
        interpreter = Interpreter(self._config, self._photographer.open(self._store.sequence + 1))
        self._stack.callback(interpreter.close)
        try:
            interpreter.adopt(worker, path)
        except ModelError as error:
            if path == self._config.model:
                raise
            # A headless bench must stay reachable, so that a deployed model can be rolled back.
            log.error("%s", error)
            interpreter.problem = str(error)
        return interpreter

    def run(self, stop: threading.Event) -> None:
        # They end in the reverse order, so a press in hand is stored and announced on the way out.
        self._stack.callback(self._sign_off)
        self._start("outbox", self._outbox.run, self._outbox.close)
        self._start("recorder", self._recorder.run, self._recorder.close)
        self._start("camera", self._photograph, self._photographer.close)
        self._start("control", lambda: self._control.run(self._on_event), self._control.close)
        self._services.start()
        self._stack.callback(self._services.close)
        self._stack.callback(self._commands.close)
        self._connection.start()
        notify("READY=1")
        log.info("Bench %s is ready.", self._config.bench)
        pinged_s = 0.0
        while not stop.is_set():
            if self._failure:
                raise self._failure
            self.status_changed()
            healthy = self._control.beating and not self._interpreter.dead
            if healthy and time.monotonic() > pinged_s + _PING_S:
                pinged_s = time.monotonic()
                notify("WATCHDOG=1")
            time.sleep(_TICK_S)
        notify("STOPPING=1")

    def swap_model(self, path: Path | None, /) -> str | None:
        self._interpreter.adopt(launch(path), path)
        model = self._interpreter.model
        return model.id if model else None

    def is_pressing(self) -> bool:
        """Whether a press is under way, or has yet to be stored."""
        under_way = self._control.snapshot.state in ("preparing", "approaching", "holding")
        return under_way or not self._recorder.wait_until_idle(_STORING_S)

    def status_changed(self) -> None:
        """Publish the status if it is new, or due to be repeated."""
        with self._publishing:
            status, now_s = self._status(), time.monotonic()
            published_s, published = self._published
            if status == published and now_s < published_s + STATUS_PERIOD_S:
                return
            if status.fault and status.fault != (published and published.fault):
                log.error("Fault: %s", status.fault)
            self._published = now_s, status
            clocks = {"time": utc_now(), "uptime_s": round(now_s - self._started_s, 3)}
            payload = status.model_copy(update=clocks).encode()
            self._commands.freshness.sending_status(payload, now_s)
            self._connection.publish(self._topic("status"), payload, qos=1, retain=True)

    def _status(self) -> Status:
        config, snapshot, model = self._config, self._control.snapshot, self._interpreter.model
        silent = None if self._control.beating else "The control loop has stalled. Restart."
        trouble = silent or self._photographer.problem or self._recorder.disk_problem
        problems = {
            "gauge": (snapshot.gauge_problem or silent, config.gauge.driver),
            "camera": (self._photographer.problem, config.camera.driver),
            "stage": (None if snapshot.homed else snapshot.fault, config.stage.driver),
            "model": (self._interpreter.problem, model.id if model else "none"),
            "disk": (self._recorder.disk_problem, ""),
            "broker": (self._outbox.problem, self._connection.address),
        }
        # In motion the position changes all the time, and the force topic carries it.
        at_rest = snapshot.state in ("idle", "fault") and snapshot.homed
        return Status(
            bench=config.bench,
            state="fault" if silent or (trouble and snapshot.state == "idle") else snapshot.state,
            fault=snapshot.fault or trouble,
            latched=snapshot.fault is not None,
            notice=snapshot.notice,
            simulated=config.simulated,
            target_n=config.press.target_n,
            abort_n=config.press.abort_n,
            warn_n=config.press.warn_n,
            tolerance_n=config.press.tolerance_n,
            sequence=self._store.sequence,
            unsent=self._store.sequence - self._outbox.sent,
            devices={
                name: Health(ok=problem is None, detail=problem or detail)
                for name, (problem, detail) in problems.items()
            },
            stage=StageStatus(
                driver=config.stage.driver,
                homed=snapshot.homed,
                position_mm=self._control.live.position_mm if at_rest else None,
                contact_mm=snapshot.taught_mm,
            ),
            model=ModelStatus(id=model.id, classes=model.card.classes) if model else None,
            **self._services.status(),
        )

    def _hindrance(self) -> str | None:
        return self._photographer.problem or self._recorder.hindrance()

    def _photograph(self) -> None:
        self._photographer.run(
            self._recorder,
            self._services.next_step,
            lambda jpeg: self._connection.publish(self._topic("preview"), jpeg),
        )

    def _on_event(self, event: orders.Event) -> None:
        match event:
            case orders.Want():
                self._photographer.request(event)
            case orders.Snapshot(state, attempt):
                # A hand must learn at first contact, not at the target, that the press is in vain.
                if state == "approaching" and (hindrance := self._hindrance()):
                    self._control.send(orders.Abandon(attempt, hindrance))
                self.status_changed()
            case orders.Answer(command_id, error):
                self._reply(Reply(id=command_id, ok=error is None, error=error))
            case orders.Live(force_n=float(force_n), position_mm=position_mm):
                force = Force(force_n=round(force_n, 3), position_mm=position_mm)
                self._connection.publish(self._topic("force"), force.encode())

    def _on_message(self, name: str, payload: bytes, retained: bool) -> None:
        if name == self._topic("command"):
            self._commands.receive(payload, retained)
        else:
            self._commands.freshness.heard_status(payload, time.monotonic())

    def _on_connect(self) -> None:
        log.info("Connected to the broker at %s.", self._connection.address)
        self._broker_problem = None
        self._commands.freshness.connected(time.monotonic())
        with self._publishing:
            self._published = (-STATUS_PERIOD_S, self._published[1])
        self.status_changed()

    def _on_disconnect(self, problem: str) -> None:
        if problem != self._broker_problem:
            log.warning("%s Results are kept until it is back.", problem)
        self._broker_problem = problem

    def _reply(self, reply: Reply) -> None:
        self._connection.publish(self._topic("reply"), reply.encode(), qos=1)

    def _sign_off(self) -> None:
        with suppress(BrokerError):
            self._connection.deliver(self._topic("status"), self._offline, retain=True, timeout_s=2)
        self._connection.close()

    def _start(self, name: str, work: Callable[[], None], finish: Callable[[], None]) -> None:
        """A thread's failure ends the daemon: half a bench must not look alive."""

        def guarded() -> None:
            try:
                work()
            except BaseException as error:
                self._failure = self._failure or error

        thread = threading.Thread(target=guarded, name=name, daemon=True)
        thread.start()
        self._stack.callback(thread.join, _FINISH_S)
        self._stack.callback(finish)

    def _topic(self, kind: str) -> str:
        return topic(self._config.bench, kind)
