"""Put a written line on paper and photograph it."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import compress
from random import Random

import cv2
import numpy as np
from writing import Line, Sources, Writer, choose_text

from digitnet.imaging.ink import resize
from digitnet.imaging.pictures import Pixels
from digitnet.reading.strip import Floats

_UNIT = 44  # a digit's height in pixels while it is drawn


@dataclass(frozen=True)
class Kind:
    """A kind of scene. But for the first three, each figure is the chance of what it names."""

    weight: int  # among the kinds
    height: tuple[int, int]  # of the digits, in pixels
    pen: float  # its usual width, in digit heights
    words: float
    dates: float
    printed: float
    tight: float  # the picture is cut close to the writing
    neighbours: float  # the lines above and below show
    box: float
    ruled: float
    creased: float


KINDS = {
    "digit": Kind(15, (16, 44), 0.085, 0.03, 0.0, 0.06, 0.3, 0.03, 0.12, 0.1, 0.02),  # a lone digit
    "form": Kind(30, (11, 25), 0.085, 0.02, 0.04, 0.02, 0.08, 0.05, 0.88, 0.08, 0.4),  # a box cut from a form
    "patterned": Kind(22, (22, 42), 0.08, 0.015, 0.01, 0.02, 0.75, 0.04, 0.3, 0.03, 0.3),  # on security paper
    "sheet": Kind(11, (13, 44), 0.075, 0.22, 0.15, 0.1, 0.1, 0.25, 0.15, 0.5, 0.1),  # a line of a page
    "cell": Kind(28, (9, 38), 0.08, 0.22, 0.11, 0.22, 0.0, 0.12, 0.08, 0.06, 0.03),  # its rules painted out
    "defocused": Kind(7, (14, 28), 0.08, 0.0, 0.0, 0.95, 0.0, 0.0, 0.05, 0.0, 0.0),  # such a cell, of print
}


@dataclass
class Scene:
    grey: Pixels
    symbols: list[str]
    boxes: Floats  # (symbols, 4): left, top, right, bottom


class Photographer:
    """Makes scenes of all the `KINDS`."""

    def __init__(self, sources: Sources, seed: int) -> None:
        self.sources, self.random, self.noise = sources, Random(seed), np.random.default_rng(seed)
        self._grain = self.noise.standard_normal((512, 2048), np.float32)

    def scene(self, kind: str | None = None) -> Scene:
        random = self.random
        kind = kind or random.choices(list(KINDS), [kind.weight for kind in KINDS.values()])[0]
        usual = KINDS[kind]
        writer = Writer(random, self.noise, self.sources, roomy=kind == "sheet", prints=usual.printed)
        if kind == "digit":
            text = random.choice("???^") if self._chance(usual.words) else random.choice("0123456789")
        elif kind == "defocused":
            text = str(random.randrange(random.choice((10, 10, 10, 1000))))
        elif kind == "cell" and self._chance(0.015):
            text = random.choice("---+")
        else:
            text = choose_text(random, usual.words, dates=usual.dates, short=kind == "cell")
        line = writer.write(text, ringed=kind == "cell" and text.isdigit() and self._chance(0.06))
        boxes = np.float32([[*glyph.min(axis=0), *glyph.max(axis=0)] for glyph in line.glyphs])
        pen = random.uniform(0.01, 0.045) if line.solid else self._pen_width(kind)
        boxes += np.float32((-1, -1, 1, 1)) * pen / 2
        corner, size = self._frame(kind, boxes, line)
        shape = max(8, round(size[1] * _UNIT)), max(8, round(size[0] * _UNIT))
        empty = random.random() < (0.07 if kind == "sheet" else 0.03)
        ink = np.zeros(shape, np.float32) if empty else self._draw_line(line, corner, shape, pen)
        if not writer.font or self._chance(0.3):
            ink = self._vary_pressure(ink)
        if kind == "cell":
            self._paint_out_rules(ink, (boxes - np.tile(corner, 2)) * _UNIT)
        self._add_strays(ink, kind, writer, corner, pen, boxes)

        scale = min(random.uniform(*usual.height) / _UNIT, 96 / shape[0])
        ink = resize(ink, shape[1] * scale, shape[0] * scale)
        ink /= max(float(ink.max()), 0.3)
        grey = self._photograph(
            ink, self._printing(kind, ink.shape, scale * _UNIT), kind, scale * _UNIT, empty
        )
        pixels = np.float32(ink.shape[::-1]) / np.float32(shape[::-1]) * _UNIT
        boxes = (boxes - np.tile(corner, 2)) * np.tile(pixels, 2)
        middles = (boxes[:, :2] + boxes[:, 2:]) / 2
        shown = ((middles > 0) & (middles < grey.shape[::-1])).all(axis=1) & (not empty)
        return Scene(grey, [line.symbols[index] for index in np.flatnonzero(shown)], boxes[shown])

    def _chance(self, share: float) -> bool:
        return self.random.random() < share

    def _field(self, shape: tuple[int, ...], cell: float = 1) -> Floats:
        """Noise of about unit size that changes over `cell` pixels."""
        rows, columns = (min(int(side / cell) + 2, 500) if cell > 1 else side for side in shape)
        top, left = self.random.randrange(512 - rows), self.random.randrange(2048 - columns)
        piece = self._grain[top : top + rows, left : left + columns]
        return cv2.resize(piece, shape[::-1]) if cell > 1 else piece

    def _pen_width(self, kind: str) -> float:
        return min(KINDS[kind].pen * self.random.lognormvariate(0, 0.42 if kind == "digit" else 0.3), 0.21)

    def _frame(self, kind: str, boxes: Floats, line: Line) -> tuple[Floats, Floats]:
        """The picture's top left corner and size, in digit heights."""
        uniform = self.random.uniform
        low, high = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
        width, height = high - low
        if kind in ("cell", "defocused"):  # cropped to its ink, and padded
            if line.joins:
                joins = np.concatenate(line.joins)
                low, high = np.minimum(low, joins.min(axis=0)), np.maximum(high, joins.max(axis=0))
            before, after = self.noise.uniform((0.4, 0.2), (1.1, 0.65), (2, 2)) * max(high[1] - low[1], 0.5)
            return np.float32(low - before), np.float32(high - low + before + after)
        tight = self._chance(KINDS[kind].tight)
        if tight:
            down = height * uniform(0, 0.12 if kind == "digit" else 0.5)
            across = uniform(0, 0.7) + self._chance(0.1) * uniform(0, 2)
        else:
            down = max(0.1, self.random.triangular(1.2, 3.7, 1.8) - height)
            across = uniform(0.3, 2.5)
        if kind == "digit" or (kind == "form" and self._chance(0.7)):
            aspect = uniform(0.85, 1.15) if kind == "digit" else uniform(1.4, 2.3)
            across = max(uniform(0, 0.3), (height + down) * aspect - width)
        above = self.random.betavariate(2.2, 2.2) * down
        if self._chance(0.07):  # cut off by the edge
            above = self.random.choice((-uniform(0, 0.12), down + uniform(0, 0.22)))
        share = self.random.betavariate(*((4, 4) if kind == "digit" else (1.4, 1.6)))
        before = share * (across + 0.1) - 0.05 if len(line.symbols) > 1 else share * across
        return low - np.float32((before, above)), np.float32((width + across, height + down))

    def _draw_line(self, line: Line, corner: Floats, shape: tuple[int, ...], pen: float) -> Floats:
        """A point or a comma is a light touch of the pen, and often fainter than the digits."""
        light = [symbol in ".," for symbol in line.symbols]
        if line.solid or not any(light) or all(light) or self._chance(0.5):
            return self._draw(line.glyphs + line.joins, corner, shape, pen)
        marks = list(compress(line.glyphs, light))
        rest = [glyph for glyph, is_light in zip(line.glyphs, light, strict=True) if not is_light]
        faint = self._draw(marks, corner, shape, pen) * self.random.uniform(0.35, 0.9)
        return np.maximum(self._draw(rest + line.joins, corner, shape, pen), faint)

    def _paint_out_rules(self, ink: Floats, boxes: Floats) -> None:
        """Leave a gap where a rule crossed the writing, and scraps of the rules around it."""
        random, uniform = self.random, self.random.uniform
        (left, top), (right, bottom) = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
        if self._chance(0.15):
            row = max(0, int(random.choice((top + uniform(2, 12), bottom - uniform(4, 16)))))
            ink[row : row + random.randint(2, 5)] *= uniform(0, 0.4)
        for _ in range(random.choices((0, 1, 2, 3), (62, 22, 11, 5))[0]):
            if self._chance(0.7):
                x, y = (
                    uniform(left - 30, right),
                    random.choice((top - uniform(-4, 14), bottom + uniform(-8, 12))),
                )
                ends = (x, y), (x + uniform(6, 70), y + uniform(-2, 2))
            else:  # an upright one is told from a 1 by being faint, or beyond the digits' height
                x, y = (
                    random.choice((left - uniform(2, 25), right + uniform(2, 25))),
                    uniform(top - 25, bottom),
                )
                ends = (x, y), (x + uniform(-1, 1), y + random.choice((uniform(5, 16), 200)))
            scrap = np.zeros_like(ink)
            cv2.line(scrap, *np.int32(ends).tolist(), uniform(0.15, 0.8), random.randint(1, 3))
            np.maximum(ink, scrap, out=ink)

    def _draw(self, clouds: list[Floats], corner: Floats, shape: tuple[int, ...], pen: float) -> Floats:
        x, y = ((np.concatenate(clouds) - corner) * _UNIT).astype(np.intp).T
        inside = (x >= 0) & (x < shape[1]) & (y >= 0) & (y < shape[0])
        canvas = np.zeros(shape, np.uint8)
        canvas[y[inside], x[inside]] = 255
        nib = [max(2, round(pen * _UNIT * self.random.uniform(0.8, 1.2))) for _ in range(2)]
        canvas = cv2.dilate(
            canvas, cv2.getStructuringElement(cv2.MORPH_ELLIPSE if min(nib) > 2 else cv2.MORPH_RECT, nib)
        )
        return cv2.GaussianBlur(canvas, (3, 3), 0.7).astype(np.float32) / 255

    def _vary_pressure(self, ink: Floats) -> Floats:
        uniform = self.random.uniform
        if self._chance(0.2):
            return ink
        pressure = 0.85 + self._field(ink.shape, uniform(5, 22)) * uniform(0.05, 0.3)
        if self._chance(0.3):  # pencil, chalk or a dry pen
            pressure += self._field(ink.shape, uniform(1.2, 3)) * uniform(0.1, 0.3)
        if self._chance(0.25):
            pressure *= 1 + self._field(ink.shape, 40) * 0.25
        if self._chance(0.05):  # the pen skipped, or a scanner dropped a line
            for _ in range(self.random.randint(1, 3)):
                row = self.random.randrange(len(ink))
                pressure[row : row + self.random.randint(1, 3)] = 0
        return ink * np.clip(pressure, 0.1, 1.1)

    def _add_strays(
        self, ink: Floats, kind: str, writer: Writer, corner: Floats, pen: float, boxes: Floats
    ) -> None:
        """Ends of the lines above and below, rubbed-out writing, an underline, specks."""
        random, uniform = self.random, self.random.uniform
        if self._chance(KINDS[kind].neighbours):
            other = writer.write(choose_text(random, words=0.2))
            bottom = corner[1] + ink.shape[0] / _UNIT
            above = min(boxes[:, 1].min() - 1.1, corner[1] - uniform(0.55, 0.95))
            below = max(boxes[:, 3].max() + 0.1, bottom - uniform(0.05, 0.45))
            for y in random.sample((above, below), random.randint(1, 2)):
                shift = np.float32((uniform(-1, 1), y))
                np.maximum(ink, self._draw(other.glyphs, corner - shift, ink.shape, pen), out=ink)
        if kind != "digit" and self._chance(0.07):
            other = writer.write(choose_text(random, words=0.5))
            shift = np.float32((uniform(-1, 3), uniform(-0.4, 0.4)))
            ghost = cv2.GaussianBlur(
                self._draw(other.glyphs, corner - shift, ink.shape, pen), (0, 0), uniform(2, 4)
            )
            np.maximum(ink, ghost * uniform(0.1, 0.35), out=ink)
        if self._chance(0.03):
            y = (boxes[:, 3].max() - corner[1] + uniform(0, 0.25)) * _UNIT
            ends = (
                (int(uniform(0, 0.3) * ink.shape[1]), int(y)),
                (int(uniform(0.7, 1) * ink.shape[1]), int(y + uniform(-4, 6))),
            )
            cv2.line(ink, *ends, uniform(0.5, 1), max(1, round(pen * _UNIT)))
        if self._chance(0.18):
            for _ in range(random.randint(1, 4)):
                at = random.randrange(ink.shape[1]), random.randrange(ink.shape[0])
                cv2.circle(ink, at, random.choice((0, 1, 1, 2)), uniform(0.15, 0.6), -1)

    def _printing(self, kind: str, shape: tuple[int, ...], unit: float) -> Floats:
        """What was on the paper already, as a share of the ink's darkness."""
        random, uniform = self.random, self.random.uniform
        height, width = shape
        lines = np.zeros(shape, np.uint8)

        def rule(x0: float, y0: float, x1: float, y1: float, darkness: float, thickness: int = 1) -> None:
            ends = (int(x0 * 16), int(y0 * 16)), (int(x1 * 16), int(y1 * 16))
            cv2.line(lines, *ends, min(255, darkness * 170), thickness, cv2.LINE_AA, 4)

        tilt = random.gauss(0, 0.02)
        if self._chance(KINDS[kind].box):  # a box
            strength = uniform(0.15, 1.2)
            left, right, top, bottom = (random.expovariate(1 / (0.045 * height)) - 0.5 for _ in range(4))
            right, bottom = width - 1 - right, height - 1 - bottom
            sides = (
                (left, top, right, top),
                (left, bottom, right, bottom),
                (left, top, left, bottom),
                (right, top, right, bottom),
            )
            for side, (x0, y0, x1, y1) in enumerate(sides):
                if self._chance(0.25 if kind == "patterned" and side > 1 else 0.68):
                    start, end = (uniform(0, 0.6), uniform(0.7, 1)) if self._chance(0.2) else (0, 1)
                    ends = [(x0 + (x1 - x0) * t, y0 + (y1 - y0) * t) for t in (start, end)]
                    ends = [(x - tilt * (y - height / 2), y + tilt * (x - width / 2)) for x, y in ends]
                    rule(*ends[0], *ends[1], strength * uniform(0.4, 1.3), 1 + self._chance(0.12))
        if self._chance(KINDS[kind].ruled):  # ruled or squared
            pitch, strength = unit * random.lognormvariate(-0.1, 0.5) + 3, uniform(0.08, 0.55)
            thickness, tilt = 1 + (unit > 28 and self._chance(0.4)), tilt * 2
            for y in np.arange(-uniform(0, pitch), height + pitch, pitch):
                rule(0, y, width, y + tilt * width, strength * uniform(0.8, 1.2), thickness)
            if self._chance(0.6):
                for x in np.arange(-uniform(0, pitch), width + pitch, pitch):
                    rule(x, 0, x - tilt * height, height, strength * uniform(0.8, 1.2), thickness)
        if self._chance(KINDS[kind].creased):  # creases, a base line
            for _ in range(random.randint(1, 3)):
                y = uniform(0.7 if kind == "patterned" else 0.1, 0.95) * height
                rule(
                    0,
                    y,
                    width,
                    y + tilt * width,
                    uniform(0.1, 0.9) if kind != "form" else random.expovariate(6),
                )
            if self._chance(0.3):
                x = uniform(0, width)
                rule(x, 0, x - tilt * height, height, uniform(0.05, 0.25), random.randint(1, 2))
        printing = (
            lines.astype(np.float32) / 170 * np.clip(1 + self._field(shape, 12) * uniform(0, 0.35), 0, 2)
        )
        if kind == "patterned" and self._chance(0.92):
            printing = np.maximum(printing, self._pattern(shape, unit))
        return printing

    def _pattern(self, shape: tuple[int, ...], unit: float) -> Floats:
        """Wavy lines, hatching or dots, as printed on cheques and tickets."""
        random, uniform = self.random, self.random.uniform
        y, x = np.arange(shape[0], dtype=np.float32)[:, None], np.arange(shape[1], dtype=np.float32)
        pattern = np.zeros(shape, np.float32)
        if self._chance(0.17):
            pitch = 2 * np.pi / uniform(3, 8)
            dots = np.sin(x * pitch) * np.sin(y * pitch) + self._field(shape, 2) * 0.5
            return np.clip(0.6 - dots, 0, 1) * uniform(0.08, 0.3)
        strength = random.triangular(0.05, 0.55, 0.2)
        for layer in range(random.choice((1, 1, 2, 2, 3))):
            angle = random.gauss(0, 0.25) if layer == 0 and self._chance(0.7) else uniform(-1.5, 1.5)
            across = y * np.float32(np.cos(angle)) + x * np.float32(np.sin(angle))
            across += np.sin(x / (unit * uniform(0.15, 1.5)) + uniform(0, 7)) * random.expovariate(1 / 2.5)
            if self._chance(0.5):
                across += cv2.blur(self._field(shape, unit * uniform(1, 2.5)), (15, 15)) * uniform(2, 14)
            wave = 0.5 + 0.5 * np.sin(across * (2 * np.pi / uniform(3.2, 7 + 4 * layer)))
            wave = wave * wave if self._chance(0.5) else np.square(wave * wave)
            fade = np.clip(0.9 + self._field(shape, unit * 1.5) * uniform(0.1, 0.6), 0, 1.3)
            pattern = np.maximum(pattern, wave * fade * strength * uniform(0.6, 1))
        return pattern

    def _shadow(self, shape: tuple[int, ...], unit: float) -> Floats:
        """A blot or a wedge: a shadow, a finger, or the table beside the sheet."""
        if self._chance(0.5):
            shade = (self._field(shape, unit * self.random.uniform(1.5, 4)) > self.random.random()).astype(
                np.float32
            )
        else:
            corners = self.noise.uniform(-0.6, 1.6, (4, 2)) * shape[::-1]
            shade = cv2.fillConvexPoly(
                np.zeros(shape, np.float32), cv2.convexHull(corners.astype(np.int32)), 1
            )
        return cv2.GaussianBlur(shade, (0, 0), self.random.uniform(0.6, 4))

    def _blur(self, kind: str, unit: float, *, clean: bool) -> float:
        """The blur's standard deviation, where a digit is `unit` pixels high."""
        uniform = self.random.uniform
        if kind == "defocused":
            return unit * uniform(0.06, 0.14)
        if kind == "form":
            return uniform(0.4, min(1.05, unit / 14))
        return uniform(0.2, 0.5 if clean else 0.5 + unit / 45)

    def _photograph(self, ink: Floats, printing: Floats, kind: str, unit: float, empty: bool) -> Pixels:
        uniform = self.random.uniform
        clean = kind in ("digit", "sheet") and self._chance(0.55 if kind == "digit" else 0.2)
        if clean and self._chance(0.3):  # thresholded, as by a scanner
            ink = np.clip((ink - uniform(0.15, 0.4)) * uniform(2, 8), 0, 1)
        dark = np.minimum(ink + printing * (1 - np.minimum(ink, 1) * 0.8), 1.25)
        blur = self._blur(kind, unit, clean=clean)
        dark = cv2.GaussianBlur(dark, (0, 0), blur, sigmaY=blur * uniform(0.8, 1.25))
        if kind == "defocused":  # a table's reader cuts the faint halo off
            dark = np.maximum(dark / max(float(dark.max()), 0.2) - uniform(0, 0.25), 0)
        if not clean and self._chance(0.3):  # a camera's sharpening
            dark += (dark - cv2.GaussianBlur(dark, (0, 0), 1.5)) * uniform(0.3, 1.2)
        contrast = (
            uniform(0.4, 1) if clean else uniform(0.12, 0.8) if kind != "patterned" else uniform(0.4, 0.85)
        )
        light = 1 - contrast * dark
        if clean:
            return np.clip(light * 255, 0, 255).astype(np.uint8)
        shape = ink.shape
        light *= 1 + self._field(shape, unit * uniform(1, 3)) * uniform(0, 0.06)
        if self._chance(0.6 if empty else 0.08):
            light *= 1 - self._shadow(shape, unit) * uniform(0.1, 0.85 if empty else 0.5)
        light += self._field(shape, uniform(2, 7)) * (contrast * uniform(0, 0.04))
        light += self._field(shape) * (contrast * uniform(0, 0.025 if kind == "form" else 0.05))
        grey = np.clip(light * uniform(90, 255), 0, 255).astype(np.uint8)
        if self._chance(0.6):
            _, packed = cv2.imencode(".jpg", grey, (cv2.IMWRITE_JPEG_QUALITY, self.random.randint(55, 95)))
            grey = cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE)
        return grey
