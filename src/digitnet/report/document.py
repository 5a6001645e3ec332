"""What a report says, apart from how it looks. `html.py` and `word.py` each write these blocks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from digitnet.language import msg, translate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Figures = Mapping[str, "Figure"]


@dataclass(frozen=True)
class Heading:
    text: str
    level: Literal[1, 2] = 1


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: Literal["body", "lead", "aside", "notice"] = "body"


@dataclass(frozen=True)
class KeyNumbers:
    """A few large numbers, each under its name."""

    pairs: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class SettingList:
    pairs: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Formula:
    """Pieces of LaTeX on one line. A narrow page may break the line between them."""

    pieces: Sequence[str]


@dataclass(frozen=True)
class FigureBlock:
    name: str
    figure: "Figure"
    title: str
    explanation: str = ""


@dataclass(frozen=True)
class TableBlock:
    name: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: Sequence[int] = (0,)  # these are flush left and may wrap; the others hold numbers
    bold_row: int | None = None


Block = Heading | Paragraph | KeyNumbers | SettingList | Formula | FigureBlock | TableBlock


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block]


def figure_block(figures: Figures, name: str, title: str, explanation: str = "") -> Iterator[FigureBlock]:
    """Nothing, if that figure was not drawn."""
    if name in figures:
        yield FigureBlock(name, figures[name], title, explanation)


def caption_label(block: FigureBlock | TableBlock, number: object) -> str:
    if isinstance(block, FigureBlock):
        return translate(msg("Figure {number}. ", number=number))
    return translate(msg("Table {number}. ", number=number))


def data_title(name: str) -> str:
    return "MNIST" if name == "mnist" else name or msg("the given data")
