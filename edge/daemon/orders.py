"""What the main process and the control process tell each other."""

from dataclasses import dataclass
from typing import Protocol

from edge.mqtt.messages import State
from edge.press.readings import Reading


@dataclass(frozen=True)
class Request:
    """A motion, or `teach`. It gets exactly one `Answer`."""

    id: str
    action: str
    mm: float | None = None
    stops: int = 0
    """Stops received before it. A later stop takes a faster way here, and must still cancel it."""
    sent_s: float = float("inf")


@dataclass(frozen=True)
class Stop:
    count: int


@dataclass(frozen=True)
class Shutdown:
    back_off: bool


@dataclass(frozen=True)
class Exposed:
    """The picture that `Want` asked for has been taken."""

    attempt: int
    time_s: float


@dataclass(frozen=True)
class ContactSeen:
    attempt: int
    time_s: float


@dataclass(frozen=True)
class NothingSeen:
    """A picture taken during an approach shows no imprint."""

    attempt: int
    time_s: float


@dataclass(frozen=True)
class Abandon:
    """This press cannot be recorded, so back off."""

    attempt: int
    reason: str


Picture = Exposed | ContactSeen | NothingSeen
Order = Request | Stop | Shutdown | Picture | Abandon


@dataclass(frozen=True)
class Snapshot:
    """The control process's part of the status, sent whenever it changes."""

    state: State
    attempt: int
    fault: str | None
    notice: str | None
    gauge_problem: str | None
    homed: bool
    parked: bool
    """At home, and at rest."""
    taught_mm: float | None


@dataclass(frozen=True)
class Live:
    """The latest reading. It is also the control loop's heartbeat."""

    time_s: float
    force_n: float | None
    position_mm: float | None
    rested_s: float | None
    """The gel has been recovered and untouched since then."""


@dataclass(frozen=True)
class Answer:
    id: str
    error: str | None = None


@dataclass(frozen=True)
class Want:
    """Take the reference, or the frame, of this attempt."""

    attempt: int
    frame: bool
    command_id: str | None = None


@dataclass(frozen=True)
class Pressed:
    """How the press went. One follows every `Want` of a frame."""

    attempt: int
    readings: list[Reading]
    force_n: float | None
    peak_force_n: float
    indentation_mm: float | None
    objection: str | None
    """Why it must be taken again."""


Event = Snapshot | Live | Answer | Want | Pressed


class Port(Protocol):
    """The control loop's end of the link. Neither call ever waits."""

    def send(self, event: Event) -> None: ...

    def receive(self) -> list[Order]: ...
