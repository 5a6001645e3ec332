"""Which pixels spoke for an answer, and which against it."""

import numpy as np

from digitnet.arrays import Floats, Rows
from digitnet.engines.predictor import Predictor

_STEPS = 16  # from a blank image to the real one
_PIECE_ROWS = 16


def pixel_evidence(predictor: Predictor, rows: Rows, member: int = 0) -> Floats:
    """(n, features): each deskewed pixel's part in raising the winning output from a blank image's.

    These are integrated gradients: the pixel times its mean gradient as the ink fades in. The gradient at
    the image alone would not do, since a sure network's output no longer grows with more ink.
    """
    guesses = predictor.outputs(rows).argmax(axis=1).astype(np.int32)
    evidence = predictor.deskewed(rows).astype(np.float32)
    strengths = (np.arange(_STEPS, dtype=np.float32)[:, None] + 0.5) / _STEPS
    for start in range(0, len(rows), _PIECE_ROWS):
        piece = slice(start, start + _PIECE_ROWS)
        fading = evidence[piece, None] * strengths  # (rows, steps, features)
        labels = guesses[piece].repeat(_STEPS)
        gradients = predictor.networks[member].output_gradients(fading.reshape(len(labels), -1), labels)
        evidence[piece] *= gradients.reshape(fading.shape).mean(axis=1)
    return evidence
