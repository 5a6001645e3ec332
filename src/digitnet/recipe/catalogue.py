"""The built-in recipes, and recipes from TOML files."""

import json
import math
from pathlib import Path

from digitnet.errors import DigitnetError
from digitnet.files import PathLike, mark_input
from digitnet.language import listing, msg
from digitnet.recipe.settings import Recipe

_THREE_LAYERS = Recipe(hidden=(300, 100), mean=0.5, std=0.5, optimizer="sgd", learning_rate=0.01, epochs=20)

CLASSIC = (
    Recipe("basic", msg("The first network of most tutorials."), mean=0.1307, std=0.3081),
    Recipe(
        "sigmoid",
        msg("Sigmoid units and squared error, as in the oldest textbooks."),
        hidden=(500,),
        activation="sigmoid",
        loss="mse",
        batch_size=100,
    ),
    _THREE_LAYERS.replace(name="linear", about=msg("Three layers with no activation."), activation="none"),
    _THREE_LAYERS.replace(name="relu", about=msg("The same layers with ReLU.")),
    _THREE_LAYERS.replace(
        name="batchnorm", about=msg("The same layers with BatchNorm and ReLU."), batchnorm=True
    ),
    Recipe(
        "wide",
        msg("Plain gradient descent on raw pixels, 50,000 images as one batch."),
        hidden=(1000, 500),
        scale=1,
        optimizer="sgd",
        batch_size=0,
        train_rows=50_000,
        epochs=100,
    ),
    Recipe(
        "deep",
        msg("Five layers with BatchNorm, dropout, accumulation and a cosine schedule."),
        hidden=(512, 256, 128, 64),
        batchnorm=True,
        dropout=0.3,
        init="xavier",
        init_gain=math.sqrt(2),
        init_bias=0.01,
        accumulate=4,
        schedule="cosine",
        epochs=20,
    ),
)

_TUNED = Recipe(
    mean=0.1307,
    std=0.3081,
    deskew=True,
    label_smoothing=0.1,
    optimizer="adamw",
    beta2=0.99,
    weight_decay=0.01,
    schedule="linear",
)
_BEST = _TUNED.replace(
    hidden=(1024, 512, 256),
    activation="gelu",
    batchnorm=True,
    even_width=0.5,
    distortion=1,
    label_smoothing=0.35,
    learning_rate=0.003,
    weight_decay=0.02,
    locality=60,
    batch_size=512,
    focus=0.8,
    epochs=120,
)

TUNED = (
    _TUNED.replace(
        name="quick",
        about=msg("A good model in about a second."),
        hidden=(192, 64),
        activation="gelu",
        batchnorm=True,
        even_width=0.5,
        learning_rate=0.02,
        momentum=0.8,
        locality=10,
        batch_size=256,
        epochs=2,
    ),
    _TUNED.replace(
        name="default",
        about=msg("What `train` runs if you name no recipe: the best accuracy in a few seconds."),
        hidden=(384, 128),
        batchnorm=True,
        even_width=0.5,
        distortion=0.6,
        learning_rate=0.01,
        locality=10,
        batch_size=256,
        focus=0.6,
        epochs=8,
    ),
    _BEST.replace(name="best", about=msg("The most accurate single network, in minutes.")),
    _BEST.replace(name="committee", about=msg("Several networks that vote."), members=5),
)

RECIPES = {recipe.name: recipe for recipe in CLASSIC + TUNED}


def find_recipe(source: Recipe | PathLike) -> Recipe:
    """A recipe by name or from a TOML file. A file may name a `base` recipe and give only its changes."""
    if isinstance(source, Recipe):
        return source
    if source in RECIPES:
        return RECIPES[str(source)]
    path = Path(source)
    if not path.is_file():
        raise DigitnetError(
            msg(
                "No recipe or file is called {name}. Recipes: {names}.",
                name=repr(str(source)),
                names=listing(RECIPES),
            )
        )
    import tomllib

    mark_input(path)
    try:
        # PowerShell's > writes UTF-16. Settings are ASCII, so another encoding can only spoil a comment.
        table = tomllib.loads(path.read_text(json.detect_encoding(path.read_bytes()), "replace"))
        changes = {key.replace("-", "_"): value for key, value in table.items()}
        if not changes:
            raise DigitnetError(
                msg("It has no settings. `digitnet recipes basic` prints some to start from.")
            )
        if (base := changes.pop("base", None)) is not None and str(base).lower() not in RECIPES:
            raise DigitnetError(
                msg("base must be one of {names}; got {value}.", names=listing(RECIPES), value=repr(base))
            )
        start = Recipe() if base is None else RECIPES[base.lower()]
        return start.replace(**changes | {"name": path.stem, "about": ""})
    except DigitnetError as error:
        raise DigitnetError(msg("{path}: {problem}", path=path, problem=error.message)) from error
    except (OSError, ValueError) as error:
        raise DigitnetError(
            msg("{path} cannot be read as a TOML recipe: {error}", path=path, error=error)
        ) from error
