"""Read a picture, and gather what was found into a result."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from digitnet.errors import DigitnetError
from digitnet.imaging.pictures import Pixels
from digitnet.reading.attempts import Attempt, best_attempt
from digitnet.reading.hypotheses import Hypothesis
from digitnet.reading.line import Line
from digitnet.reading.numbers import Classifier, choose_by_length, describe, reread
from digitnet.reading.region import Region
from digitnet.reading.result import Box, Number, Reading
from digitnet.reading.strip import Floats

MOST_ELONGATED = 200  # the longer side over the shorter

_Found = tuple[Region, Line, list[Hypothesis]]  # a number's readings, and where it is


def read_picture(picture: Pixels, length: int | None = None, classifier: Classifier | None = None) -> Reading:
    """Read grey or RGB pixels. `length` is the number of digits in the whole picture, if known."""
    height, width = picture.shape[:2]
    if min(height, width) < 6:
        return Reading((), width, height)
    if max(height, width) > MOST_ELONGATED * min(height, width):
        raise DigitnetError(
            f"The picture is {width} by {height} pixels, and one side may be {MOST_ELONGATED} times "
            "the other at most. Cut it into pieces."
        )
    attempt = best_attempt(picture, exhaustive=length is not None)
    return _report(attempt, (height, width), length, classifier)


def _report(
    attempt: Attempt, shape: tuple[int, int], length: int | None, classifier: Classifier | None
) -> Reading:
    found = [(region, line, candidates) for region, line in attempt.lines for candidates in line.numbers]
    if len(attempt.lines) > 1:
        found = _without_repeats(found, shape)
    fitted = None if length is None else choose_by_length([candidates for *_, candidates in found], length)
    choices = fitted or [candidates[0] for *_, candidates in found]
    rows: dict[int, int] = {}
    numbers: list[Number] = []
    for (region, line, rivals), chosen in zip(found, choices, strict=True):
        if chosen.text:
            number = describe(
                chosen, rivals, rows.setdefault(region.row, len(rows) + 1), _placer(region, line, shape)
            )
            numbers.append(reread(number, chosen, line.ink, classifier) if classifier else number)
    # An E on its side is a fine 3: a turned picture needs a few digits to prove its way up.
    unproven = attempt.rotation and sum(len(number.digits) for number in numbers) < 4
    if unproven or (length is not None and fitted is None):
        numbers = [replace(number, unsure=True) for number in numbers]
    skipped = tuple(
        _placer(region, line, shape)(word) for region, line in attempt.lines for word in line.words
    )
    return Reading(tuple(numbers), shape[1], shape[0], attempt.rotation, skipped)


def _without_repeats(found: list[_Found], shape: tuple[int, int]) -> list[_Found]:
    """Regions may overlap. Drop a number that lies mostly inside a larger one."""
    boxes = np.zeros((len(found), 4))
    for box, (region, line, (best, *_)) in zip(boxes, found, strict=True):
        if best.text:
            box[:] = Box.around(map(_placer(region, line, shape), best.sweep.boxes[best.digit_steps]))
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    kept = np.zeros(len(found), bool)
    for index in np.argsort(-areas):
        shared = np.minimum(boxes[kept, 2:], boxes[index, 2:]) - np.maximum(boxes[kept, :2], boxes[index, :2])
        kept[index] = not (shared.clip(min=0).prod(axis=1) > 0.7 * areas[index]).any()
    return [number for number, keep in zip(found, kept, strict=True) if keep]


def _placer(region: Region, line: Line, shape: tuple[int, int]) -> Callable[[Floats], Box]:
    """The way from a box in a line's ink to a box in the picture."""
    scale = np.array([region.width / line.ink.shape[1], region.height / line.ink.shape[0]] * 2, np.float32)
    return lambda box: region.box(box * scale, shape)
