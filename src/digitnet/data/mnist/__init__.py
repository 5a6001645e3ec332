"""MNIST, which ships in this folder. See CREDIT.md."""

import zlib
from pathlib import Path

import numpy as np

from digitnet.arrays import Array
from digitnet.compiler.threads import on_threads
from digitnet.data.dataset import Dataset, Split

DIGITS = tuple("0123456789")


def load_mnist(*, train: bool = True) -> Dataset:
    """Without `train`, only the test split is unzipped."""
    names, splits = ("t10k", "train")[: 1 + train], dict[str, Split]()
    on_threads(len(names), lambda thread: splits.update({names[thread]: _split(names[thread])}))
    return Dataset("mnist", (28, 28), DIGITS, splits.get("train"), splits["t10k"])


def training_digests() -> Array:
    """`digests_of` the training images, which would take far longer to unzip."""
    return np.asarray(np.load(Path(__file__).with_name("train-digests.npy")))


def _split(name: str) -> Split:
    def read(kind: str, header: int) -> Array:
        packed = Path(__file__).with_name(f"{name}-{kind}-ubyte.gz").read_bytes()
        size = int.from_bytes(packed[-4:], "little")
        return np.frombuffer(zlib.decompress(packed, 31, size), np.uint8, offset=header)

    images, labels = read("images-idx3", 16).reshape(-1, 784), read("labels-idx1", 8).astype(np.int32)
    return Split(images, labels, is_mnist=name == "train")
