"""digitnet export"""

import click

from digitnet.cli.output import print_notes


@click.command()
@click.argument("model", metavar="MODEL")
@click.argument("out", metavar="OUT")
def command(model: str, out: str) -> None:
    """Write a model as ONNX, PyTorch weights or a PyTorch script.

    \b
    OUT's suffix chooses:
      .onnx  raw pixels in, probabilities out, for ONNX Runtime
      .pt    the state_dict of the model's PyTorch module
      .py    a stand-alone PyTorch script that trains by the model's recipe;
             for this, MODEL may also be a recipe's name or a TOML file
    """
    from digitnet.api.exchange import export

    print_notes([f"Wrote {export(model, out)}"])
