"""Loading each format of data. The baseline reads the file with its usual library, and holds out a tenth."""

import io
import pickle
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path

import h5py
import numpy as np
import pandas
import scipy.io
from PIL import Image
from sklearn.model_selection import train_test_split

import digitnet
from benchmarks.wide.cases import Case, Work, make_data

Arrays = tuple[np.ndarray, np.ndarray]


def as_frame(images: np.ndarray, labels: np.ndarray) -> pandas.DataFrame:
    frame = pandas.DataFrame(images.reshape(len(images), -1)).add_prefix("像素")
    frame.insert(0, "标签", [f"第{label}类" for label in labels])
    return frame


def from_frame(frame: pandas.DataFrame) -> Arrays:
    return frame.iloc[:, 1:].to_numpy(np.uint8), pandas.factorize(frame.iloc[:, 0])[0]


def from_dictionary(arrays: dict) -> Arrays:
    return arrays["images"][:], arrays["labels"][:].ravel()


def write_hdf5(path: str, images: np.ndarray, labels: np.ndarray) -> None:
    with h5py.File(path, "w") as file:
        file.update(images=images, labels=labels)


def write_tar(path: str, images: np.ndarray, labels: np.ndarray) -> None:
    with tarfile.open(path, "w:gz") as archive:
        for number, (image, label) in enumerate(zip(images, labels, strict=True)):
            Image.fromarray(image).save(picture := io.BytesIO(), "PNG")
            member = tarfile.TarInfo(f"{label}/{number}.png")
            member.size = picture.tell()
            archive.addfile(member, io.BytesIO(picture.getvalue()))


def read_tar(path: str) -> Arrays:
    with tarfile.open(path) as archive:
        pairs = [(np.asarray(Image.open(archive.extractfile(m))), m.name.split("/")[0]) for m in archive]
    return tuple(map(np.array, zip(*pairs, strict=True)))


# File name: (title, the most pixels that it is given, writer, baseline's reader, what that imports)
FORMATS: dict[str, tuple[str, int, Callable[..., object], Callable[[str], Arrays], str]] = {
    "data.xlsx": (
        "Excel",
        250_000,
        lambda path, *arrays: as_frame(*arrays).to_excel(path, index=False),
        lambda path: from_frame(pandas.read_excel(path, engine="calamine")),
        "pandas",
    ),
    "data.csv": (
        "GBK CSV",
        10_000_000,
        lambda path, *arrays: as_frame(*arrays).to_csv(path, index=False, encoding="gbk"),
        lambda path: from_frame(pandas.read_csv(path, encoding="gbk")),
        "pandas",
    ),
    "data.tar.gz": ("PNGs in .tar.gz", 5_000_000, write_tar, read_tar, "PIL.Image"),
    "data.mat": (
        "MAT",
        50_000_000,
        lambda path, images, labels: scipy.io.savemat(path, {"images": images, "labels": labels}),
        lambda path: from_dictionary(scipy.io.loadmat(path)),
        "scipy.io",
    ),
    "data.h5": ("HDF5", 50_000_000, write_hdf5, lambda path: from_dictionary(h5py.File(path)), "h5py"),
    "data.pkl": (
        "pickle",
        50_000_000,
        lambda path, images, labels: Path(path).write_bytes(
            pickle.dumps({"images": images, "labels": labels})
        ),
        lambda path: from_dictionary(pickle.loads(Path(path).read_bytes())),
        "pickle",
    ),
}


def works(case: Case) -> Iterator[Work]:
    def work(path: str) -> Work:
        title, pixels, write, read, imports = FORMATS[path]
        return Work(
            f"`load_data`, {title}; `data`, {title}",
            lambda: digitnet.load_data(path),
            lambda: train_test_split(*read(path), test_size=0.1),
            f"data {path}",
            f"{imports}, sklearn.model_selection",
            lambda: write(path, *(array[: pixels // case.side**2] for array in make_data(case))),
        )

    return map(work, FORMATS)
