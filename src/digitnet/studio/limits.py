"""What the studio takes on. Each limit is checked before the memory is spent."""

import math

from digitnet.data.dataset import Dataset
from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.network.architecture import Architecture
from digitnet.recipe import Recipe

MAX_PICTURE_BYTES = 100 * 10**6  # an upload to the Read tab
MAX_REQUEST_BYTES = 4 * 10**6  # any other request
MAX_PARAMETERS = 30_000_000  # in one run: 224×224 pixels into 512 units still fit
MAX_UNITS = 20_000  # in all the hidden layers
MAX_BATCH_VALUES = 200_000_000  # samples × (inputs + units), where BatchNorm needs a whole batch in memory
MAX_RUNS = 50


class RequestError(DigitnetError):
    """An error with its HTTP status, and perhaps the field of the form that it is about."""

    def __init__(self, message: str, status: int = 400, *, field: str | None = None) -> None:
        super().__init__(message)
        self.status, self.field = status, field


def gone() -> RequestError:
    return RequestError(msg("This is no longer in the studio. Reload the page."), 404)


def check_size(recipe: Recipe, dataset: Dataset) -> int:
    """Refuse a network that is too large to train here. Returns its parameters."""
    inputs, units = math.prod(dataset.shape), sum(recipe.hidden)
    _check(units, MAX_UNITS, msg("hidden neurons"))
    parameters = Architecture.from_recipe(recipe, inputs, len(dataset.classes)).parameters * recipe.members
    _check(parameters, MAX_PARAMETERS, msg("parameters"))
    if recipe.batchnorm and recipe.hidden:
        batch = min(filter(None, (recipe.batch_size, recipe.train_rows, len(dataset.train or ()))))
        _check(batch * (inputs + units), MAX_BATCH_VALUES, msg("values in one BatchNorm batch"))
    return parameters


def _check(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise DigitnetError(
            msg(
                "This network has {count:,} {things}, and the studio's limit is {limit:,}. "
                "Make it smaller, or use `digitnet train`.",
                count=count,
                things=things,
                limit=limit,
            )
        )
