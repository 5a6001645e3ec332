"""How an epoch's samples are cut into batches, updates, and the steps of one call of an engine."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from digitnet.engines.interface import BATCH
from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.recipe import Recipe

_MOST_BATCHES_IN_A_CALL = 1024


def cut_epoch(rows: int, recipe: Recipe, largest_batch: int) -> NDArray[np.void]:
    """An epoch's batches, with `update` counted from 1. The last batch and the last update may be short."""
    size = min(recipe.batch_size or rows, rows)
    batchnorm = recipe.batchnorm and bool(recipe.hidden)
    if batchnorm and rows < 2:
        raise DigitnetError(msg("BatchNorm needs at least two training samples. Use --no-batchnorm."))
    group = min(size * recipe.accumulate, rows)
    if batchnorm:
        starts = np.arange(0, rows - 1, size)  # a last sample alone joins the batch before it
    else:  # only the updates matter, so they are cut to suit the engine
        pieces = -(-group // largest_batch)
        starts = (np.arange(0, rows, group)[:, None] + np.arange(0, group, -(-group // pieces))).ravel()
        starts = starts[starts < rows]
    batches = np.zeros(len(starts), BATCH)
    batches["start"], batches["stop"] = starts, np.append(starts[1:], rows)
    batches["update"], batches["adds"] = starts // group + 1, starts % group > 0
    batches["applies"] = np.append(~batches["adds"][1:], True)
    return batches


def cut_steps(batches: NDArray[np.void], first: int, length: int, *, whole: bool) -> Iterator[slice]:
    """Slices of about `length` batches from `first`: each is whole updates or, unless `whole`, part of one.

    Training's first update stands alone, so that the layers can be sampled as they begin.
    """
    ends = np.flatnonzero(batches["applies"]) + 1
    length = min(max(length, 1), _MOST_BATCHES_IN_A_CALL)
    while first < len(batches):
        end = int(ends[np.searchsorted(ends, first, side="right")])  # of the update under way
        if end - first > length and not whole:
            end = first + length
        elif not batches["adds"][first] and end - first < length and batches["update"][first] > 1:
            end = int(ends[np.searchsorted(ends, first + length, side="right") - 1])
        yield slice(first, end)
        first = end
