"""digitnet studio"""

import click


@click.command()
@click.argument("model", required=False)
@click.option("--data", default="mnist", metavar="SOURCE", show_default=True, help="What the Train tab uses.")
@click.option(
    "--digits",
    default="my-digits",
    metavar="FOLDER",
    show_default=True,
    help="Where labelled drawings are kept.",
)
@click.option("--port", type=click.IntRange(0, 65535), help="[default: 8765, or any if that is taken]")
@click.option("--browser/--no-browser", default=True, help="Open the page. This is the default.")
def command(model: str | None, data: str, digits: str, port: int | None, browser: bool) -> None:
    """Draw, train and read in a local web page.

    MODEL is shown in the Draw tab. Without one, the `quick` recipe is trained first.
    """
    from digitnet.studio.server import serve

    serve(model, data=data, digits=digits, port=port, browser=browser)
