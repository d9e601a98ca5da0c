"""The feature table: a row for each lesion, whatever became of it."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from edge.files import write_atomically
from edge.tables import format_table
from host_tools.texture.features import NO_PAIRS
from host_tools.texture.journal import Entry
from host_tools.texture.sources import Source
from host_tools.texture.workers import Failure

_DICOM_UID = re.compile(r"\d+(\.\d+){4,}")
_NAMES = ("image", "mask", "segment", "label", "patient", "status", "notes")
_SIZES = ("voxels", "voxels_kept", "volume_mm3")


def write_features(
    path: Path,
    columns: Sequence[str],
    sources: Sequence[Source],
    outcomes: Sequence[Entry | Failure],
) -> None:
    lines = [format_table([*_NAMES, *_SIZES, *columns], [])]
    for source, outcome in zip(sources, outcomes, strict=True):
        if isinstance(outcome, Failure):
            notes = _DICOM_UID.sub("…", outcome.reason)  # Slices are often named after theirs.
            numbers = "," * (len(_SIZES) + len(columns) - 1)
        else:
            notes = "; ".join(outcome.warnings)
            numbers = f"{outcome.outlined},{outcome.kept},{outcome.volume_mm3:.9g},{outcome.cells}"
        patient = source.patient if source.names_patient else ""
        names = [source.name, source.mask_name, source.segment, source.label, patient]
        text = format_table([*names, status(outcome), notes], []).removesuffix("\n")
        lines.append(f"{text},{numbers}\n")
    write_atomically(path, "".join(lines))


def is_replaceable(path: Path) -> bool:
    """Whether nothing is there, or only the table of an earlier extraction."""
    if not path.exists():
        return True
    titles = ",".join(_NAMES).encode()
    with path.open("rb") as file:
        return file.read(len(titles)) in (titles, b"")


def format_values(values: NDArray[np.float64]) -> str:
    """Every digit that tells two floats apart, and NaN as R spells it too.

    `repr` would take a tenth of a small lesion's time.
    """
    return to_json(values.tolist(), inf_nan_mode="constants")[1:-1].decode()


def status(outcome: Entry | Failure) -> str:
    if isinstance(outcome, Failure):
        return "failed"
    return "incomplete" if any(each.startswith(NO_PAIRS) for each in outcome.warnings) else "ok"
