"""The look that all figures share. They are made without pyplot, so no window or global style is involved."""

import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import matplotlib.figure
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from digitnet.language import msg, translate
from digitnet.report.fonts import fonts_for
from digitnet.shell import text_width

# Blue is positive or right, and orange negative or wrong.
BLUE, ORANGE, INK, GREY, PALE = "#1668b8", "#d9600c", "#1c2430", "#5f6b7a", "#dde2e9"
SERIES = (BLUE, ORANGE, "#12907a", "#8a4fc7", "#cc3370", "#9a7d0a", "#2aa9d2", "#55606e")
WIDTH = 10.0  # inches
_STYLE = {
    "font.size": 11,
    "text.color": INK,
    "text.parse_math": False,  # a class may be called $x$
    "axes.edgecolor": "#aab3bf",
    "axes.labelcolor": GREY,
    "axes.titlesize": 12.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.titlepad": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e9edf2",
    "xtick.color": "#aab3bf",
    "ytick.color": "#aab3bf",
    "xtick.labelcolor": GREY,
    "ytick.labelcolor": GREY,
    "xtick.labelsize": 10,
    "ytick.labelsize": 10,
    "legend.frameon": False,
    "legend.fontsize": 10.5,
    "legend.borderaxespad": 0.1,
    "legend.columnspacing": 1.3,
    "legend.handlelength": 1.5,
    "legend.handletextpad": 0.4,
    "lines.linewidth": 2,
    "lines.markersize": 4.5,
}


class Figure(matplotlib.figure.Figure):
    def _repr_png_(self) -> bytes:  # a notebook shows it even if pyplot was never imported
        return png_bytes(self, dpi=96)


class Canvas:
    """Draws in the current language. For a page, text is left to the browser, which has fonts of its own."""

    def __init__(self, *, for_page: bool = False) -> None:
        self._for_page = for_page
        self._missing: set[str] = set()

    @contextmanager
    def drawing(self, names: Iterable[str] = ()) -> Iterator[None]:
        """Figures are made inside this. `names` are the user's words that will appear in them."""
        # One of our own words brings in the font that has them all.
        letters = translate(msg("Accuracy")) + ("" if self._for_page else "".join(names))
        families, self._missing = fonts_for(letters)
        with matplotlib.style.context(["default", _STYLE | {"font.family": families}]):
            yield

    def label(self, name: str, number: int, room: int) -> str:
        """The user's name for something, cut to `room` letters; or its number, if no font can draw it."""
        if self._missing.intersection(name):
            return f"#{number}"
        name = name if name.isprintable() else repr(name)[1:-1]
        if text_width(name) <= room:
            return name
        start, end = name[: room // 2], name[-(room // 2) :]
        while text_width(start + end) >= room:
            start, end = (start[:-1], end) if len(start) > len(end) else (start, end[1:])
        return f"{start}…{end}"

    def panels(
        self,
        count: int,
        height: float,
        *,
        width: float = WIDTH,
        left: float = 0.75,
        right: float = 0.15,
        bottom: float = 0.6,
        top: float = 0.45,
    ) -> tuple[Figure, list[Axes]]:
        """Charts side by side, with margins in inches: an automatic layout would draw everything twice."""
        figure, each = Figure((width, height)), width / count
        size = (each - left - right) / width, (height - bottom - top) / height
        return figure, [
            figure.add_axes(((n * each + left) / width, bottom / height, *size)) for n in range(count)
        ]

    def blank(self, height: float) -> tuple[Figure, Axes]:
        """A figure without axes, measured in inches from its top left corner."""
        figure, (axes,) = self.panels(1, height, left=0, right=0, bottom=0, top=0)
        axes.set(xlim=(0, WIDTH), ylim=(height, 0), autoscale_on=False)
        axes.set_axis_off()
        return figure, axes


def finish(axes: Axes, title: str, across: str, *, percent: bool = False, log: bool = False) -> None:
    """Title, grid and ticks for a chart over epochs or layers."""
    axes.set_title(translate(title))
    axes.set_xlabel(translate(across))
    axes.grid(axis="y")
    axes.xaxis.set_major_locator(
        MaxNLocator(5 if axes.get_xlim()[1] > 9 else 9, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
    )
    if log:
        axes.set_yscale("log")
        low, high = axes.get_ylim()
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 130 * low else (1,), numticks=7))
        axes.yaxis.set_minor_locator(NullLocator())
    if not log or high < 4 * low:
        axes.yaxis.set_major_locator(MaxNLocator(7 if log else 5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(FuncFormatter(_percent if percent else _number))


def add_legend(figure: Figure, handles: list[Any], labels: list[str], columns: int) -> None:
    """Along the bottom edge."""
    figure.legend(handles, list(map(translate, labels)), loc="lower center", ncols=columns)


def png_bytes(figure: matplotlib.figure.Figure, dpi: int = 150) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=dpi, pil_kwargs={"compress_level": 3})
    return file.getvalue()


def svg_text(figure: matplotlib.figure.Figure, name: str) -> str:
    """An <svg> element for a page, whose text stays text."""
    file = io.StringIO()
    with (
        matplotlib.style.context(["default", {"svg.fonttype": "none", "svg.hashsalt": name}]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(file, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    text = file.getvalue()
    return text[text.index("<svg") :]


def _percent(value: float, position: int | None) -> str:
    return f"{100 * value:.6g}%" if -1e-9 < value < 1.00001 else ""


def _number(value: float, position: int | None) -> str:
    if value == 0 or 1e-4 <= abs(value) < 1e5:
        return f"{value:,.6g}"
    digits, power = f"{value:.1e}".split("e")
    return f"{float(digits):g}e{int(power)}"
