"""A weight decay that draws each first-layer unit toward one part of the image.

Every weight is still learnt, and no two are tied. A distant one only has to earn more to stay large.
"""

import numpy as np

from digitnet.arrays import Floats
from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.network.architecture import Architecture

# As fractions of the image's side.
SPREAD = 20 / 28  # the square in the middle that the units' places cover
RADIUS = 3.5 / 28  # around a unit's place, weights do not decay
GOLDEN = 0.618034  # steps of this spread any number of places evenly


def first_layer_decays(network: Architecture, shape: tuple[int, ...], locality: float) -> Floats | None:
    """(units, pixels): 0 near each unit's place, and rising to `locality` at twice the radius."""
    if not (locality and network.hidden):
        return None
    if len(shape) != 2:
        raise DigitnetError(
            msg("Locality needs grey images, not samples of shape {shape}. Use --locality 0.", shape=shape)
        )
    units = np.arange(network.hidden[0], dtype=np.float32)[:, None, None]
    down, across = (np.arange(side, dtype=np.float32) / side - 0.5 for side in shape)
    place_y, place_x = SPREAD * ((units + 0.5) / len(units) - 0.5), SPREAD * (units * GOLDEN % 1 - 0.5)
    distances = np.hypot(down[:, None] - place_y, across - place_x).reshape(len(units), -1)
    return np.asarray(locality * np.clip(distances / RADIUS - 1, 0, 1) ** 2, np.float32)
