"""digitnet report"""

from typing import Any

import click

from digitnet.cli.data_options import data_options
from digitnet.cli.network_option import network_option
from digitnet.cli.output import print_json, print_notes
from digitnet.cli.settings import Command, given
from digitnet.language import msg, translate


def page_options(command: Command) -> Command:
    """For the commands that write a report."""
    png = click.option("--png", metavar="DIR", help=translate(msg("Also save each figure in this folder.")))
    language = click.option(
        "--language",
        metavar="en|zh",
        help=translate(
            msg("The report's language: English or Simplified Chinese.  [default: this computer's]")
        ),
    )
    return png(language(command))


@click.command(help=translate(msg("Write a model's report, as a web page or a Word file.")))
@click.argument("model_file", metavar="MODEL")
@click.option(
    "--data",
    metavar="SOURCE",
    help=translate(msg("Labelled data to score.  [default: mnist, if the model learnt from it]")),
)
@click.option(
    "--out",
    metavar="FILE",
    help=translate(
        msg(
            "The report: .html, or .docx for Word.  [default: {name}, or a free name]",
            name="MODEL-report.html",
        )
    ),
)
@page_options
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
