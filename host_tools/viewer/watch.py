"""Following results in order, each once, with those that an outage hid fetched from the bench."""

from collections import deque
from collections.abc import Iterator
from itertools import takewhile
from queue import SimpleQueue

from edge.config import MqttConfig
from edge.errors import DataError, PalpaError
from edge.mqtt.messages import Result, Status
from host_tools.bench.link import Link, unreadable
from host_tools.viewer.terminal import condition_line, plan_line

_REMEMBERED_PRESSES = 2000


class Watch:
    """Iterate for results, and for sentences about the broker and the benches."""

    def __init__(self, broker: MqttConfig, bench: str | None) -> None:
        self._events: SimpleQueue[tuple[str, str, bytes]] = SimpleQueue()
        self._seen: deque[tuple[str, str]] = deque(maxlen=_REMEMBERED_PRESSES)
        self._sequences: dict[str, int] = {}
        self._said: dict[str, str] = {}
        self.link = Link(
            broker,
            bench,
            kinds=["result"],
            on_message=lambda *message: self._events.put(message),
            on_connection=lambda problem: self._events.put(("", "", (problem or "").encode())),
        )

    def __iter__(self) -> Iterator[Result | str]:
        while True:
            bench, kind, payload = self._events.get()
            try:
                yield from self._take(bench, kind, payload)
            except DataError as error:
                yield from self._news(
                    f"{bench}/{kind}", f"{bench}: ignored a message. {unreadable(error)}"
                )

    def _take(self, bench: str, kind: str, payload: bytes) -> Iterator[Result | str]:
        if not kind:
            address = self.link.connection.address
            yield from self._news("", payload.decode() or f"Connected to {address}.")
        elif kind == "result":
            result = Result.decode(payload)
            yield from self._catch_up(bench, result.sequence - 1)
            yield from self._once(bench, result)
            # After a retake the next step is the same one, and is worth saying again.
            if result.step:
                self._said.pop(f"{bench}/plan", None)
        elif kind == "status" and payload:
            status = Status.decode(payload)
            yield from self._news(bench, condition_line(status))
            if status.state != "offline":
                yield from self._catch_up(bench, status.sequence - status.unsent)
            # The next step waits for the verdict on the last, which may be to press it again.
            if status.plan and not status.unsent:
                yield from self._news(f"{bench}/plan", f"{bench}: {plan_line(status.plan)}")

    def _news(self, subject: str, sentence: str) -> Iterator[str]:
        if self._said.get(subject) != sentence:
            self._said[subject] = sentence
            yield sentence

    def _once(self, bench: str, result: Result) -> Iterator[Result]:
        if (bench, result.press_id) not in self._seen:
            self._seen.append((bench, result.press_id))
            self._sequences[bench] = result.sequence
            yield result

    def _catch_up(self, bench: str, through: int) -> Iterator[Result | str]:
        last = self._sequences.setdefault(bench, through)
        if through <= last:
            return
        self._sequences[bench] = through
        try:
            results = (entry.result for entry in self.link.history(bench, tries=2))
            missed = list(takewhile(lambda result: result.sequence > last, results))
        except PalpaError as error:
            yield f"{bench}: missed presses {last + 1} to {through}. {error}"
            return
        for result in reversed(missed):
            yield from self._once(bench, result)
