"""Whatever the bytes: the right answer or a clear error, and nothing past the limits."""

import contextlib
import gzip
import io
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from digitnet.data import limits
from digitnet.data.decode.binary import read_idx
from digitnet.data.find.entries import Entry
from digitnet.data.loading import load_data
from digitnet.data.summary import summarise_data
from digitnet.errors import DigitnetError

quick = settings(max_examples=50, derandomize=True, deadline=None, database=None)
idx_arrays = arrays(
    st.sampled_from(["u1", "i1", "i2", "i4", "f4", "f8"]), array_shapes(max_dims=4, max_side=4)
)
edits = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 6), st.binary(max_size=4)), min_size=1, max_size=3)
typos = st.sampled_from(["", ",", ";", " ", "\n", '"', "\t", "-", ".", "e99", "x", "nan", "٣", "\r", "label"])
text_edits = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 40), typos.map(str.encode)), min_size=1, max_size=4
)
PIXELS = np.random.default_rng(0).integers(0, 256, (30, 16), np.uint8)
LABELS = np.arange(30) % 3
ROWS = np.c_[LABELS, PIXELS].astype(str).tolist()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("损坏") / "sample"


def edited(content, changes):
    for place, cut, insert in changes:
        start = int(place * len(content))
        content = content[:start] + insert + content[start + cut :]
    return content


def load_or_refuse(path, content, **options):
    path.write_bytes(content)
    with contextlib.suppress(DigitnetError):
        dataset = load_data(path, **options)
        for split in (dataset.train, dataset.test):
            assert np.isfinite(split.images).all()
            assert split.images.shape == (len(split.labels), np.prod(dataset.shape))
            assert np.isin(split.labels, range(len(dataset.classes))).all()


@quick
@given(idx_arrays, st.booleans(), st.floats(0, 1, exclude_max=True))
def test_idx_is_read_exactly_and_refused_when_cut(path, idx_bytes, values, zipped, share):
    content = gzip.compress(idx_bytes(values)) if zipped else idx_bytes(values)
    path.write_bytes(content)
    found = read_idx(Entry.of(path))
    assert (found.dtype, found.shape, found.tobytes()) == (values.dtype, values.shape, values.tobytes())
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(DigitnetError, match="sample"):
        read_idx(Entry.of(path))


@quick
@given(idx_arrays, st.just([]) | edits)
def test_any_idx_loads_or_is_refused(path, idx_bytes, values, changes):
    load_or_refuse(path, edited(idx_bytes(values), changes), labels=np.arange(len(values)) % 2)


@quick
@given(
    arrays(np.uint8, st.tuples(st.integers(2, 40), st.just(16))),
    st.sampled_from([",", ";", "\t", " ", "|"]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.booleans(),
    st.booleans(),
)
def test_any_dialect_is_read_exactly(path, pixels, delimiter, end, header, last):
    rows = [["label", *(f"p{n}" for n in range(16))]] * header + [
        [n % 2, *row] for n, row in enumerate(pixels)
    ]
    path.write_bytes(end.join(delimiter.join(map(str, row[last:] + row[:last])) for row in rows).encode())
    options = {
        "labels": None if header else "last" if last else "first",
        "pixel_range": "0,255",
        "style": "raw",
    }
    dataset = summarise_data(path, **options).dataset
    assert np.array_equal(dataset.train.images, pixels)
    assert dataset.train.labels.tolist() == [n % 2 for n in range(len(pixels))]


@quick
@given(text_edits, st.booleans(), st.integers(1, 30))
def test_any_table_loads_or_is_refused(path, changes, header, count):
    rows = [["label", *(f"p{n}" for n in range(16))]] * header + np.c_[LABELS, PIXELS][:count].tolist()
    load_or_refuse(path, edited("\n".join(",".join(map(str, row)) for row in rows).encode(), changes))


@quick
@given(edits, st.sampled_from(["npy", "npz", "parquet", "tar", "xlsx"]), st.booleans())
def test_any_damaged_container_loads_or_is_refused(path, changes, kind, same_length):
    file = io.BytesIO()
    if kind == "parquet":
        pyarrow.parquet.write_table(pa.table({"pixels": PIXELS.tolist(), "label": LABELS}), file)
    elif kind == "tar":
        with tarfile.open(fileobj=file, mode="w", format=tarfile.USTAR_FORMAT) as archive:
            member, content = tarfile.TarInfo("a.csv"), "\n".join(map(",".join, ROWS)).encode()
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
        file = io.BytesIO(file.getvalue().rstrip(b"\0") + bytes(1024))
    elif kind == "xlsx":
        with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(ROWS):
                sheet.write_row(number, 0, row)
    else:
        np.save(file, PIXELS) if kind == "npy" else np.savez_compressed(file, x=PIXELS, y=LABELS)
    changes = [(place, len(new) if same_length else cut, new) for place, cut, new in changes]
    load_or_refuse(path, edited(file.getvalue(), changes), labels=LABELS if kind == "npy" else None)


def test_a_header_past_the_limit_is_refused_unread(path):
    path.write_bytes(b"\0\0\x08\x03" + b"\x7f\xff\xff\xff" * 3)
    with pytest.raises(DigitnetError, match="the limit is 4,000,000,000"):
        load_data(path)


def test_files_that_unzip_too_far_are_refused(path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 2**20)
    content = b"\0\0\x08\x03" + (300).to_bytes(4, "big") * 3 + bytes(300**3)
    path.write_bytes(gzip.compress(content))
    with pytest.raises(DigitnetError, match="over 500 times"):
        load_data(path)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("images.idx", content)
    with pytest.raises(DigitnetError, match="over 500 times"):
        load_data(path)


def test_a_file_past_the_size_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 100)
    path.write_bytes(bytes(101))
    with pytest.raises(DigitnetError, match="the limit is"):
        load_data(path)


def test_pickled_arrays_are_never_opened(tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    np.savez(tmp_path / "a.npz", x=PIXELS, y=np.array([Touch()] * 30))
    with pytest.raises(DigitnetError, match="pickled"):
        load_data(tmp_path / "a.npz")
    assert not (tmp_path / "ran").exists()
