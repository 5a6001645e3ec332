"""What the decoding stage gives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from digitnet.arrays import Array
from digitnet.data.decode.table import DataTable

# An entry, a file's bytes, a Pillow image or an array. Its pixels are decoded when it is converted.
Picture = Any


@dataclass(frozen=True, eq=False)
class DecodedSplit:
    """One split, before its layout, its classes and its scale are worked out."""

    name: str  # for messages
    samples: Array | DataTable | list[Picture]
    labels: Array | DataTable | None = None  # those that came apart from the samples
    labels_file: str = ""  # the name of the file that they came from
    paths: tuple[tuple[str, ...], ...] = ()  # of each picture's file, within the source
    stacked: bool = False  # the first axis is known to count the samples
    transposed: bool = False  # images are stored a column at a time, as in EMNIST
    from_matlab: bool = False  # so they may be, as MATLAB's own reshape does that
    loaded: bool = False  # they come from a `Dataset`, so they are light on black from 0 to 255
    notes: tuple[str, ...] = ()


Decoders = dict[str, Callable[[], DecodedSplit]]  # by split. Each is decoded only if it is needed.
