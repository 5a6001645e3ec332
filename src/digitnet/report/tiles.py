"""Many small pictures in rows, with captions. They become one image, which is far quicker than one each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from numpy.typing import NDArray

from digitnet.language import translate
from digitnet.report.canvas import BLUE, ORANGE, WIDTH, Canvas, Figure

SIGNED = LinearSegmentedColormap.from_list("signed", [ORANGE, "#f6f6f6", BLUE])
_LINE, _HEADING = 0.19, 0.36  # inches
_LARGEST_SIDE = 128  # pixels; a tile is an inch wide

Caption = Sequence[tuple[str, str]]  # lines of text, each with its colour


@dataclass(frozen=True)
class Group:
    heading: str
    pictures: NDArray[np.uint8]  # (n, height, width, 4)
    captions: Sequence[Caption] = ()


def on_paper(images: NDArray[Any]) -> NDArray[np.uint8]:
    """Light ink on black, as dark ink on pale paper: kinder to a printer and a projector."""
    ink = np.clip(_thinned(images), 0, 255)[..., None] / 255
    return np.asarray((1 - ink) * (240, 243, 247, 255) + ink * (16, 22, 32, 255)).round().astype(np.uint8)


def in_signed_colours(weights: NDArray[Any]) -> NDArray[np.uint8]:
    """Each picture on a scale of its own, with 0 in the middle."""
    weights = _thinned(weights)
    sizes = np.quantile(np.abs(weights), 0.995, axis=(1, 2), keepdims=True)
    return np.asarray(SIGNED(0.5 + 0.5 * weights / np.maximum(sizes, 1e-30), bytes=True))


def columns_for(shape: tuple[int, ...], most: int) -> int:
    """Wide pictures get fewer columns."""
    height, width = shape
    return max(2, min(most, round(most * 1.3 * height / width)))


def draw_tiles(canvas: Canvas, groups: Sequence[Group], columns: int) -> Figure:
    height, width = groups[0].pictures.shape[1:3]
    across = max(width, math.ceil(0.7 * height))
    across += math.ceil(0.12 * across)
    inch = WIDTH / (columns * across)  # for each pixel
    lines = max((len(caption) for group in groups for caption in group.captions), default=0)
    down = height + (math.ceil((lines * _LINE + 0.12) / inch) if lines else across - width)
    rows = [math.ceil(len(group.pictures) / columns) for group in groups]
    figure, axes = canvas.blank(sum(rows) * down * inch + sum(_HEADING for g in groups if g.heading) + 0.05)

    top, margin = 0.05, (across - width) // 2
    for group, count in zip(groups, rows, strict=True):
        if group.heading:
            axes.text(margin * inch, top + _HEADING - 0.12, translate(group.heading), size=12)
            top += _HEADING
        sheet = np.full((count * down, columns * across, 4), 255, np.uint8)
        for number, picture in enumerate(group.pictures):
            y, x = number // columns * down, number % columns * across + margin
            sheet[y : y + height, x : x + width] = picture
            for line, (text, colour) in enumerate(group.captions[number] if group.captions else (), 1):
                place = (x + width / 2) * inch, top + (y + height) * inch + line * _LINE - 0.02
                axes.text(*place, translate(text), color=colour, ha="center", size=10)
        bottom = top + count * down * inch
        if count:
            axes.imshow(sheet, extent=(0, WIDTH, bottom, top), interpolation="none", aspect="auto")
        top = bottom
    return figure


def _thinned(pictures: NDArray[Any]) -> NDArray[Any]:
    step = math.ceil(max(pictures.shape[1:]) / _LARGEST_SIDE)
    return pictures[:, ::step, ::step]
