"""The files that people really have."""

import bz2
import gzip
import lzma
import pickle
import shutil
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import torch
from PIL import Image

from digitnet.data.loading import load_data, load_samples
from digitnet.errors import DigitnetError


def table(x, y):
    return pd.DataFrame(x.reshape(len(x), -1)).add_prefix("p").assign(标签=y)


def workbook(path, x, y):
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"notes": ["my digits"]}).to_excel(book, sheet_name="about", index=False)
        table(x, y).to_excel(book, sheet_name="digits", startrow=2, startcol=1, index=False)
    with zipfile.ZipFile(path, "a") as archive, archive.open("docProps/thumbnail.jpeg", "w") as file:
        Image.fromarray(x[0]).save(file, "JPEG")


def hdf5(path, x, y):
    with h5py.File(path, "w") as file:
        file["test/data"], file["test/target"] = x.reshape(len(x), -1) / 255, y


def named_files(write):
    def make(path, x, y):
        path.mkdir()
        for number in np.argsort(y, kind="stable"):
            write(path / f"{y[number]}_{number}", x[number])

    return make


def tar(path, x, y):
    named_files(lambda name, image: Image.fromarray(image).save(f"{name}.png"))(path.with_name("inner"), x, y)
    shutil.make_archive(path.with_name("a"), "gztar", path.with_name("inner"))


def stacks(path, x, y):
    for label in np.unique(y):
        (path / str(label)).mkdir(parents=True)
        first, *rest = map(Image.fromarray, x[y == label])
        first.save(path / str(label) / "all.tif", save_all=True, append_images=rest)


WRITERS = {
    "a.xlsx": workbook,
    "a.mat": lambda path, x, y: scipy.io.savemat(path, {"X": x.reshape(len(x), -1) / 255, "y": y[:, None]}),
    "columns.mat": lambda path, x, y: scipy.io.savemat(path, {"data": x.reshape(len(x), -1).T, "label": y}),
    "reshaped.mat": lambda path, x, y: scipy.io.savemat(
        path, {"X": x.reshape(len(x), -1, order="F"), "y": y}
    ),
    "pages.mat": lambda path, x, y: scipy.io.savemat(path, {"images": np.moveaxis(x, 0, 2), "labels": y}),
    "a.h5": hdf5,
    "mnist.pkl.gz": lambda path, x, y: path.write_bytes(gzip.compress(pickle.dumps([(x / 255, y)] * 3, 2))),
    "a.pkl": lambda path, x, y: path.write_bytes(pickle.dumps({"test_img": x, "test_label": y.tolist()})),
    "a.csv.bz2": lambda path, x, y: path.write_bytes(bz2.compress(table(x, y).to_csv().encode("gbk"))),
    "a.csv.xz": lambda path, x, y: path.write_bytes(lzma.compress(table(x, y).to_csv().encode(), preset=0)),
    "a.tar.gz": tar,
    "bitmaps": named_files(lambda name, image: np.savetxt(f"{name}.txt", image // 255, "%d", "")),
    "stacks": stacks,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_gives_what_was_put_in(folder, digits, model_of, name):
    images, labels = (digits[0][:24] > 127) * np.uint8(255), digits[1][:24]
    WRITERS[name](folder / name, images, labels)
    split = load_samples(folder / name, model_of()).split
    found, wanted = np.c_[split.labels, split.images], np.c_[labels, images.reshape(24, -1)]
    assert split.images.dtype == np.uint8 and sorted(found.tolist()) == sorted(wanted.tolist())


def test_nested_dictionaries_and_open_hdf5_files(folder, digits):
    x, y = digits
    nested = {"train": {"images": x[:90], "labels": y[:90]}, "test": {"images": x[90:], "labels": y[90:]}}
    with h5py.File(folder / "a.h5", "w") as file:
        file.update({f"{split}/{key}": array for split in nested for key, array in nested[split].items()})
        for source in (nested, file, {"train": (x[:90], y[:90]), "test": (x[90:], y[90:])}):
            assert np.array_equal(load_data(source).test.images, x[90:].reshape(30, -1))


def test_one_picture_in_a_folder_and_a_sheet_of_tiles(folder, digits, model_of):
    images = digits[0][:6]
    Image.fromarray(np.block([list(images[:3]), list(images[3:])])).save(folder / "sheet.png")
    assert len(load_samples(folder, model_of()).split) == 1
    assert np.array_equal(load_samples(folder, model_of(), shape="28x28").split.images, images.reshape(6, -1))


def test_chinese_names_in_a_zip_from_windows(folder, digits):
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        for number, image in enumerate(digits[0][:6]):
            with archive.open(f"{'AB'[number % 2] * 8}/{number}.png", "w") as file:
                Image.fromarray(image).save(file, "PNG")
    content = (folder / "a.zip").read_bytes()
    for letter, name in ((b"A", "手写数字"), (b"B", "其他符号")):
        content = content.replace(letter * 8 + b"/", name.encode("gbk") + b"/")
    (folder / "a.zip").write_bytes(content)
    assert set(load_data(folder / "a.zip").classes) == {"手写数字", "其他符号"}


@pytest.mark.parametrize(
    ("name", "content", "title"),
    [
        ("a.txt", b"5 153:3 154:18 155:18\n0 128:51 129:159\n", "LIBSVM"),
        ("a.arff", b"% digits\n@RELATION digits\n@attribute p1 numeric\n", "ARFF"),
        ("a.csv", b"<!DOCTYPE html><html>Sign in</html>", "HTML"),
        ("a.npz", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("a.json", b'{"images": [[0, 1]]}', "JSON"),
        ("a.7z", b"7z\xbc\xaf\x27\x1c", "7-Zip"),
        ("a.tfrecord", b"\x4a\x03\0\0\0\0\0\0\x11\x22", "TFRECORD"),
        ("a.pt", None, "PyTorch"),
    ],
)
def test_another_format_is_named(folder, name, content, title):
    (folder / name).write_bytes(content) if content else torch.save(torch.zeros(3), folder / name)
    with pytest.raises(DigitnetError, match=f"cannot read as data \\({title}"):
        load_data(folder / name)


def test_a_pickle_cannot_name_other_files_to_read(folder, digits):
    Image.fromarray(digits[0][0]).save(folder / "private.png")
    (folder / "a.pkl").write_bytes(
        pickle.dumps({"images": [str(folder / "private.png")] * 2, "labels": [0, 1]})
    )
    with pytest.raises(DigitnetError, match="no samples"):
        load_data(folder / "a.pkl")
