"""The one reader and writer of CSV tables, as people and spreadsheets save them."""

import csv
import io
import math
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from edge.errors import DataError
from edge.files import write_atomically

MAX_BYTES = 512 * 2**20
_HEADER_WITHIN_ROWS = 50
_SEPARATORS = ",;\t|"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Row:
    """One row's cells by column name, as text. A column that the table lacks reads as ""."""

    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")


@dataclass(frozen=True)
class Table:
    """`columns` maps each name (lower case, `_` for spaces) to its title as the file spells it."""

    path: Path
    columns: dict[str, str]
    rows: list[Row]
    separator: str

    def place(self, row: Row) -> str:
        return f"{self.path}, line {row.line}"

    def text(self, row: Row, column: str) -> str:
        """A cell that must not be empty."""
        if not row[column]:
            raise DataError(f"{self.place(row)}: '{column}' is empty. Fill it in or drop the row.")
        return row[column]

    def file(self, row: Row, column: str) -> Path:
        """A path relative to the table, written with either kind of slash."""
        return self.path.parent / self.text(row, column).replace("\\", "/")

    def number(self, row: Row, column: str) -> float:
        """A finite number. A comma is the decimal mark only where no number uses a point."""
        text = self.text(row, column).replace("−", "-")
        if "," in text and self._has_decimal_commas:
            text = text.replace(",", ".")
        value = _to_float(text)
        if not math.isfinite(value):
            raise DataError(
                f"{self.place(row)}: '{column}' is {row[column]!r}, which is not a plain finite "
                "number. Use one decimal mark throughout, and no thousands separators."
            )
        return value

    def names(self, column: str) -> list[str]:
        """A column of labels or groups, one for each row, with each name spelt one way."""
        return one_spelling([row[column] for row in self.rows])

    @cached_property
    def _has_decimal_commas(self) -> bool:
        cells = (cell for row in self.rows for cell in row.cells.values())
        return self.separator != "," and not any(
            "." in cell and math.isfinite(_to_float(cell)) for cell in cells
        )


def one_spelling(names: Sequence[str]) -> list[str]:
    """Replace names that differ only in letter case or spacing by their commonest spelling."""
    tidy = [" ".join(unicodedata.normalize("NFC", name).split()) for name in names]
    return commonest_of_each(tidy, str.casefold)


def commonest_of_each(names: Sequence[str], key: Callable[[str], Hashable]) -> list[str]:
    """Replace names that have the same key by the commonest of them."""
    commonest: dict[Hashable, str] = {}
    for name, _ in Counter(names).most_common():
        commonest.setdefault(key(name), name)
    return [commonest[key(name)] for name in names]


def read_table(path: Path, required: Sequence[str] = (), *, any_of: Sequence[str] = ()) -> Table:
    """Read a table whose header holds all of `required` and, if given, one of `any_of`."""
    text = _read_text(path)
    try:
        separator, header_line, titles = _find_header(path, text, required, any_of)
        names = [_column_name(title) for title in titles]
        for name, count in Counter(filter(None, names)).items():
            if count > 1:
                raise DataError(f"{path}: the column '{name}' stands {count} times. Keep one.")
        rows = []
        for line, cells in _records(text, separator, strict=True):
            if line <= header_line or not any(cells) or cells == titles:
                continue
            if any(cells[len(names) :]):
                raise DataError(
                    f"{path}, line {line}: {len(cells)} cells under {len(names)} columns. "
                    f"Put quotes around a cell that holds {separator!r}."
                )
            rows.append(Row(line, dict(zip(names, map(_unguard, cells), strict=False))))
    except csv.Error as error:
        raise DataError(f"{path}: not valid CSV ({error}). Check its quotation marks.") from error
    if not rows:
        raise DataError(f"{path}: has a header but no rows. Add at least one.")
    columns = {name: title for name, title in zip(names, titles, strict=True) if name}
    return Table(path, columns, rows, separator)


def format_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """CSV text in which no text cell can become a formula. Pass numbers as numbers."""
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_guard, columns))
    writer.writerows(map(_guard, row) for row in rows)
    return out.getvalue()


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    write_atomically(path, format_table(columns, rows))


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise DataError(f"{path}: larger than {MAX_BYTES >> 20} MiB. Split the table.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: not UTF-8 text. Save it again as 'CSV UTF-8'.") from error


def _records(text: str, separator: str, *, strict: bool) -> Iterable[tuple[int, list[str]]]:
    # Strict, an unclosed quote is an error; otherwise it would swallow the rows after it.
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    for cells in reader:
        yield reader.line_num, [cell.strip() for cell in cells]


def _find_header(
    path: Path, text: str, required: Sequence[str], any_of: Sequence[str]
) -> tuple[str, int, list[str]]:
    headers = []
    for separator in _SEPARATORS:
        for line, cells in islice(_records(text, separator, strict=False), _HEADER_WITHIN_ROWS):
            names = set(map(_column_name, cells))
            if names.issuperset(required) and (not any_of or names.intersection(any_of)):
                headers.append((separator, line, cells))
    if not headers:
        wanted = [*required, *([" or ".join(any_of)] if any_of else [])]
        first = text.lstrip().partition("\n")[0][:80]
        raise DataError(
            f"{path}: no header row with the columns {', '.join(wanted)}. "
            f"The file starts with {first!r}. Add or rename the columns."
        )
    # A title such as "Image" also matches a one-column header, but the real one is wider.
    return max(headers, key=lambda header: (sum(map(bool, header[2])), -header[1]))


def _column_name(title: str) -> str:
    return "_".join(_unguard(title).casefold().split())


def _to_float(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _guard(cell: object) -> object:
    needs_guard = isinstance(cell, str) and cell.lstrip("' ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if needs_guard else cell


def _unguard(cell: str) -> str:
    guarded = cell.startswith("'") and cell.lstrip("' ").startswith(_FORMULA_STARTS)
    return cell[1:] if guarded else cell
