"""HDF5 and MATLAB files as dictionaries of arrays. Nothing outside the file itself is ever read."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, Any, NoReturn

import numpy as np

from digitnet.data.decode.mat5 import Budget, Mat5, text_of
from digitnet.errors import DigitnetError, require
from digitnet.language import msg

if TYPE_CHECKING:
    import h5py

SIGNATURE = b"\x89HDF\r\n\x1a\n"
_MAT_HEADER_BYTES = 512  # version 7.3 is HDF5 after this
_MATLAB_NUMBERS = {"double", "single", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))}


def read_hdf5(source: "bytes | IO[bytes] | h5py.Group", name: str) -> dict[str, object]:
    """Groups and tables of named columns become dictionaries, and text becomes str."""
    with open_hdf5(source, name) as group:
        return _Hdf5(group, name).group(group)


def read_mat(source: bytes | IO[bytes], name: str) -> dict[str, object]:
    """The variables, with MATLAB's own shapes, so a vector is 1×n or n×1.

    A struct becomes a dictionary. A cell array, or an array of structs, becomes a flat list.
    """
    content = source if isinstance(source, bytes) else source.read()
    if content.startswith(SIGNATURE, _MAT_HEADER_BYTES):
        with open_hdf5(content, name) as file:
            return _Mat73(file, name).group(file)
    with _reporting_damage(name):
        # Version 4 has no header, and starts with a small number.
        return _read_mat4(content, name) if 0 in content[:4] else Mat5(content, name).variables()


@contextmanager
def open_hdf5(source: "bytes | IO[bytes] | h5py.Group", name: str) -> Iterator["h5py.Group"]:
    """A group whose links are safe to follow. Errors in reading it are reported as damage."""
    require("h5py", "hdf5", msg("Reading {name}", name=name))
    import h5py

    with _reporting_damage(name):
        source = io.BytesIO(source) if isinstance(source, bytes) else source
        group = source if isinstance(source, h5py.Group) else h5py.File(source)
        file, inside = group.file, (h5py.h5l.TYPE_HARD, h5py.h5l.TYPE_SOFT)
        # In the whole file, because a soft link may lead through any other link.
        if outside := file.id.links.visit(
            lambda path, link: None if link.type in inside else path, info=True
        ):
            _refuse_outside(name, outside.decode())
        yield group


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except DigitnetError:
        raise
    except Exception as error:  # a damaged file can raise anything
        raise DigitnetError(
            msg("{name} is damaged or incomplete. Copy or save it again.", name=name)
        ) from error


def _refuse_outside(name: str, path: str) -> NoReturn:
    raise DigitnetError(
        msg(
            "In {name}, {path!r} points to another file, which is never opened. "
            "Save all the arrays in one file.",
            name=name,
            path=path[:100],
        )
    )


class _Hdf5:
    def __init__(self, root: "h5py.Group", name: str) -> None:
        self.budget = Budget(name, root.file.id.get_filesize())
        self._groups: set[object] = set()

    def value(self, node: Any) -> object:
        return self.group(node) if hasattr(node, "keys") else self._plain(self.array(node), node.name)

    def group(self, group: "h5py.Group") -> dict[str, object]:
        self.budget.spend(0)
        if group.id in self._groups:  # links can form a circle, or double the work at every level
            raise DigitnetError(
                msg(
                    "In {name}, several links lead to the group {path!r}. Save it without links.",
                    name=self.budget.name,
                    path=group.name[:100],
                )
            )
        self._groups.add(group.id)
        return {key: self.value(group[key]) for key in group if key not in ("#refs#", "#subsystem#")}

    def array(self, dataset: "h5py.Dataset") -> Any:
        if dataset.is_virtual or dataset.external:
            _refuse_outside(self.budget.name, dataset.name)
        if dataset.shape is None:
            return np.zeros(0)
        # A chunk is unpacked whole, and may be larger than the array.
        self.budget.spend(max(dataset.size, math.prod(dataset.chunks or ())) * dataset.dtype.itemsize)
        return np.asarray(dataset[()])

    def _plain(self, values: Any, path: str) -> object:
        if values.dtype.names:
            return {column: self._plain(values[column], path) for column in values.dtype.names}
        if values.dtype.kind in "buif":
            return values.astype(values.dtype.newbyteorder("="), copy=False)
        if not all(isinstance(text, bytes) for text in values.flat):
            self.budget.refuse(path)
        self.budget.spend(4 * values.size * max(map(len, values.flat), default=0))
        texts = np.array([text.decode(errors="backslashreplace") for text in values.flat], str)
        return texts.reshape(values.shape) if values.ndim else texts.item()


class _Mat73(_Hdf5):
    """MATLAB writes the axes in reverse, and names each value's class in an attribute."""

    def value(self, node: Any) -> object:
        kind = np.asarray(node.attrs.get("MATLAB_class", "double"), str).item()
        if "MATLAB_sparse" in node.attrs:
            starts = self.array(node["jc"])
            rows, values = (self.array(node[key]) if key in node else starts[:0] for key in ("ir", "data"))
            return self.budget.dense(
                (int(node.attrs["MATLAB_sparse"]), len(starts) - 1), rows, starts, values
            )
        if node.attrs.get("MATLAB_empty"):
            return "" if kind == "char" else np.zeros((0, 0))
        if kind == "struct":
            fields: dict[str, Any] = self.group(node)
            if not fields or any("MATLAB_class" in node[key].attrs for key in fields):
                return fields
            # An array of structs is stored as one list for each field.
            return [dict(zip(fields, record, strict=True)) for record in zip(*fields.values(), strict=True)]
        if kind not in {"cell", "char", "logical", *_MATLAB_NUMBERS} or node.dtype.names:
            self.budget.refuse(node.name)
        values = self.array(node)
        if values.dtype.hasobject:
            return [self.value(node.file[reference]) for reference in values.flat]
        if kind == "char":
            return text_of(values.T)
        return values.T.astype(bool) if kind == "logical" else self._plain(values.T, node.name)


def _read_mat4(content: bytes, name: str) -> dict[str, object]:
    """Never compressed, so only a sparse matrix can be larger than the file."""
    require("scipy", "hdf5", msg("Reading {name}", name=name))
    from scipy.io import loadmat

    with warnings.catch_warnings(action="error", category=UserWarning):  # "data may be corrupt"
        variables: dict[str, Any] = loadmat(io.BytesIO(content))
    budget = Budget(name, len(content))
    for key, values in variables.items():
        budget.spend(math.prod(values.shape) * values.dtype.itemsize)
        if values.dtype.kind == "c":
            budget.refuse(key)
        if values.dtype.kind == "U":
            variables[key] = str(values[0]) if len(values) == 1 else np.strings.rstrip(values)
        else:
            dense = values.toarray() if hasattr(values, "toarray") else values
            variables[key] = dense.astype(dense.dtype.newbyteorder("="), copy=False)
    return variables
