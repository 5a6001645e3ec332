"""What a user said outright about how to read the data."""

import codecs
import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from digitnet.errors import DigitnetError
from digitnet.language import listing, msg

STYLES = ("handwriting", "plain", "raw", "features")


@dataclass(frozen=True)
class Options:
    """None means that it is to be worked out."""

    labels: Any = None  # a Path, a column as a str, or an array
    test_data: Any = None
    encoding: str | None = None
    shape: tuple[int, int] | None = None
    pixel_range: tuple[float, float] | None = None
    style: str | None = None
    mirror: str | None = None

    @classmethod
    def parse(cls, given: dict[str, Any]) -> Self:
        """Checked options, from Python values or from text as it is typed after a flag."""
        given = {name: value for name, value in given.items() if value is not None}
        for name in given.keys() - set(LOADING_OPTIONS):
            raise DigitnetError(
                msg(
                    "There is no data option called {name!r}. Options: {options}.",
                    name=name,
                    options=listing(LOADING_OPTIONS),
                )
            )
        labels = given.get("labels")
        if isinstance(labels, os.PathLike) or (isinstance(labels, str) and os.path.isfile(labels)):  # noqa: PTH113
            given["labels"] = Path(labels)
        if "shape" in given:
            height, width = _two_numbers(given["shape"], "shape", "28x28")
            if min(height, width) < 1 or height % 1 or width % 1:
                raise _wrong("shape", "28x28", given["shape"])
            given["shape"] = (int(height), int(width))
        if "pixel_range" in given:
            low, high = _two_numbers(given["pixel_range"], "pixel_range", "0,255")
            if not 1e-20 < high - low < 1e30:
                raise _wrong("pixel_range", "0,255", given["pixel_range"])
            given["pixel_range"] = low, high
        if given.get("style", STYLES[0]) not in STYLES:
            raise _wrong("style", listing(STYLES), given["style"])
        try:
            "".encode(codecs.lookup(given.get("encoding", "utf-8")).name)
        except LookupError as error:
            raise _wrong("encoding", listing(("utf-8", "gbk")), given["encoding"]) from error
        return cls(**given)


LOADING_OPTIONS = tuple(option.name for option in fields(Options))


def _two_numbers(value: Any, name: str, example: str) -> tuple[float, float]:
    words = re.split(r"\.\.|[x×*,，\s]+", value.strip().lower()) if isinstance(value, str) else value
    try:
        first, second = map(float, words if isinstance(words, Iterable) else ())
        if math.isfinite(first + second):
            return first, second
    except (TypeError, ValueError):
        pass
    raise _wrong(name, example, value)


def _wrong(name: str, example: str, value: object) -> DigitnetError:
    return DigitnetError(
        msg(
            "{name} cannot be {value!r}. Give a value such as {example}.",
            name=name,
            value=value,
            example=example,
        )
    )
