"""Plans to send to a bench: the paper's, or one from a CSV."""

import re
from pathlib import Path

from edge.daemon.arguments import PlannedPress, StartPlan
from edge.errors import DataError
from edge.store.plans import MAX_DETAILS, MAX_STEPS
from edge.tables import Row, Table, read_table

_MAX_CELL = 200
# The last four let a dataset's manifest serve as the plan for pressing it again.
_NOT_DETAILS = {"label", "group", "image", "reference", "simulated", "force_n"}
_ANGLES = ("angle_deg", "angle")


def load_plan(source: str) -> StartPlan:
    return paper_plan() if source == "paper" else read_plan(Path(source))


def paper_plan() -> StartPlan:
    """The paper's 240 presses. The classes take turns, so that wear says nothing of the class."""
    # The simulator loads OpenCV, which a plan from a file has no need to wait for.
    from edge.simulation.phantom import MODULUS_MPA, paper_presses

    materials = list(MODULUS_MPA)
    presses = sorted(
        paper_presses(),
        key=lambda press: (press[1], press[0].geometry, materials.index(press[0].material)),
    )
    steps = [
        PlannedPress(
            label=phantom.pattern,
            group=_group(phantom.pattern, str(phantom.geometry)),
            details={
                "geometry": str(phantom.geometry),
                "material": phantom.material,
                "angle_deg": str(angle_deg),
            },
        )
        for phantom, angle_deg in presses
    ]
    return StartPlan(name="paper", steps=steps)


def read_plan(path: Path) -> StartPlan:
    """One press a row. The plan takes the file's name, by which it is resumed."""
    table = read_table(path, ["label"], any_of=["group", "geometry"])
    columns = [name for name in table.columns if name not in _NOT_DETAILS]
    if len(table.rows) > MAX_STEPS or len(columns) > MAX_DETAILS:
        raise DataError(
            f"{path}: a plan has at most {MAX_STEPS} rows and {MAX_DETAILS} columns beside label "
            "and group. Split it, or drop columns."
        )
    naming = "group" if "group" in table.columns else "geometry"
    steps = []
    for row, label, name in zip(table.rows, table.names("label"), table.names(naming), strict=True):
        table.text(row, "label")
        table.text(row, naming)
        group = name if naming == "group" else _group(label, name)
        details = dict(_detail(table, row, column) for column in columns if row[column])
        if max(map(len, [label, group, *details, *details.values()])) > _MAX_CELL:
            raise DataError(
                f"{table.place(row)}: a cell passes {_MAX_CELL} characters. Shorten it."
            )
        steps.append(PlannedPress(label=label, group=group, details=details))
    name = re.sub(r"[^\w .-]+", "_", path.stem).lstrip(" .-")[:60]
    return StartPlan(name=name or "plan", steps=steps)


def _group(label: str, geometry: str) -> str:
    """Geometry 1 of one class is not that of the next, but it is the same in every plan."""
    # A spreadsheet may save 1 as 001, 1.0 or 1,00.
    number = re.fullmatch(r"0*(\d+)(?:[.,]0{1,2})?", geometry)
    return f"{label}{number[1].zfill(2)}" if number else f"{label}-{geometry}"


def _detail(table: Table, row: Row, column: str) -> tuple[str, str]:
    if column in _ANGLES:
        plain = Row(row.line, {column: row[column].removesuffix("°")})
        return "angle_deg", f"{table.number(plain, column):g}"
    return column, row[column]
