"""Names for the kinds of array that pass between the layers of the package."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[Any]  # (n, features): uint8 pixels, or float32 for any other features
Labels = NDArray[np.int32]  # (n,): positions in a tuple of class names
Floats = NDArray[np.float32]
Weights = dict[str, NDArray[Any]]  # named and shaped as in the PyTorch module's state_dict
