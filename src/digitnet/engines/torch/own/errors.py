"""Errors from the user's code, with the user's line in place of a page of PyTorch's."""

import inspect
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from digitnet.errors import DigitnetError
from digitnet.language import msg

_LIBRARIES = (
    Path(__file__).parents[3],
    Path(torch.__file__).parent,
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib")),
)
_MOST_FRAMES = 3


@contextmanager
def users_code(name: str, origin: Any = None) -> Iterator[None]:
    """`origin` is shown if no line of the user's was running, as inside an nn.Sequential."""
    try:
        yield
    except DigitnetError:
        raise
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if _is_users(frame.filename)]
        lines = "".join(traceback.format_list(frames[-_MOST_FRAMES:])) or returning_line(origin)
        lines += "".join(traceback.format_exception_only(error)).rstrip()
        raise DigitnetError(msg("{name} stopped with an error:\n{lines}", name=name, lines=lines)) from error


def returning_line(*functions: Any) -> str:
    """The last `return` of the first of these that the user wrote, as a traceback would show it."""
    for function in functions:
        try:
            file, (lines, first) = inspect.getfile(function), inspect.getsourcelines(function)
        except (TypeError, OSError):  # it has no source
            continue
        if _is_users(file):
            at = max((n for n, line in enumerate(lines) if line.lstrip().startswith("return ")), default=0)
            return f'  File "{file}", line {first + at}, in {function.__name__}\n    {lines[at].strip()}\n'
    return ""


def name_of(code: Any) -> str:
    code = getattr(code, "func", code)  # of functools.partial
    return str(getattr(code, "__name__", type(code).__name__))


def _is_users(file: str) -> bool:
    return not (file.startswith("<frozen") or any(map(Path(file).is_relative_to, _LIBRARIES)))
