"""A tactile manifest: a CSV of images with their labels, groups and references."""

from dataclasses import dataclass, field
from pathlib import Path

from edge.errors import DataError
from edge.kudo import kudo_patterns
from edge.tables import Row, Table, commonest_of_each, read_table

_OWN_COLUMNS = ("image", "label", "group", "reference", "simulated")
_TRUTH = {"": False, "false": False, "no": False, "0": False, "true": True, "yes": True, "1": True}


@dataclass(frozen=True)
class Sample:
    """One frame of a dataset. Samples of one `group` never stand on both sides of a split."""

    image: Path
    label: str
    group: str
    reference: Path | None = None
    simulated: bool = False
    details: dict[str, str] = field(default_factory=dict)
    """The other columns, such as `angle_deg`, `material` and `force_n`."""


def one_name_a_pattern(labels: list[str]) -> list[str]:
    """Where all labels are Kudo's, "G" and "gyrus" are one class, under its commonest name."""
    patterns = kudo_patterns(list(set(labels) - {""}))
    return commonest_of_each(labels, lambda label: patterns.get(label, label))


def read_manifest(path: Path, *, labelled: bool = True) -> list[Sample]:
    """Read a manifest and check that its files exist. Without groups, each image is its own."""
    table = read_table(path, ("image", "label") if labelled else ("image",))
    # A column that is filled in some rows only is a slip: a missing group would leak across splits.
    filled = {name for name in ("group", "reference") if any(row[name] for row in table.rows)}
    samples = []
    for row, label, group in zip(
        table.rows, one_name_a_pattern(table.names("label")), table.names("group"), strict=True
    ):
        for column in sorted(filled | ({"label"} if labelled else set())):
            table.text(row, column)
        image = _existing_file(table, row, "image")
        samples.append(
            Sample(
                image=image,
                label=label,
                group=group or row["image"].replace("\\", "/"),
                reference=_existing_file(table, row, "reference") if row["reference"] else None,
                simulated=_is_simulated(table, row),
                details={name: row[name] for name in table.columns if name not in _OWN_COLUMNS},
            )
        )
    return samples


def _existing_file(table: Table, row: Row, column: str) -> Path:
    path = table.file(row, column)
    if not path.is_file():
        raise DataError(
            f"{table.place(row)}: the {column} {path} does not exist. Paths are relative to the "
            "CSV. Fix the path or drop the row."
        )
    return path


def _is_simulated(table: Table, row: Row) -> bool:
    try:
        return _TRUTH[row["simulated"].casefold()]
    except KeyError:
        raise DataError(
            f"{table.place(row)}: 'simulated' is {row['simulated']!r}. Write true or false."
        ) from None
