"""digitnet import"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from digitnet.cli.data_options import Command, data_options
from digitnet.cli.network_option import NETWORK_HELP, load_network
from digitnet.cli.output import print_json, print_notes
from digitnet.cli.settings import given
from digitnet.language import listing, msg, translate
from digitnet.recipe import SETTINGS
from digitnet.shell import shell_words

_HELP = msg(
    "Make a model of a network from PyTorch, Keras, ONNX or NumPy.\n\n"
    "No code from FILE is run. What the file does not say, such as the scaling of the pixels, is measured on "
    "labelled data. What cannot be measured, you are asked for."
)
_ACTIVATIONS = listing(SETTINGS["activation"].choices)


def _option(name: str, metavar: str | None, text: str, **settings: Any) -> Callable[[Command], Command]:
    return click.option(name, metavar=metavar, help=translate(text), **settings)


@click.command(help=translate(_HELP))
@click.argument("file", metavar="FILE")
@_option("--out", "FILE", msg("The model file.  [default: NAME.safetensors, or a free name]"))
@_option(
    "--activation", "NAME[,NAME...]", msg("One, or one for each hidden layer: {names}.", names=_ACTIVATIONS)
)
@_option("--network", "FILE.py:NAME", NETWORK_HELP)
@_option("--scale", "X", SETTINGS["scale"].help)
@_option("--mean", "X", SETTINGS["mean"].help)
@_option("--std", "X", SETTINGS["std"].help)
@_option("--deskew/--no-deskew", None, msg("Whether it learnt from deskewed images."), default=None)
@_option("--even-width", "X", SETTINGS["even_width"].help)
@_option("--batchnorm", "before|after", msg("Whether BatchNorm comes before or after the activation."))
@_option("--classes", "NAME,NAME,...", msg("In the order of the outputs.  [default: those of the data]"))
@_option("--key", "NAME", msg("Which entry of a checkpoint, if it holds several networks."))
@_option("--data", "SOURCE", msg("Labelled data to measure on.  [default: mnist, if that fits]"))
@click.option("--json", "as_json", is_flag=True, help=translate(msg("Print the result as JSON.")))
@data_options
def command(file: str, out: str | None, network: str | None, as_json: bool, **options: Any) -> None:
    from dataclasses import asdict

    from digitnet.api.exchange import import_model
    from digitnet.interop.guess import ActivationNeededError

    options["network"] = network and load_network(network)
    try:
        model = import_model(file, **given(options))
    except ActivationNeededError as question:
        if not at_terminal():
            raise
        print_notes([question.reason])
        prompt = msg("Which does the training code use ({names})?", names=_ACTIVATIONS)
        options["activation"] = click.prompt(translate(prompt), question.suggestion, err=True)
        model = import_model(file, **given(options))
    path = model.save(out or f"{Path(file).stem}.safetensors", overwrite=out is not None)
    if as_json:
        own = model.trained.own
        facts = (own.to_json() if own else asdict(model.architecture)) | asdict(model.trained.preparation)
        print_json({"model": str(path), "parameters": model.parameters, "classes": model.classes} | facts)
    elsewhere = ["--data", options["data"]] if options["data"] else []
    elsewhere += ["--network", network] if network and model.trained.own else []
    print_notes(
        [
            msg("Saved {path}", path=path),
            msg("Try next:"),
            f"  {shell_words('digitnet', 'eval', path, *elsewhere)}",
        ]
    )


def at_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()
