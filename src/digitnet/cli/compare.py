"""digitnet compare"""

from typing import Any

import click

from digitnet.cli.data_options import data_options, test_data_option
from digitnet.cli.network_option import network_option
from digitnet.cli.output import INTERRUPTED, print_json, print_notes
from digitnet.cli.report import report_options
from digitnet.cli.settings import given, setting_options
from digitnet.language import msg, translate


def _sweeps(
    context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]
) -> dict[str, list[str]]:
    sweeps: dict[str, list[str]] = {}
    for text in texts:
        name, _, values = text.partition("=")
        words = [word.strip() for word in values.replace("，", ",").split(",")]
        if not all(words):
            example = msg("write it like activation=relu,sigmoid,tanh; got {text!r}.", text=text)
            raise click.BadParameter(translate(example))
        name = name.strip().replace("-", "_")
        by_layer = name in ("hidden", "activation")
        sweeps.setdefault(name, []).extend(word.replace("-", ",") if by_layer else word for word in words)
    return sweeps


@click.command(
    help=translate(
        msg(
            "Compare recipes and trained models, in one report.\n\n"
            "A RECIPE is a name or a TOML file, and is trained with several seeds. Flags change the settings "
            "of all recipes. A MODEL is a model file, and is scored as it is."
        )
    )
)
@click.argument("sources", metavar="RECIPE|MODEL...", nargs=-1, required=True)
@click.option(
    "--seeds", default=3, metavar="N", show_default=True, help=translate(msg("Runs of each recipe."))
)
@click.option(
    "--vary",
    multiple=True,
    callback=_sweeps,
    metavar="NAME=A,B,...",
    help=translate(
        msg(
            "Try each value of a setting, such as activation=relu,tanh or hidden=64,256-128. May be repeated."
        )
    ),
)
@click.option("--keep", metavar="DIR", help=translate(msg("Save each model that is trained in this folder.")))
@click.option("--data", metavar="SOURCE", help=translate(msg("A name, file or folder.  [default: mnist]")))
@report_options("comparison.html")
@click.option("--csv", metavar="FILE", help=translate(msg("Also save every run as a row of this file.")))
@click.option("--json", "as_json", is_flag=True, help=translate(msg("Print the result as JSON.")))
@click.option(
    "--jobs", type=int, metavar="N", help=translate(msg("Runs at a time.  [default: one for each core]"))
)
@click.option("--device", default="cpu", metavar="cpu|cuda|cuda:N|mps", show_default=True)
@click.option(
    "--engine", default="auto", metavar="auto|numba|torch", help=translate(msg("auto is numba on the CPU."))
)
@network_option
@setting_options
@test_data_option
@data_options
def command(
    sources: tuple[str, ...],
    out: str | None,
    png: str | None,
    language: str | None,
    append: bool,
    csv: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    from digitnet.api.compare import compare
    from digitnet.files import check_writable
    from digitnet.report.destination import Destination, in_language

    Destination(out, "comparison.html", png, append)  # mistakes show before the training
    in_language(language)
    if csv:
        check_writable(csv)
    comparison = compare(*sources, **given(options))
    if as_json:
        print_json(comparison.to_json())
    elif comparison.variants:
        click.echo(repr(comparison))
    if comparison.variants:
        if csv:
            print_notes([msg("Saved {path}", path=comparison.save_csv(csv))])
        path = comparison.report(out, language=language, png=png, append=append)
        print_notes([msg("Saved {path}", path=path)])
    if comparison.interrupted:
        raise SystemExit(INTERRUPTED)
