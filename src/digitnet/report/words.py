"""The report's words, in each language."""

import functools
import tomllib
from pathlib import Path
from typing import Any

from digitnet.errors import DigitnetError

_LANGUAGES = {"en": "en", "zh": "zh-CN", "zh-cn": "zh-CN"}


class Words:
    """`words("curves.loss")` looks a phrase up in wording/, and keywords fill its gaps."""

    def __init__(self, language: str) -> None:
        if (key := str(language).lower().replace("_", "-")) not in _LANGUAGES:
            raise DigitnetError(f"language must be en or zh; got {language!r}.")
        self.language = _LANGUAGES[key]
        self._tables = _read(self.language)

    def __call__(self, key: str, **values: object) -> str:
        table, name = key.split(".")
        return str(self._tables[table][name]).format(**values)

    def join(self, *sentences: str) -> str:
        """Chinese has no space between sentences. Empty ones are left out."""
        return (" " if self.language == "en" else "").join(filter(None, sentences))

    def get(self, key: str) -> str:
        """The phrase, or if there is none, the key's last part."""
        table, name = key.split(".", 1)
        return str(self._tables[table].get(name, name))


@functools.cache
def _read(language: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parent / "wording" / f"{language}.toml").read_text(encoding="utf-8"))
