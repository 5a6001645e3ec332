"""The Draw page as one file that needs no server and no network."""

import base64
import hashlib
import re

from digitnet.data.dataset import Split
from digitnet.draw.description import check_drawable, describe
from digitnet.draw.words import HOME, LANGUAGE_TAGS, script_words, templates
from digitnet.language import Language, speaking
from digitnet.network.trained import Trained
from digitnet.shell import printable

MAX_FILE_PARAMETERS = 10_000_000  # a file of 54 MB, which holds the `committee` recipe

_STATIC = HOME / "static"
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(.+)";\n', re.MULTILINE)


def draw_page(
    model: Trained, name: str, *, examples: Split | None = None, language: Language | None = None
) -> str:
    """The whole HTML, in both languages. It opens in `language`, or else in the browser's.

    Up to 1,600 of `examples` are copied into it. Without them, a model that learnt from MNIST gets MNIST's.
    """
    check_drawable(model, MAX_FILE_PARAMETERS)
    name, bodies = printable(name), {}
    for each, tag in LANGUAGE_TAGS.items():
        with speaking(each):
            bodies[tag] = templates().get_template("body.html").render(name=name)
    script = _joined_modules("offline.js", set())
    return (
        templates()
        .get_template("offline.html")
        .render(
            name=name,
            bodies=bodies,
            icon=base64.b64encode((_STATIC / "icon.svg").read_bytes()).decode(),
            styles="".join((_STATIC / sheet).read_text("utf-8") for sheet in ("page.css", "draw.css")),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            facts={
                "language": language and LANGUAGE_TAGS[language],
                "words": {tag: script_words(each) for each, tag in LANGUAGE_TAGS.items()},
                "model": describe(model, examples),
            },
        )
    )


def _joined_modules(name: str, included: set[str]) -> str:
    """A module, with each module that it imports in the place of the import. So they share their names."""
    if name in included:
        return ""
    included.add(name)
    source = re.sub(r"^export ", "", (_STATIC / name).read_text("utf-8"), flags=re.MULTILINE)
    return _IMPORT.sub(lambda found: _joined_modules(found[1], included), source)
