"""digitnet import"""

from pathlib import Path
from typing import Any

import click

from digitnet.cli.data_options import data_options
from digitnet.cli.output import print_json, print_notes
from digitnet.cli.settings import given
from digitnet.recipe import SETTINGS
from digitnet.shell import shell_words


@click.command()
@click.argument("file", metavar="FILE")
@click.option("--out", metavar="FILE", help="The model file.  [default: NAME.safetensors, or a free name]")
@click.option("--activation", metavar="|".join(SETTINGS["activation"].choices), help="After hidden layers.")
@click.option("--scale", metavar="X", help=SETTINGS["scale"].help)
@click.option("--mean", metavar="X", help=SETTINGS["mean"].help)
@click.option("--std", metavar="X", help=SETTINGS["std"].help)
@click.option("--deskew/--no-deskew", default=None, help="Whether it learnt from deskewed images.")
@click.option("--even-width", metavar="X", help=SETTINGS["even_width"].help)
@click.option("--batchnorm", metavar="before|after", help="Where it stands, relative to the activation.")
@click.option(
    "--classes", metavar="NAME,NAME,...", help="In the order of the outputs.  [default: the data's]"
)
@click.option("--key", metavar="NAME", help="Which entry of a checkpoint, if it holds several networks.")
@click.option("--data", metavar="SOURCE", help="Labelled data to score on.  [default: mnist, if that fits]")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@data_options
def command(file: str, out: str | None, as_json: bool, **options: Any) -> None:
    """Make a model of a fully connected network saved by PyTorch.

    FILE holds a state_dict, a checkpoint or a whole model; no code from it is run. Such files leave out the
    activation and the scaling, so whichever you do not give is found by scoring on labelled data.
    """
    from dataclasses import asdict

    from digitnet.api.exchange import import_model

    if out is not None and Path(out).resolve() == Path(file).resolve():
        raise click.ClickException(f"--out would replace {file} itself. Give another name.")
    model = import_model(file, **given(options))
    path = model.save(out or f"{Path(file).stem}.safetensors", overwrite=out is not None)
    if as_json:
        network = asdict(model.architecture) | asdict(model.trained.preparation)
        print_json({"model": str(path), "parameters": model.parameters, "classes": model.classes} | network)
    elsewhere = ["--data", options["data"]] if options["data"] else []
    print_notes([f"Saved {path}", "Try next:", f"  {shell_words('digitnet', 'eval', path, *elsewhere)}"])
