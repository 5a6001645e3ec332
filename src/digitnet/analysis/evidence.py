"""Which pixels spoke for an answer, and which against it."""

import numpy as np

from digitnet.arrays import Floats, Rows
from digitnet.compiler.threads import in_pieces, threads_for
from digitnet.engines.numba.forward import BATCH_ROWS
from digitnet.engines.predictor import Predictor
from digitnet.network.trained import Trained

_STEPS = 16  # from a blank image to the real one
_PIECE_ROWS = BATCH_ROWS // _STEPS


def pixel_evidence(model: Trained, predictor: Predictor, rows: Rows, member: int = 0) -> Floats:
    """(n, features): each deskewed pixel's part in raising the winning output from a blank image's.

    These are integrated gradients: the pixel times its mean gradient as the ink fades in. The gradient at
    the image alone would not do, since a sure network's output no longer grows with more ink.
    """
    network = predictor.networks[member]
    guesses, pixels = predictor.outputs(rows).argmax(axis=1).astype(np.int32), predictor.deskewed(rows)
    strengths = (np.arange(_STEPS, dtype=np.float32)[:, None] + 0.5) / _STEPS
    weights = model.members[member]["fc1.weight"]
    by_sum = np.empty((len(rows), len(weights)), np.float32)

    def work(piece: slice) -> None:
        fading = (pixels[piece, None].astype(np.float32) * strengths).reshape(-1, pixels.shape[1])
        gradients = network.output_gradients(fading, guesses[piece].repeat(_STEPS))
        by_sum[piece] = gradients.reshape(-1, _STEPS, len(weights)).mean(axis=1)

    in_pieces(
        len(rows), _PIECE_ROWS, threads_for((len(rows) - 1) * _STEPS * model.architecture.parameters), work
    )
    # The first layer is linear, so the mean gradient goes back through it once.
    evidence: Floats = (by_sum * np.float32(model.preparation.gain)) @ weights * pixels
    return evidence
