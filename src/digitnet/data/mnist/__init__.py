"""MNIST, which ships in this folder. See CREDIT.md."""

import zlib
from pathlib import Path

import numpy as np

from digitnet.data.dataset import Dataset, Split


def load_mnist(*, train: bool = True) -> Dataset:
    """Without `train`, only the test split is unzipped."""
    classes = tuple("0123456789")
    return Dataset("mnist", (28, 28), classes, _split("train") if train else None, _split("t10k"))


def _split(name: str) -> Split:
    def read(kind: str, header: int) -> np.ndarray:
        packed = Path(__file__).with_name(f"{name}-{kind}-ubyte.gz").read_bytes()
        size = int.from_bytes(packed[-4:], "little")
        return np.frombuffer(zlib.decompress(packed, 31, size), np.uint8, offset=header)

    return Split(read("images-idx3", 16).reshape(-1, 784), read("labels-idx1", 8).astype(np.int32))
