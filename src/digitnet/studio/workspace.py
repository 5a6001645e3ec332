"""What one studio holds: its data, its first model, its runs, its readings and its drawings."""

from pathlib import Path

from digitnet.api.model import Model
from digitnet.api.train import train
from digitnet.data.dataset import Split
from digitnet.data.loading import fits_model, load_data
from digitnet.draw.description import check_drawable
from digitnet.errors import DigitnetError
from digitnet.files import PathLike
from digitnet.language import msg
from digitnet.network.modelfile import read_model
from digitnet.shell import printable
from digitnet.studio.folder import WorkFolder
from digitnet.studio.limits import MAX_PARAMETERS
from digitnet.studio.plans import Planner
from digitnet.studio.readings import Readings
from digitnet.studio.runs import Runs


class Workspace:
    def __init__(
        self, model: Model | PathLike | None, data: str, digits: PathLike, work: PathLike | None
    ) -> None:
        if model is not None:
            # Not `load`, which would ask for a user's module only for it to be refused here.
            model = model if isinstance(model, Model) else Model(read_model(model), Path(model))
            check_drawable(model.trained, MAX_PARAMETERS)
        self.dataset, self._is_mnist = load_data(data), data == "mnist"
        if len(self.dataset.shape) != 2:
            raise DigitnetError(
                msg(
                    "{name} is a table of features, and the studio shows only images.", name=self.dataset.name
                )
            )
        self.planner = Planner(data, self.dataset)
        if model is None:
            model = train(self.planner.plan("quick", {"validation": 0}).recipe, self.dataset, verbose=False)
        self._first = model
        self.first_name = model.path.name if model.path else model.recipe.name if model.recipe else "model"
        self.digits = Path(digits).absolute()  # a notebook may change folder
        self.folder = WorkFolder(work)
        self.folder_names = {"digits": printable(str(digits)), "work": printable(self.folder.name)}
        self.runs = Runs(self.dataset, self.folder.path / "runs")
        self.readings = Readings(self.folder.path / "readings")
        self._is_closed = False
        self.drawings: list[Path | None] = []  # those saved since the start; None, if that was undone

    def model(self, number: int) -> Model:
        """The model of a run; 0 is the one that the studio began with."""
        return self.runs[number].model() if number else self._first

    def examples_for(self, model: Model) -> Split | None:
        """From the data that the user named, if it suits the model. Draw finds MNIST's by itself."""
        if self._is_mnist or not fits_model(self.dataset, model.trained):
            return None
        return self.dataset.test or self.dataset.train

    def close(self) -> None:
        if not self._is_closed:  # or else the folder may be another studio's by now
            self._is_closed = True
            self.runs.close()
            self.readings.close()
            self.folder.release()
