"""Choosing the work folder, and keeping a second studio out of it."""

import contextlib
import hashlib
import itertools
import os
import sqlite3
from pathlib import Path

import platformdirs

from digitnet.errors import DigitnetError
from digitnet.files import PathLike, cache_folder, check_writable
from digitnet.language import msg

_USUAL_NAME = "studio-work"


class WorkFolder:
    """Two studios in one folder would write over each other's work, so the second takes `NAME-2`."""

    def __init__(self, wanted: PathLike | None) -> None:
        first = (_usual_folder() if wanted is None else Path(wanted)).resolve()
        others = (first.with_name(f"{first.name}-{number}") for number in itertools.count(2))
        self._held = contextlib.ExitStack()
        self.path = next(path for path in itertools.chain([first], others) if self._claim(path))
        self.name = _short(self.path)
        self.notes = []
        if self.path != first:
            self.notes = [
                msg(
                    "Another studio is using {first}, so this one keeps its work in {folder}. "
                    "To see that work again later, give this folder to --work.",
                    first=_short(first),
                    folder=self.name,
                )
            ]

    def release(self) -> None:
        self._held.close()

    def _claim(self, folder: Path) -> bool:
        """SQLite's lock works on every system and ends with its process, even in a crash."""
        lock = cache_folder("studio") / hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
        try:
            lock.parent.mkdir(parents=True, exist_ok=True)
            database = sqlite3.connect(lock, timeout=0, check_same_thread=False)
            self._held.callback(database.close)
            database.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except (OSError, sqlite3.Error) as error:  # a cache that takes no locks must not stop the studio
            return getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY
        return True


def _usual_folder() -> Path:
    """In the current folder, unless nothing can be written there, as in C:\\Windows\\System32."""
    here = Path(_USUAL_NAME)
    try:
        check_writable(here / "trial" if here.exists() else here)
    except DigitnetError:
        return platformdirs.user_data_path("digitnet", appauthor=False) / _USUAL_NAME
    return here


def _short(folder: Path) -> str:
    here = Path.cwd().resolve()
    return str(folder.relative_to(here) if folder.is_relative_to(here) else folder)
