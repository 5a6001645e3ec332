"""How a front end follows a run."""

from pathlib import Path
from typing import Protocol

from digitnet.arrays import Rows
from digitnet.data.dataset import Dataset
from digitnet.engines.interface import Engine, Targets
from digitnet.network.architecture import Architecture
from digitnet.network.history import Epoch, History, Step
from digitnet.network.own import OwnArchitecture
from digitnet.network.trained import Trained
from digitnet.recipe import Recipe
from digitnet.training.checkpoints import Position
from digitnet.training.feed import Feed


class TrainingState(Protocol):
    """What an observer may read of the run, during its calls."""

    recipe: Recipe
    dataset: Dataset
    architecture: Architecture
    own: OwnArchitecture | None
    feed: Feed
    engine: Engine
    position: Position
    history: History

    @property
    def fraction(self) -> float: ...

    def snapshot(self) -> Trained: ...

    def score(self, images: Rows, labels: Targets) -> tuple[float, float] | None: ...


class Observer:
    """Override what you need. Calls come from the training thread, so one that blocks pauses the run."""

    step_interval = 0  # `stepped` is told of every so many updates; 0 is none

    def note(self, text: str) -> None:
        """Something that the user should know, such as how the data was understood."""

    def started(self, training: TrainingState) -> None: ...

    def stepped(self, step: Step) -> None: ...

    def advanced(self, training: TrainingState) -> None:
        """Called several times a second. See `TrainingState.fraction`, `.history` and `.snapshot()`."""

    def epoch_ended(self, epoch: Epoch) -> None: ...

    def should_stop(self) -> bool:
        """True ends the run early, with the model as it stands."""
        return False

    def ended(self, training: TrainingState) -> None:
        """Called however the run ended."""

    def saved(self, path: Path) -> None: ...
