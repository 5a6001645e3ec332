"""How a front end follows a run."""

from pathlib import Path
from typing import TYPE_CHECKING

from digitnet.network.history import Epoch, Step

if TYPE_CHECKING:
    from digitnet.training.loop import Training


class Observer:
    """Override what you need. Calls come from the training thread, so one that blocks pauses the run."""

    step_interval = 0  # `stepped` is told of every so many updates; 0 is none

    def note(self, text: str) -> None:
        """Something that the user should know, such as how the data was understood."""

    def started(self, training: "Training") -> None: ...

    def stepped(self, step: Step) -> None: ...

    def advanced(self, training: "Training") -> None:
        """Called several times a second. See `Training.fraction`, `.history` and `.snapshot()`."""

    def epoch_ended(self, epoch: Epoch) -> None: ...

    def should_stop(self) -> bool:
        """True ends the run early, with the model as it stands."""
        return False

    def ended(self, training: "Training") -> None:
        """Called however the run ended."""

    def saved(self, path: Path) -> None: ...
