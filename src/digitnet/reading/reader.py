"""Read a picture, and gather what was found into a result."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

import numpy as np

from digitnet.errors import DigitnetError
from digitnet.imaging.ink import dark_on_light, darkness_of_ink
from digitnet.imaging.pictures import Pixels
from digitnet.language import msg
from digitnet.reading.attempts import Attempt, best_attempt, page_attempt
from digitnet.reading.hypotheses import EXHAUSTIVE, USUAL, Hypothesis
from digitnet.reading.numbers import Classifier, choose_by_length, describe, reread
from digitnet.reading.region import rotation
from digitnet.reading.result import Box, Number, Reading, Table
from digitnet.reading.tables.drafts import Draft, DraftNumber, place
from digitnet.reading.tables.page import read_ruled
from digitnet.reading.tables.unruled import find_unruled

MOST_ELONGATED = 200  # the longer side over the shorter
_SMALLEST_PICTURE, _SMALLEST_TABLE = 6, 40  # pixels on a picture's shorter side
_PROOF_OF_A_TURN = 4  # digits; an E on its side is a fine 3
_WEAK = 0.5  # a number's probability
_MOSTLY_INSIDE = 0.7  # of a number's box

_Block = Draft | list[DraftNumber]  # a table, or a line of numbers outside the tables


def read_picture(picture: Pixels, length: int | None = None, classifier: Classifier | None = None) -> Reading:
    """Read grey or RGB pixels. `length` is the number of digits in the whole picture, if known."""
    shape = height, width = picture.shape[:2]
    if min(shape) < _SMALLEST_PICTURE:
        return Reading((), width, height)
    if max(shape) > MOST_ELONGATED * min(shape):
        raise DigitnetError(
            msg(
                "The picture is {width} by {height} pixels. One side may be at most {most} times "
                "as long as the other. Cut it into pieces.",
                width=width,
                height=height,
                most=MOST_ELONGATED,
            )
        )
    exhaustive, grey, ruled = length is not None, None, None
    if min(shape) >= _SMALLEST_TABLE:
        grey = dark_on_light(picture, invert=darkness_of_ink(picture) < 0)
        ruled = read_ruled(grey, EXHAUSTIVE if exhaustive else USUAL)
    if ruled:
        attempt = page_attempt(ruled.rest, ruled.rotation, exhaustive=exhaustive)
    else:
        attempt = best_attempt(picture, exhaustive=exhaustive)
    degrees = attempt.rotation
    drafts: list[Draft] = []
    loose = _entries(attempt, shape)
    skipped = [place(region, line.ink, word, shape) for region, line in attempt.lines for word in line.words]
    if ruled:
        skipped += [_box(entry, shape) for entry in loose if entry.best.text and _is_clutter(entry)]
        loose = [entry for entry in loose if not _is_clutter(entry)]
    if grey is not None:
        drafts, loose = find_unruled(loose, attempt, grey)
    blocks: list[_Block] = [list(line) for _, line in groupby(loose, lambda entry: entry.region.row)]
    for draft in drafts + (ruled.drafts if ruled else []):
        _insert(blocks, draft, degrees, shape)
    is_disputed = ruled.is_disputed if ruled else attempt.is_disputed
    numbers, tables = _decide(blocks, shape, length, classifier, turned=degrees != 0, doubted=is_disputed)
    return Reading(tuple(numbers), width, height, degrees, tuple(skipped), tuple(tables))


def _entries(attempt: Attempt, shape: tuple[int, ...]) -> list[DraftNumber]:
    entries = [
        DraftNumber(region, line.ink, rivals) for region, line in attempt.lines for rivals in line.numbers
    ]
    return _without_repeats(entries, shape) if len(attempt.lines) > 1 else entries


def _is_clutter(entry: DraftNumber) -> bool:
    """Around a table lie printed text, staples and the ends of rules, which read as 1s or as weak numbers."""
    best = entry.best
    return best.digits == "1" or best.probability < _WEAK


def _box(entry: DraftNumber, shape: tuple[int, ...]) -> Box:
    best = entry.best
    return Box.around(entry.place(digit, shape) for digit in best.sweep.boxes[best.digit_steps])


def _without_repeats(entries: list[DraftNumber], shape: tuple[int, ...]) -> list[DraftNumber]:
    """Regions may overlap. Drop a number that lies mostly inside a larger one."""
    boxes = np.zeros((len(entries), 4))
    for box, entry in zip(boxes, entries, strict=True):
        if entry.best.text:
            box[:] = _box(entry, shape)
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    kept = np.zeros(len(entries), bool)
    for index in np.argsort(-areas):
        shared = np.minimum(boxes[kept, 2:], boxes[index, 2:]) - np.maximum(boxes[kept, :2], boxes[index, :2])
        kept[index] = not (shared.clip(min=0).prod(axis=1) > _MOSTLY_INSIDE * areas[index]).any()
    return [entry for entry, keep in zip(entries, kept, strict=True) if keep]


def _insert(blocks: list[_Block], draft: Draft, degrees: int, shape: tuple[int, ...]) -> None:
    """Put a table before the first block that is below its top, or is a table level with it on its right."""

    def upright(block: _Block) -> Box:
        box = (
            block.table.box
            if isinstance(block, Draft)
            else block[0].place(np.array([0, 0, *block[0].ink.shape[::-1]], np.float32), shape)
        )
        corners = np.reshape(box, (2, 2)) @ rotation(degrees)[:2, :2].T
        return Box(*corners.min(axis=0), *corners.max(axis=0))

    own = upright(draft)

    def follows(block: _Block) -> bool:
        box = upright(block)
        level = min(box.bottom, own.bottom) - max(box.top, own.top)
        if isinstance(block, Draft) and level > min(box.bottom - box.top, own.bottom - own.top) / 2:
            return box.left > own.left
        return (box.top + box.bottom) / 2 > own.top

    blocks.insert(next((index for index, block in enumerate(blocks) if follows(block)), len(blocks)), draft)


def _decide(
    blocks: list[_Block],
    shape: tuple[int, ...],
    length: int | None,
    classifier: Classifier | None,
    *,
    turned: bool,
    doubted: bool,
) -> tuple[list[Number], list[Table]]:
    """Choose each number's reading, and fill the tables in."""
    entries = [block.entries if isinstance(block, Draft) else block for block in blocks]
    rivals = [entry.rivals for block in entries for entry in block]
    fitted = None if length is None else choose_by_length(rivals, length)
    choices = fitted or [best for best, *_ in rivals]
    unproven = turned and sum(len(chosen.digits) for chosen in choices) < _PROOF_OF_A_TURN
    all_doubted = doubted or unproven or (length is not None and fitted is None)

    def number(entry: DraftNumber, chosen: Hypothesis, line: int) -> Number:
        found = describe(chosen, entry.rivals, line, lambda box: entry.place(box, shape))
        found = reread(found, chosen, entry.ink, classifier) if classifier else found
        return replace(found, unsure=True) if all_doubted or entry.doubted else found

    numbers: list[Number] = []
    tables: list[Table] = []
    lines: dict[tuple[int, int], int] = {}
    remaining = iter(choices)
    for index, (block, members) in enumerate(zip(blocks, entries, strict=True)):
        first = len(numbers)
        for entry, chosen in zip(members, remaining, strict=False):
            if chosen.text:
                found = number(entry, chosen, lines.setdefault((index, entry.cell[0]), len(lines) + 1))
                numbers.append(
                    replace(found, cell=(len(tables), *entry.cell)) if isinstance(block, Draft) else found
                )
        if isinstance(block, Draft):
            tables.append(block.filled(numbers[first:]))
    return numbers, tables
