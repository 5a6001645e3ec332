"""Invent a writer, and have them write a line."""

from __future__ import annotations

from dataclasses import dataclass
from random import Random
from string import digits

import numpy as np
from forms import DIGITS
from glyphs import Bank, Fonts, printed, spline, to_unit_height
from pen import Pen
from words import not_a_number

from digitnet.reading.strip import OTHER, Floats

LONGEST_LINE = 8.2  # digit heights
_TUCKED = {",": 0.25, ".": 0.08, "/": 0.4}  # how often a mark reaches under or over a digit beside it


@dataclass
class Line:
    """Points of ink in digit heights, y downwards. `solid` ones need no pen to widen them."""

    symbols: list[str]
    glyphs: list[Floats]
    joins: list[Floats]  # ink that belongs to no symbol
    solid: bool


@dataclass(frozen=True)
class Sources:
    """What writers copy: banks of real digits (MNIST's, then the extra ones), and fonts."""

    banks: list[Bank]
    fonts: Fonts


def choose_text(random: Random, words: float, *, dates: float = 0.0, short: bool = False) -> str:
    """A number or two as people write them; `?` is a word and `^` a digit that lies turned."""
    number = _number(random, short=short)
    if random.random() < words:
        choices = ["?", "? ?", f"? {number}", f"{number} ?", f"?{number}", f"{number}?"]
        return random.choices(
            [*choices, "^" * random.randint(1, 3 if short else 6)], (10, 2, 1, 1, 0.6, 0.4, 3)
        )[0]
    if random.random() < dates:
        return _date_or_time(random)
    if random.random() < 0.06 and not short:
        return f"{number} {_number(random, short=short)}"
    return number


def _date_or_time(random: Random) -> str:
    """Or a mark out of so many, which is written as a day and month are."""
    width = random.choice((1, 2, 2))
    day, month, hour = (f"{random.randrange(*span):0{width}}" for span in ((1, 32), (1, 13), (0, 24)))
    minute, second = (f"{random.randrange(60):02}" for _ in range(2))
    year = str(random.randrange(1950, 2050))
    dates = (day, month), (month, day), (day, month, year[2:]), (day, month, year), (year, month, day)
    score = str(random.randrange(100)), random.choice(("10", "20", "50", "100", str(random.randrange(100))))
    date = random.choices("/.-", (8, 1, 1))[0].join(random.choice(dates))
    times = f"{hour}:{minute}", f"{hour}:{minute}:{second}"
    return random.choices((date, "/".join(score), *times), (12, 3, 4, 1))[0]


def _number(random: Random, *, short: bool) -> str:
    length = random.choices(
        range(1, 9), (30, 32, 20, 9, 4, 3, 1, 1) if short else (3, 20, 28, 22, 15, 7, 3, 2)
    )[0]
    text = ""
    for _ in range(length):
        repeats = text and random.random() < 0.07
        text += text[-1] if repeats else random.choices(digits, (11, 16, 11, 10, 10, 10, 10, 10, 10, 10))[0]
    if length > 2 and random.random() < 0.17:
        zeros = random.randint(2, min(length - 1, 4))
        text = text[:-zeros] + "0" * zeros
    if length > 3 and random.random() < 0.15:  # in thousands
        text = random.choice("..,").join(filter(None, (text[:-6], text[-6:-3], text[-3:])))
    elif length > 1 and random.random() < 0.4:
        place = random.randint(1, min(length - 1, 3))
        text = text[:-place] + random.choices(".,-", (55, 43, 2))[0] + text[-place:]
    elif length < 4 and random.random() < 0.025:
        text = "." + text
    text = random.choices(("", "-", "+"), (91, 7, 2))[0] + text
    return text + random.choices(("", ".", "-", ".-", "="), (89, 4, 3, 3, 1))[0]


class Writer:
    """One hand: its forms, slant, width, spacing and steadiness."""

    def __init__(
        self, random: Random, noise: np.random.Generator, sources: Sources, *, roomy: bool, prints: float
    ) -> None:
        """`prints` is the chance that the writer is a printer."""
        self.random, self.noise, self.banks, self.fonts = random, noise, sources.banks, sources.fonts
        self.font = random.choice(self.fonts.print) if random.random() < prints else None
        self.solid = self.font is not None or random.random() < 0.12
        self.pen = Pen(random, noise, self.solid)
        self.sources = random.choice(((6, 2, 2), (2, 5, 3), (1, 1, 8), (3, 2, 5)))  # MNIST, extra, forms
        self.slant = (
            max(random.gauss(0.14, 0.19), -0.35) if random.random() < 0.95 else random.uniform(0.4, 0.95)
        )
        self.width = min(max(random.lognormvariate(-0.03, 0.25), 0.5), 1.35 if self.solid else 1.75)
        self.gap = random.choices(
            (0.0, 0.08, 0.17, 0.3, 0.65), (5, 15, 25, 25, 30) if roomy else (14, 31, 30, 18, 7)
        )[0]
        self.unsteady = random.uniform(0.3, 1.4)
        self.joins = 0.0 if self.solid else random.choices((0.0, 0.2, 0.7), (72, 18, 10))[0]
        self.zero_size = random.uniform(0.42, 0.9) if random.random() < 0.35 else 1.0
        self.tails = random.choices((0.05, 0.7), (85, 15))[0]
        self.fading = random.uniform(0.88, 1.0) if random.random() < 0.2 else 1.0
        self.crowds = random.random() < 0.15  # leaves no room for a point or a comma
        self.habits: dict[str, tuple[int, str]] = {}
        if self.font:
            self.slant, self.unsteady, self.zero_size, self.fading = 0.0, 0.1, 1.0, 1.0
            self.gap, self.width = random.uniform(0.05, 0.25), random.uniform(0.8, 1.15)

    def write(self, text: str, *, ringed: bool = False) -> Line:
        random, line = self.random, Line([], [], [], self.solid)
        right, size, drift, previous = 0.0, 1.0, 0.0, " "
        turn = random.choice((1, 2, 3))
        for place, symbol in enumerate(text):
            gap = self.gap + random.gauss(0, 0.055 + 0.2 * self.gap) * min(self.unsteady, 1)
            if symbol == " ":
                right, previous = right + random.uniform(0.4, 1.6), symbol
                continue
            if symbol in digits:
                glyph = self._sized(self.digit(symbol), symbol, size, first=place == 0)
                size = max(size * self.fading, 0.68)
                if not self.solid and random.random() < 0.025:  # gone over again, to make it clear
                    again = (
                        glyph
                        if random.random() < 0.6
                        else self._sized(self.digit(symbol), symbol, size, first=False)
                    )
                    again = self.pen.wobble(again) - again.mean(axis=0) + glyph.mean(axis=0)
                    glyph = np.concatenate([glyph, again + np.float32(random.uniform(-0.05, 0.05))])
            elif symbol == "?":
                glyph = not_a_number(self, alone=text == "?")
            elif symbol == "^":
                glyph = self._turned(turn)
            else:
                glyph = self._mark(symbol, first=place == 0, last=place == len(text) - 1)
            left, width = glyph[:, 0].min(), np.ptp(glyph[:, 0])
            narrow = width < 0.25 or (line.glyphs and np.ptp(line.glyphs[-1][:, 0]) < 0.25)
            gap = (
                max(gap + 0.04, 0.13 if symbol in digits and previous in digits else 0.03) if narrow else gap
            )
            tucked = max(_TUCKED.get(symbol, 0), _TUCKED.get(previous, 0))
            if not self.font and random.random() < tucked:
                gap = random.uniform(-0.14, 0.03)
            elif not self.font and self.crowds and tucked:
                gap = random.uniform(-0.03, 0.06)
            if line.glyphs and right + gap + width > LONGEST_LINE - 1:
                break
            drift = 0.7 * drift + random.gauss(0, 0.045) * self.unsteady
            glyph = glyph + np.float32((right + max(gap, -0.14) - left, drift))
            eager = 2.0 if symbol == "0" and previous in "05" else 0.7
            if symbol in digits and previous in digits and gap < 0.4 and random.random() < self.joins * eager:
                line.joins.append(self._join(line.glyphs[-1], glyph, previous))
            right, previous = float(glyph[:, 0].max()), symbol
            line.symbols.append({"^": OTHER, "=": "-"}.get(symbol, symbol))
            line.glyphs.append(glyph)
        if ringed and len(line.glyphs) < 4:
            line.joins.append(self._ring(np.concatenate(line.glyphs)))
        tilt = random.gauss(-0.01, 0.02 if self.font else 0.045)
        lean = np.float32([[1, tilt], [-self.slant - tilt, 1]])
        line.glyphs = [glyph @ lean for glyph in line.glyphs]
        line.joins = [join @ lean for join in line.joins]
        return line

    def digit(self, symbol: str) -> Floats:
        random = self.random
        if self.font:
            return printed(self.font, symbol)
        if symbol not in self.habits or random.random() < 0.25:
            weights = self.sources[:2] if self.solid else self.sources
            self.habits[symbol] = (
                random.choices(range(len(weights)), weights)[0],
                random.choice(DIGITS[symbol]),
            )
        source, form = self.habits[symbol]
        points = None
        if source == 2 and self.fonts.hand and random.random() < 0.08:
            points = printed(random.choice(self.fonts.hand), symbol, spine=True)
        if source < 2:
            sample = random.choice(self.banks[source][symbol])
            points = sample.body if self.solid else sample.spine
        return to_unit_height(self.pen.wobble(self.pen.follow(form) if points is None else points))

    def _sized(self, glyph: Floats, symbol: str, size: float, *, first: bool) -> Floats:
        gauss, unsteady = self.random.gauss, self.unsteady
        height = size * np.exp(gauss(0, 0.09) * unsteady)
        width = size * self.width * np.exp(gauss(0, 0.12) * unsteady)
        middle = 0.5 + (1 - height) * self.random.uniform(-0.1, 0.5)
        if not self.font and self.random.random() < 0.03:
            shrunk = self.random.uniform(0.55, 0.8)
            height, width = height * shrunk, width * shrunk
        elif first and not self.font and self.random.random() < 0.15:  # begun with a flourish
            height *= self.random.uniform(1.1, 1.5)
        elif symbol == "0" and not first:
            height, width = height * self.zero_size, width * self.zero_size**0.4
            middle += (1 - self.zero_size) * 0.25
        elif symbol in "14679" and not self.font and self.random.random() < self.tails:
            tail = self.random.uniform(0.1, 0.75 if symbol in "79" else 0.4)
            glyph = glyph.copy()  # only the stem grows: upwards for a 6, and otherwise downwards
            if symbol == "6":
                glyph[:, 1] -= 2 * tail * np.maximum(0.5 - glyph[:, 1], 0)
            else:
                glyph[:, 1] += 2 * tail * np.maximum(glyph[:, 1] - 0.5, 0) - tail * self.random.uniform(
                    0, 0.4
                )
        shape = np.float32([[width, gauss(0, 0.07) * unsteady], [gauss(0, 0.08) * unsteady, height]])
        if symbol == "1" and first and not self.font:  # no slash comes first, so this may lean as one does
            shape[1, 0] -= max(gauss(0, 0.2), 0)
        return (glyph - np.float32((0.3, 0.5))) @ shape + np.float32((0, middle))

    def _mark(self, symbol: str, *, first: bool, last: bool) -> Floats:
        uniform, inner = self.random.uniform, not (first or last)
        if self.font:
            return printed(self.font, symbol)
        if symbol == ":":
            dots = [(0, uniform(0.2, 0.45)), (uniform(-0.05, 0.05), uniform(0.65, 0.95))]
            return np.concatenate([self.pen.stroke([(x, y), (x + uniform(0.02, 0.07), y)]) for x, y in dots])
        if symbol == "+":
            y, (across, down) = uniform(0.4, 0.7), (uniform(0.15, 0.32) for _ in range(2))
            bar, stem = [(-across, y + uniform(-0.04, 0.06)), (across, y)], [(0, y - down), (0, y + down)]
            return np.concatenate([self.pen.stroke(bar), self.pen.stroke(stem)])
        if symbol == "/":  # taller than the digits, and it leans more than they do
            half, lean, y = uniform(0.55, 0.85), uniform(0.22, 0.65), uniform(0.42, 0.65)
            route = [(lean * half, y - half), (uniform(-0.03, 0.03), y), (-lean * half, y + half)]
        elif symbol == ".":
            y = uniform(0.8, 1.03) if self.random.random() < 0.75 or not inner else uniform(0.5, 0.85)
            across = uniform(0.02, 0.07) if self.random.random() < 0.75 or not inner else uniform(0.07, 0.18)
            route = [(0, y), (across, y + uniform(-0.05, 0.05))]
        elif symbol == ",":
            y, length, lean = uniform(0.6, 0.98), uniform(0.15, 0.6), uniform(-0.15, 0.7)
            route = [
                (0, y),
                (uniform(0, 0.2) * length - lean * length / 2, y + length / 2),
                (-lean * length, y + length),
            ]
        else:
            y = uniform(0.38, 0.62) if inner else uniform(0.35, 0.8) if first else uniform(0.1, 1.0)
            length = uniform(0.32, 0.6) if inner else uniform(0.24, 0.7) * self.random.choice((1, 1, 1, 2))
            route = [(0, y), (length / 2, y + uniform(-0.03, 0.03)), (length, y + uniform(-0.1, 0.06))]
        points = self.pen.stroke(route)
        if symbol == "=":
            points = np.concatenate([points - np.float32((0, 0.12)), points + np.float32((0, 0.12))])
        return points

    def _join(self, before: Floats, after: Floats, symbol: str) -> Floats:
        """The trail of a pen that was not lifted."""
        uniform = self.random.uniform
        down = {"0": -2.0, "5": -1.5, "8": -1.0, "2": 1.0, "1": 3.0}.get(symbol, uniform(-0.3, 0.5))
        if symbol == "0" and self.random.random() < 0.3:  # a row of loops, joined at the foot
            down = 1.5
        start = before[np.argmax(before @ np.float32((1, down)))]
        end = after[np.argmin(after @ np.float32((1, uniform(0.3, 3))))]
        return spline(np.float32([start, (start + end) / 2 + (0, uniform(-0.05, 0.1)), end]))

    def _ring(self, points: Floats) -> Floats:
        """A loop around a number, as teachers draw around a mark."""
        uniform, low, high = self.random.uniform, points.min(axis=0), points.max(axis=0)
        angles = uniform(0, 7) + np.linspace(0, uniform(5.8, 7), 12)
        radii = (high - low) / 2 + (uniform(0.25, 0.6), uniform(0.15, 0.45))
        around = np.c_[np.cos(angles), np.sin(angles)] * np.linspace(1, uniform(0.9, 1.2), 12)[:, None]
        return self.pen.stroke((low + high) / 2 + radii * around)

    def _turned(self, quarters: int) -> Floats:
        glyph = self.digit(self.random.choice("347" if quarters == 2 else "23456789"))
        for _ in range(quarters):
            glyph = glyph[:, ::-1] * np.float32((1, -1))
        return to_unit_height(glyph) * self.random.uniform(0.8, 1.0)
