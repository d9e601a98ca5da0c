"""The one style of every figure, and a figure's vector files."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib.figure
import matplotlib.style
from matplotlib.rcsetup import cycler

from host_tools.reports.tables import Table

Canvas = matplotlib.figure.Figure

# Okabe and Ito's colours, which stay apart under the common forms of colour blindness.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, BLACK, GREY = "#CC79A7", "#56B4E9", "#1A1A1A", "#8C8C8C"
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK, GREY)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
SEQUENTIAL = "Blues"
DIVERGING = "RdBu_r"

# The text width of a two-column journal page.
PAGE_WIDTH_IN = 7.0

_STYLE: dict[str, Any] = {
    "font.size": 8,
    # A browser without DejaVu takes Verdana, whose letters are as wide.
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.parse_math": False,
    "axes.titlesize": 8.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "grid.color": "#E4E4E4",
    "grid.linewidth": 0.5,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "image.cmap": SEQUENTIAL,
    "savefig.dpi": 300,
    # Text stays editable, journals refuse Type 3 fonts, and equal figures get equal ids.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "svg.hashsalt": "palpa",
}


@dataclass(frozen=True)
class Figure:
    """`draw` fills an empty canvas. `name` is the stem of the figure's files.

    A `$` in a label is plain text, so a logarithmic axis needs a plain formatter, such as
    `axis.set_major_formatter("{x:g}")`.
    """

    name: str
    caption: str
    draw: Callable[[Canvas], object]
    width_in: float = PAGE_WIDTH_IN
    height_in: float = 2.8
    data: Table | None = None
    """The plotted numbers, written as CSV beside the figure."""

    def render(self) -> dict[str, bytes]:
        """The SVG and PDF files by suffix, the same whatever the date or the user's settings."""
        files = {}
        with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
            # The browser draws the page's text, in whichever font has the letters.
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            canvas = Canvas((self.width_in, self.height_in), layout="constrained")
            self.draw(canvas)
            for suffix, date in (("svg", "Date"), ("pdf", "CreationDate")):
                file = io.BytesIO()
                canvas.savefig(file, format=suffix, metadata={date: None})
                files[suffix] = file.getvalue()
                # Laying out costs more than drawing, and once is enough.
                canvas.set_layout_engine(None)
        return files
