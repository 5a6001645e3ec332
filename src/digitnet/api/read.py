"""Read the numbers in a picture."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING

from digitnet.errors import DigitnetError
from digitnet.files import PathLike
from digitnet.imaging.pictures import PictureSource
from digitnet.language import msg, translate
from digitnet.reading.numbers import Classifier
from digitnet.reading.pages import Page, list_pages
from digitnet.reading.reader import read_picture
from digitnet.reading.result import Reading

if TYPE_CHECKING:
    from digitnet.api.model import Model


def read(
    picture: PictureSource, *, digits: int | None = None, model: Model | PathLike | None = None
) -> Reading:
    """Read the handwritten numbers and tables in a path, a file's bytes, a Pillow image or an array.

    `digits` says how many digits the whole picture holds. `model` is a model of single digits,
    or its file, that names the digits once they are found.
    """
    read_page, pages = page_reader(digits=digits, model=model), list_pages(picture)
    if len(pages) > 1:
        warnings.warn(
            translate(
                msg(
                    "{name} has {count} pages, and only the first is read. "
                    "digitnet.read_pages reads them all.",
                    name=pages[0].name,
                    count=len(pages),
                )
            ),
            stacklevel=2,
        )
    return read_page(pages[0])


def read_pages(
    picture: PictureSource, *, digits: int | None = None, model: Model | PathLike | None = None
) -> Iterator[Reading]:
    """As `read`, for each page of a PDF or TIFF in turn. Any other picture is one page."""
    return map(page_reader(digits=digits, model=model), list_pages(picture))


def page_reader(
    *, digits: int | None = None, model: Model | PathLike | None = None
) -> Callable[[Page], Reading]:
    """Check the options of `read`, and return the function that reads one page with them."""
    if digits is not None and (not isinstance(digits, Integral) or digits < 1):
        raise DigitnetError(
            msg("digits must be a whole number from 1 up, but it is {digits!r}.", digits=digits)
        )
    classifier = None if model is None else _classifier(digit_model(model))
    return lambda page: replace(read_picture(page.open(), digits, classifier), page=page.number)


def digit_model(model: Model | PathLike) -> Model:
    """Open a model if it is a file, and check that it can name a picture of a digit."""
    from digitnet.api.model import Model, load

    opened = model if isinstance(model, Model) else load(model)
    shape = opened.trained.preparation.shape
    if len(shape) != 2 or len(opened.classes) < 2:
        raise DigitnetError(
            msg(
                "To name digits, a model must take grey images and have two classes or more. "
                "This one takes inputs of shape {shape}, and its number of classes is {classes}. "
                "Train one with `digitnet train`.",
                shape=shape,
                classes=len(opened.classes),
            )
        )
    return opened


def _classifier(model: Model) -> Classifier:
    height, width = model.trained.preparation.shape
    return Classifier((height, width), model.classes, model.predict_proba)
