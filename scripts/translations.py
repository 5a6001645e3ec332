"""Bring the Chinese catalogue up to date with the source, and compile it: python scripts/translations.py

It lists the messages that still need a translation. Fill those in, and run it again.
"""

import io
from collections.abc import Iterator
from pathlib import Path

from babel.messages import Catalog, extract, mofile, pofile

SOURCE = Path(__file__).parents[1] / "src" / "digitnet"
CATALOGUE = SOURCE / "locale" / "zh_CN" / "LC_MESSAGES" / "digitnet.po"

Key = str | tuple[str, str]  # a message, or its singular and plural

_READERS = {".py": "python", ".js": "javascript", ".html": "jinja2.ext:babel_extract"}
_CALLS = {"msg": None, "plural": (1, 2)}
_OPTIONS = {"template_string": "true", "parse_template_string": "true", "silent": "false"}
_OF_CLICK: tuple[Key, ...] = (  # it looks its own messages up in our catalogue
    "Usage:",
    "Options",
    "Commands",
    "Aborted!",
    "Error: {message}",
    "Missing argument",
    "Missing command.",
    "default: {default}",
    "No such option {name!r}.",
    "No such command {name!r}.",
    "Show this message and exit.",
    "Try '{command} {option}' for help.",
    "Invalid value for {param_hint}: {message}",
    "Option {name!r} does not take a value.",
    "{value!r} is not a valid {number_type}.",
    "{value} is not in the range {range}.",
    ("{value!r} is not {choice}.", "{value!r} is not one of {choices}."),
    ("Did you mean {possibility}?", "(Did you mean one of: {possibilities}?)"),
    ("Got unexpected extra argument ({args})", "Got unexpected extra arguments ({args})"),
    ("Option {name!r} requires an argument.", "Option {name!r} requires {nargs} arguments."),
)


def messages() -> Iterator[Key]:
    yield from _OF_CLICK
    for path in sorted(SOURCE.rglob("*")):
        if reader := _READERS.get(path.suffix):
            yield from (
                found[1] for found in extract.extract_from_file(reader, path, _CALLS, options=_OPTIONS)
            )


def read_catalogue() -> Catalog:
    return pofile.read_po(io.BytesIO(CATALOGUE.read_bytes()))


def main() -> None:
    catalogue, used = read_catalogue(), Catalog()
    for key in messages():
        used.add(key)
    used.creation_date = catalogue.creation_date
    catalogue.update(used, no_fuzzy_matching=True)
    with CATALOGUE.open("wb") as file:
        pofile.write_po(file, catalogue, width=0, no_location=True, sort_output=True, ignore_obsolete=True)
    with CATALOGUE.with_suffix(".mo").open("wb") as file:
        mofile.write_mo(file, catalogue)
    for message in catalogue:
        if not (message.string[0] if message.pluralizable else message.string):
            print("Needs a translation:", message.id)


if __name__ == "__main__":
    main()
