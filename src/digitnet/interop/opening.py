"""Telling the kind of a file by its contents, and reading it without running any code from it."""

import gzip
import json
import pickle
import re
import warnings
import zipfile
from pathlib import Path

import numpy as np

from digitnet.data.decode.hdf5 import SIGNATURE, open_hdf5, read_hdf5, read_mat
from digitnet.data.decode.pickles import read_pickle
from digitnet.data.limits import MAX_EXPANSION, check_bytes
from digitnet.errors import DigitnetError, require
from digitnet.files import mark_input
from digitnet.interop.chain import Chain
from digitnet.interop.keras_file import read_keras, read_keras_h5
from digitnet.interop.saved import Saved, find_network
from digitnet.language import msg

MAX_FILE_BYTES = 4 * 2**30  # unzipped: the largest network, with Adam's state

_OLD_TORCH = pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2)  # how torch.save began a file before 1.6
_PICKLE = re.compile(rb"\x80[\x02-\x05]|\(dp?\d*|\(lp\d|[}\]]q|\(?c(numpy|collections)")
_ONNX = re.compile(rb"\x08[\x03-\x20]")  # its first field is the format's version


def open_network(path: Path, key: str | None) -> Chain | Saved:
    """A chain, if the file states its whole network. Otherwise, the tensors and whatever is with them."""
    mark_input(path)
    try:
        _check_size(path.stat().st_size)
        with warnings.catch_warnings(action="ignore"):  # of old formats, which are the file's affair
            contents = _contents(path)
            return contents if isinstance(contents, Chain | Saved) else find_network(contents, key)
    except DigitnetError:
        raise
    except PermissionError as error:
        raise DigitnetError(msg("You do not have permission to read it.")) from error
    except Exception as error:  # a damaged file can raise anything
        raise DigitnetError(msg("It is damaged or incomplete. Copy or save it again.")) from error


def _contents(path: Path) -> object:
    with path.open("rb") as file:
        start = file.read(32)
    if start.startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            return _archive(path, archive)
    if start.startswith(_OLD_TORCH):
        return _torch(path, None)
    if start[5:9] == b"\0\0\0{":
        return _safetensors(path)
    if start.startswith(SIGNATURE):
        return _hdf5(path.read_bytes(), path.name)
    if start.startswith(b"MATLAB") or path.suffix.lower() == ".mat":  # version 4 has no signature
        return read_mat(path.read_bytes(), path.name)
    if start.startswith(b"\x1f\x8b"):
        with gzip.open(path) as stream:
            content = stream.read(min(MAX_EXPANSION * path.stat().st_size, MAX_FILE_BYTES))
        return read_pickle(content, path.name)
    if _PICKLE.match(start):
        return read_pickle(path.read_bytes(), path.name)
    if _ONNX.match(start):
        require("onnx", "onnx", msg("Reading {name}", name=path.name))
        from digitnet.interop.onnx_file import read_onnx

        return read_onnx(path)
    raise DigitnetError(
        msg(
            "It is none of the kinds of file that can be imported: PyTorch, safetensors, "
            "Keras (.keras, .h5), ONNX, or NumPy arrays in .npz, .mat or a pickle."
        )
    )


def _archive(path: Path, archive: zipfile.ZipFile) -> object:
    names, size = archive.namelist(), sum(entry.file_size for entry in archive.infolist())
    _check_size(size)
    if any(name.endswith("/data.pkl") for name in names):
        return _torch(path, archive)
    check_bytes(path.name, size, path.stat().st_size)
    if "model.weights.h5" in names:
        weights = read_hdf5(archive.read("model.weights.h5"), path.name)
        return read_keras(json.loads(archive.read("config.json")), weights)
    if not all(name.endswith(".npy") for name in names):
        raise DigitnetError(
            msg("It is a zip archive, but not a model file. If the model is inside, unzip it.")
        )
    try:
        return {name[:-4]: np.lib.format.read_array(archive.open(name), allow_pickle=False) for name in names}
    except ValueError as error:
        raise DigitnetError(
            msg(
                "It is damaged, or holds arrays of objects, which are never opened. "
                "Save each array by itself: numpy.savez(path, W1=W1, b1=b1, ...)"
            )
        ) from error


def _torch(path: Path, archive: zipfile.ZipFile | None) -> object:
    require("torch", "torch", msg("Reading {name}", name=path.name))
    from digitnet.interop.torch_file import read_torch_file

    return read_torch_file(path, archive)


def _safetensors(path: Path) -> object:
    import safetensors

    with safetensors.safe_open(str(path), framework="numpy") as file:
        if "digitnet_format" in (file.metadata() or {}):
            raise DigitnetError(msg("It is a digitnet model already. Use it as it is."))
    require("torch", "torch", msg("Reading {name}", name=path.name))  # NumPy has no bfloat16
    import safetensors.torch

    tensors = safetensors.torch.load(path.read_bytes())
    # The format keeps no order, so fc2 is put before fc10.
    return dict(sorted(tensors.items(), key=lambda pair: re.sub(r"\d+", lambda n: n[0].zfill(9), pair[0])))


def _hdf5(content: bytes, name: str) -> object:
    with open_hdf5(content, name) as file:
        config, contents = file.attrs.get("model_config"), read_hdf5(file, name)
    return contents if config is None else read_keras_h5(json.loads(config), contents)


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise DigitnetError(msg("It holds over {limit} GiB, which is the limit.", limit=MAX_FILE_BYTES >> 30))
