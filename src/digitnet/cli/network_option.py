"""`--network FILE.py:NAME`: the user's own PyTorch module, from a file that the user names."""

import importlib.util
import sys
from pathlib import Path
from typing import Any

import click

from digitnet.errors import DigitnetError, require
from digitnet.files import mark_input
from digitnet.language import msg, translate

NETWORK_HELP = msg("Your own PyTorch module: a class or function in that file. The file is run.")


def load_network(source: str) -> Any:
    """Run the file, as `import` would, and return its class, function or module called NAME."""
    file, _, name = source.rpartition(":")
    path = Path(file)
    if path.suffix != ".py" or not name.isidentifier():
        raise DigitnetError(
            msg("--network needs a file and a name, such as model.py:Net; got {source!r}.", source=source)
        )
    if not path.is_file():
        raise DigitnetError(msg("There is no file {path}.", path=path))
    require("torch", "torch", "--network")
    from digitnet.engines.torch.own.errors import users_code

    mark_input(path)
    # Under a name of our own, so that a user's random.py or torch.py does not replace the real one.
    spec = importlib.util.spec_from_file_location("digitnet_user_network", path.resolve())
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.resolve().parent))  # it may import the files beside it
    arguments, sys.argv = sys.argv, [file]  # a tutorial may parse its own options as it is imported
    try:
        with users_code(file):
            spec.loader.exec_module(module)
    finally:
        sys.argv = arguments
    if not callable(getattr(module, name, None)):
        raise DigitnetError(msg("{path} has no class or function called {name}.", path=path, name=name))
    return getattr(module, name)


network_option = click.option(
    "--network",
    metavar="FILE.py:NAME",
    callback=lambda _context, _option, source: None if source is None else load_network(source),
    help=translate(NETWORK_HELP),
)
