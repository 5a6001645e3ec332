"""digitnet report"""

from typing import Any

import click

from digitnet.cli.data_options import data_options
from digitnet.cli.output import print_json, print_notes
from digitnet.cli.settings import Command, given


def page_options(command: Command) -> Command:
    """For the commands that write a page of figures."""
    png = click.option("--png", metavar="DIR", help="Also save each figure in this folder.")
    language = click.option(
        "--language", default="en", metavar="en|zh", help="English or Simplified Chinese."
    )
    return png(language(command))


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.option(
    "--data", metavar="SOURCE", help="Labelled data.  [default: mnist, if the model learnt from it]"
)
@click.option("--out", metavar="FILE", help="The page.  [default: MODEL-report.html, or a free name]")
@page_options
@click.option("--json", "as_json", is_flag=True, help="Print the page's path as JSON.")
@data_options
def command(model_file: str, out: str | None, as_json: bool, **options: Any) -> None:
    """Write one HTML page of a model's curves, mistakes and weights."""
    from digitnet.api.model import load
    from digitnet.api.report import write_report

    path = write_report(load(model_file), out, **given(options))
    print_notes([f"Saved {path}" + (f" and the figures in {options['png']}" if options["png"] else "")])
    if as_json:
        print_json({"report": str(path)})
