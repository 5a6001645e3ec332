"""digitnet report"""

from collections.abc import Callable
from typing import Any

import click

from digitnet.cli.data_options import data_options
from digitnet.cli.network_option import network_option
from digitnet.cli.output import print_json, print_notes
from digitnet.cli.settings import Command, given
from digitnet.language import msg, translate


def report_options(default: str) -> Callable[[Command], Command]:
    """For the commands that write a report."""
    out = click.option(
        "--out",
        metavar="FILE",
        help=translate(
            msg("The report: .html, or .docx for Word.  [default: {name}, or a free name]", name=default)
        ),
    )
    append = click.option(
        "--append", is_flag=True, help=translate(msg("Add the report to the end of that Word file."))
    )
    png = click.option("--png", metavar="DIR", help=translate(msg("Also save each figure in this folder.")))
    language = click.option(
        "--language",
        metavar="en|zh",
        help=translate(
            msg("The report's language: English or Simplified Chinese.  [default: this computer's]")
        ),
    )
    return lambda command: out(append(png(language(command))))


@click.command(help=translate(msg("Write a model's report, as a web page or a Word file.")))
@click.argument("model_file", metavar="MODEL")
@click.option(
    "--data",
    metavar="SOURCE",
    help=translate(msg("Labelled data to score.  [default: mnist, if the model learnt from it]")),
)
@report_options("MODEL-report.html")
@click.option("--json", "as_json", is_flag=True, help=translate(msg("Print the report's path as JSON.")))
@network_option
@data_options
def command(model_file: str, out: str | None, as_json: bool, **options: Any) -> None:
    from digitnet.api.model import load
    from digitnet.api.report import write_report

    model = load(model_file, network=options.pop("network"))
    path, png = write_report(model, out, **given(options)), options["png"]
    saved = msg("Saved {path}", path=path)
    print_notes([msg("Saved {path}, and the figures in {folder}", path=path, folder=png) if png else saved])
    if as_json:
        print_json({"report": str(path)})
