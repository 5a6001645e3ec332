"""One flag for each setting of a recipe."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from digitnet.language import translate
from digitnet.recipe import SETTINGS

Command = TypeVar("Command", bound=Callable[..., Any])

_METAVARS = {int: "N", float: "X", tuple: "N,N,..."}


def setting_options(command: Command) -> Command:
    """Values arrive as text, or None if not given. `Recipe.replace` checks them."""
    for name, setting in reversed(SETTINGS.items()):
        if isinstance(setting.default, bool):
            flags, metavar = f"{setting.flag}/--no-{setting.flag[2:]}", None
        else:
            flags, metavar = setting.flag, "|".join(setting.choices) or _METAVARS[type(setting.default)]
        command = click.option(flags, name, default=None, metavar=metavar, help=translate(setting.help))(
            command
        )
    return command


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
