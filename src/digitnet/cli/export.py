"""digitnet export"""

import click

from digitnet.cli.output import print_notes
from digitnet.language import msg, translate

_HELP = msg(
    "Write a model for another program.\n\n\b\n"
    "The ending of OUT chooses the form:\n"
    "  .onnx  pixels in, probabilities out, for ONNX Runtime or OpenCV\n"
    "  .pt    the state_dict of the model's PyTorch module\n"
    "  .html  a page to draw on, which works offline\n"
    "  .py    a PyTorch script that trains by the model's recipe;\n"
    "         for this, MODEL may also be a recipe's name or a TOML file"
)


@click.command(help=translate(_HELP))
@click.argument("model", metavar="MODEL")
@click.argument("out", metavar="OUT")
@click.option(
    "--input",
    "input_",
    type=click.Choice(["pixels", "training"]),
    default="pixels",
    help=translate(
        msg("What an .onnx file takes: light ink from 0 to 255, or values like the training data's.")
    ),
)
@click.option(
    "--force", is_flag=True, help=translate(msg("Replace a script or page that you may have edited."))
)
def command(model: str, out: str, input_: str, force: bool) -> None:
    from digitnet.api.exchange import open_source
    from digitnet.api.export import export_model
    from digitnet.interop.onnx_input import describe_input
    from digitnet.recipe import Recipe

    source = open_source(model)
    path = export_model(source, out, force=force, input=input_)
    print_notes([msg("Wrote {path}", path=path)])
    if path.suffix.lower() == ".onnx" and not isinstance(source, Recipe):
        print_notes([describe_input(source, as_trained=input_ == "training")])
