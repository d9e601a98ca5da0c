"""A store, or a copy of one, as a DATASET."""

from collections.abc import Sequence
from pathlib import Path

from edge.errors import DataError
from edge.manifest import Sample, one_name_a_pattern
from edge.store.amendments import Entry
from edge.store.archive import Archive
from edge.store.record import FRAME, REFERENCE, is_press_id
from edge.tables import one_spelling


def is_store(path: Path) -> bool:
    """Whether `path` is a store, or the `presses/` folder of one."""
    return holds_presses(path) or holds_presses(path / "presses") or _is_new_store(path)


def open_store(path: Path) -> Archive:
    if not is_store(path):
        raise DataError(f"{path}: is not a copy of a bench's store. Make one with palpa pull.")
    if holds_presses(path):
        return Archive(path.resolve().parent, path.resolve().name)
    return Archive(path)


def read_entries(archive: Archive) -> list[Entry]:
    """The presses whose pictures are here, from the oldest."""
    here = (name for name in archive.press_ids() if (archive.presses / name).is_dir())
    entries = [archive.entry(press_id) for press_id in here]
    # A Pi's clock can go back, so it decides only where sequences cannot: between two stores.
    if len({entry.result.sequence for entry in entries}) < len(entries):
        entries.sort(key=lambda entry: entry.result.time)
    return entries


def read_store(path: Path, *, labelled: bool = True) -> list[Sample]:
    """The usable presses, grouped by geometry. With `labelled`, only those that have a label."""
    archive = open_store(path)
    entries = read_entries(archive)
    samples = to_samples(archive, entries, labelled=labelled)
    if not samples:
        raise DataError(
            f"{path}: none of its {len(entries)} presses is usable{' and labelled' * labelled}. "
            f"See why with: palpa dataset {path}"
        )
    return samples


def to_samples(archive: Archive, entries: Sequence[Entry], *, labelled: bool) -> list[Sample]:
    kept = [entry for entry in entries if entry.usable and (entry.label or not labelled)]
    labels = one_name_a_pattern(one_spelling([entry.label for entry in kept]))
    groups = one_spelling([entry.group for entry in kept])
    return [_sample(archive, *each) for each in zip(kept, labels, groups, strict=True)]


def _sample(archive: Archive, entry: Entry, label: str, group: str) -> Sample:
    result = entry.result
    folder = archive.presses / result.press_id
    if not (folder / FRAME).is_file():
        raise DataError(f"{folder / FRAME}: is missing. Copy the store again.")
    details = {
        **(result.step.details if result.step else {}),
        "force_n": "" if result.force_n is None else str(result.force_n),
        "gel": result.gel.condition if result.gel else "",
        "press_id": result.press_id,
        "sequence": str(result.sequence),
    }
    return Sample(
        image=folder / FRAME,
        label=label,
        group=group or result.press_id,
        reference=folder / REFERENCE if (folder / REFERENCE).is_file() else None,
        simulated=result.simulated,
        details=details,
    )


def holds_presses(folder: Path) -> bool:
    return folder.is_dir() and any(is_press_id(path.name) for path in folder.iterdir())


def _is_new_store(path: Path) -> bool:
    return (path / "presses").is_dir() and not any((path / "presses").iterdir())
