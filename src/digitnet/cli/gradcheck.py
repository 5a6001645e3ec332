"""digitnet gradcheck"""

from typing import Any

import click

from digitnet.cli.data_options import data_options
from digitnet.cli.output import print_json, print_table
from digitnet.cli.settings import given, setting_options


@click.command()
@click.argument("recipe", default="basic")
@click.option("--data", default="mnist", metavar="SOURCE", show_default=True, help="Where the batch is from.")
@click.option("--engine", default="auto", metavar="auto|numba|torch", help="The engine to check.")
@click.option("--samples", default=16, metavar="N", show_default=True, help="Entries tried in each tensor.")
@click.option(
    "--torch/--no-torch",
    "use_torch",
    default=None,
    help="Also run torch.autograd.gradcheck.  [default: if PyTorch is installed]",
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@setting_options
@data_options
def command(recipe: str, as_json: bool, **options: Any) -> None:
    """Check backpropagation against finite differences.

    RECIPE is a name (by default, `basic`) or a TOML file. The exit status is 1 if a gradient is wrong.
    """
    from digitnet.api.gradcheck import gradcheck

    check = gradcheck(recipe, **given(options))
    if as_json:
        print_json(check.to_json())
    else:
        print_table(*check.table(), left=[0, 5])
        click.echo(f"\n{check.verdict()}")
    if not check.passed:
        raise SystemExit(1)
