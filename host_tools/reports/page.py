"""A report's page, and writing it to a folder. All text in it is plain text, never markup."""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import jinja2

from edge.files import write_atomically
from host_tools.reports.figures import Figure
from host_tools.reports.tables import Cell, Column, Table


@dataclass(frozen=True)
class Caution:
    """Something that changes how the figures should be read."""

    text: str


@dataclass(frozen=True)
class Headline:
    """One of the few figures that open a report."""

    column: Column
    value: Cell
    remark: str = ""


@dataclass(frozen=True)
class Picture:
    jpeg: bytes
    title: str
    remark: str = ""


@dataclass(frozen=True)
class Gallery:
    caption: str
    pictures: Sequence[Picture]


Block = str | Caution | Table | Figure | Gallery


@dataclass(frozen=True)
class Section:
    """A `str` among the blocks is a paragraph."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    """`facts` says what was measured and how: the data, the split, the seed."""

    title: str
    summary: str
    facts: Mapping[str, str]
    sections: Sequence[Section]
    headlines: Sequence[Headline] = ()
    cautions: Sequence[str] = ()


def write_report(report: Report, folder: Path) -> Path:
    """Write `tables/`, `figures/` and, last, `report.html`, whose path is returned."""
    # Drawing takes seconds, and a Ctrl-C during it must leave an earlier report whole.
    files = dict(_linked_files(report))
    files["report.html"] = _page(report, files)
    _remove_linked_files(folder / "report.html")
    for name, data in files.items():
        write_atomically(folder / name, data)
    return folder / "report.html"


def _linked_files(report: Report) -> Iterator[tuple[str, bytes | str]]:
    for section in report.sections:
        for block in section.blocks:
            if isinstance(block, Table):
                yield f"tables/{block.name}.csv", block.to_csv()
                yield f"tables/{block.name}.tex", block.to_latex()
            elif isinstance(block, Figure):
                for suffix, data in block.render().items():
                    yield f"figures/{block.name}.{suffix}", data
                if block.data:
                    yield f"figures/{block.name}.csv", block.data.to_csv()


def _page(report: Report, files: Mapping[str, bytes | str]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = lambda data: base64.b64encode(data).decode()
    templates.filters["kind"] = lambda block: type(block).__name__
    return templates.get_template("report.html").render(
        report=report, files=files, version=version("palpa")
    )


def _remove_linked_files(page: Path) -> None:
    """An earlier report's table or figure must not pass for part of the new one."""
    if page.is_file():
        for link in re.findall(rb'href="((?:tables|figures)/[\w-]+\.\w+)">\.', page.read_bytes()):
            (page.parent / link.decode()).unlink(missing_ok=True)
