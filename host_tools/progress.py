"""Progress of long work, on standard error so that `--json` output stays clean."""

import shutil
import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items` under a bar that appears once the work has taken a moment."""
    interval_s = 0.2 if sys.stderr.isatty() else 10.0
    # Left to itself, tqdm shows nothing on a terminal of unknown size, such as a serial console.
    columns, lines = shutil.get_terminal_size()
    yield from tqdm(
        items,
        description,
        total,
        ncols=columns - 1,
        nrows=lines,
        mininterval=interval_s,
        delay=max(1.0, interval_s),
    )
