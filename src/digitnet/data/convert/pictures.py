"""Opening many pictures and bringing each to one size, on every core when that pays."""

from typing import Any

import cv2
import numpy as np

from digitnet.arrays import Array, Mask
from digitnet.data.convert.layout import to_grey
from digitnet.data.decode.decoded import Picture
from digitnet.data.decode.files import picture_source
from digitnet.data.find.entries import Entry
from digitnet.data.limits import check_count
from digitnet.errors import DigitnetError
from digitnet.imaging import ink
from digitnet.imaging.digit import prepare_digit
from digitnet.imaging.measures import MNIST_FILL
from digitnet.imaging.pictures import open_picture
from digitnet.language import msg
from digitnet.network.input_format import ImageFormat

_PHOTO_PIXELS = 250_000  # larger pictures are mostly decoding, which threads can do side by side
# Smaller ones need processes, which take a second to start.
_MANY_TO_CHANGE, _MANY_TO_OPEN = 8_000, 100_000
_TASK_PIXELS = 2**19

Item = tuple[str | int, Any]  # a name or a number for messages, and what `open_picture` takes


def grey_sample(pictures: Array | list[Picture], positions: Array) -> list[Array]:
    """Some of the pictures, to judge them by. Large ones are scaled down."""
    sample = []
    for position in positions.tolist():
        grey = _grey(_open(_item(pictures, position)))
        scale = 256 / max(grey.shape)
        sample.append(ink.resize(grey, grey.shape[1] * scale, grey.shape[0] * scale) if scale < 1 else grey)
        if len(sample) >= 24 and scale < 0.25:  # photos are slow to decode, and a few tell enough
            break
    return sample


def bring_to_size(
    pictures: Array | list[Picture], target: ImageFormat, *, even_if_sized: bool = False
) -> tuple[Array, Mask]:
    """(n, height, width), cropped for a format of writing or else resized; and which were changed."""
    count = len(pictures)
    check_count(msg("The set of pictures"), count * target.shape[0] * target.shape[1])
    first = _open(_item(pictures, 0)) if count > 3 else np.empty(target.shape)
    pixels, is_sized = first.size, first.shape[:2] == target.shape and not even_if_sized
    size = min(_TASK_PIXELS // pixels + 1, 256)
    tasks = (
        ([_item(pictures, row) for row in range(start, min(start + size, count))], target, even_if_sized)
        for start in range(0, count, size)
    )
    if pixels > _PHOTO_PIXELS or count > (_MANY_TO_OPEN if is_sized else _MANY_TO_CHANGE):
        from joblib import Parallel, delayed

        workers = Parallel(-1, prefer="threads" if pixels > _PHOTO_PIXELS else "processes")
        parts = workers(delayed(_convert)(*task) for task in tasks)
    else:
        parts = [_convert(*task) for task in tasks]
    images, changed = map(np.concatenate, zip(*parts, strict=True))
    return images, changed


def crop(picture: Array, target: ImageFormat) -> Array:
    if picture.dtype != np.uint8:
        picture = np.rint(picture).clip(0, 255).astype(np.uint8)
    if target.content == "mnist":
        return prepare_digit(picture, expect_light_paper=target.inverted)
    # A digit in MNIST's proportions, with its margins cut or widened to those of the format.
    digit = prepare_digit(picture, (56, 56), expect_light_paper=target.inverted)
    left, top, width, height = cv2.boundingRect(digit)
    side = len(digit) * MNIST_FILL / target.fill / min(target.shape)  # of one of the format's pixels
    size = (round(side * target.shape[1]), round(side * target.shape[0]))
    return resize(
        cv2.getRectSubPix(digit, size, (left + (width - 1) / 2, top + (height - 1) / 2)), target.shape
    )


def resize(picture: Array, shape: tuple[int, ...]) -> Array:
    return ink.resize(_grey(picture), shape[1], shape[0])


def _item(pictures: Array | list[Picture], row: int) -> Item:
    """Something that can be sent to another process."""
    picture = pictures[row]
    if isinstance(picture, Entry):
        return str(picture) if picture.open_member else "", picture_source(picture)
    return "" if isinstance(pictures, np.ndarray) else row, picture


def _open(item: Item) -> Array:
    name, source = item
    if isinstance(source, np.ndarray) and name == "" and source.shape[2:] != (4,):  # from 0 to 255 already
        return source
    try:
        return open_picture(source)
    except DigitnetError as error:
        if name == "":
            raise
        name = name if isinstance(name, str) else msg("Picture {row}", row=name)
        raise DigitnetError(msg("{name}: {reason}", name=name, reason=error.message)) from error


def _convert(items: list[Item], target: ImageFormat, even_if_sized: bool) -> tuple[Array, Mask]:
    images, changed = [], np.ones(len(items), bool)
    for row, picture in enumerate(map(_open, items)):
        changed[row] = even_if_sized or picture.shape[:2] != target.shape
        if not changed[row]:
            images.append(_grey(picture))
        else:
            images.append(crop(picture, target) if target.is_writing else resize(picture, target.shape))
    return np.stack(images), changed


def _grey(picture: Array) -> Array:
    return picture if picture.ndim == 2 else to_grey(picture)
