"""A table to try the Read tab on, made from MNIST's test digits."""

import numpy as np
from PIL import Image, ImageDraw

from digitnet.data.dataset import Split

_PAPER, _RULE, _INK = (250, 247, 238), (90, 100, 120), (28, 42, 104)
_DIGIT_SIDE, _CELL_WIDTH, _CELL_HEIGHT, _MARGIN = 72, 230, 96, 50
_LENGTHS = ((1, 2, 3), (1, 3, 2), (1, 0, 3), (1, 2, 2), (1, 3, 1))  # the digits in each cell


def example_sheet(digits: Split, random: np.random.Generator) -> tuple[Image.Image, list[list[str]]]:
    """The picture, and the text that is written in each cell."""
    assert digits.labels is not None
    size = _CELL_WIDTH * len(_LENGTHS[0]) + 2 * _MARGIN, _CELL_HEIGHT * len(_LENGTHS) + 2 * _MARGIN
    sheet, texts = Image.new("RGB", size, _PAPER), [[""] * len(lengths) for lengths in _LENGTHS]
    for (row, column), length in np.ndenumerate(_LENGTHS):
        left, top = _MARGIN + column * _CELL_WIDTH, _MARGIN + row * _CELL_HEIGHT
        ImageDraw.Draw(sheet).rectangle(
            (left, top, left + _CELL_WIDTH + 1, top + _CELL_HEIGHT + 1), None, _RULE, 2
        )
        left += 30
        for sample in random.integers(len(digits), size=length):
            ink = Image.fromarray(digits.images[sample].reshape(28, 28))
            ink = ink.resize((_DIGIT_SIDE, _DIGIT_SIDE), Image.Resampling.BICUBIC)
            ink = ink.point(lambda value: min(max(3 * (value - 70), 0), 255))  # sharp edges
            start, _, end, _ = ink.getbbox() or (0, 0, 0, 0)
            sheet.paste(_INK, (left - start, top + (_CELL_HEIGHT - _DIGIT_SIDE) // 2), ink)
            left += end - start + 10
            texts[row][column] += str(digits.labels[sample])
    return sheet, texts
