"""What reading a picture returns."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

CSV_COLUMNS = ("file", "line", "text", "confidence", "unsure", "left", "top", "right", "bottom")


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

    def to_json(self, *, images: bool = False) -> dict[str, Any]:
        """Return plain values; with `images`, also each digit's image."""
        return {
            "text": self.text,
            "box": list(self.box),
            "line": self.line,
            "confidence": round(self.confidence, 4),
            "unsure": self.unsure,
            "digits": [digit.to_json(images=images) for digit in self.digits],
        }


@dataclass(frozen=True)
class Reading:
    """The numbers in one picture, in reading order."""

    numbers: tuple[Number, ...]
    width: int
    height: int
    rotation: int = 0  # degrees anticlockwise that bring the writing upright; boxes are not turned
    skipped: tuple[Box, ...] = ()  # writing that is not a number: words and scribbles

    @property
    def text(self) -> str:
        """A newline separates lines and a space separates numbers; a blank picture gives ""."""
        lines = groupby(self.numbers, key=lambda number: number.line)
        return "\n".join(" ".join(number.text for number in line) for _, line in lines)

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
        """Return plain values for `json.dumps`; with `images`, also each digit's image."""
        return {
            "text": self.text,
            "unsure": self.unsure,
            "width": self.width,
            "height": self.height,
            "rotation": self.rotation,
            "numbers": [number.to_json(images=images) for number in self.numbers],
            "skipped": [list(box) for box in self.skipped],
        }

    def csv_rows(self, file: str = "") -> list[tuple[str | int | float, ...]]:
        """Return one row for each number, under `CSV_COLUMNS`."""
        return [
            (file, n.line, n.text, round(n.confidence, 4), str(n.unsure).lower(), *n.box)
            for n in self.numbers
        ]
