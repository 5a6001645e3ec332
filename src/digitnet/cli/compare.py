"""digitnet compare"""

from typing import Any

import click

from digitnet.cli.data_options import data_options, test_data_option
from digitnet.cli.output import INTERRUPTED, print_json, print_notes, print_table
from digitnet.cli.report import page_options
from digitnet.cli.settings import given, setting_options


def _sweeps(
    context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]
) -> dict[str, list[str]]:
    sweeps: dict[str, list[str]] = {}
    for text in texts:
        name, _, values = text.partition("=")
        words = [word.strip() for word in values.replace("，", ",").split(",")]
        if not all(words):
            raise click.BadParameter(f"write it like activation=relu,sigmoid,tanh; got {text!r}.")
        name = name.strip().replace("-", "_")
        sweeps.setdefault(name, []).extend(w.replace("-", ",") if name == "hidden" else w for w in words)
    return sweeps


@click.command()
@click.argument("recipes", metavar="RECIPE...", nargs=-1, required=True)
@click.option("--seeds", default=3, metavar="N", show_default=True, help="Runs of each recipe.")
@click.option(
    "--vary",
    multiple=True,
    callback=_sweeps,
    metavar="NAME=A,B,...",
    help="Try each value of a setting, such as activation=relu,tanh or hidden=64,256-128. May be repeated.",
)
@click.option("--data", default="mnist", metavar="SOURCE", show_default=True, help="A name, file or folder.")
@click.option("--out", metavar="FILE", help="The page of curves.  [default: comparison.html, or a free name]")
@page_options
@click.option("--csv", metavar="FILE", help="Also save every run as a row of this file.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option("--jobs", type=int, metavar="N", help="Runs at a time.  [default: one for each core]")
@click.option("--device", default="cpu", metavar="cpu|cuda|cuda:N|mps", show_default=True)
@click.option("--engine", default="auto", metavar="auto|numba|torch", help="auto is numba on the CPU.")
@setting_options
@test_data_option
@data_options
def command(
    recipes: tuple[str, ...],
    out: str | None,
    png: str | None,
    language: str,
    csv: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Train several recipes over several seeds, and compare them.

    Each RECIPE is a name or a TOML file. Flags change the settings of all of them.
    """
    from digitnet.api.compare import compare
    from digitnet.files import check_writable
    from digitnet.report.destination import check_destination

    check_destination(out or "comparison.html", png, language)
    if csv:
        check_writable(csv)
    comparison = compare(*recipes, **given(options))
    if as_json:
        print_json(comparison.to_json())
    elif comparison.variants:
        print_table(*comparison.table(), left=[0])
    if comparison.variants:
        if csv:
            print_notes([f"Saved {comparison.save_csv(csv)}"])
        print_notes([f"Saved {comparison.report(out, language=language, png=png)}"])
    if comparison.interrupted:
        raise SystemExit(INTERRUPTED)
