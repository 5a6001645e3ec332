"""Find columns of numbers that have no rules, among the lines that were read from a page.

A gutter is a strip of bare paper that runs down through the lines. The cells lie between the gutters.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from digitnet.imaging.ink import find_ink
from digitnet.imaging.pictures import Pixels
from digitnet.reading.attempts import Attempt
from digitnet.reading.hypotheses import CAREFUL, SURE, hypotheses_between
from digitnet.reading.region import Matrix, Region, rotation
from digitnet.reading.result import Box, Cell, Table
from digitnet.reading.strip import Floats
from digitnet.reading.tables.drafts import Draft, DraftNumber
from digitnet.reading.tables.likeness import weigh_by_neighbours

_Doubles = NDArray[np.float64]

# Lengths are in the writing's height.
_WIDE_GAP, _GAP_AT_A_GUTTER, _NARROWEST_GUTTER = 0.55, 0.45, 0.3
_FAR, _FAR_OF_USUAL = 2.5, 2.2  # between two tables: more than so much, and so many of the rows' usual gap
_IN_LINE = 0.7  # from an item's start, middle or end to its column's
_HALF_ROW = 0.9

# What makes a table.
_FEWEST_CELLS, _FEWEST_SURE = 6, 3
_MOST_CROWDED, _LEAST_FILLED = 0.15, 0.5  # of its cells: with several numbers, and with anything
_SURE_OF_NUMBERS, _SURE_OF_CELLS = 0.4, 0.15  # or it is a paragraph of words
_MOST_JOINED = 0.25  # of the rows, in which one item runs across a gutter
_NEARLY_ALL = 0.8  # of the items are in line, and of the wide gaps at gutters
_LINE_ACROSS, _LINE_DOWN, _LEAST_INK = 0.7, 0.95, 0.4  # of a cell's width or height, in dark pixels

_LEANS = np.linspace(-0.25, 0.25, 21)  # of the columns, which perspective gives


@dataclass(frozen=True)
class _Item:
    """A number or a word, on the upright page."""

    spans: _Doubles  # (symbols, 2): where each starts and ends
    y: float
    height: float
    entry: DraftNumber | None

    @property
    def wide_gaps(self) -> _Doubles:
        """(gaps, 2): where it may really be two numbers."""
        gaps = np.c_[self.spans[:-1, 1], self.spans[1:, 0]]
        return np.asarray(gaps[gaps[:, 1] - gaps[:, 0] > _WIDE_GAP * self.height])

    def leaning(self, lean: float) -> _Item:
        return replace(self, spans=self.spans - lean * self.y)


_Row = list[_Item]
_Held = dict[tuple[int, int], list[tuple[_Item, DraftNumber | None]]]  # by row and column
_Locate = Callable[[float, float], Matrix]  # for a place in the table: the way from there to the picture


def find_unruled(
    entries: list[DraftNumber], attempt: Attempt, grey: Pixels
) -> tuple[list[Draft], list[DraftNumber]]:
    """Return the tables, and the entries that are in none of them."""
    if len(entries) < 3 or len(attempt.lines) < 2:
        return [], entries
    angles = np.array([np.arctan2(*region.to_picture[1::-1, 0]) for region, _ in attempt.lines])
    upright = rotation(np.degrees(angles[0] + np.median(np.angle(np.exp(1j * (angles - angles[0]))))))
    items = list(_items(entries, attempt, upright))
    height = float(np.median([item.height for item in items if item.entry]))
    rows, to_upright = _rows(items, height)
    gaps = np.diff([_middle(row) for row in rows])
    far = gaps > max(_FAR_OF_USUAL * np.median(gaps), _FAR * height) if len(gaps) else gaps
    drafts, used = [], set()
    for start, end in pairwise([0, *(np.flatnonzero(far) + 1).tolist(), len(rows)]):
        if found := _table(rows[start:end], lambda x, y: upright.T @ to_upright(x, y), grey):
            drafts.append(found[0])
            used |= found[1]
    return drafts, [entry for entry in entries if id(entry) not in used]


def _items(entries: list[DraftNumber], attempt: Attempt, upright: Matrix) -> Iterator[_Item]:
    def item(region: Region, ink: Floats, boxes: Floats, entry: DraftNumber | None) -> _Item:
        scale = np.diag([region.width / ink.shape[1], region.height / len(ink), 1])
        to_page = upright @ region.to_picture @ scale
        ends = np.dstack([boxes[:, ::2], boxes[:, 1::2].mean(axis=1, keepdims=True).repeat(2, 1)])
        placed = ends @ to_page[:2, :2].T + to_page[:2, 2]
        height = (boxes[:, 3] - boxes[:, 1]).max() * scale[1, 1]
        return _Item(placed[..., 0], float(np.median(placed[..., 1])), float(height), entry)

    for entry in entries:
        best = next(rival for rival in entry.rivals if rival.text)
        yield item(entry.region, entry.ink, best.sweep.boxes[list(best.steps)], entry)
    for region, line in attempt.lines:
        yield from (item(region, line.ink, word[None], None) for word in line.words)


def _rows(items: list[_Item], height: float) -> tuple[list[_Row], _Locate]:
    """Level the rows, which may slope and fan out, so that the items crowd into as few as they can."""
    xs, ys = np.array([(item.spans.mean(), item.y) for item in items]).T
    x0, y0, width = xs.mean(), ys.mean(), np.ptp(xs) + height

    def levelled(slope: float, fan: float, bow: float) -> _Doubles:
        along = (xs - x0) / width
        return np.asarray(y0 + (ys - y0 - slope * (xs - x0) - bow * along**2) / (1 + fan * along))

    def density(levels: _Doubles) -> NDArray[np.intp]:
        return np.convolve(
            np.bincount(((levels - levels.min()) * 8 / height).astype(int)), (1, 2, 3, 4, 3, 2, 1)
        )

    def crowding(way: tuple[float, float, float]) -> float:
        counts, (slope, fan, bow) = density(levelled(*way)), np.abs(way)
        return float(counts @ counts * (1 - 0.3 * slope - 0.2 * fan - 0.01 * bow / height))  # level wins ties

    slopes = np.linspace(-0.2, 0.2, 2 * min(int(0.6 * width / height), 30) + 3)
    slope, fan, bow = max(product(slopes, np.linspace(-0.21, 0.21, 7), [0.0]), key=crowding)
    slope, fan, bow = max(
        product([slope], fan + np.array([-0.03, 0, 0.03]), height * np.arange(-4, 5)), key=crowding
    )
    levels = levelled(slope, fan, bow)
    counts, middles = density(levels), []
    while counts.any():  # the fullest rows first, and no two nearer than their writing is tall
        middles.append(levels.min() + (counts.argmax() - 2.5) * height / 8)
        counts[max(counts.argmax() - 8, 0) : counts.argmax() + 9] = 0
    nearest = abs(levels[:, None] - np.sort(middles)).argmin(axis=1)
    groups = [np.flatnonzero(nearest == row) for row in np.unique(nearest)]

    def to_upright(x: float, y: float) -> Matrix:
        rise = slope + fan * (y - y0) / width
        along = (x - x0) / width
        down = [rise + 2 * bow * along / width, 1, y + rise * (x - x0) + bow * along**2]
        return np.array([[1, 0, x], down, [0, 0, 1]])

    return [[replace(items[index], y=levels[index]) for index in group] for group in groups], to_upright


def _middle(row: _Row) -> float:
    return float(np.median([item.y for item in row]))


def _has_numbers(row: _Row) -> bool:
    return any(item.entry for item in row)


def _table(rows: list[_Row], locate: _Locate, grey: Pixels) -> tuple[Draft, set[int]] | None:
    """The table among rows that lie close together, and the `id` of each entry that it takes."""
    pieces = [sum(1 + len(item.wide_gaps) for item in row) for row in rows]
    core = [index for index, row in enumerate(rows) if pieces[index] > 1 and _has_numbers(row)]
    if len(core) < 2 or sum(pieces[index] for index in core) < _FEWEST_CELLS:
        return None
    height = float(np.median([item.height for index in core for item in rows[index]]))
    lean = _lean([item for index in core for item in rows[index]], height)
    rows = [[item.leaning(lean) for item in row] for row in rows]
    cuts = _gutters([rows[index] for index in core], height).mean(axis=1)
    if not len(cuts):
        return None

    def fits(row: _Row) -> bool:
        return not any(np.ptp(np.searchsorted(cuts, item.spans.ravel())) for item in row)

    first, last = core[0], core[-1]
    while first and fits(rows[first - 1]) and (len(rows[first - 1]) > 1 or _has_numbers(rows[first - 1])):
        first -= 1
    while last + 1 < len(rows) and fits(rows[last + 1]) and _has_numbers(rows[last + 1]):
        last += 1
    rows = rows[first : last + 1]
    held: _Held = defaultdict(list)
    for index, row in enumerate(rows):
        for item in row:
            for column, entry in _parts(item, cuts, height):
                held[index, column].append((item, entry))
    crowded = sum(sum(entry is not None for _, entry in own) > 1 for own in held.values())
    fewest = max(_FEWEST_CELLS, 2 + _LEAST_FILLED * len(rows) * (len(cuts) + 1))
    if crowded > _MOST_CROWDED * len(held) or len(held) < fewest or not _are_in_line(held, height):
        return None
    # Of several numbers in a cell, the longest stands for it and is doubted. The others stay outside.
    entries, used = [], set()
    for place, own in sorted(held.items()):
        if numbers := [(item, entry) for item, entry in own if entry]:
            item, entry = max(numbers, key=lambda pair: len(pair[1].rivals[0].digits))
            entries.append(replace(entry, cell=place, doubted=len(own) > 1))
            used.add(id(item.entry))
    clear = sum(entry.best.probability > SURE for entry in entries)
    if clear < max(_FEWEST_SURE, _SURE_OF_NUMBERS * len(entries), _SURE_OF_CELLS * len(held)):
        return None
    leaning = np.array([[1, lean, 0], [0, 1, 0], [0, 0, 1]])
    contrast = float(np.median([entry.ink.max() for entry in entries]))
    ys, xs = _borders(rows, cuts, height)

    def cell(row: int, column: int) -> Cell:
        (left, right), (top, bottom) = xs[column : column + 2], ys[row : row + 2]
        region = Region(locate(left + lean * top, top) @ leaning, max(right - left, 2), max(bottom - top, 2))
        box = region.box(np.array([0, 0, region.width, region.height], np.float32), grey.shape)
        image = region.cut(grey)
        is_written = (row, column) in held or _has_ink(image, contrast)
        return Cell("", "other", box, image=image) if is_written else Cell("", "empty", box)

    cells = tuple(tuple(cell(row, column) for column in range(len(cuts) + 1)) for row in range(len(rows)))
    table = Table(Box.around(cell.box for row in cells for cell in row), cells, ruled=False)
    return weigh_by_neighbours(Draft(table, entries)), used


def _lean(items: list[_Item], height: float) -> float:
    """How the columns lean: so that, seen down them, the items hide each other most."""
    spans = np.array([(item.spans.min(), item.spans.max()) for item in items])
    ys = np.array([[item.y] for item in items])

    def crowding(lean: float) -> float:
        leaning = (spans - lean * ys) * 5 / height
        starts, ends = (leaning - leaning.min()).astype(int).T
        covering = np.cumsum(np.bincount(starts, minlength=ends.max() + 4) - np.bincount(ends + 3))
        return float(covering @ covering / covering.sum() ** 2 * (1 - 0.2 * abs(lean)))

    return float(max(_LEANS, key=crowding))


def _gutters(rows: list[_Row], height: float) -> _Doubles:
    """(gutters, 2): where each starts and ends. A few rows may stray into one."""
    spans = [np.concatenate([item.spans for item in row]) for row in rows]
    xs = np.arange(min(map(np.min, spans)), max(map(np.max, spans)), height / 10)

    def covering(spans: _Doubles) -> NDArray[np.bool_]:
        return np.asarray(((spans[:, :1] <= xs) & (xs <= spans[:, 1:])).any(axis=0))

    is_bare = sum(map(covering, spans)) <= len(rows) // 8
    edges = np.flatnonzero(np.diff(is_bare, prepend=False, append=False)).reshape(-1, 2)
    edges = edges[(edges[:, 0] > 0) & (edges[:, 1] < len(xs))]
    gutters = xs[edges]
    # The gaps between digits may line up too. But then no row was read as two numbers there.
    middles, widths = gutters.mean(axis=1), np.diff(gutters)[:, 0] / height
    joined = sum((item.spans.min() < middles) & (middles < item.spans.max()) for row in rows for item in row)
    is_gutter = (widths > _NARROWEST_GUTTER) & (joined <= _MOST_JOINED * len(rows))
    is_likely = is_gutter | (widths > _WIDE_GAP) & (joined < len(rows))
    # A hand that sets all its digits wide apart leaves wide gaps elsewhere too.
    gaps = np.concatenate([item.wide_gaps for row in rows for item in row])
    explained = ((gaps[:, :1] < middles[is_likely]) & (middles[is_likely] < gaps[:, 1:])).any(axis=1)
    return np.asarray(gutters[is_likely if explained.sum() >= _NEARLY_ALL * len(gaps) else is_gutter])


def _are_in_line(held: _Held, height: float) -> bool:
    """Whether nearly all items start, end or are centred with their column. Scattered ones are not."""
    columns = defaultdict(list)
    for (_, column), ((item, _), *_) in held.items():
        if not len(item.wide_gaps):
            columns[column].append((item.spans.min(), item.spans.mean(), item.spans.max()))
    in_line = [
        abs(np.array(places) - np.median(places, axis=0)).min(axis=1) < _IN_LINE * height
        for places in columns.values()
    ]
    return sum(map(np.count_nonzero, in_line)) >= _NEARLY_ALL * sum(map(len, in_line)) - 1


def _borders(rows: list[_Row], cuts: _Doubles, height: float) -> tuple[_Doubles, _Doubles]:
    """Where the rows meet, and the columns."""
    ys = np.array([_middle(row) for row in rows])
    ends = np.concatenate([item.spans.ravel() for row in rows for item in row])
    return (
        np.r_[ys[0] - _HALF_ROW * height, (ys[1:] + ys[:-1]) / 2, ys[-1] + _HALF_ROW * height],
        np.r_[ends.min() - height / 2, cuts, ends.max() + height / 2],
    )


def _parts(item: _Item, cuts: _Doubles, height: float) -> list[tuple[int, DraftNumber | None]]:
    """An item's column. A number with a wide gap at a gutter is read again, as one for each column."""
    columns = np.searchsorted(cuts, item.spans.mean(axis=1))
    is_wide = item.spans[1:, 0] - item.spans[:-1, 1] > _GAP_AT_A_GUTTER * height
    breaks = np.flatnonzero((np.diff(columns) > 0) & is_wide)
    entry = item.entry if item.entry and item.entry.best.text else None
    if entry is None or not len(breaks):
        return [(int(np.median(columns)), entry)]
    best = entry.best
    boxes = best.sweep.boxes[list(best.steps)]
    bounds = [boxes[0, 0], *(boxes[breaks, 2] + boxes[breaks + 1, 0]) / 2, boxes[-1, 2]]
    readings = [hypotheses_between([best.sweep], left, right, CAREFUL) for left, right in pairwise(bounds)]
    return [
        (int(column), replace(entry, rivals=rivals) if rivals[0].text else None)
        for column, rivals in zip(columns[[0, *breaks + 1]], readings, strict=True)
    ]


def _has_ink(image: Pixels, contrast: float) -> bool:
    """Whether there is a dash or a mark that the page's reader passed over, and not only a ruled line."""
    margin = len(image) // 5 + 1
    dark = (find_ink(image, 0.4 * len(image)) > 0.5 * contrast)[margin:-margin, margin:-margin]
    if not dark.size:
        return False
    off_lines = dark[dark.mean(axis=1) < _LINE_ACROSS][:, dark.mean(axis=0) < _LINE_DOWN]
    return bool(off_lines.sum() > _LEAST_INK * len(image))
