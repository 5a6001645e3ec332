"""digitnet gradcheck"""

from typing import Any

import click

from digitnet.cli.data_options import data_options
from digitnet.cli.network_option import network_option
from digitnet.cli.output import print_json, print_table
from digitnet.cli.settings import given, setting_options
from digitnet.language import msg, translate


@click.command(
    help=translate(
        msg(
            "Check backpropagation against finite differences.\n\n"
            "RECIPE is a name (by default, `basic`) or a TOML file. "
            "The exit status is 1 if a gradient is wrong."
        )
    )
)
@click.argument("recipe", default="basic")
@click.option(
    "--data",
    default="mnist",
    metavar="SOURCE",
    show_default=True,
    help=translate(msg("The data that the batch is taken from.")),
)
@click.option(
    "--engine", default="auto", metavar="auto|numba|torch", help=translate(msg("The engine to check."))
)
@click.option(
    "--samples",
    default=16,
    metavar="N",
    show_default=True,
    help=translate(msg("Entries tried in each tensor.")),
)
@click.option(
    "--torch/--no-torch",
    "use_torch",
    default=None,
    help=translate(msg("Also run torch.autograd.gradcheck.  [default: if PyTorch is installed]")),
)
@network_option
@click.option("--json", "as_json", is_flag=True, help=translate(msg("Print the result as JSON.")))
@setting_options
@data_options
def command(recipe: str, as_json: bool, **options: Any) -> None:
    from digitnet.api.gradcheck import gradcheck

    check = gradcheck(recipe, **given(options))
    if as_json:
        print_json(check.to_json())
    else:
        header, rows = check.table()
        print_table([*map(translate, header)], [[*map(translate, row)] for row in rows], left=[0, 5])
        click.echo(f"\n{translate(check.verdict())}")
    if not check.passed:
        raise SystemExit(1)
