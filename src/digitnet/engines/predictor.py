"""From raw rows to a model's outputs, on the CPU."""

import dataclasses
import functools
from typing import TYPE_CHECKING, cast

import numpy as np

from digitnet.arrays import Floats, Rows, Weights
from digitnet.augment.warp import WARP_KERNEL, Warper
from digitnet.compiler.library import kernel
from digitnet.compiler.threads import in_pieces, on_threads, threads_for
from digitnet.engines.numba.buffers import KERNEL
from digitnet.engines.numba.forward import Forward
from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.network.input_format import FeatureFormat
from digitnet.network.trained import Trained

if TYPE_CHECKING:
    from digitnet.engines.torch.own.module import OwnForward

# Deskewed rows go through the networks while they are in the cache.
_PIECE_ROWS, _PIECE_VALUES = 384, 2**17  # whichever is more


@functools.cache
def load_both_kernels() -> None:
    """The network's and the warp's. A first run then compiles them side by side."""
    on_threads(2, lambda thread: kernel(WARP_KERNEL, "warp_bytes") if thread else kernel(KERNEL))


class Predictor:
    """Any number of threads may call at once."""

    def __init__(self, model: Trained) -> None:
        preparation = model.preparation
        if preparation.deskew:
            load_both_kernels()
        self._own, self._networks = model.own, _networks(model)
        self._warper, self._scaled = None, model.input_format.scaled
        if preparation.deskew:
            self._warper = Warper(preparation.shape, deskew=True, even_width=preparation.even_width)
        self._classes, self._unbounded = len(model.classes), isinstance(model.input_format, FeatureFormat)
        # PyTorch has threads of its own.
        self._size = 0 if model.own else model.architecture.parameters * len(model.members)

    @property
    def networks(self) -> list[Forward]:
        """For a look at their layers."""
        if self._own:
            self._own.refuse()
        return cast(list[Forward], self._networks)

    def deskewed(self, rows: Rows) -> Rows:
        """Samples as the networks take them: images deskewed, or features centred and scaled."""
        return self._warper.exact(rows) if self._warper else self._scaled(rows)

    def outputs(self, rows: Rows) -> Floats:
        """(n, classes): the last layer's outputs, or their mean over a committee."""
        if len(rows) == 1:
            return self._piece(rows)
        threads = threads_for(len(rows) * self._size)
        piece_rows = max(_PIECE_ROWS, _PIECE_VALUES // rows.shape[1])
        if threads == 1 and len(rows) <= piece_rows:
            return self._piece(rows)
        results = np.empty((len(rows), self._classes), np.float32)

        def work(piece: slice) -> None:
            results[piece] = self._piece(rows[piece])

        in_pieces(len(rows), piece_rows, threads, work)
        return results

    def _piece(self, rows: Rows) -> Floats:
        given, rows = rows, self.deskewed(rows)
        total = self._networks[0].outputs(rows)
        if len(self._networks) > 1:
            for network in self._networks[1:]:
                total += network.outputs(rows)
            total /= len(self._networks)
        if self._unbounded and not np.isfinite(total).all():
            value = max(given[np.isfinite(total).all(axis=1).argmin()], key=abs)
            raise DigitnetError(
                msg("A sample has a value that is too large for this network: {value:g}.", value=value)
            )
        return total


def _networks(model: Trained) -> "list[Forward] | list[OwnForward]":
    preparation = model.preparation
    if own := model.own:
        own.required_code()
        from digitnet.engines.torch.own.module import OwnForward

        return [OwnForward(own, preparation, weights, model.loss) for weights in model.members]
    uncentred = dataclasses.replace(preparation, mean=0)
    members = [_with_offset_in_bias(weights, preparation.offset) for weights in model.members]
    return [Forward(model.architecture, uncentred, weights) for weights in members]


def _with_offset_in_bias(weights: Weights, offset: float) -> Weights:
    """(x + offset) W + b is x W + (offset ΣW + b), and with fixed weights that sum is made once."""
    sums = weights["fc1.weight"].sum(axis=1, dtype=np.float64) if offset else 0
    return weights | {"fc1.bias": (weights["fc1.bias"] + offset * sums).astype(np.float32)}
