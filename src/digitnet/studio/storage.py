"""The work folder. A run, or a file that was read, has a numbered folder in it with a record in JSON."""

import logging
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from digitnet.draw.words import LANGUAGE_TAGS
from digitnet.errors import DigitnetError
from digitnet.files import write_atomically
from digitnet.language import Language, msg, translate
from digitnet.shell import printable

Translations = dict[Language, str]  # a message that outlasts the process, to be shown in either language


class ShelfRecord(BaseModel):
    number: int
    removed: bool = False  # this can be undone until the studio ends


_Model = TypeVar("_Model", bound=BaseModel)
_Record = TypeVar("_Record", bound=ShelfRecord)


def translations(message: str) -> Translations:
    return {language: printable(translate(message, language)) for language in LANGUAGE_TAGS}


def save_json(path: Path, content: BaseModel) -> None:
    write_atomically(path, content.model_dump_json().encode())


def load_json(path: Path, kind: type[_Model]) -> _Model | None:
    """None if the file is missing or damaged."""
    try:
        return kind.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValidationError):
        logging.getLogger(__name__).warning(translate(msg("{path} is damaged, and is left out.", path=path)))
        return None


class Shelf:
    """The numbered folders in one folder, which is made when it is first needed."""

    def __init__(self, home: Path) -> None:
        self._home = home

    def folder(self, record: ShelfRecord) -> Path:
        return self._home / str(record.number)

    def new_number(self) -> int:
        """Makes its folder, which other users cannot open and Git leaves out."""
        try:
            folder = self._home / str(number := max(self._numbers(), default=0) + 1)
            folder.mkdir(mode=0o700, parents=True)
            (folder / ".gitignore").write_bytes(b"*\n")
        except OSError as error:
            raise DigitnetError(
                msg(
                    "The studio cannot keep its work in {folder}: {reason}. "
                    "Start it in another folder, or with --work FOLDER.",
                    folder=self._home.parent,
                    reason=error.strerror,
                )
            ) from error
        return number

    def save(self, record: ShelfRecord) -> None:
        save_json(self.folder(record) / "record.json", record)

    def records(self, kind: type[_Record]) -> Iterator[_Record]:
        for number in self._numbers():
            record = load_json(self._home / str(number) / "record.json", kind)
            if record and record.number == number:
                yield record

    def delete_removed(self) -> None:
        for record in self.records(ShelfRecord):
            if record.removed:
                shutil.rmtree(self.folder(record), ignore_errors=True)

    def _numbers(self) -> list[int]:
        return sorted(int(path.name) for path in self._home.glob("*") if path.name.isdecimal())
