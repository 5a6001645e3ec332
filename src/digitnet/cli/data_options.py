"""The options that say how to read a data source. Commands pass them on as keywords."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

_OPTIONS = (
    click.option(
        "--labels",
        metavar="WHERE",
        help="A file of labels; or a table's column: its name, first, last or none. Found if not given.",
    ),
    click.option("--encoding", metavar="NAME", help="Of text files, such as gbk.  [default: utf-8]"),
    click.option("--shape", metavar="HxW", help="Of one image, such as 20x16. Found if it is square."),
    click.option(
        "--pixel-range", metavar="LOW,HIGH", help="Black and white, such as 0,16. Found if not given."
    ),
    click.option(
        "--style",
        type=click.Choice(["handwriting", "plain"]),
        help="Crop and centre the ink of each image, or leave it as it is. Found if not given.",
    ),
    click.option("--mirror", metavar="URL", help="Where to download fashion-mnist or kmnist from first."),
)


def data_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def test_data_option(command: Command) -> Command:
    text = "The test split. If not given, it is found beside the data, or a tenth is held out."
    return click.option("--test-data", metavar="SOURCE", help=text)(command)
