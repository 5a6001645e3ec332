"""What the studio takes on. Each limit is checked before the memory is spent."""

import math

from digitnet.data.dataset import Dataset
from digitnet.errors import DigitnetError
from digitnet.network.architecture import Architecture
from digitnet.recipe import Recipe

MAX_PICTURE_BYTES = 100 * 10**6  # an upload to the Read tab
MAX_REQUEST_BYTES = 4 * 10**6  # any other request
MAX_PARAMETERS = 30_000_000  # in one run: 224×224 pixels into 512 units still fit
MAX_UNITS = 20_000  # in all the hidden layers
MAX_BATCH_VALUES = 200_000_000  # rows × (inputs + units), where BatchNorm needs a batch in memory whole
MAX_RUNS = 50
MAX_KEPT_PARAMETERS = 200_000_000  # in all the runs


class Refusal(DigitnetError):
    """An error that the page can translate: `key` names its text there, and `values` fill that in."""

    def __init__(self, message: str, key: str, status: int = 400, **values: object) -> None:
        super().__init__(message)
        self.key, self.status, self.values = key, status, values

    def to_json(self) -> dict[str, object]:
        return {"error": str(self), "key": self.key, "values": self.values}


def check_size(recipe: Recipe, dataset: Dataset) -> int:
    """Refuse a network that is too large to train here. Returns its parameters."""
    inputs, units = math.prod(dataset.shape), sum(recipe.hidden)
    _check(units, MAX_UNITS, "hidden units", "units")
    try:
        parameters = Architecture.from_recipe(recipe, inputs, len(dataset.classes)).parameters
    except DigitnetError as error:  # past even the engine's limit
        raise Refusal(str(error), "huge", limit=f"{MAX_PARAMETERS:,}") from error
    _check(parameters * recipe.members, MAX_PARAMETERS, "parameters", "parameters")
    if recipe.batchnorm and recipe.hidden:
        rows = min(filter(None, (recipe.batch_size, recipe.train_rows, len(dataset.train or ()))))
        _check(rows * (inputs + units), MAX_BATCH_VALUES, "values in one BatchNorm batch", "batch")
    return parameters * recipe.members


def _check(count: int, limit: int, what: str, key: str) -> None:
    if count > limit:
        message = (
            f"This network has {count:,} {what}; the studio's limit is {limit:,}. "
            "Make it smaller, or use `digitnet train`."
        )
        raise Refusal(message, key, count=f"{count:,}", limit=f"{limit:,}")
