"""Sharing a cohort's lesions among workers, so that one that fails does not stop the others."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from edge.errors import DataError
from host_tools.parallel import parallel_map
from host_tools.texture.readers.formats import files_of, is_picture
from host_tools.texture.sources import Source

R = TypeVar("R")

_BRIEF_S = 1.5  # Shorter work is done before new processes could earn back their start.


@dataclass(frozen=True)
class Failure:
    source: Source
    reason: str

    def __str__(self) -> str:
        return f"{self.source.place}: {self.reason}"


def map_sources(
    function: Callable[[Source], R],
    sources: Sequence[Source],
    description: str,
    jobs: int | None,
    scheduler: str | None,
    *,
    slow: bool = False,
) -> Iterator[R | Failure]:
    """Yield `function(source)`, or why it failed, for each source in order.

    `slow` says that the function takes much longer than reading and measuring a lesion.
    """
    if scheduler:  # Its workers have other working folders.
        sources = [source.absolute() for source in sources]
    brief = not slow and sum(map(_expected_s, sources)) < _BRIEF_S
    # Decoding a picture releases the GIL. ITK's readers are not known to be safe in threads.
    threads = brief and all(is_picture(source.image) for source in sources)
    return parallel_map(
        partial(_attempt, function),
        sources,
        description,
        jobs=1 if brief and not threads else jobs,
        scheduler=scheduler,
        threads=threads,
        if_fatal=_crashed,
    )


def _expected_s(source: Source) -> float:
    """Roughly how long a lesion takes: a millisecond, and another for each 100 kB of its image."""
    try:
        if source.image.is_dir():  # Damaged JPEG in a series can crash ITK, so it needs a worker.
            return math.inf
        return 0.001 + sum(file.stat().st_size for file in files_of(source.image)) / 100e6
    except (DataError, OSError):  # Reading it will fail at once, and say why.
        return 0.0


def _crashed(source: Source) -> Failure:
    return Failure(
        source,
        f"{source.name}: ended the process that read it. Its files are damaged, or too large for "
        "the memory. Export them again, or crop them.",
    )


def _attempt(function: Callable[[Source], R], source: Source) -> R | Failure:
    try:
        return function(source)
    except DataError as error:
        return Failure(source, str(error))
    except OSError as error:
        return Failure(source, f"{error.filename or source.image}: {error.strerror or error}.")
    except MemoryError:
        return Failure(source, f"{source.name}: does not fit in memory. Crop it, or lower --jobs.")
