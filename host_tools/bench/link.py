"""The host's link to the benches on one broker: their status, commands and queries."""

import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from queue import Empty, SimpleQueue
from typing import Any, Self

from edge.config import MqttConfig
from edge.errors import ConfigError, DataError, PalpaError
from edge.mqtt.connection import Connection
from edge.mqtt.messages import MAX_COMMAND_BYTES, STATUS_PERIOD_S, Command, Reply, Status
from edge.mqtt.queries import Answer, Query, pack, unpack
from edge.mqtt.topics import check_bench_name, split_topic, topic
from edge.store.amendments import Entry
from host_tools.bench.wording import printable

MAX_BENCHES = 100
COMMAND_LIFE_S = 3.0
"""How long a command may take to reach the bench, beyond the age of the status that dates it."""

_ANSWER_S = 2.0
_CHUNK_S = 10.0
"""Asking again too soon would have a slow link carry every chunk twice."""
_REPLY_S = 10.0
_SLOW_REPLY_S = 120.0
_SLOW_ACTIONS = frozenset({"reset", "retract", "home", "deploy", "rollback", "free", "plan"})
_FIRST_STATUS_S = 3.0
_OTHER_STATUSES_S = 0.1


class BenchError(PalpaError):
    """A bench is absent or silent, or refused something."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class Refused(BenchError):
    """The bench answered, and said no."""


def unreadable(error: DataError) -> str:
    return f"{error} If the bench's Palpa is newer, upgrade this one."


def refusal(bench: str, reply: Reply) -> Refused:
    return Refused(f"{bench} refused: {reply.error}")


class Link:
    """Follows one bench, or with no name all of them. Any thread may use it.

    `on_message` takes the bench, the kind of message and its payload, and `on_connection` the
    problem or None. Both run on the network thread, where `command` and `ask` would deadlock.
    """

    def __init__(
        self,
        broker: MqttConfig,
        bench: str | None = None,
        *,
        kinds: Sequence[str] = (),
        on_message: Callable[[str, str, bytes], object] = lambda *_: None,
        on_connection: Callable[[str | None], object] = lambda _: None,
    ) -> None:
        try:
            self._bench = None if bench is None else check_bench_name(bench)
        except ValueError as error:
            raise ConfigError(f"--bench: {error}.") from error
        self._asker = uuid.uuid4().hex[:16]
        self._on_message = on_message
        self._on_connection = on_connection
        self._statuses: dict[str, tuple[Status, float] | DataError] = {}
        self._waiting: dict[tuple[str, str | None], SimpleQueue[Any]] = {}
        """By bench and request id."""
        every_kind = ("status", "reply", f"answer/{self._asker}", *kinds)
        self.connection = Connection(
            broker,
            subscriptions=[topic(bench or "+", kind) for kind in every_kind],
            on_message=self._receive,
            on_connect=lambda: on_connection(None),
            on_disconnect=self._lose,
        )

    def __enter__(self) -> Self:
        self.connection.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()
        self._end_waits()

    def find_benches(self) -> list[str]:
        """The bench that was named, or else all that the broker knows."""
        deadline = time.monotonic() + _FIRST_STATUS_S
        while not self._statuses and time.monotonic() < deadline:
            time.sleep(0.002)
        if self._bench:
            return [self._bench]
        if not self._statuses:
            raise BenchError(
                f"No bench is on the broker at {self.connection.address}. "
                "Check --broker, and that palpa-edge runs."
            )
        # Retained messages come one after another, with nothing to mark the last.
        time.sleep(_OTHER_STATUSES_S)
        return sorted(self._statuses)

    def find_bench(self) -> str:
        """An offline bench counts too: its command must not go to the one beside it."""
        first, *others = names = self.find_benches()
        if others:
            raise BenchError(f"The benches here are {', '.join(names)}. Choose with --bench.")
        return first

    def stop_all(self) -> dict[str, Reply]:
        """Stop the named bench or all, at once: a stop must not wait to be told which."""

        def stop(bench: str) -> Reply:
            try:
                return self.command(bench, "stop")
            except PalpaError as error:
                return Reply(id=None, ok=False, error=str(error))

        names = [self._bench] if self._bench else self.find_benches()
        with ThreadPoolExecutor(len(names)) as pool:
            return dict(zip(names, pool.map(stop, names), strict=True))

    def status(self, bench: str) -> Status:
        """The latest status of a bench that is online."""
        return self._online(bench)[0]

    def command(self, bench: str, action: str, arguments: Mapping[str, Any] | None = None) -> Reply:
        """Send a command once, never later and never retained, and wait for its reply."""
        fields: dict[str, Any] = {**(arguments or {}), "id": uuid.uuid4().hex, "action": action}
        # A stop goes out even to a bench that seems to be absent.
        if action != "stop":
            status, heard_s = self._online(bench)
            if status.time:
                ahead_s = time.monotonic() - heard_s + STATUS_PERIOD_S + COMMAND_LIFE_S
                fields["expires"] = status.time + timedelta(seconds=ahead_s)
        try:
            payload = Command.model_validate(fields).encode()
        except ValueError as error:
            raise DataError(f"{action[:70]!r} cannot be sent. See palpa send --help.") from error
        if len(payload) > MAX_COMMAND_BYTES:
            raise DataError(f"The {action} is larger than {MAX_COMMAND_BYTES >> 20} MiB. Split it.")
        with self._expecting(bench, fields["id"]) as replies, suppress(Empty):
            self.connection.deliver(topic(bench, "command"), payload)
            if isinstance(self._statuses.get(bench), tuple):
                self._online(bench)
            reply = replies.get(timeout=_SLOW_REPLY_S if action in _SLOW_ACTIONS else _REPLY_S)
            if isinstance(reply, Reply):
                return reply
        raise BenchError(
            f"{bench} did not reply, so the {action} may or may not have happened. Check the "
            "bench, and that this account is the operator's, before you send it again."
        )

    def obey(self, bench: str, action: str, **arguments: Any) -> dict[str, Any]:
        """The fields of a command's reply. A refusal is an error."""
        reply = self.command(bench, action, arguments)
        if not reply.ok:
            raise refusal(bench, reply)
        return dict(reply.model_extra or {})

    def ask(
        self, bench: str, action: str, body: bytes = b"", *, tries: int = 3, **fields: Any
    ) -> tuple[Answer, bytes]:
        """An answer and its bytes. Queries and uploads are safe to repeat, so they are retried."""
        identity = {"id": uuid.uuid4().hex, "asker": self._asker, "action": action}
        query = Query.model_validate(identity | fields)
        kind = "upload" if action == "upload" else "query"
        patience_s = _CHUNK_S if action == "files" else _ANSWER_S
        with self._expecting(bench, query.id) as answers:
            for attempt in range(tries):
                self._online(bench)
                self.connection.deliver(topic(bench, kind), pack(query, body))
                with suppress(Empty):
                    match answers.get(timeout=patience_s * 3**attempt):
                        case Answer(error=None) as answer, bytes(data):
                            return answer, data
                        case Answer(error=error), _:
                            raise Refused(f"{bench}: {error}")
        raise BenchError(f"{bench} did not answer. Check that it runs, and try again.")

    def history(self, bench: str, tries: int = 3) -> Iterator[Entry]:
        """A bench's presses from the newest, fetched a page at a time."""
        before = None
        while True:
            answer, _ = self.ask(bench, "history", before=before, tries=tries)
            yield from answer.entries
            if (before := answer.next) is None:
                return

    def _online(self, bench: str) -> tuple[Status, float]:
        if problem := self.connection.problem:
            raise BenchError(problem)
        heard = self._statuses.get(bench)
        if isinstance(heard, DataError):
            raise BenchError(f"{bench}: {unreadable(heard)}")
        if heard is None or heard[0].state == "offline":
            cause = "is offline" if heard else "is not on this broker"
            raise BenchError(f"{bench} {cause}. Check its name, and that palpa-edge runs.")
        return heard

    @contextmanager
    def _expecting(self, bench: str, request_id: str) -> Iterator["SimpleQueue[Any]"]:
        self._waiting[bench, request_id] = SimpleQueue()
        try:
            yield self._waiting[bench, request_id]
        finally:
            del self._waiting[bench, request_id]

    def _receive(self, name: str, payload: bytes, retained: bool) -> None:
        bench, kind = split_topic(name)
        try:
            check_bench_name(bench)
        except ValueError:
            return
        # Only a status is ever retained. Anything else would be old news passing for new.
        if retained and kind != "status":
            return
        with suppress(DataError):
            if kind == "status":
                self._note_status(bench, payload, retained)
            elif kind == "reply":
                reply = Reply.decode(payload)
                self._hand_over(bench, reply.id, reply)
            elif kind.startswith("answer/"):
                header, body = unpack(payload)
                answer = Answer.decode(header)
                self._hand_over(bench, answer.id, (answer, body))
        self._on_message(bench, kind, payload)

    def _note_status(self, bench: str, payload: bytes, retained: bool) -> None:
        if not payload:
            self._statuses.pop(bench, None)
        elif bench in self._statuses or len(self._statuses) < MAX_BENCHES:
            try:
                status = Status.decode(payload)
            except DataError as error:
                # Still a bench: a stop must reach it, and its commands must not go to another.
                self._statuses[bench] = error
                return
            self._statuses[bench] = (status, time.monotonic())
            if status.state == "offline" and not retained:
                self._end_waits(bench)

    def _hand_over(self, bench: str, request_id: str | None, response: object) -> None:
        if waiting := self._waiting.get((bench, request_id)):
            waiting.put(response)

    def _end_waits(self, only: str | None = None) -> None:
        for bench, request_id in list(self._waiting):
            if only in (None, bench):
                self._hand_over(bench, request_id, None)

    def _lose(self, problem: str) -> None:
        self._end_waits()
        self._on_connection(problem)
