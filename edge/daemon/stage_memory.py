"""What a restarted daemon knows of the stage."""

import logging
import math
from dataclasses import dataclass
from pathlib import Path

from edge.errors import DataError
from edge.files import sync, write_atomically

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Memory:
    parked: bool = True
    position_mm: float | None = 0.0
    """From home. None if the control process died without noting it."""
    taught_mm: float | None = None
    """The taught contact position."""


class StageFiles:
    """`stage-away` exists whenever the stage may be away from home, and may say how far."""

    def __init__(self, state_dir: Path) -> None:
        self._away = state_dir / "stage-away"
        self._taught = state_dir / "taught-contact-mm"

    def read(self) -> Memory:
        parked = not self._away.exists()
        return Memory(parked, 0.0 if parked else _read_mm(self._away), _read_mm(self._taught))

    def mark_away(self) -> None:
        self._away.touch()
        sync(self._away.parent)

    def mark_parked(self) -> None:
        self._away.unlink(missing_ok=True)

    def forget_position(self) -> None:
        """Before the stage can move, so that a crash leaves no stale position behind."""
        if self._away.exists():
            self._away.write_bytes(b"")
            sync(self._away)

    def note_position(self, position_mm: float | None) -> None:
        try:
            if position_mm is not None and self._away.exists():
                write_atomically(self._away, f"{position_mm}\n", durable=True)
        except OSError as error:
            log.warning("The stage's position cannot be noted: %s", error)

    def save_taught(self, taught_mm: float | None) -> None:
        write_atomically(self._taught, "" if taught_mm is None else f"{taught_mm}\n", durable=True)


def _read_mm(path: Path) -> float | None:
    try:
        if not (text := path.read_bytes().strip()):
            return None
        if math.isfinite(mm := float(text)):
            return mm
    except FileNotFoundError:
        return None
    except ValueError:
        pass
    raise DataError(f"{path}: is damaged. Empty it, then send home and teach the contact again.")
