"""Pickles, HDF5 and MATLAB files: what they hold is read exactly, and hostile ones cost little."""

import contextlib
import io
import os
import pickle
import struct
import subprocess
import sys
import zlib
from collections import OrderedDict
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse

from digitnet.data.decode.hdf5 import read_hdf5, read_mat
from digitnet.data.decode.pickles import read_pickle
from digitnet.errors import DigitnetError

CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
SPARSE = np.array([[0, 2.5, 0, 0], [1, 0, 0, 0], [0, 3, 0, 4]])


def hdf5(fill, **options):
    content = io.BytesIO()
    with h5py.File(content, "w", **options) as file:
        fill(file)
    return content.getvalue()


def mat(variables, **options):
    content = io.BytesIO()
    scipy.io.savemat(content, variables, **options)
    return content.getvalue()


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize("core", [b"numpy._core", b"numpy.core"])
def test_pickles_of_every_protocol(protocol, core):
    arrays = [CUBE, CUBE.T, CUBE.transpose(1, 0, 2), CUBE[:, ::2], CUBE.astype(">i2"), CUBE > 3, CUBE[:0]]
    arrays += [np.array(["七", "seven"]), np.array([b"ab", b"c"])]
    held = {b"data": arrays, "more": OrderedDict(a=(1, 2.5, None, b"text")), np.int64(3): np.float32(0.5)}
    content = pickle.dumps(held, protocol)
    if protocol < 4:  # later ones count the name's letters
        content = content.replace(b"numpy._core", core)
    read = read_pickle(content, "p")
    np.testing.assert_equal(read, {"data": arrays, "more": {"a": (1, 2.5, None, "text")}, 3: 0.5})
    assert [array.dtype for array in read["data"]] == [array.dtype.newbyteorder("=") for array in arrays]


@pytest.mark.parametrize("values", [b"S'\\x00\\x80\\xff'\n", b"U\x03\x00\x80\xff"])
def test_a_pickle_of_python_2(values):
    content = (
        b"(dS'data'\ncnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\ntR(I1\n(L3L\nt"
        b"cnumpy\ndtype\n(S'u1'\nI0\nI1\ntR(I3\nS'|'\nNNNI-1\nI-1\nI0\ntbI00\n" + values + b"tbs"
        b"S'ordered'\nccollections\nOrderedDict\n((l(lS'a'\naI1\naatRs."
    )
    np.testing.assert_equal(read_pickle(content, "p"), {"data": [0, 128, 255], "ordered": {"a": 1}})


def test_a_pickle_runs_no_code(tmp_path):
    class Hostile:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(DigitnetError, match=r"\.mkdir"):
        read_pickle(pickle.dumps([CUBE, Hostile()]), "p")
    assert not (tmp_path / "ran").exists()
    with pytest.raises(DigitnetError, match="array of objects"):
        read_pickle(pickle.dumps(np.array([1, None])), "p")


def test_hdf5_groups_text_and_tables():
    def fill(file):
        file.create_dataset("train/images", data=CUBE.astype(">f4"), compression="gzip")
        file["train/labels"], file["title"], file["alias"] = ["七", "b"], "digits", h5py.SoftLink("/title")
        file["table"] = np.array([(1, b"a")], [("id", "i4"), ("name", "S3")])

    content = hdf5(fill)
    train = {"images": CUBE, "labels": ["七", "b"]}
    expected = {"train": train, "title": "digits", "alias": "digits", "table": {"id": [1], "name": ["a"]}}
    np.testing.assert_equal(read_hdf5(content, "h"), expected)
    np.testing.assert_equal(read_hdf5(h5py.File(io.BytesIO(content))["train"], "h"), train)


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_hdf5_opens_no_other_file(way, tmp_path):
    other = tmp_path / "other.h5"
    other.write_bytes(hdf5(lambda file: file.create_dataset("x", data=np.ones(4))))
    with h5py.File(tmp_path / "main.h5", "w") as file:
        if way == "link":
            file["a"], file["b"] = h5py.SoftLink("/b/x"), h5py.ExternalLink(other, "/")
        elif way == "storage":
            file.create_dataset("a", (4,), "u1", external=[(other, 0, 4)])
        else:
            layout = h5py.VirtualLayout((4,), "f8")
            layout[:] = h5py.VirtualSource(other, "x", (4,))
            file.create_virtual_dataset("a", layout)
        with pytest.raises(DigitnetError, match="another file"):
            read_hdf5(file, "h")


def mat_73(file):
    def put(group, name, values, kind):
        group.create_dataset(name, data=np.asarray(values).T).attrs["MATLAB_class"] = np.bytes_(kind)
        return group[name].ref

    put(file, "x", CUBE[0], "single")
    put(file, "title", np.array([[104, 105]], "u2"), "char")
    file.create_group("net").attrs["MATLAB_class"] = np.bytes_("struct")
    put(file["net"], "cube", CUBE, "single")
    cells = [put(file.require_group("#refs#"), f"{i}", CUBE[i], "single") for i in range(2)]
    put(file, "cells", np.array([cells], h5py.ref_dtype), "cell")
    sparse, group = scipy.sparse.csc_array(SPARSE), file.create_group("sparse")
    group.attrs["MATLAB_sparse"] = 3
    group["data"], group["ir"], group["jc"] = sparse.data, sparse.indices, sparse.indptr


@pytest.mark.parametrize("version", ["4", "5", "7", "7.3"])
def test_every_version_of_mat_gives_the_same(version):
    expected = {"x": CUBE[0], "title": "hi", "sparse": SPARSE}
    saved = expected | {"sparse": scipy.sparse.csc_array(SPARSE)}
    if version != "4":
        expected |= {"net": {"cube": CUBE}, "cells": [CUBE[0], CUBE[1]]}
        saved |= {"net": {"cube": CUBE}, "cells": np.fromiter(CUBE, object)}
    if version == "7.3":
        content = hdf5(mat_73, userblock_size=512)
    else:
        content = mat(saved, format=min(version, "5"), do_compression=version == "7")
    np.testing.assert_equal(read_mat(content, "m"), expected)


def test_files_that_matlab_wrote_are_read_as_scipy_reads_them():
    folder = Path(scipy.io.matlab.__file__).parent / "tests" / "data"
    paths = [
        path for kind in ("3dmatrix", "matrix", "sparse", "minus") for path in folder.glob(f"test{kind}_*")
    ]
    assert len(paths) > 10  # of both byte orders
    for path in paths:
        ((name, values),) = read_mat(path.read_bytes(), path.name).items()
        expected = scipy.io.loadmat(path)[name]
        np.testing.assert_equal(values, expected.toarray() if scipy.sparse.issparse(expected) else expected)


@pytest.mark.parametrize(
    ("read", "content"),
    [
        (read_pickle, pickle.dumps({"a": [CUBE, "b"]})),
        (read_mat, mat({"a": {"b": CUBE, "c": "text"}, "s": scipy.sparse.csc_array(SPARSE)})),
        (read_mat, mat({"a": CUBE[0]}, format="4")),
        (read_hdf5, hdf5(lambda file: file.create_dataset("a/b", data=CUBE))),
    ],
    ids=["pickle", "mat 5", "mat 4", "hdf5"],
)
def test_damage_gives_our_error_and_no_other(read, content):
    with pytest.raises(DigitnetError, match="damaged"):
        read(content[:-9], "f")
    random = np.random.default_rng(0)
    for _ in range(200):
        damaged = bytearray(content)
        damaged[random.integers(len(content))] = random.integers(256)
        with contextlib.suppress(DigitnetError):
            read(bytes(damaged), "f")


UNDER_A_CAP = """
import resource, sys
from pathlib import Path
import h5py, scipy.io
from digitnet.data.decode import hdf5, pickles
from digitnet.errors import DigitnetError

used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 100 * 2**20,) * 2)
readers = {".pkl": pickles.read_pickle, ".h5": hdf5.read_hdf5, ".mat": hdf5.read_mat}
for path in Path(sys.argv[1]).iterdir():
    try:
        readers[path.suffix](path.read_bytes(), path.name)
    except DigitnetError as error:
        assert not isinstance(error.__cause__, MemoryError), path.name
        print(path.name)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory through /proc and rlimit")
def test_small_files_that_claim_much_are_refused_in_little_memory(tmp_path):
    huge, doubling = struct.pack("<Q", 2**33), b"2\x86" * 60  # DUP, TUPLE2
    zeros = zlib.compress(bytes(2**26))
    wide = scipy.sparse.csc_array(([1.0], ([0], [0])), (10**6, 1000))
    files = {
        "bytes.pkl": b"\x80\x05\x8e" + huge + b".",
        "bytearray.pkl": b"\x80\x05\x96" + huge + b".",
        "frame.pkl": b"\x80\x05\x95" + huge + b".",
        "memo.pkl": b"\x80\x02Nr\xff\xff\xff\x7f",
        "shape.pkl": pickle.dumps(np.zeros(70_000, "u1"), 3).replace(b"Jp\x11\x01\0", b"J\xff\xff\xff\x7f"),
        "shared.pkl": b"N" + doubling + b".",
        "shared-key.pkl": b"}N" + doubling + b"Ns.",
        "shared-array.pkl": pickle.dumps([np.zeros(1000)] * 10_000),
        "deep.pkl": b"N" + b"\x85" * 100_000 + b".",
        "circle.pkl": b"]2a.",
        "unwritten.h5": hdf5(lambda file: file.create_dataset("a", (10**9,), "u1", chunks=(1000,))),
        "many.h5": hdf5(lambda file: [file.create_dataset(f"{i}", (10**7,), "u1") for i in range(30)]),
        "circle.h5": hdf5(lambda file: file.update(a=file["/"])),
        "zeros.mat": mat({}) + (struct.pack("<II", 15, len(zeros)) + zeros),
        "sparse.mat": mat({"a": wide}),
        "sparse-4.mat": mat({"a": wide}, format="4"),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    done = subprocess.run([sys.executable, "-c", UNDER_A_CAP, tmp_path], capture_output=True, text=True)
    assert sorted(done.stdout.split()) == sorted(files), done.stderr
