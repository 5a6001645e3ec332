"""digitnet train"""

from pathlib import Path
from typing import Any

import click

from digitnet.cli.data_options import data_options, test_data_option
from digitnet.cli.output import INTERRUPTED, print_json, print_notes
from digitnet.cli.settings import given, setting_options
from digitnet.shell import shell_words


@click.command()
@click.argument("recipe", required=False)
@click.option("--data", default="mnist", metavar="SOURCE", show_default=True, help="A name, file or folder.")
@click.option("--out", metavar="FILE", help="The model file.  [default: RECIPE.safetensors, or a free name]")
@click.option("--from", "from_model", metavar="MODEL", help="Adapt this model instead of starting afresh.")
@click.option("--resume", is_flag=True, help="Go on from the same command's checkpoint.")
@click.option("--device", default="auto", metavar="auto|cpu|cuda|cuda:N|mps", help="auto takes the quickest.")
@click.option("--engine", default="auto", metavar="auto|numba|torch", help="auto is numba on the CPU.")
@click.option(
    "--log-every", default=0, type=click.IntRange(0), metavar="N", help="Print every Nth step's loss."
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@setting_options
@test_data_option
@data_options
def command(recipe: str | None, out: str | None, log_every: int, as_json: bool, **options: Any) -> None:
    """Train a network, score it on the test split and save it.

    RECIPE is a TOML file or a name from `digitnet recipes` (if none, `default`). Flags change its settings.
    """
    from digitnet.api.narrator import Narrator
    from digitnet.api.train import train

    name = (
        Path(recipe or "default").stem
        if options["from_model"] is None
        else f"{Path(options['from_model']).stem}-tuned"
    )
    path = f"{name}.safetensors" if out is None else out
    model = train(recipe, out=path, overwrite=out is not None, observer=Narrator(log_every), **given(options))
    history = model.history
    if model.path and as_json:  # under torchrun, only the first process has saved
        print_json(
            {
                "model": str(model.path),
                "parameters": model.parameters,
                "test_accuracy": history.test_accuracy,
                "test_loss": history.test_loss,
                "epoch_seconds": [epoch.seconds for epoch in history.epochs],
                "engine": history.engine,
                "device": history.device,
                "interrupted": history.interrupted,
            }
        )
    if history.interrupted:
        print_notes(["To go on, repeat the command with --resume."] if model.path else [])
        raise SystemExit(INTERRUPTED)
    if model.path:
        _suggest(model.path, options, held_out="trained_on" in model.trained.loading)


def _suggest(path: Path, options: dict[str, Any], *, held_out: bool) -> None:
    source = options["test_data"] or options["data"]
    names = ("encoding", "shape", "pixel_range") + (() if options["test_data"] else ("labels",))
    reading = [f"--{name.replace('_', '-')}={options[name]}" for name in names if options[name]]
    data = [] if source == "mnist" else ["--data", source, *reading]
    commands = [["predict", path, source, *reading, "--rows", "0:5", "--show"], ["report", path, *data]]
    if source == "mnist" or options["test_data"] or (Path(source).is_dir() and not held_out):
        commands.insert(1, ["eval", path, *data])  # any other source may be the training rows again
    print_notes(["Try next:", *(f"  {shell_words('digitnet', *words)}" for words in commands)])
