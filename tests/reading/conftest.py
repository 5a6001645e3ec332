import cv2
import numpy as np
import pytest

from digitnet.data.mnist import load_mnist


class Sheet:
    """Paper on which to write with MNIST's test digits, taken in order from a seeded shuffle."""

    def __init__(self, digits, width, height, seed=0):
        self.digits, self.random = digits, np.random.default_rng(seed)
        self.ink = np.zeros((height, width), np.float32)
        self.boxes = []

    def write(self, text, left=40, top=40, size=60, gap=0.2):
        for row, line in enumerate(text.split("\n")):
            x, y = left, top + round(1.8 * size * row)
            for symbol in line:
                x += self._put(symbol, x, y, size) + round(gap * size)
        return self

    def _put(self, symbol, x, y, size):
        pen = max(2, size // 10)
        if symbol.isdigit():
            digit = self.digits[symbol][self.random.integers(len(self.digits[symbol]))]
            digit = cv2.resize(digit, None, fx=size / 20, fy=size / 20, interpolation=cv2.INTER_CUBIC)
            digit = np.clip((digit - 110.0) / 90, 0, 1)
            left, top, width, height = cv2.boundingRect((digit > 0).astype(np.uint8))
            place = self.ink[y : y + height, x : x + width]
            np.maximum(place, digit[top : top + height, left : left + width], out=place)
            self.boxes.append((x, y, x + width, y + height))
            return width
        if symbol == " ":
            return round(1.5 * size)
        if symbol == ":":
            self._put(".", x, y - round(0.55 * size), size)
            return self._put(".", x, y - round(0.1 * size), size)
        if symbol == "+":
            cv2.line(
                self.ink, *((x + round(0.22 * size), y + round(at * size)) for at in (0.27, 0.73)), 1, pen
            )
            return self._put("-", x, y, size)
        x0, y0, x1, y1 = {
            ".": (0.05, 0.94, 0.07, 0.95),
            ",": (0.14, 0.85, 0.02, 1.25),
            "-": (0, 0.5, 0.45, 0.5),
            "/": (0.55, -0.15, 0, 1.15),
        }[symbol]
        cv2.line(
            self.ink,
            (x + round(x0 * size), y + round(y0 * size)),
            (x + round(x1 * size), y + round(y1 * size)),
            1,
            pen,
        )
        return round(max(x0, x1) * size) + pen // 2

    def photo(self, pen=(30, 30, 40), paper=(245, 243, 235)):
        return (
            np.array(paper, np.float32) + self.ink[..., None] * np.subtract(pen, paper, dtype=np.float32)
        ).astype(np.uint8)


@pytest.fixture(scope="session")
def sheet():
    """Its digits are the most typical fifth of each class, so that a misreading is the reader's fault.

    With `hard`, they are the least typical fifth.
    """
    test = load_mnist(train=False).test
    typical, unusual = {}, {}
    for digit in range(10):
        images = test.images[test.labels == digit].reshape(-1, 784).astype(np.float32)
        order = np.argsort(-(images @ images.mean(axis=0)) / np.linalg.norm(images, axis=1))
        ranked, fifth = images[order].reshape(-1, 28, 28), len(images) // 5
        typical[str(digit)], unusual[str(digit)] = ranked[:fifth], ranked[-fifth:]
    return lambda width=760, height=420, seed=0, hard=False: Sheet(
        unusual if hard else typical, width, height, seed
    )
