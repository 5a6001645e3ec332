"""digitnet recipes"""

import click

from digitnet.cli.output import print_json, print_table
from digitnet.language import msg, translate
from digitnet.recipe import RECIPES, SETTINGS, find_recipe


@click.command(help=translate(msg("List the recipes, or print one as TOML to edit and train from.")))
@click.argument("name", required=False)
@click.option("--json", "as_json", is_flag=True, help=translate(msg("Print the settings as JSON.")))
def command(name: str | None, as_json: bool) -> None:
    if as_json:
        everything = {key: recipe.settings() for key, recipe in RECIPES.items()}
        print_json(find_recipe(name).settings() if name else everything)
    elif name:
        click.echo(find_recipe(name).to_toml(), nl=False)
    else:
        rows = [(r.name, SETTINGS["hidden"].format(r.hidden), r.epochs, r.about) for r in RECIPES.values()]
        print_table([msg("recipe"), msg("hidden"), msg("epochs"), ""], rows, left=[0, 1, 3])
