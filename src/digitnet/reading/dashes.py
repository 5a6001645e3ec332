"""A dash that stands well ahead of a number: its minus, or the mark of a list's item.

The networks learnt only signs that are close to their digits, so this one is found by its shape.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from digitnet.reading.components import Components
from digitnet.reading.hypotheses import Hypothesis, doubted
from digitnet.reading.networks import View
from digitnet.reading.strip import Floats

_SHAPE = 2  # its width is at least so many times its height
# In digit heights:
_LENGTHS = 0.25, 1.2
_OFF_THE_MIDDLE = 0.3
_FURTHEST = 2  # from its end to the number


def are_dashes_ahead(boxes: Floats, left: float, middle: float, height: float) -> NDArray[np.bool_]:
    """For (n, 4) boxes of marks, and a number that starts at (left, middle)."""
    lefts, tops, rights, bottoms = (boxes - (left, middle) * 2).T / height
    widths = rights - lefts
    is_dash = (widths > _SHAPE * (bottoms - tops)) & (widths > _LENGTHS[0]) & (widths < _LENGTHS[1])
    is_level = abs(tops + bottoms) / 2 < _OFF_THE_MIDDLE
    return np.asarray(is_dash & is_level & (rights < 0) & (rights > -_FURTHEST))


def doubted_after_dash(rivals: list[Hypothesis], view: View) -> list[Hypothesis]:
    """Doubt a number without a sign, if the nearest mark ahead of it is a dash."""
    best, height = rivals[0], view.band.height
    if not best.text or best.text[0] in "+-":
        return rivals
    left = best.sweep.boxes[best.steps[0], 0]
    middle = float(view.band.middle_at(left))
    start, top = (max(0, int(at)) for at in (left - (_FURTHEST + _LENGTHS[1]) * height, middle - height / 2))
    band = view.ink[top : int(middle + height / 2) + 1, start : int(left + height)]
    is_dark, end = band > band.max(initial=0) / 2, max(0, int(left) - start)
    if not is_dark[:, : max(0, end - int(_LENGTHS[0] * height))].any():  # as for most numbers
        return rivals
    marks = Components(is_dark)
    boxes = marks.boxes[(marks.boxes[:, 2] < end) & (marks.long > _LENGTHS[0] * height)].astype(np.float32)
    nearest = boxes[boxes[:, 2] == boxes[:, 2].max(initial=0)]
    return doubted(rivals) if are_dashes_ahead(nearest, end, middle - top, height).any() else rivals
