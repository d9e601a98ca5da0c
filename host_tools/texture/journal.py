"""Finished lesions, noted as they come so that an interrupted extraction can go on."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO


@dataclass(frozen=True, eq=False)
class Entry:
    """One lesion's part of the table."""

    key: str
    """A hash of all that went into it: files, segment, settings and versions."""
    hashes: dict[str, str]
    files: dict[str, str]
    """The SHA-256 of each file that was written for it, by suffix."""
    outlined: int
    kept: int
    volume_mm3: float
    warnings: list[str]
    cells: str
    """Its values as CSV."""


def read_journal(path: Path) -> dict[str, Entry]:
    """Entries by their key. A line that an interruption cut short is left out."""
    entries = {}
    for line in path.read_bytes().splitlines() if path.is_file() else []:
        with suppress(ValueError, TypeError):
            entry = Entry(**json.loads(line))
            entries[entry.key] = entry
    return entries


@contextmanager
def open_journal(path: Path) -> Iterator[TextIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", buffering=1) as journal:
        journal.write("\n")  # Ends a line that was cut short.
        yield journal


def note(journal: TextIO, entry: Entry) -> None:
    journal.write(json.dumps(vars(entry)) + "\n")
