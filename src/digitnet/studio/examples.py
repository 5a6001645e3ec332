"""A sheet of numbers to try the Read tab on, made from MNIST's test digits."""

import numpy as np
from PIL import Image, ImageDraw

from digitnet.data.dataset import Split

_PAPER, _RULE, _INK = (250, 247, 238), (196, 212, 228), (28, 42, 104)
_SIDE, _LINE_HEIGHT, _MARGIN = 84, 120, 70
_LINES = ((4, 2), (3, 1, 2), (6,), (2, 3))  # the digits in each number


def example_sheet(digits: Split, random: np.random.Generator) -> tuple[Image.Image, str]:
    """The picture, and the text that is written in it."""
    assert digits.labels is not None
    sheet = Image.new("RGB", (780, _LINE_HEIGHT * len(_LINES) + _MARGIN), _PAPER)
    lines = []
    for line, lengths in enumerate(_LINES, 1):
        rule, left, numbers = line * _LINE_HEIGHT + 30, _MARGIN, []
        ImageDraw.Draw(sheet).line((0, rule, sheet.width, rule), _RULE, 2)
        for length in lengths:
            rows = random.integers(len(digits), size=length)
            for row in rows:
                ink = Image.fromarray(digits.images[row].reshape(28, 28))
                ink = ink.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC)
                ink = ink.point(lambda value: min(max(3 * (value - 70), 0), 255))  # sharp edges
                start, _, end, _ = ink.getbbox() or (0, 0, 0, 0)
                sheet.paste(_INK, (left - start, rule - _SIDE), ink)
                left += end - start + 12
            left += 100
            numbers.append("".join(map(str, digits.labels[rows])))
        lines.append(" ".join(numbers))
    return sheet, "\n".join(lines)
