"""Data as a reader found it, and the options that a user gave for reading it."""

import codecs
import math
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from digitnet.errors import DigitnetError

Array = NDArray[Any]
STYLES = ("handwriting", "plain")


@dataclass
class Raw:
    """One split, before its scale, its shape and its classes are worked out."""

    name: str  # for messages
    images: Array | list[Any]  # an array of any layout, or pictures: entries, bytes, PIL images, arrays
    labels: Array | None = None  # numbers, text or one-hot rows
    names: tuple[str, ...] | None = None  # a file name for each row
    notes: list[str] = field(default_factory=list)
    batch: bool = False  # the first axis is known to count samples
    table: bool = False  # its columns were chosen by the `labels` option, if that names one
    transposed: bool = False  # stored a column at a time, as EMNIST is
    ready: bool = False  # loaded before: bytes that need no more work if their shape fits
    lone_folder: str = ""  # the one folder that holds every picture: a class, or only a wrapper
    no_labels: str = ""  # why there are none, where the user will have expected some


@dataclass(frozen=True)
class Options:
    """What the user said outright. None means that it is to be worked out."""

    labels: Any = None  # a Path, a column as a str, or an array
    encoding: str | None = None
    shape: tuple[int, int] | None = None
    pixel_range: tuple[float, float] | None = None
    style: str | None = None
    mirror: str | None = None
    expected_pixels: int | None = None  # not the user's: the size of a model's input, as a hint

    @classmethod
    def parse(cls, given: dict[str, Any], expected_pixels: int | None) -> "Options":
        """Checked options, from Python values or from text as it is typed after a flag."""
        given = {name: value for name, value in given.items() if value is not None}
        for name in given.keys() - set(OPTION_NAMES):
            raise DigitnetError(
                f"There is no data option called {name!r}. Options: {', '.join(OPTION_NAMES)}."
            )
        labels = given.get("labels")
        if isinstance(labels, os.PathLike) or (isinstance(labels, str) and os.path.isfile(labels)):  # noqa: PTH113
            given["labels"] = Path(labels)
        if "shape" in given:
            sides = _two_numbers(given["shape"], "shape", "28x28")
            if any(side < 1 or side != int(side) for side in sides):
                raise DigitnetError(
                    f"shape must be a height and a width, such as 28x28; got {given['shape']!r}."
                )
            given["shape"] = (int(sides[0]), int(sides[1]))
        if "pixel_range" in given:
            low, high = given["pixel_range"] = _two_numbers(given["pixel_range"], "pixel_range", "0,255")
            if not 1e-20 < high - low < 1e30:
                raise DigitnetError(f"pixel_range must run upwards, such as 0,255; got {low:g},{high:g}.")
        if given.get("style", STYLES[0]) not in STYLES:
            raise DigitnetError(f"style must be {' or '.join(STYLES)}; got {given['style']!r}.")
        try:
            "".encode(codecs.lookup(given.get("encoding", "utf-8")).name)
        except LookupError as error:
            raise DigitnetError(
                f"There is no encoding called {given['encoding']!r}. Try utf-8 or gbk."
            ) from error
        return cls(**given, expected_pixels=expected_pixels)

    def with_labels(self, labels: Any) -> "Options":
        return replace(self, labels=labels)

    def fits_image(self, pixels: int) -> bool:
        """Whether a row of this many values can be one image."""
        if self.shape:
            return pixels == math.prod(self.shape)
        return pixels == self.expected_pixels or (pixels > 1 and math.isqrt(pixels) ** 2 == pixels)


# "train", "test" or "validation", each read only when called. Data that is not split is "train".
Parts = dict[str, Callable[[Options], Raw]]
OPTION_NAMES = tuple(option.name for option in fields(Options) if option.name != "expected_pixels")


def scored_part(parts: Parts) -> Callable[[Options], Raw]:
    return next(parts[split] for split in ("test", "validation", "train") if split in parts)


def _two_numbers(value: Any, name: str, example: str) -> tuple[float, float]:
    words = re.split(r"\.\.|[x×*,，\s]+", value.strip().lower()) if isinstance(value, str) else value
    try:
        first, second = map(float, words if isinstance(words, Iterable) else ())
        if math.isfinite(first + second):
            return first, second
    except (TypeError, ValueError):
        pass
    raise DigitnetError(f"{name} must be two numbers, such as {example}; got {value!r}.")
