"""The sizes of data, and what one entry of the tables holds."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

import digitnet


class Case(NamedTuple):
    rows: int
    side: int
    classes: int
    hidden: tuple[int, ...]


CASES = {
    "small": Case(200, 8, 2, (20,)),
    "long": Case(600_000, 28, 10, (100,)),
    "broad": Case(10_000, 64, 100, (100,) * 10),
}


class Work(NamedTuple):
    name: str  # or the call's and the command's, with "; " between them
    ours: Callable[[], object]
    theirs: Callable[[], object] | None
    command: str = ""  # the words of the command that does the same
    imports: str = "torch"  # what a script of `theirs` would import
    prepare: Callable[[], object] = lambda: None  # writes the input, if the entry is chosen


@functools.lru_cache(maxsize=1)
def make_data(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """Digits, shifted and resized. For 100 classes, two side by side."""
    mnist, random = digitnet.load_data("mnist").train, np.random.default_rng(0)
    picks = random.integers(len(mnist), size=(case.rows, 2 if case.classes > 10 else 1))
    images = mnist.images[picks].reshape(case.rows, -1, 28, 28).swapaxes(1, 2).reshape(case.rows, 28, -1)
    for shift, part in enumerate(np.array_split(images, 5), -2):
        part[:] = np.roll(part, shift, axis=2)
    if case.side != 28:
        images = np.stack([cv2.resize(one, (case.side,) * 2, interpolation=cv2.INTER_AREA) for one in images])
    return images, mnist.labels[picks] @ 10 ** np.arange(picks.shape[1]) % case.classes
