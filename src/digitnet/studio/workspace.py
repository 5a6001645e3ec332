"""What one studio holds: its data, its first model, its runs and the folder for drawings."""

from pathlib import Path

from digitnet.api.model import Model, load
from digitnet.api.train import train
from digitnet.data.loading import load_data
from digitnet.errors import DigitnetError
from digitnet.files import PathLike
from digitnet.studio.limits import Refusal
from digitnet.studio.plans import Planner
from digitnet.studio.runs import Runs


class Workspace:
    def __init__(self, model: Model | PathLike | None, data: str, digits: PathLike) -> None:
        if model is not None and not isinstance(model, Model):
            model = load(model)
        if model is not None:
            _check_images("This model", model.trained.preparation.shape)
        self.dataset = load_data(data)
        _check_images(self.dataset.name, self.dataset.shape)
        self.planner, self.runs = Planner(data, self.dataset), Runs(self.dataset)
        self.digits = Path(digits)
        if model is None:
            model = train(self.planner.plan("quick", {"validation": 0}).recipe, self.dataset, verbose=False)
        self._first = model
        self.first_name = model.path.name if model.path else model.recipe.name if model.recipe else "model"

    def model(self, number: int) -> Model:
        """The model of a run; 0 is the one that the studio began with."""
        model = self.runs[number].model if number else self._first
        if model is None:
            raise Refusal(f"Run {number} has no model yet.", "gone", 404)
        return model


def _check_images(name: str, shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise DigitnetError(f"{name} has rows of {shape[0]} features, and the studio shows only images.")
