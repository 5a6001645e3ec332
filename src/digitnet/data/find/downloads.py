"""The sets that are fetched by name: once, from the first mirror that gives the right bytes."""

import logging
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from digitnet.data.find.entries import Entry
from digitnet.data.find.sources import SplitFiles, Splits
from digitnet.errors import DigitnetError
from digitnet.files import cache_folder
from digitnet.language import msg

TIMEOUT_SECONDS = 15.0  # of silence from a mirror
MAX_DOWNLOAD_BYTES = 64 * 2**20  # the largest file has 26 MB
FILES = {
    "train": ("train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz"),
    "test": ("t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz"),
}


@dataclass(frozen=True)
class Download:
    about: str
    mirrors: tuple[str, ...]
    hashes: tuple[str, ...]  # SHA-256, in the order of FILES


DOWNLOADS = {
    "fashion-mnist": Download(
        msg(
            "Fashion-MNIST, by Zalando Research (MIT licence): 0 T-shirt, 1 trousers, 2 pullover, 3 dress, "
            "4 coat, 5 sandal, 6 shirt, 7 sneaker, 8 bag, 9 ankle boot."
        ),
        (
            "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
            "https://dataset.bj.bcebos.com/fashion_mnist/",
            "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        ),
        (
            "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
            "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
            "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
            "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
        ),
    ),
    "kmnist": Download(
        msg("KMNIST, by the Center for Open Data in the Humanities (CC BY-SA 4.0): ten cursive hiragana."),
        ("https://codh.rois.ac.jp/kmnist/dataset/kmnist/", "http://codh.rois.ac.jp/kmnist/dataset/kmnist/"),
        (
            "51467d22d8cc72929e2a028a0428f2086b092bb31cfb79c69cc0a90ce135fde4",
            "e38f9ebcd0f3ebcdec7fc8eabdcdaef93bb0df8ea12bee65224341c8183d8e17",
            "edd7a857845ad6bb1d0ba43fe7e794d164fe2dce499a1694695a792adfac43c5",
            "20bb9a0ef54c7db3efc55a92eef5582c109615df22683c380526788f98e42a1c",
        ),
    ),
}


def download(name: str, mirror: str | None, *, train: bool) -> Splits:
    """Without `train`, only the test split is fetched."""
    mirrors = [*([mirror.rstrip("/") + "/"] if mirror else []), *DOWNLOADS[name].mirrors]
    splits = {}
    for split in FILES if train else ["test"]:
        images, labels = (Entry.of(_fetch(name, file, mirrors)) for file in FILES[split])
        splits[split] = SplitFiles(name, (images,), (labels,), notes=(DOWNLOADS[name].about,))
    return splits


def _fetch(name: str, file: str, mirrors: list[str]) -> Path:
    """pooch checks the hash before it renames a download, and fetches a damaged file again.

    A mirror that fails moves to the end of `mirrors`, so that it does not delay the next file.
    """
    import pooch

    folder, files = cache_folder("data") / name, [*FILES["train"], *FILES["test"]]
    known_hash = "sha256:" + DOWNLOADS[name].hashes[files.index(file)]
    pooch.get_logger().setLevel(logging.WARNING)
    failures = ""
    for mirror in list(mirrors):
        try:
            return Path(pooch.retrieve(mirror + file, known_hash, file, folder, downloader=_download))
        except (OSError, ValueError) as error:  # the errors of requests are OSErrors
            failures = msg(
                "{earlier}\n  {mirror}: {cause}", earlier=failures, mirror=mirror, cause=_cause(error)
            )
            mirrors.append(mirrors.pop(mirrors.index(mirror)))
    raise DigitnetError(
        msg(
            "{file} of {name} could not be downloaded:{failures}\nName another address with --mirror, or "
            "download {files} yourself and put them in {folder}, or in any folder that you then give to "
            "--data.",
            file=file,
            name=name,
            failures=failures,
            files=", ".join(files),
            folder=folder,
        )
    )


def _download(url: str, target: str, fetcher: Any) -> None:
    import pooch
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    columns = (*Progress.get_default_columns()[:2], DownloadColumn())
    with Progress(*columns, console=Console(stderr=True), transient=sys.stderr.isatty()) as progress:
        task = progress.add_task(url.rpartition("/")[2], total=None)
        bar = _Bar(lambda done, total: progress.update(task, completed=done, total=total or None))
        pooch.HTTPDownloader(progressbar=bar, chunk_size=2**16, timeout=TIMEOUT_SECONDS)(url, target, fetcher)


@dataclass
class _Bar:
    """What pooch asks of a progress bar. It also ends a download that is too large to be the right one."""

    show: Callable[[int, int], None]
    total: int = 0
    done: int = 0

    def update(self, count: int) -> None:
        self.done += count
        if self.done > MAX_DOWNLOAD_BYTES:
            raise OSError("it sent far too much")
        self.show(self.done, self.total)

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        pass


def _cause(error: Exception) -> str:
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP {response.status_code}"
    if "hash" in str(error):
        return msg("what it sent is not the file (its hash differs)")
    if "timed out" in str(error):
        return msg("no answer in time")
    return msg("the connection failed") if "Connection" in repr(error) else str(error)
