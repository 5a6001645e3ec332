"""What reading a picture returns."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from digitnet.imaging.pictures import open_picture
from digitnet.reading.values import column_values

if TYPE_CHECKING:
    import pandas

CSV_COLUMNS = ("file", "line", "text", "confidence", "unsure", "left", "top", "right", "bottom")
_PNG_URL = "data:image/png;base64,"


class Box(NamedTuple):
    """Pixels of the picture as a viewer shows it; `right` and `bottom` lie just outside."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, boxes: Iterable[Box]) -> Box:
        """Return the smallest box that holds all of `boxes`."""
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        return cls(min(lefts), min(tops), max(rights), max(bottoms))

    @classmethod
    def of_points(cls, points: NDArray[np.floating[Any]], shape: tuple[int, ...]) -> Box:
        """Return the box around (..., 2) points, with at least one pixel of a picture of that shape."""
        xs, ys = points.reshape(-1, 2).T.tolist()
        left, top = min(max(round(min(xs)), 0), shape[1] - 1), min(max(round(min(ys)), 0), shape[0] - 1)
        right, bottom = max(round(max(xs)), left + 1), max(round(max(ys)), top + 1)
        return cls(left, top, min(right, shape[1]), min(bottom, shape[0]))


@dataclass(frozen=True)
class Digit:
    """One digit. `image` is what the network saw there: small, light ink on black."""

    text: str
    box: Box
    confidence: float
    runner_up: str
    runner_up_confidence: float
    image: NDArray[np.uint8] = field(repr=False, compare=False)

    def to_json(self, *, images: bool = False) -> dict[str, Any]:
        """Return plain values; with `images`, also the image as rows of 0 to 255."""
        values = {
            "text": self.text,
            "box": list(self.box),
            "confidence": round(self.confidence, 4),
            "runner_up": self.runner_up,
            "runner_up_confidence": round(self.runner_up_confidence, 4),
        }
        return values | {"image": self.image.tolist()} if images else values


@dataclass(frozen=True)
class Number:
    """Digits written together. `text` keeps leading zeros, a minus, points and commas."""

    text: str
    box: Box
    line: int  # counted from 1
    confidence: float
    unsure: bool
    digits: tuple[Digit, ...]
    cell: tuple[int, int, int] | None = None  # its table, row and column, each from 0

    def to_json(self, *, images: bool = False) -> dict[str, Any]:
        """Return plain values; with `images`, also each digit's image."""
        return {
            "text": self.text,
            "box": list(self.box),
            "line": self.line,
            "confidence": round(self.confidence, 4),
            "unsure": self.unsure,
            "digits": [digit.to_json(images=images) for digit in self.digits],
            "cell": self.cell and list(self.cell),
        }


@dataclass(frozen=True)
class Cell:
    """One position in a table. The positions that a merged cell covers, but for its first, are empty."""

    text: str  # "" unless it holds a number
    kind: Literal["number", "empty", "other"]
    box: Box
    confidence: float = 1.0
    unsure: bool = False
    span: tuple[int, int] = (1, 1)  # the rows and columns of a merged cell
    image: NDArray[np.uint8] | None = field(default=None, repr=False, compare=False)  # upright, if it has ink

    def png(self) -> bytes:
        """Return the image as a PNG file; no bytes if there is none."""
        return b"" if self.image is None else cv2.imencode(".png", self.image)[1].tobytes()

    def to_json(self, *, images: bool = False) -> dict[str, Any]:
        """Return plain values; with `images`, also the image as a data URL, or None."""
        values = {
            "text": self.text,
            "kind": self.kind,
            "unsure": self.unsure,
            "confidence": round(self.confidence, 4),
            "box": list(self.box),
            "span": list(self.span),
        }
        if not images:
            return values
        png = self.png()
        return values | {"image": _PNG_URL + base64.b64encode(png).decode() if png else None}

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Cell:
        """Undo `to_json`. Only `text` must be there."""
        text, image = values["text"], values.get("image")
        rows, columns = values.get("span", (1, 1))
        return cls(
            text,
            "number" if text else "other" if values.get("kind") == "other" else "empty",
            Box(*values.get("box", (0, 0, 0, 0))),
            values.get("confidence", 1.0),
            values.get("unsure", False),
            (rows, columns),
            open_picture(base64.b64decode(image.removeprefix(_PNG_URL))) if image else None,
        )


@dataclass(frozen=True)
class Table:
    """Rows of cells, all of one length, with the writing upright."""

    box: Box
    cells: tuple[tuple[Cell, ...], ...]
    ruled: bool = True  # or only the writing shows the columns

    def to_rows(self) -> list[list[str]]:
        """Return each cell's text as written; "" where there is no number."""
        return [[cell.text for cell in row] for row in self.cells]

    def to_dataframe(self) -> pandas.DataFrame:
        """Return the values: NaN where there is no number, and text for such as `1.2.3`. Needs pandas."""
        import pandas

        columns = [
            [value.number if value else text or np.nan for text, value in zip(texts, values, strict=True)]
            for texts in zip(*self.to_rows(), strict=True)
            for values in [column_values(texts)]
        ]
        return pandas.DataFrame(dict(enumerate(columns)))

    def to_json(self, *, images: bool = False) -> dict[str, Any]:
        """Return plain values; with `images`, also each cell's image."""
        cells = [[cell.to_json(images=images) for cell in row] for row in self.cells]
        return {"box": list(self.box), "ruled": self.ruled, "cells": cells}

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Table:
        """Undo `to_json`. Only `cells` must be there."""
        cells = tuple(tuple(map(Cell.from_json, row)) for row in values["cells"])
        return cls(Box(*values.get("box", (0, 0, 0, 0))), cells, values.get("ruled", True))


@dataclass(frozen=True)
class Reading:
    """The numbers in one picture or page, in reading order, and the tables that hold any of them."""

    numbers: tuple[Number, ...]
    width: int
    height: int
    rotation: int = 0  # degrees anticlockwise that bring the writing upright; boxes are not turned
    skipped: tuple[Box, ...] = ()  # writing that is not a number: words and scribbles
    tables: tuple[Table, ...] = ()
    page: int = 1

    @property
    def text(self) -> str:
        """A newline separates lines, a space numbers, and a tab the cells of a ruled table."""
        return "\n".join(self._line_text(list(line)) for _, line in groupby(self.numbers, lambda n: n.line))

    def _line_text(self, numbers: list[Number]) -> str:
        if (cell := numbers[0].cell) and (table := self.tables[cell[0]]).ruled:
            return "\t".join(cell.text for cell in table.cells[cell[1]])
        return " ".join(number.text for number in numbers)

    @property
    def loose_numbers(self) -> tuple[Number, ...]:
        """The numbers that are in no table."""
        return tuple(number for number in self.numbers if number.cell is None)

    @property
    def unsure(self) -> bool:
        """Whether any number is doubtful, or there is writing but no number could be read."""
        return any(number.unsure for number in self.numbers) if self.numbers else bool(self.skipped)

    @property
    def digits(self) -> tuple[Digit, ...]:
        """The digits of all the numbers."""
        return tuple(digit for number in self.numbers for digit in number.digits)

    def __str__(self) -> str:
        return self.text

    def to_json(self, *, images: bool = False) -> dict[str, Any]:
        """Return plain values for `json.dumps`; with `images`, also each digit's and cell's image."""
        return {
            "page": self.page,
            "text": self.text,
            "unsure": self.unsure,
            "width": self.width,
            "height": self.height,
            "rotation": self.rotation,
            "numbers": [number.to_json(images=images) for number in self.numbers],
            "skipped": [list(box) for box in self.skipped],
            "tables": [table.to_json(images=images) for table in self.tables],
        }

    def csv_rows(self, file: str = "") -> list[tuple[str | int | float, ...]]:
        """Return one row for each number, under `CSV_COLUMNS`."""
        return [
            (file, n.line, n.text, round(n.confidence, 4), str(n.unsure).lower(), *n.box)
            for n in self.numbers
        ]
