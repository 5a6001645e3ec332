"""digitnet train"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from digitnet.cli.data_options import data_options, test_data_option
from digitnet.cli.network_option import load_network
from digitnet.cli.output import INTERRUPTED, print_json, print_notes
from digitnet.cli.settings import given, setting_options
from digitnet.language import msg, translate
from digitnet.shell import shell_words

if TYPE_CHECKING:
    from digitnet.network.input_format import InputFormat


@click.command(
    help=translate(
        msg(
            "Train a network, score it on the test split and save it.\n\nRECIPE is a TOML file or a name "
            "from `digitnet recipes` (if none, `default`). Flags change its settings."
        )
    )
)
@click.argument("recipe", required=False)
@click.option(
    "--data",
    default="mnist",
    metavar="SOURCE",
    show_default=True,
    help=translate(msg("A name, file or folder.")),
)
@click.option(
    "--out",
    metavar="FILE",
    help=translate(msg("The model file.  [default: RECIPE.safetensors, or a free name]")),
)
@click.option(
    "--from",
    "from_model",
    metavar="MODEL",
    help=translate(msg("Adapt this model instead of training from the start.")),
)
@click.option(
    "--network",
    "network_file",
    metavar="FILE.py:NAME",
    help=translate(msg("Train your own PyTorch module: a class or function in that file. The file is run.")),
)
@click.option("--resume", is_flag=True, help=translate(msg("Go on from the same command's checkpoint.")))
@click.option(
    "--device",
    default="auto",
    metavar="auto|cpu|cuda|cuda:N|mps",
    help=translate(msg("auto takes the quickest.")),
)
@click.option(
    "--engine", default="auto", metavar="auto|numba|torch", help=translate(msg("auto is numba on the CPU."))
)
@click.option(
    "--log-every",
    default=0,
    type=click.IntRange(0),
    metavar="N",
    help=translate(msg("Print every Nth step's loss.")),
)
@click.option("--json", "as_json", is_flag=True, help=translate(msg("Print the result as JSON.")))
@setting_options
@test_data_option
@data_options
def command(
    recipe: str | None,
    out: str | None,
    network_file: str | None,
    log_every: int,
    as_json: bool,
    **options: Any,
) -> None:
    from digitnet.api.narrator import Narrator
    from digitnet.api.train import train

    name = (
        Path(recipe or "default").stem
        if options["from_model"] is None
        else f"{Path(options['from_model']).stem}-tuned"
    )
    if network_file:
        options["network"] = load_network(network_file)
        name += "" if options["from_model"] else f"-{network_file.rpartition(':')[2]}"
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
                "test_count": history.test_count,
                "on_training_data": history.test_on_training_data,
                "epoch_seconds": [epoch.seconds for epoch in history.epochs],
                "engine": history.engine,
                "device": history.device,
                "interrupted": history.interrupted,
            }
        )
    if history.interrupted:
        print_notes([msg("To go on, repeat the command with --resume.")] if model.path else [])
        raise SystemExit(INTERRUPTED)
    if model.path:
        _suggest(model.path, options, model.input_format, network_file)


def _suggest(
    path: Path, options: dict[str, Any], input_format: "InputFormat", network_file: str | None
) -> None:
    source = options["test_data"] or options["data"]
    names = ("encoding", "shape", "pixel_range", "style") + (() if options["test_data"] else ("labels",))
    reading = [f"--{name.replace('_', '-')}={options[name]}" for name in names if options[name]]
    source = Path(source) if source.startswith("-") else source
    data, show = (
        [] if source == "mnist" else ["--data", source, *reading],
        ["--show"] * (len(input_format.shape) == 2),
    )
    commands = (
        ["predict", path, source, *reading, "--rows", "0:5", *show],
        ["eval", path, *data],
        ["report", path, *data],
    )
    network = ["--network", network_file] if network_file else []
    print_notes([msg("Try next:"), *(f"  {shell_words('digitnet', *words, *network)}" for words in commands)])
