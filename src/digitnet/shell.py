"""Users' text, made safe to show in a terminal, or to paste into one."""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Sequence

from digitnet.language import translate


def printable(text: str) -> str:
    """A name from a file, without the control characters that a terminal would obey and XML forbids."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
    )


def shown(text: str) -> str:
    """In the reader's language, and printable."""
    return printable(translate(text))


def in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")  # IPython in a terminal has none


def tell(text: str) -> None:
    """A note for the user: on standard error, except in a notebook, which paints that red like a warning."""
    print(shown(text), file=sys.stdout if in_notebook() else sys.stderr, flush=True)


def shell_words(*words: object) -> str:
    """A command that can be pasted into this system's shell."""
    texts = [_not_a_flag(word) if isinstance(word, os.PathLike) else str(word) for word in words]
    bare, quoted = (
        (r"[\w@+=:,./\\-]+", '"{}"'.format) if os.name == "nt" else (r"[\w@%+=:,./-]+", shlex.quote)
    )
    return " ".join(text if re.fullmatch(bare, text) else quoted(text) for text in texts)


def _not_a_flag(path: os.PathLike[str]) -> str:
    return f".{os.sep}{path}" if str(path).startswith("-") else str(path)


def table_lines(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, left: Sequence[int] = ()
) -> list[str]:
    """Columns are flush right, except those numbered in `left`."""
    cells = [[shown(cell if isinstance(cell, str) else str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(text_width, column)) for column in zip(*cells, strict=True)]

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - text_width(cell))
        return cell + padding if column in left else padding + cell

    return ["  ".join(padded(*pair) for pair in enumerate(row)).rstrip() for row in cells]


def text_width(text: str) -> int:
    """In Latin letters: a Chinese character takes the room of two."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
