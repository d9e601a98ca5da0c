"""Copying a bench's presses to the host, and freeing its card of them."""

import hashlib
import io
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from edge.errors import DataError
from edge.files import new_folder, sync, write_atomically
from edge.mqtt.queries import Listing
from edge.store.archive import Archive, file_sizes, folder_checksum, outlasts_freeing
from edge.store.plans import PLANS
from edge.store.record import FRAME, is_press_id
from edge.store.samples import holds_presses
from host_tools.bench.link import BenchError, Link, Refused
from host_tools.progress import track

# Enough to keep the link busy while some presses wait for the disk.
_AT_ONCE = 6
_BUNDLE_BYTES = 4 << 20
_BUNDLE_FILES = 64
_FREED_AT_ONCE = 50


@dataclass
class Pulled:
    """Press ids, by what became of them."""

    copied: list[str] = field(default_factory=list)
    amended: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    elsewhere: list[str] = field(default_factory=list)
    """Freed, and their pictures are not in this copy."""
    freed: list[str] = field(default_factory=list)
    differing: list[str] = field(default_factory=list)
    """Not the same here as on the bench. Either may be the damaged one, so neither is touched."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """Those that the bench could not read, with its reasons."""


class Pull:
    """Each press arrives whole or not at all, so an interrupted pull resumes where it stopped."""

    def __init__(self, link: Link, bench: str, folder: Path) -> None:
        if holds_presses(folder):
            raise DataError(f"{folder}: is the presses/ of a store. Pull to the folder above it.")
        self._link = link
        self._bench = bench
        self._copy = Archive(folder)
        self._pulled = Pulled()

    def run(self, *, free: bool = False) -> Pulled:
        presses = list(self._list_presses())
        self._copy.presses.mkdir(parents=True, exist_ok=True)
        self._copy_plans()
        pool = ThreadPoolExecutor(_AT_ONCE)
        try:
            lacking = list(filter(None, map(self._compare, presses)))
            known = set(self._copy.press_ids())
            copied = chain.from_iterable(pool.map(self._copy_presses, _bundles(lacking)))
            for name in track(copied, "Copying", len(lacking)):
                (self._pulled.amended if name in known else self._pulled.copied).append(name)
            if free:
                self._free(presses, pool)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return self._pulled

    def _list_presses(self) -> Iterator[Listing]:
        after: str | None = ""
        while after is not None:
            answer, _ = self._link.ask(self._bench, "presses", after=after)
            yield from (press for press in answer.folders if is_press_id(press.name))
            after = answer.next

    def _copy_plans(self) -> None:
        folder = self._copy.root / PLANS
        folder.mkdir(exist_ok=True)
        # The store itself would pass every check as its own copy, and then be freed.
        with tempfile.NamedTemporaryFile(dir=folder) as probe:
            names = self._link.ask(self._bench, "plans")[0].folders[0].files
            if Path(probe.name).name in names:
                raise DataError(
                    f"{self._copy.root}: is the bench's own store. Pull to another folder."
                )
        for name in names:
            # Another bench in this copy may have a different plan of the same name.
            write_atomically(folder / f"{self._bench}@{name}", *self._fetch([(PLANS, name)]))

    def _compare(self, press: Listing) -> Listing | None:
        """The files that the copy lacks. A press that needs none is accounted for here."""
        here = file_sizes(self._copy.presses / press.name)
        lacking = {name: size for name, size in press.files.items() if name not in here}
        if press.freed and FRAME not in here:
            self._pulled.elsewhere.append(press.name)
        elif any(here.get(name, size) != size for name, size in press.files.items()):
            self._pulled.differing.append(press.name)
        elif not lacking:
            self._pulled.unchanged.append(press.name)
        else:
            return Listing(name=press.name, files=lacking)
        return None

    def _copy_presses(self, presses: Sequence[Listing]) -> list[str]:
        """The ids of those that could be read."""
        try:
            files = self._fetch([(press.name, name) for press in presses for name in press.files])
        except Refused as error:
            # A failing card is the time to save all that can still be read.
            if len(presses) > 1:
                return [each for press in presses for each in self._copy_presses([press])]
            self._pulled.unreadable[presses[0].name] = str(error)
            return []
        for press in presses:
            self._write(press, files)
        return [press.name for press in presses]

    def _write(self, press: Listing, files: Iterator[bytes]) -> None:
        folder = self._copy.presses / press.name
        if folder.exists():
            for name in press.files:
                write_atomically(folder / name, next(files), durable=True)
            return
        with new_folder(folder) as partial:
            for name in press.files:
                (partial / name).write_bytes(next(files))
            _sync_all(partial, press)

    def _fetch(self, files: Sequence[tuple[str, str]]) -> Iterator[bytes]:
        """The contents of each file, once all have arrived and been checked."""
        stream = io.BytesIO()
        sizes: list[int] | None = None
        while sizes is None or stream.tell() < sum(sizes):
            answer, chunk = self._link.ask(self._bench, "files", files=files, offset=stream.tell())
            sizes = sizes or answer.sizes
            whole = answer.sizes == sizes and len(sizes) == len(files) and (chunk or not any(sizes))
            if not whole or hashlib.sha256(chunk).hexdigest() != answer.sha256:
                raise BenchError(f"{files[0][0]} arrived damaged, and was not kept. Pull again.")
            stream.write(chunk)
        stream.seek(0)
        return map(stream.read, sizes)

    def _free(self, presses: Sequence[Listing], pool: Executor) -> None:
        pulled = self._pulled
        here = {*pulled.copied, *pulled.amended, *pulled.unchanged}
        # By its files, because a power cut can leave the pictures of a press that counts as freed.
        due = [
            press
            for press in presses
            if press.name in here and not all(map(outlasts_freeing, press.files))
        ]
        for folder in (self._copy.presses, self._copy.root):
            sync(folder)
        checksums = track(pool.map(self._vouch, due), "Freeing", len(due))
        while batch := dict(islice(checksums, _FREED_AT_ONCE)):
            reply = self._link.obey(self._bench, "free", presses=batch)
            pulled.freed += reply["freed"]
            pulled.differing += reply["differing"]

    def _vouch(self, press: Listing) -> tuple[str, str]:
        """A press's id and checksum, from the files: it is for the copy and not the transfer."""
        folder = self._copy.presses / press.name
        _sync_all(folder, press)
        return press.name, folder_checksum(folder, press.files)


def _bundles(presses: Sequence[Listing]) -> Iterator[list[Listing]]:
    """Presses to ask for together. A request for each file would cost more than its bytes."""
    bundle: list[Listing] = []
    for press in presses:
        sizes = [size for each in (*bundle, press) for size in each.files.values()]
        if bundle and (sum(sizes) > _BUNDLE_BYTES or len(sizes) > _BUNDLE_FILES):
            yield bundle
            bundle = []
        bundle.append(press)
    if bundle:
        yield bundle


def _sync_all(folder: Path, press: Listing) -> None:
    for name in press.files:
        sync(folder / name)
    sync(folder)
