"""Try the likely ways of seeing a picture, and keep the one that reads best.

Three things are unknown: whether the ink is dark or light, which way is up, and whether the picture is
one line or a page of them. Each is decided by how confident the networks are when they read it that way.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import cv2
import numpy as np

from digitnet.imaging.ink import Ink, dark_on_light, darkness_of_ink
from digitnet.imaging.pictures import Pixels
from digitnet.reading.clutter import is_one_upright_stroke, is_plain, without_clutter, without_stray_strokes
from digitnet.reading.hypotheses import CAREFUL, EXHAUSTIVE, GLANCE, QUICK, USUAL, Effort
from digitnet.reading.layout import find_regions
from digitnet.reading.line import Line, read_lines
from digitnet.reading.marks import Marks, find_marks
from digitnet.reading.region import Region
from digitnet.reading.strip import region_ink

# Levels of `Attempt.quality`.
_POOR = 0.3  # what is not writing seldom reads better than this
_FAIR = 0.55  # writing that is seen the wrong way seldom does
_GOOD = 0.85  # good enough to try no other way
_CLEARER = 0.12  # a difference in quality that is more than chance
# Some digits look like others when turned or inverted, so an unusual way must score this much better.
_UNUSUAL_FACTOR, _UNUSUAL_LEAD = 1.5, 0.4

# Heights of a picture, in pixels.
_ONE_LINE = 40  # no room for two legible lines
_LOW = 128  # most pictures up to this height are one number, cut from something larger
# Under these, `darkness_of_ink` may be wrong. It is misled by the surroundings that only a page has.
_CLEAR_DARKNESS_OF_PAGE, _CLEAR_DARKNESS_OF_LOW = 0.7, 0.25

# Widths of a picture, over its height.
_SQUARE = 1.3  # holds a digit or two, so more views cost little
_RIBBON = 2.2  # the shape alone suggests one line

# Heights of the writing, over the picture's.
_SMALL_WRITING = 0.28  # the band finder saw few such lines in training, so the picture is read as a page
_HALF_FILLED = 0.45  # leaves no room for a second line
_FILLED = 0.6  # one large number

_FEW_DIGITS = 2.5  # as many as the pieces of one broken digit can pass for
# The area of its digits that a page needs, over that of the picture read as one line:
_AREA_TO_WIN, _AREA_TO_WIN_IF_CLEARER = 1.35, 0.4
_PROBES = 12  # phrases read to tell which way up a page is
_MANY_DIGITS = 6  # more clear ones than turned letters pass for
_MOSTLY_CLEAR = 0.65  # of all the digits read
_BOLDER = 3  # pixels of a region, by which a hairline is widened
_ADDED_PAPER = 0.3  # of a picture's height, around a stroke that reaches its edges


@dataclass(frozen=True)
class Attempt:
    """The picture seen one way."""

    lines: list[tuple[Region, Line]]
    rotation: int
    is_disputed: bool = False  # another way up reads a little better

    @cached_property
    def clear_digits(self) -> float:
        """About how many digits were read rightly."""
        return sum(line.clear_digits for _, line in self.lines)

    @cached_property
    def area(self) -> float:
        """About how many of the picture's pixels those digits cover."""
        return sum(line.clear_digits * line.height_in(region) ** 2 for region, line in self.lines)

    @cached_property
    def quality(self) -> float:
        """The fraction of the writing that was read as clear digits. A word counts by its length."""
        digits = sum(len(line.digits) for _, line in self.lines)
        letters = sum(
            max(1, (word[2] - word[0]) / line.height) for _, line in self.lines for word in line.words
        )
        return self.clear_digits / max(1, digits + letters)

    @property
    def has_words(self) -> bool:
        return any(line.words for _, line in self.lines)

    @property
    def score(self) -> float:
        """Many digits are better than few, and clear ones much better than doubtful ones."""
        return self.clear_digits * self.quality**2

    @property
    def is_mostly_clear(self) -> bool:
        """Whether it reads well, or holds few doubtful digits among its words."""
        digits = sum(len(line.digits) for _, line in self.lines)
        return self.quality > _FAIR or self.clear_digits > _MOSTLY_CLEAR * digits

    @property
    def is_believable(self) -> bool:
        """Among words, that takes many digits."""
        return self.quality > _FAIR or (self.is_mostly_clear and self.clear_digits > _MANY_DIGITS)

    def overrules(self, usual: Attempt) -> bool:
        """Whether this unusual way of seeing the picture reads clearly better than the usual one."""
        return self.is_believable and self.score > _UNUSUAL_FACTOR * usual.score + _UNUSUAL_LEAD


def best_attempt(picture: Pixels, *, exhaustive: bool) -> Attempt:
    """`exhaustive` keeps unlikely readings too, for a search by length."""
    darkness = darkness_of_ink(picture)
    attempt = _Page(dark_on_light(picture, invert=darkness < 0), exhaustive).read()
    clear = _CLEAR_DARKNESS_OF_PAGE if len(picture) > _LOW else _CLEAR_DARKNESS_OF_LOW
    if abs(darkness) >= clear or attempt.quality > _GOOD:
        return attempt
    inverted = _Page(dark_on_light(picture, invert=darkness >= 0), exhaustive).read()
    return inverted if inverted.overrules(attempt) else attempt


def page_attempt(grey: Pixels, degrees: int, *, exhaustive: bool) -> Attempt:
    """Read a page of dark ink whose way up is known, such as what lies around a table."""
    page = _Page(grey, exhaustive)
    return page.read_phrases(find_regions(page.marks.mask, grey.shape, degrees), degrees, QUICK)


class _Page:
    """A picture as dark ink on light paper."""

    def __init__(self, grey: Pixels, exhaustive: bool) -> None:
        self.grey, self.exhaustive = grey, exhaustive

    @cached_property
    def marks(self) -> Marks:
        return find_marks(self.grey)

    def read(self) -> Attempt:
        """Read it upright, and turned only if that goes badly."""
        upright = self._read_turned(0)
        # Turned digits pass for letters, so a low picture without any is the right way up.
        if len(self.grey) <= _LOW and (upright.quality > _POOR or not upright.has_words):
            return upright
        if upright.quality > _GOOD or not self.marks.mask.any():
            return upright
        best = max((self._probe(degrees) for degrees in (90, 270, 180)), key=lambda attempt: attempt.score)
        if not best.is_mostly_clear or best.quality < upright.quality:
            return upright
        turned = self._read_turned(best.rotation)
        if turned.overrules(upright):
            return turned
        is_disputed = turned.is_believable and turned.score > upright.score + _UNUSUAL_LEAD
        return replace(upright, is_disputed=is_disputed)

    def read_phrases(self, regions: list[Region], degrees: int, effort: Effort) -> Attempt:
        page = self._read(self.marks.cleaned, regions, degrees, effort)
        return replace(page, lines=without_stray_strokes(page.lines))

    def _probe(self, degrees: int) -> Attempt:
        """Glance at a few phrases from all over the page; the longest ones are often words."""
        regions = find_regions(self.marks.mask, self.grey.shape, degrees)
        regions = [region for region in regions if not region.is_minor] or [
            Region.whole(self.grey.shape, degrees)
        ]
        return self._read(self.marks.cleaned, regions[:: -(-len(regions) // _PROBES)], degrees, GLANCE)

    def _read_turned(self, degrees: int) -> Attempt:
        """Read the picture as one line or as a page of them, or where that is unclear, as both."""
        picture = Region.whole(self.grey.shape, degrees)
        effort = USUAL if picture.height <= _LOW and picture.width > _SQUARE * picture.height else CAREFUL
        whole = self._read_whole(picture, degrees, effort)
        if _has_no_room_for_more(whole, picture):
            return whole
        regions = find_regions(self.marks.mask, self.grey.shape, degrees)
        if picture.height <= _LOW and whole.quality > _POOR and len({region.row for region in regions}) < 2:
            return whole
        page = self.read_phrases(regions, degrees, effort)
        return page if _is_a_page(page, whole, picture) else whole

    def _read_whole(self, picture: Region, degrees: int, effort: Effort) -> Attempt:
        """Read the picture as one line. A lone 1 needs care, as any straight edge reads as one."""
        whole = self._read(self.grey, [picture], degrees, effort)
        ((_, line),) = whole.lines
        if line.words or line.digits not in ("", "1"):
            return whole
        if picture.height > _LOW and not is_plain(picture.cut(self.grey)):  # a shadow's edge
            return replace(whole, lines=[(picture, replace(line, numbers=[]))])
        # A 1 nearly as tall as its picture passes for a ruled line, until there is paper beyond its ends.
        if whole.quality < _GOOD and is_one_upright_stroke(line.ink):
            whole = self._read(self.grey, [picture.grown(_ADDED_PAPER * picture.height)], degrees, effort)
        ((region, line),) = whole.lines
        # On a large canvas a fine pen is thinner than any that the networks know, and passes for a crease.
        if whole.quality < _GOOD and picture.height > _LOW and self.marks.mask.any():
            bold = cast(Ink, cv2.dilate(line.ink, np.ones((_BOLDER, _BOLDER), np.uint8)))
            again = Attempt([(region, read_lines([bold], [0], self._at_least(effort))[0])], degrees)
            return again if again.overrules(whole) else whole
        return whole

    def _at_least(self, effort: Effort) -> Effort:
        return EXHAUSTIVE if self.exhaustive else effort

    def _read(self, grey: Pixels, regions: list[Region], degrees: int, effort: Effort) -> Attempt:
        pieces = [region.cut(grey) for region in regions]
        inks = [region_ink(piece) for piece in pieces]
        margins = [
            region.margin * ink.shape[1] / region.width for region, ink in zip(regions, inks, strict=True)
        ]
        found = read_lines(inks, margins, self._at_least(effort))
        lines = [
            (region, line if region.is_whole else without_clutter(line, piece, minor=region.is_minor))
            for region, line, piece in zip(regions, found, pieces, strict=True)
        ]
        return Attempt(lines, degrees)


def _filled(whole: Attempt, picture: Region) -> float:
    """The height of the digits over the picture's, where it was read as one line."""
    ((region, line),) = whole.lines
    return line.height_in(region) / picture.height


def _has_no_room_for_more(whole: Attempt, picture: Region) -> bool:
    """Whether one line is all that the picture can hold, so that no page need be looked for."""
    believed = whole.quality > (_POOR if picture.width > _RIBBON * picture.height else _GOOD)
    is_filled = picture.height <= _LOW and _filled(whole, picture) > _HALF_FILLED
    return picture.height < _ONE_LINE or (is_filled and believed)


def _is_a_page(page: Attempt, whole: Attempt, picture: Region) -> bool:
    """Choose between the picture read by phrases and read as one line. The first rule that fits decides."""
    filled, is_low = _filled(whole, picture), picture.height <= _LOW
    # A low picture is not given up for a page on which nothing was found.
    if is_low and not page.area and not page.has_words:
        return False
    # One line of small writing, or of none, is no evidence against a page.
    if filled < _SMALL_WRITING or not whole.area:
        return True
    # Nor is a doubtful line that is much taller than any mark: it is several lines, or the surroundings.
    tallest = max((region.height for region, _ in page.lines), default=0) / picture.height
    if not is_low and tallest < _HALF_FILLED and whole.quality < (_GOOD if page.lines else _POOR):
        return True
    # The pieces of one large, broken digit pass for a few small ones.
    if filled > _FILLED and page.clear_digits < _FEW_DIGITS:
        return False
    # Otherwise the way that explains more of the picture wins, with an advantage for the clearer one.
    finds_more = page.quality > _FAIR and page.clear_digits > whole.clear_digits + _FEW_DIGITS
    is_clearer = page.quality > whole.quality + _CLEARER or finds_more
    return page.area > (_AREA_TO_WIN_IF_CLEARER if is_clearer else _AREA_TO_WIN) * whole.area
