"""Made-up forms with known contents, and photographs of them."""

from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise, product

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from digitnet.data.mnist import load_mnist

RULES = ("printed", "drawn", "faint", "dotted", "broken", "open", "columns", "rows", "none")
WORDS = ("Name", "Mark", "Total", "Week", "Mass", "Maths", "Anna", "Karen", "Wheat", "Temp", "Mean", "March")
WORD = "*"  # in the truth, for a cell with writing that is no number


@cache
def _digits():
    """The most typical tenth of each class, so that a mistake is more likely the layout's."""
    train = load_mnist().train.take(slice(6000))
    found = {}
    for digit in range(10):
        images = train.images[train.labels == digit].reshape(-1, 784).astype(np.float32)
        typical = np.argsort(-(images @ images.mean(axis=0)) / np.linalg.norm(images, axis=1))[:60]
        found[str(digit)] = images[typical].reshape(-1, 28, 28)
    return found


@dataclass
class Form:
    """A sheet of paper. `light` is the fraction of the light that each pixel gives back."""

    seed: int = 0
    width: int = 1000
    height: int = 700
    tables: list = field(default_factory=list)  # the truth: each table's rows of texts

    def __post_init__(self):
        self.random = np.random.default_rng(self.seed)
        self.light = np.ones((self.height, self.width), np.float32)

    def lined(self, step, *, squared=False, top=0, darkness=0.2):
        self.light[top % step :: step] *= 1 - darkness
        self.light[top % step + 1 :: step] *= 1 - darkness / 2
        if squared:
            self.light[:, ::step] *= 1 - darkness
            self.light[:, 1::step] *= 1 - darkness / 2
        else:
            self.light[:, 44:46] *= 1 - 1.5 * darkness
        return self

    def write(self, text, x, y, size=30, darkness=0.8):
        """Centre a handwritten number, or a printed word, on (x, y)."""
        ink = self._word(text, size) if text[-1].isalpha() else self._number(text, size)
        top, left = max(0, round(y - len(ink) / 2)), max(0, round(x - ink.shape[1] / 2))
        place = self.light[top : top + len(ink), left : left + ink.shape[1]]
        place *= 1 - darkness * ink[: len(place), : place.shape[1]]
        return self

    def _word(self, text, size):
        font = ImageFont.load_default(size)
        image = Image.new("L", (round(font.getlength(text)) + 2, round(1.3 * size)))
        ImageDraw.Draw(image).text((0, 0), text, 255, font)
        return np.asarray(image, np.float32) / 255

    def _number(self, text, size):
        parts, pen = [], max(2, size // 11)
        for symbol in text:
            if symbol.isdigit():
                digit = self.random.choice(_digits()[symbol])
                digit = cv2.resize(
                    digit, (round(1.2 * size), round(1.4 * size)), interpolation=cv2.INTER_CUBIC
                )
                digit = np.clip((digit - 130) / 90, 0, 1)
                columns = np.flatnonzero(digit.any(axis=0))
                part = digit[:, columns[0] : columns[-1] + 1]
            else:
                part = np.zeros((round(1.4 * size), size // 2 if symbol == "-" else pen + 2), np.float32)
                y = round(size * (0.7 if symbol == "-" else 1.12))
                part[y : y + pen + (symbol == "."), 1:] = 1
            parts.append(np.pad(part, ((0, 0), (size // 14, size // 14))))
        return np.hstack(parts)

    def table(
        self, rows=6, columns=4, *, rules="printed", left=70, top=80, cell=(150, 60), size=30, pen=0.8,
        blanks=0.15, words=True, merged=False, shaded=False, jitter=0.08, longest=4,
    ):  # fmt: skip
        """Draw a table and fill it in. With `words`, its first row and column hold them."""
        random, uneven = self.random, 0.2 * words
        xs = left + np.r_[0, np.cumsum(cell[0] * random.uniform(1 - uneven, 1, columns))].round()
        ys = top + cell[1] * np.arange(rows + 1)
        styles = [(random.integers(1, longest + 1), random.random() < 0.3) for _ in range(columns)]
        truth = [
            [self._value(*style) if random.random() > blanks else "" for style in styles] for _ in ys[1:]
        ]
        if shaded:
            for y in ys[2:-1:2]:
                self.light[y : y + cell[1], int(xs[0]) : int(xs[-1])] *= 0.8
        self._rule(xs, ys, rules, merged)
        for row, column in product(range(rows), range(columns)):
            x, y = xs[column : column + 2].mean(), ys[row : row + 2].mean()
            if merged and row == 0 and column in (1, 2):
                truth[0][1:3] = WORD, ""
                if column == 1:
                    self.write("Measurements"[: int(2.5 * cell[0] / size)], xs[2], y, round(0.8 * size))
            elif words and 0 in (row, column):
                truth[row][column] = WORD
                self.write(random.choice(WORDS), x, y, min(round(0.8 * size), cell[0] // 5))
            elif text := truth[row][column]:
                x, y = random.normal((x, y), jitter * cell[1])
                self.write(text, x, y, round(size * random.uniform(0.9, 1.1)), pen)
        self.tables.append(truth)
        return self

    def _value(self, length, decimal):
        digits = "".join(map(str, self.random.integers(10, size=length)))
        return f"{digits[:-1]}.{digits[-1]}" if decimal and length > 1 else digits

    def _rule(self, xs, ys, style, merged):
        random, ink = self.random, np.zeros(self.light.shape, np.uint8)
        inner = slice(1, -1)
        across = {"open": ys[inner], "columns": ys[1:2], "none": []}.get(style, ys)
        down = {"open": xs[inner], "columns": xs[inner], "rows": [], "none": []}.get(style, xs)
        lines = [((xs[0], y), (xs[-1], y)) for y in across]
        lines += [((x, ys[1 if merged and x == xs[2] else 0]), (x, ys[-1])) for x in down]
        for start, end in np.array(lines, float):
            points = np.linspace(start, end, int(np.hypot(*(end - start)) / 4) + 2)
            if style in ("drawn", "open", "columns"):
                wobble = cv2.resize(
                    random.normal(0, 2.2, (len(points) // 45 + 2, 2)),
                    (2, len(points)),
                    interpolation=cv2.INTER_CUBIC,
                )
                points += wobble + np.linspace(random.normal(0, 3, 2), random.normal(0, 3, 2), len(points))
            kept = np.ones(len(points), bool)
            if style == "dotted" and start[1] == end[1] and start[1] not in ys[[0, -1]]:
                kept[::3] = kept[1::3] = False
            if style == "broken":
                kept = np.convolve(random.random(len(points)) < 0.035, np.ones(4), "same") == 0
            for (one, other), keep in zip(pairwise((16 * points).astype(int).tolist()), kept, strict=False):
                if keep:
                    cv2.line(ink, one, other, 255, 1 if style in ("faint", "dotted") else 2, cv2.LINE_AA, 4)
        self.light *= 1 - ink * np.float32((0.13 if style == "faint" else 0.8) / 255)

    def scan(self):
        return (245 * self.light).astype(np.uint8)

    def photo(self, *, degrees=0.0, tilt=0.0, curl=0.0, shadow=0.0, blur=0.7, noise=2.0):
        """The sheet on a desk, turned clockwise. `tilt` and `curl` are fractions of its size."""
        random, size = self.random, np.array([self.width, self.height])
        corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * size
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        seen = (corners + random.uniform(-tilt, tilt, (4, 2)) * size) @ [[cos, sin], [-sin, cos]]
        seen -= seen.min(axis=0) - 30
        width, height = (seen.max(axis=0) + 30).astype(int)
        to_sheet = cv2.getPerspectiveTransform(seen.astype(np.float32), corners.astype(np.float32))
        pixels = np.dstack(
            np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
        )
        places = cv2.perspectiveTransform(pixels, to_sheet)
        places[..., 1] += curl * self.height * np.sin(places[..., 0] / self.width * 4 + random.uniform(0, 6))
        light = cv2.remap(self.light, places, None, cv2.INTER_LINEAR, borderValue=0.35)
        shade = cv2.resize(
            (random.random((3, 4)) < 0.4).astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC
        )
        light = cv2.GaussianBlur(light * (1 - shadow * np.clip(12 * shade - 6, 0, 1)), (0, 0), blur)
        return (
            (230 * light + noise * random.standard_normal(light.shape, np.float32))
            .clip(0, 255)
            .astype(np.uint8)
        )


def random_form(seed, rules, paper="plain"):
    """Return a photo of a table of any size and in any state, and its truth."""
    random = np.random.default_rng([seed, 1])
    rows, columns = int(random.integers(4, 12)), int(random.integers(3, 8))
    size = int(random.integers(18, 40))
    is_ruled = rules not in ("rows", "none")
    cell = (
        round(size * random.uniform(4.3, 6.5) + size * (not is_ruled)),
        2 * round(size * random.uniform(0.65 if is_ruled else 0.8, 1.1)),
    )
    form = Form(seed, columns * cell[0] + 160, (rows + 2) * cell[1] + 120)
    if paper != "plain":
        form.lined(cell[1] // (2 if paper == "squared" else 1), squared=paper == "squared", top=100)
    form.write("Weekly report", form.width / 2, 40, size)
    form.table(
        rows,
        columns,
        rules=rules,
        top=100,
        cell=cell,
        size=size,
        pen=random.uniform(0.35, 0.9),
        words=random.random() < 0.7,
        merged=is_ruled and random.random() < 0.3,
        shaded=rules == "printed" and random.random() < 0.4,
        jitter=random.uniform(0.03, 0.12 if is_ruled else 0.07),
        blanks=random.choice([0, 0.15, 0.5 if is_ruled and rules != "columns" else 0.1]),
    )
    photo = form.photo(
        degrees=random.normal(0, 6) + random.choice([0, 0, 0, 0, 90, 180, 270]),
        tilt=random.uniform(0, 0.07),
        curl=random.uniform(0, 0.015),
        shadow=random.choice([0, 0.45]),
        blur=random.uniform(0.5, 1.1),
        noise=random.uniform(1, 4),
    )
    return photo, form.tables[0]


def as_truth(table):
    return [[WORD if cell.kind == "other" else cell.text for cell in row] for row in table.cells]


def fraction_right(truth, tables):
    """Numbers right and in their cell, in the best table, which may be moved by one row or column."""
    wanted = {
        (r, c): text for r, row in enumerate(truth) for c, text in enumerate(row) if text not in ("", WORD)
    }
    best = 0
    for rows, down, right in product(tables, (0, -1, 1), (0, -1, 1)):
        found = {
            (r + down, c + right): text.replace(",", ".")
            for r, row in enumerate(rows)
            for c, text in enumerate(row)
        }
        best = max(best, len(wanted.items() & found.items()))
    return best / len(wanted)
