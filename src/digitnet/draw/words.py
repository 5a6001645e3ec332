"""The pages' text. Templates and scripts both call `msg`, with the English as the key."""

import json
import re
from functools import cache
from pathlib import Path

import jinja2

from digitnet.language import Language, catalogue, current_language, msg, translate

HOME = Path(__file__).parent
LANGUAGE_TAGS: dict[Language, str] = {"en": "en", "zh": "zh-CN"}

_STRING = r'\s*("(?:[^"\\]|\\.)*")'
_CALL = re.compile(rf"\b(?:msg\({_STRING}|plural\({_STRING},{_STRING})")


@cache
def templates(*folders: Path) -> jinja2.Environment:
    """Those of these folders and of the Draw page. They are filled in the current language."""
    loader = jinja2.FileSystemLoader([*folders, HOME / "templates"])
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.globals |= {"msg": msg, "language": lambda: LANGUAGE_TAGS[current_language()]}
    environment.finalize = lambda value: translate(value) if isinstance(value, str) else value
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment


@cache
def script_words(language: Language, *folders: Path) -> dict[str, str]:
    """The translations that the scripts in these folders and of the Draw page ask for."""
    known, words = catalogue(language), {}
    for script in (path for folder in (*folders, HOME) for path in sorted(folder.rglob("*.js"))):
        for found in _CALL.finditer(script.read_text("utf-8")):
            texts = [json.loads(text) for text in found.groups() if text]
            for count, text in enumerate(texts, 1):
                said = known.gettext(text) if len(texts) == 1 else known.ngettext(texts[0], texts[1], count)
                if said != text:
                    words[text] = said
    return words
