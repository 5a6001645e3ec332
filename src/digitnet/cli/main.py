"""The `digitnet` program."""

import errno
import gc
import importlib
import io
import os
import sys
from typing import Any

import click

from digitnet.errors import DigitnetError
from digitnet.files import protecting_inputs
from digitnet.language import msg, share_catalogue, translate

# Each command's module has a `command`, and imports what is slow only when that runs.
_MODULES = {
    "train": "train",
    "eval": "evaluate",
    "predict": "predict",
    "read": "read",
    "report": "report",
    "compare": "compare",
    "gradcheck": "gradcheck",
    "data": "data",
    "export": "export",
    "import": "import_model",
    "studio": "studio",
    "recipes": "recipes",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return (
            importlib.import_module(f"digitnet.cli.{_MODULES[cmd_name]}").command
            if cmd_name in _MODULES
            else None
        )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with protecting_inputs():
                result = super().invoke(ctx)
            sys.stdout.flush()
            return result
        except DigitnetError as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException(
                translate(msg("Out of memory. Use a smaller batch, network or data set."))
            ) from error
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would try again as it exits
            raise click.ClickException(
                translate(msg("Cannot write the output: {reason}.", reason=error.strerror))
            ) from error


@click.group(
    cls=_Commands,
    help=translate(msg("Fully connected networks for handwritten digits. Start with: digitnet train")),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="digitnet", help=translate(msg("Show the version and exit.")))
def program() -> None:
    pass


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a console may lack a file name's letters
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # or NumPy's idle threads spin on our cores
    share_catalogue()
    gc.set_threshold(100_000)  # importing makes many objects and no garbage
    try:
        program(prog_name="digitnet")
    finally:
        gc.freeze()  # nor need they be searched at exit
