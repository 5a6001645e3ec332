"""The options that say how to read a data source. Commands pass them on as keywords."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from digitnet.language import msg, translate

Command = TypeVar("Command", bound=Callable[..., Any])

_OPTIONS = {
    "--labels": (
        "WHERE",
        msg("A file of labels; or a table's column: its title, first, last or none. Found if not given."),
    ),
    "--encoding": ("NAME", msg("Of text files, such as big5. UTF-8, UTF-16 and GBK are found.")),
    "--shape": ("HxW", msg("Of one image, such as 20x16. Found if it is square.")),
    "--pixel-range": ("LOW,HIGH", msg("The values of black and white, such as 0,16. Found if they show.")),
    "--style": (
        "handwriting|plain|raw|features",
        msg(
            "Crop and centre the ink; only resize; change nothing; or take a table as features. "
            "Found if not given."
        ),
    ),
    "--mirror": ("URL", msg("Where to download fashion-mnist or kmnist from first.")),
}


def data_options(command: Command) -> Command:
    for flag, (metavar, text) in reversed(_OPTIONS.items()):
        command = click.option(flag, metavar=metavar, help=translate(text))(command)
    return command


def test_data_option(command: Command) -> Command:
    text = translate(
        msg("The test split. If not given, it is found beside the data, or a tenth is held out.")
    )
    return click.option("--test-data", metavar="SOURCE", help=text)(command)
