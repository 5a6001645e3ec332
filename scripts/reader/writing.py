"""Invent a writer, and have them write a line."""

from __future__ import annotations

from dataclasses import dataclass
from random import Random
from string import ascii_lowercase, ascii_uppercase, digits

import numpy as np
from forms import AMBIGUOUS, DIGITS, DISTINCT
from glyphs import Sample, fonts, pen_path, printed, spline, to_unit_height

from digitnet.reading.strip import OTHER, Floats

Bank = dict[str, list[Sample]]
LONGEST_LINE = 8.2  # digit heights


@dataclass
class Line:
    """Points of ink in digit heights, y downwards. `solid` ones need no pen to widen them."""

    symbols: list[str]
    glyphs: list[Floats]
    joins: list[Floats]  # ink that belongs to no symbol
    solid: bool


def choose_text(random: Random, words: float) -> str:
    """A number or two as people write them; `?` is a word and `^` a digit that lies turned."""
    if random.random() < words:
        number = _number(random)
        choices = ["?", "?", "? ?", f"? {number}", f"{number} ?", f"?{number}", "^" * random.randint(1, 6)]
        return random.choice(choices)
    if random.random() < 0.08:
        return f"{_number(random)} {_number(random)}"
    return _number(random)


def _number(random: Random) -> str:
    length = random.choices(range(1, 9), (3, 20, 24, 20, 14, 9, 4, 3))[0]
    text = ""
    for _ in range(length):
        repeats = text and random.random() < 0.07
        text += text[-1] if repeats else random.choices(digits, (11, 16, 11, 10, 10, 10, 10, 10, 10, 10))[0]
    if length > 2 and random.random() < 0.17:
        zeros = random.randint(2, min(length - 1, 4))
        text = text[:-zeros] + "0" * zeros
    if length > 1 and random.random() < 0.32:
        place = random.randint(1, min(length - 1, 3))
        text = text[:-place] + random.choices(".,-", (55, 43, 2))[0] + text[-place:]
    elif length < 4 and random.random() < 0.025:
        text = "." + text
    if random.random() < 0.07:
        text = "-" + text
    return text + random.choices(("", ".", "-", ".-", "="), (89, 4, 3, 3, 1))[0]


class Writer:
    """One hand: its forms, slant, width, spacing and steadiness."""

    def __init__(self, random: Random, noise: np.random.Generator, banks: list[Bank], *, roomy: bool) -> None:
        self.random, self.noise, self.banks = random, noise, banks
        self.font = random.choice(fonts()) if random.random() < 0.025 else None
        self.solid = self.font is not None or random.random() < 0.12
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
        self.habits: dict[str, tuple[int, str]] = {}
        if self.font:
            self.slant, self.unsteady, self.zero_size, self.fading = 0.0, 0.1, 1.0, 1.0
            self.gap = max(self.gap, 0.1)

    def write(self, text: str) -> Line:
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
            elif symbol == "?":
                glyph = self._word()
            elif symbol == "^":
                glyph = self._turned(turn)
            else:
                glyph = self._mark(symbol, first=place == 0, last=place == len(text) - 1)
            left, width = glyph[:, 0].min(), np.ptp(glyph[:, 0])
            narrow = width < 0.25 or (line.glyphs and np.ptp(line.glyphs[-1][:, 0]) < 0.25)
            gap = (
                max(gap + 0.04, 0.13 if symbol in digits and previous in digits else 0.03) if narrow else gap
            )
            if "," in (symbol, previous) and random.random() < 0.25:  # tucked under a digit
                gap = random.uniform(-0.14, 0.03)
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
        tilt = random.gauss(-0.01, 0.045)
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
        if source < 2:
            sample = random.choice(self.banks[source][symbol])
            points = sample.body if self.solid else sample.spine
        return to_unit_height(self._wobble(self._follow(form) if points is None else points))

    def _follow(self, form: str) -> Floats:
        points, weights = pen_path(form)
        shake = self.noise.standard_normal(points.shape, np.float32) * self.random.uniform(0.012, 0.04)
        return weights @ (points + shake)

    def _wobble(self, points: Floats) -> Floats:
        """Bend a glyph smoothly, and change the proportions of its upper and lower halves."""
        draws = self.noise.standard_normal((6, 3), np.float32)
        waves = np.sin(points @ (draws[:2] * 3.2) + draws[2] * 9)
        return points + waves @ (draws[3:, :2] * self.random.uniform(0.008, 0.04))

    def _sized(self, glyph: Floats, symbol: str, size: float, *, first: bool) -> Floats:
        gauss, unsteady = self.random.gauss, self.unsteady
        height = size * np.exp(gauss(0, 0.09) * unsteady)
        width = size * self.width * np.exp(gauss(0, 0.12) * unsteady)
        middle = 0.5 + (1 - height) * self.random.uniform(-0.1, 0.5)
        if not self.font and self.random.random() < 0.03:
            shrunk = self.random.uniform(0.55, 0.8)
            height, width = height * shrunk, width * shrunk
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
        return (glyph - np.float32((0.3, 0.5))) @ shape + np.float32((0, middle))

    def _mark(self, symbol: str, *, first: bool, last: bool) -> Floats:
        uniform, inner = self.random.uniform, not (first or last)
        if symbol == ".":
            y = uniform(0.8, 1.03) if self.random.random() < 0.75 or not inner else uniform(0.5, 0.85)
            across = uniform(0.02, 0.07) if self.random.random() < 0.75 or not inner else uniform(0.07, 0.18)
            route = [(0, y), (across, y + uniform(-0.05, 0.05))]
        elif symbol == ",":
            y, length, lean = uniform(0.68, 0.98), uniform(0.2, 0.55), uniform(-0.05, 0.6)
            route = [
                (0, y),
                (uniform(0, 0.06) - lean * length / 2, y + length / 2),
                (-lean * length, y + length),
            ]
        else:
            y = uniform(0.38, 0.62) if inner else uniform(0.35, 0.8) if first else uniform(0.1, 1.0)
            length = uniform(0.32, 0.6) if inner else uniform(0.24, 0.7) * self.random.choice((1, 1, 1, 2))
            route = [(0, y), (length / 2, y + uniform(-0.03, 0.03)), (length, y + uniform(-0.1, 0.06))]
        points = spline(np.float32(route))
        if symbol == "=":
            points = np.concatenate([points - np.float32((0, 0.12)), points + np.float32((0, 0.12))])
        return self._widen(points)

    def _widen(self, points: Floats) -> Floats:
        """Give a bare path the width of the solid digits around it."""
        if not self.solid:
            return points
        around = np.float32([(x, y) for x in (-0.035, 0, 0.035) for y in (-0.035, 0, 0.035)])
        return (points[:, None] + around).reshape(-1, 2)

    def _join(self, before: Floats, after: Floats, symbol: str) -> Floats:
        """The trail of a pen that was not lifted."""
        uniform = self.random.uniform
        down = {"0": -2.0, "5": -1.5, "8": -1.0, "2": 1.0, "1": 3.0}.get(symbol, uniform(-0.3, 0.5))
        start = before[np.argmax(before @ np.float32((1, down)))]
        end = after[np.argmin(after @ np.float32((1, uniform(0.3, 3))))]
        return spline(np.float32([start, (start + end) / 2 + (0, uniform(-0.05, 0.1)), end]))

    def _turned(self, quarters: int) -> Floats:
        glyph = self.digit(self.random.choice("347" if quarters == 2 else "23456789"))
        for _ in range(quarters):
            glyph = glyph[:, ::-1] * np.float32((1, -1))
        return to_unit_height(glyph) * self.random.uniform(0.8, 1.0)

    def _word(self) -> Floats:
        random = self.random
        kind = (
            "print"
            if self.font
            else random.choices(("letters", "print", "loops", "scrawl", "hanzi"), (5, 1, 2, 2, 2))[0]
        )
        if kind == "loops":  # joined-up writing, or a line of loops
            count = random.randint(8, 26)
            xs = np.arange(count) * random.uniform(0.1, 0.16) + self.noise.normal(0, 0.11, count)
            ys = np.where(np.arange(count) % 2, 1.0, self.noise.choice((0.0, 0.4, 0.5), count))
            return self._widen(spline(np.float32([xs, ys + self.noise.normal(0, 0.07, count)]).T))
        if kind == "scrawl":
            route = self.noise.random((random.randint(9, 18), 2), np.float32)
            return self._widen(to_unit_height(spline(route * np.float32((random.uniform(0.8, 2.2), 1)))))
        count, font = random.randint(1, 3 if kind == "hanzi" else 6), self.font or random.choice(fonts())
        alphabet = random.choice((ascii_lowercase, ascii_lowercase, ascii_uppercase))
        distinct, letters, right = random.randrange(count), [], 0.0
        for place in range(count):
            if kind == "print":
                letter = printed(
                    font, random.choice("aehkmnrwxAEHKMNRWX#%" if place == distinct else alphabet)
                )
            elif kind == "hanzi":
                letter = self._widen(self._hanzi())
            else:
                form = random.choice(DISTINCT if place == distinct else DISTINCT[:19] + AMBIGUOUS)
                letter = self._widen(self._wobble(self._follow(form)) * np.float32((self.width, 1)))
            letters.append(letter + np.float32((right - letter[:, 0].min(), 0)))
            right = letters[-1][:, 0].max() + random.uniform(0.03, 0.22)
        return np.concatenate(letters)

    def _hanzi(self) -> Floats:
        """Level, upright and sweeping strokes in a square, as in a Chinese character."""
        strokes = []
        for _ in range(self.random.randint(5, 9)):
            way = np.float32(
                self.random.choice(((1, -0.1), (1, -0.1), (0, 1), (0, 1), (-0.6, 0.8), (0.6, 0.7)))
            )
            way *= self.random.uniform(0.15, 0.45)
            middle = self.noise.uniform(abs(way), 1 - abs(way)).astype(np.float32)
            strokes.append(spline(np.stack([middle - way, middle + way])))
        return to_unit_height(self._wobble(np.concatenate(strokes)))
