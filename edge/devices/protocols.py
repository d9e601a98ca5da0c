"""What the daemon needs of each device. A device that fails raises `DeviceError`.

A driver's constructor opens the device. To recover one, the daemon closes it and makes another.
"""

import time
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from edge.images import Frame


class Clock(Protocol):
    """Monotonic time. The `time` module is the real one, and all processes share it."""

    def monotonic(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...


REAL_CLOCK: Clock = time


class Gauge(Protocol):
    """Asking and reading are apart, so that the stage can step while the answer is on its way."""

    def ask(self) -> None:
        """Request one reading, without waiting for it."""

    def read(self) -> float:
        """Wait, within a deadline, for the answer: finite newtons, compression positive."""

    def close(self) -> None: ...


class Stage(Protocol):
    """A motor. It never moves between calls."""

    @property
    def steps(self) -> int:
        """Net steps taken toward the gel since the stage was opened."""

    def step(self, count: int) -> None:
        """Take `count` steps, toward the gel if positive, within the top speed. Blocks."""

    def enable(self, on: bool) -> None:
        """Energise or release the motor. It starts released."""

    def at_home(self) -> bool:
        """Whether the home switch is tripped. False without one."""

    def at_limit(self) -> bool:
        """Whether the far limit switch is tripped. False without one."""

    def close(self) -> None: ...


class Cue(Enum):
    """What the operator is told. The stop pin is high for STOP and FAULT."""

    CLEAR = auto()
    NEAR = auto()
    STOP = auto()
    FAULT = auto()


class Signals(Protocol):
    """Lamps, buzzer and stop button. The sensor's LEDs are lit from opening to closing."""

    def show(self, cue: Cue) -> None:
        """Called after every reading, so that a driver can beep without a thread. Never waits."""

    def stop_pressed(self) -> bool: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Capture:
    frame: "Frame"
    exposed_s: float
    """When its exposure began, on the monotonic clock."""
