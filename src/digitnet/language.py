"""Text for people, in English or Simplified Chinese.

`msg` makes a string that is English, so JSON and CSV never change with the language.
It remembers how it was made, and `translate` says it again where a person reads it.
"""

import gettext
import locale
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, Self

Language = Literal["en", "zh"]

_DOMAIN, _FOLDER = "digitnet", Path(__file__).with_name("locale")
_chosen: ContextVar[Language | None] = ContextVar("language", default=None)


class Message(str):
    """English text that can be translated. Adding to it, or an f-string, gives plain English."""

    render: Callable[[Language], str]

    def __new__(cls, render: Callable[[Language], str]) -> Self:
        message = super().__new__(cls, render("en"))
        message.render = render
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        return Message, (self.render,)


def msg(template: str, /, **values: object) -> Message:
    """`msg("{path} is empty.", path=path)`. The template is a literal; a value may be a message."""
    return Message(partial(_fill, template, None, values))


def plural(one: str, many: str, /, count: int, **values: object) -> Message:
    """`plural("{count} image", "{count:,} images", count)`."""
    return Message(partial(_fill, one, many, {"count": count, **values}))


def sentences(*parts: str) -> Message:
    """One after another, without the empty ones."""
    return Message(partial(_join, parts, {"en": " ", "zh": ""}))


def listing(parts: Iterable[str], most: int | None = None) -> Message:
    """With commas. Those after the first `most` are only counted."""
    parts = tuple(parts)
    shown = Message(partial(_join, parts[:most], {"en": ", ", "zh": "、"}))
    more = len(parts) - len(parts[:most])
    return msg("{shown} and {more:,} more", shown=shown, more=more) if more else shown


def translate(text: str, language: Language | None = None) -> str:
    """A message in the reader's language. Any other text, such as a user's, stays as it is."""
    return text.render(language or current_language()) if isinstance(text, Message) else text


def current_language() -> Language:
    if chosen := _chosen.get():
        return chosen
    names = map(os.environ.get, ("DIGITNET_LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))
    name = next(filter(None, names), None) or locale.getlocale()[0] or ""
    return "zh" if name.lower().startswith(("zh", "chinese")) else "en"  # Windows spells it out


@contextmanager
def speaking(language: Language) -> Iterator[None]:
    """For one report, or one request to the studio."""
    token = _chosen.set(language)
    try:
        yield
    finally:
        _chosen.reset(token)


@cache
def catalogue(language: Language) -> gettext.NullTranslations:
    return (
        gettext.translation(_DOMAIN, _FOLDER, ["zh_CN"]) if language == "zh" else gettext.NullTranslations()
    )


def share_catalogue() -> None:
    """Let click, which asks gettext for its own messages, find them here. It is for a whole process."""
    gettext.bindtextdomain(gettext.textdomain(_DOMAIN), _FOLDER)
    os.environ["LANGUAGE"] = "zh_CN" if current_language() == "zh" else "en"


def _fill(one: str, many: str | None, values: dict[str, Any], language: Language) -> str:
    words = catalogue(language)
    template = words.gettext(one) if many is None else words.ngettext(one, many, values["count"])
    return template.format_map({name: translate(value, language) for name, value in values.items()})


def _join(parts: tuple[str, ...], separators: dict[Language, str], language: Language) -> str:
    return separators[language].join(translate(part, language) for part in parts if part)
