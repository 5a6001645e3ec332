"""digitnet studio"""

import click

from digitnet.language import msg, translate


@click.command(
    help=translate(
        msg(
            "Draw, train and read in a local web page.\n\n"
            "MODEL is shown in the Draw tab. Without one, the `quick` recipe is trained first."
        )
    )
)
@click.argument("model", required=False)
@click.option(
    "--data",
    default="mnist",
    metavar="SOURCE",
    show_default=True,
    help=translate(msg("What the Train tab learns from, and where the Draw tab finds examples.")),
)
@click.option(
    "--digits",
    default="my-digits",
    metavar="FOLDER",
    show_default=True,
    help=translate(msg("Where labelled drawings are kept.")),
)
@click.option(
    "--work",
    metavar="FOLDER",
    help=translate(msg("Where runs, pictures and corrections are kept. Without it, studio-work.")),
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help=translate(msg("Without it, 8765, or any free port if that is in use.")),
)
@click.option(
    "--allow-host",
    "hosts",
    multiple=True,
    metavar="HOST",
    help=translate(msg("Also answer through a proxy with this name, such as JupyterHub's.")),
)
@click.option(
    "--browser/--no-browser", default=True, help=translate(msg("Open the page. This is the default."))
)
def command(
    model: str | None,
    data: str,
    digits: str,
    work: str | None,
    port: int | None,
    hosts: tuple[str, ...],
    browser: bool,
) -> None:
    from digitnet.studio.server import serve

    serve(model, data=data, digits=digits, work=work, port=port, hosts=hosts, browser=browser)
