"""Decoding many pictures and bringing each to one size, on every core when that pays."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import cv2
import numpy as np

from digitnet.data.entries import Entry
from digitnet.data.limits import MAX_PICTURE_BYTES, check_count
from digitnet.data.looks import MNIST_FILL
from digitnet.data.raw import Array
from digitnet.data.style import Style
from digitnet.errors import DigitnetError
from digitnet.imaging.digit import prepare_digit
from digitnet.imaging.pictures import open_picture

_TRIAL_SECONDS = 0.05  # of work done alone, to learn how long the rest would take
_PROCESS_START_SECONDS = 1.5  # work shorter than this is done before worker processes are ready
_TASK_SECONDS = 0.1
_THREADED_SECONDS = 0.003  # a picture that takes this long is mostly decoding, which threads can share
_SMALL_PNG_BYTES = 2**15
_PLAIN_PNG = re.compile(rb"\x89PNG.{8}IHDR(\0\0\0.){2}\x08[\0\2]", re.DOTALL)  # under 256 pixels; grey or RGB
_PNG_END = b"IEND\xaeB`\x82"

Item = tuple[str, Any]  # a name for messages, and what `open_picture` takes


def grey_sample(pictures: list[Any], positions: Array, longest_side: int) -> list[Array]:
    """Some of the pictures, to judge them by. Large ones are scaled down."""
    sample = []
    for position in positions.tolist():
        grey = _grey(_open(_item(pictures, position)))
        scale = longest_side / max(grey.shape)
        sample.append(
            _resize(grey, [max(round(side * scale), 1) for side in grey.shape]) if scale < 1 else grey
        )
        if len(sample) >= 24 and scale < 0.25:  # photos are slow to decode, and a few tell enough
            break
    return sample


def convert_pictures(
    pictures: Array | list[Any], style: Style, *, even_if_sized: bool = False
) -> tuple[Array, Array]:
    """(n, height, width) in the style's shape, and which of them had to be changed to fit it."""
    count = len(pictures)
    check_count("The set of pictures", count * style.shape[0] * style.shape[1])
    images, changed = np.empty((count, *style.shape), np.uint8), np.empty(count, bool)

    def task(start: int, size: int) -> tuple[list[Item], Style, bool]:
        return [_item(pictures, row) for row in range(start, min(start + size, count))], style, even_if_sized

    def results() -> Iterator[tuple[Array, Array]]:
        yield _convert(*task(0, 1))  # untimed: the first call loads decoders
        done, start = 1, time.perf_counter()
        while done < count and time.perf_counter() - start < _TRIAL_SECONDS:
            yield _convert(*task(done, 1))
            done += 1
        each = (time.perf_counter() - start) / max(done - 1, 1)
        size = max(int(_TASK_SECONDS / max(each, 1e-6)), 1)
        tasks = (task(first, size) for first in range(done, count, size))
        threaded = each > _THREADED_SECONDS
        if done == count or not (threaded or each * (count - done) > _PROCESS_START_SECONDS):
            yield from (_convert(*arguments) for arguments in tasks)
            return
        from joblib import Parallel, delayed

        workers = Parallel(
            -1, prefer="threads" if threaded else "processes", return_as="generator", batch_size=1
        )
        yield from workers(delayed(_convert)(*arguments) for arguments in tasks)

    row = 0
    for part, part_changed in results():
        images[row : row + len(part)], changed[row : row + len(part)] = part, part_changed
        row += len(part)
    return images, changed


def _item(pictures: Array | list[Any], row: int) -> Item:
    """Something that can be sent to another process: a path, or the picture itself."""
    picture = pictures[row]
    if not isinstance(picture, Entry):
        return f"Picture {row + 1}", picture
    if picture.member is None:
        return "", str(picture)
    check_count(str(picture), picture.member[1].file_size, "bytes", MAX_PICTURE_BYTES)
    return str(picture), picture.read(MAX_PICTURE_BYTES)


def _open(item: Item) -> Array:
    name, source = item
    try:
        if isinstance(source, np.ndarray) and source.dtype == np.uint8 and source.ndim == 2 and source.size:
            return source
        return open_picture(source) if (plain := _plain_png(source)) is None else plain
    except DigitnetError as error:
        if not name:
            raise
        raise DigitnetError(f"{name}: {error}") from error


def _plain_png(source: Any) -> Array | None:
    """The small 8-bit PNGs that data sets come as, which OpenCV opens several times as fast as Pillow."""
    if isinstance(source, str) and source.endswith(".png"):
        with suppress(OSError), open(source, "rb", buffering=0) as file:  # noqa: PTH123
            source = file.read(_SMALL_PNG_BYTES)
    if not (isinstance(source, bytes) and _PLAIN_PNG.match(source) and source.endswith(_PNG_END)):
        return None
    if any(chunk in source for chunk in (b"tRNS", b"eXIf", b"acTL")):  # transparency, rotation, frames
        return None
    pixels = cv2.imdecode(np.frombuffer(source, np.uint8), cv2.IMREAD_UNCHANGED)
    return pixels if pixels is None or pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def _convert(items: list[Item], style: Style, even_if_sized: bool) -> tuple[Array, Array]:
    images, changed = np.empty((len(items), *style.shape), np.uint8), np.ones(len(items), bool)
    for row, item in enumerate(items):
        picture = _open(item)
        if picture.shape[:2] == style.shape and not even_if_sized:
            images[row], changed[row] = _grey(picture), False
        elif style.kind == "plain":
            images[row] = _resize(_grey(picture), style.shape)
        elif style.kind == "mnist":
            images[row] = prepare_digit(picture)
        else:
            images[row] = _reframe(prepare_digit(picture, (56, 56)), style)
    return images, changed


def _grey(picture: Array) -> Array:
    return picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)


def _resize(grey: Array, shape: Any) -> Array:
    shrinking = shape[0] * shape[1] < grey.size
    return cv2.resize(
        grey, (shape[1], shape[0]), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    )


def _reframe(digit: Array, style: Style) -> Array:
    """A digit in MNIST's proportions, with its margins cut or widened to those of the style."""
    left, top, width, height = cv2.boundingRect(digit)
    side = len(digit) * MNIST_FILL / style.fill / min(style.shape)  # of one of the style's pixels
    size = (round(side * style.shape[1]), round(side * style.shape[0]))
    centre = (left + (width - 1) / 2, top + (height - 1) / 2)
    return _resize(cv2.getRectSubPix(digit, size, centre), style.shape)
