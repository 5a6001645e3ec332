"""Try the likely ways of seeing a picture, and keep the one that reads best.

It may have dark ink or light, lie any way up, and hold one line or a page of them.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from digitnet.imaging.ink import Ink, dark_on_light, darkness_of_ink
from digitnet.imaging.pictures import Pixels
from digitnet.reading.hypotheses import CAREFUL, EXHAUSTIVE, QUICK, SURE, Effort, Hypothesis
from digitnet.reading.layout import find_regions
from digitnet.reading.line import Line, read_lines
from digitnet.reading.marks import Marks, find_marks
from digitnet.reading.region import Region
from digitnet.reading.strip import region_ink

_LOW_PICTURE = 128  # pixels; a picture no taller than this is first taken for a single line
_PROBES = 4  # phrases read to tell which way up a page is


@dataclass(frozen=True)
class Attempt:
    """The picture seen one way."""

    lines: list[tuple[Region, Line]]
    rotation: int

    @cached_property
    def read(self) -> float:
        """About how many digits were read rightly."""
        return sum(line.clear_digits for _, line in self.lines)

    @cached_property
    def area(self) -> float:
        """About how much of the picture those digits cover."""
        return sum(
            line.clear_digits * (line.height * region.height / len(line.ink)) ** 2
            for region, line in self.lines
        )

    @cached_property
    def quality(self) -> float:
        """The share of the writing that was read as clear digits."""
        digits = sum(len(rivals[0].digits) for _, line in self.lines for rivals in line.numbers)
        words = sum(
            max(1, (word[2] - word[0]) / line.height) for _, line in self.lines for word in line.words
        )
        return self.read / max(1, digits + words)

    @property
    def has_words(self) -> bool:
        return any(line.words for _, line in self.lines)

    @property
    def score(self) -> float:
        return self.read * self.quality**2


def best_attempt(picture: Pixels, *, exhaustive: bool) -> Attempt:
    """`exhaustive` keeps unlikely readings too, for a search by length."""
    darkness = darkness_of_ink(picture)
    attempt = _Page(dark_on_light(picture, invert=darkness < 0), exhaustive).read()
    if abs(darkness) < (0.7 if len(picture) > _LOW_PICTURE else 0.25) and attempt.quality < 0.7:
        other = _Page(dark_on_light(picture, invert=darkness >= 0), exhaustive).read()
        if other.quality > 0.55 and other.score > 1.3 * attempt.score + 0.5:
            return other
    return attempt


class _Page:
    """A picture as dark ink on light paper."""

    def __init__(self, grey: Pixels, exhaustive: bool) -> None:
        self.grey, self.exhaustive = grey, exhaustive

    @cached_property
    def marks(self) -> Marks:
        return find_marks(self.grey)

    def read(self) -> Attempt:
        upright = self._read_turned(0)
        low = len(self.grey) <= _LOW_PICTURE
        # Turned digits pass for letters, so a small picture without any is the right way up.
        if upright.quality > (0.3 if low else 0.85) or (low and not upright.has_words):
            return upright
        if not self.marks.mask.any():
            return upright
        # Some digits sweep like others upside down, so upright wins unless it is clearly worse.
        best = max((self._probe(degrees) for degrees in (90, 270, 180)), key=lambda attempt: attempt.score)
        if best.quality < max(0.5, upright.quality + 0.1):
            return upright
        turned = self._read_turned(best.rotation)
        return turned if turned.score > 1.5 * upright.score + 0.4 and turned.quality > 0.6 else upright

    def _probe(self, degrees: int) -> Attempt:
        """Read only the longest phrases."""
        regions = sorted(
            find_regions(self.marks.mask, self.grey.shape, degrees), key=lambda region: -region.width
        )
        return self._read(
            self.marks.cleaned, regions[:_PROBES] or [Region.whole(self.grey.shape, degrees)], degrees, QUICK
        )

    def _read_turned(self, degrees: int) -> Attempt:
        """Read the picture as one line or as a page of them, or where that is unclear, as both."""
        picture = Region.whole(self.grey.shape, degrees)
        low = picture.height <= _LOW_PICTURE
        # More looks cost little in a square.
        effort = QUICK if low and picture.width > 1.3 * picture.height else CAREFUL
        whole = self._read_whole(picture, degrees, effort)
        ((read_from, line),) = whole.lines
        share = line.height / len(line.ink) * read_from.height / picture.height
        likely = whole.quality > (0.3 if picture.width > 2.2 * picture.height else 0.8)
        if picture.height < 40 or (low and share > 0.45 and likely):  # no room for a second line
            return whole
        regions = find_regions(self.marks.mask, self.grey.shape, degrees)
        if low and len({region.row for region in regions}) < 2 and whole.quality > 0.3:
            return whole
        page = _without_stray_strokes(self._read(self.marks.cleaned, regions, degrees, effort))
        tallest = max((region.height for region in regions), default=0)
        if (
            share < 0.28
            or not whole.area
            or (not low and tallest < 0.4 * picture.height and whole.quality < (0.8 if regions else 0.4))
        ):
            return whole if low and not page.area and not page.has_words else page
        # Pieces of a large digit pass for small ones, so it is the ground covered that counts.
        if share > 0.6 and page.read < 2.5 and whole.read > 0.1:
            return whole
        clearer = page.quality > whole.quality + 0.15 or (page.quality > 0.75 and page.read > whole.read + 2)
        return page if page.area > (0.4 if clearer else 1.35) * whole.area else whole

    def _read_whole(self, picture: Region, degrees: int, effort: Effort) -> Attempt:
        whole = self._read(self.grey, [picture], degrees, effort)
        line = whole.lines[0][1]
        if whole.has_words or "".join(rivals[0].digits for rivals in line.numbers) not in ("", "1"):
            return whole
        if picture.height > _LOW_PICTURE and not _is_plain(picture.cut(self.grey)):  # a shadow's edge
            return replace(whole, lines=[(picture, replace(line, numbers=[]))])
        # A 1 nearly as tall as its picture passes for a ruled line, until there is paper beyond its ends.
        if whole.quality < 0.8 and _is_one_upright_stroke(line.ink):
            return self._read(self.grey, [picture.grown(0.3 * picture.height)], degrees, effort)
        return whole

    def _read(self, grey: Pixels, regions: list[Region], degrees: int, effort: Effort) -> Attempt:
        pieces = [region.cut(grey) for region in regions]
        inks = [region_ink(piece) for piece in pieces]
        margins = [
            region.margin * ink.shape[1] / region.width for region, ink in zip(regions, inks, strict=True)
        ]
        found = read_lines(inks, margins, EXHAUSTIVE if self.exhaustive else effort)
        lines = [
            (region, line if region.is_whole else _without_clutter(line, piece))
            for region, line, piece in zip(regions, found, pieces, strict=True)
        ]
        return Attempt(lines, degrees)


def _without_stray_strokes(page: Attempt) -> Attempt:
    """Any straight mark reads as a 1. Drop one or two that are of quite another size than the writing."""
    texts = ["".join(rivals[0].digits for rivals in line.numbers) for _, line in page.lines]
    heights = [line.height * region.height / len(line.ink) for region, line in page.lines]
    others = [height for text, height in zip(texts, heights, strict=True) if text.strip("1")]
    if not others:
        return page
    lines = [
        line
        for line, text, height in zip(page.lines, texts, heights, strict=True)
        if text not in ("1", "11") or 0.6 * min(others) < height < 1.7 * max(others)
    ]
    return replace(page, lines=lines)


def _without_clutter(line: Line, piece: Pixels) -> Line:
    """Drop short, weak numbers: creases, and off plain paper also wood grain, edges and the room."""
    plain = _is_plain(piece)

    def stands(best: Hypothesis) -> bool:
        curved = len(best.digits.replace("1", ""))
        if not best.text or len(best.digits) > 2:
            return plain or curved > 0
        if plain:
            return best.probability > (0.1 if curved else 0.4 if len(best.digits) > 1 else 0.7)
        return curved > 0 and best.probability > SURE

    numbers = [rivals for rivals in line.numbers if stands(rivals[0])]
    return replace(line, numbers=numbers, words=line.words if plain else [])


def _is_plain(piece: Pixels) -> bool:
    """Whether the paper varies much less than the ink differs from it."""
    darkest, dim, bright = np.percentile(piece, (1, 30, 95))
    return bool(bright - dim <= 0.5 * (bright - darkest))


def _is_one_upright_stroke(ink: Ink) -> bool:
    """Whether all the ink is one dark stroke down the middle."""
    height, width = ink.shape
    rows, columns = np.nonzero(ink > max(0.3, 0.4 * float(ink.max())))
    if not len(rows):
        return False
    return bool(
        np.ptp(rows) > 0.7 * height
        and np.ptp(columns) < 0.4 * height
        and abs(columns.mean() / width - 0.5) < 0.2
    )
