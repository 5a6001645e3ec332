from types import SimpleNamespace

import pytest

from digitnet.data.mnist import DIGITS, load_mnist
from digitnet.network.input_format import MNIST_FORMAT


@pytest.fixture(scope="session")
def digits():
    """120 of MNIST's images as (n, 28, 28), and their labels."""
    test = load_mnist(train=False).test
    return test.images[:120].reshape(-1, 28, 28), test.labels[:120]


@pytest.fixture(scope="session")
def model_of():
    """Stands in for a model trained on a data set, or on MNIST: loading asks for nothing else."""

    def make(dataset=None):
        form, classes = (dataset.input_format, dataset.classes) if dataset else (MNIST_FORMAT, DIGITS)
        return SimpleNamespace(input_format=form, classes=classes)

    return make


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "手写 données"
    path.mkdir()
    return path


@pytest.fixture(scope="session")
def idx_bytes():
    def encode(values):
        code = {"u1": 0x08, "i1": 0x09, "i2": 0x0B, "i4": 0x0C, "f4": 0x0D, "f8": 0x0E}[values.dtype.str[1:]]
        sizes = b"".join(side.to_bytes(4, "big") for side in values.shape)
        return (
            bytes([0, 0, code, values.ndim]) + sizes + values.astype(values.dtype.newbyteorder(">")).tobytes()
        )

    return encode
