"""A run's state on disk, so that it can go on after Ctrl-C or a crash exactly as if unbroken."""

import glob
import time
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

from digitnet.arrays import Floats, Weights
from digitnet.data.dataset import Dataset
from digitnet.errors import DigitnetError
from digitnet.files import write_atomically
from digitnet.language import msg
from digitnet.network.modelfile import model_bytes, read_checkpoint_model, read_fields, read_resume
from digitnet.network.own import OwnArchitecture
from digitnet.network.trained import Trained
from digitnet.recipe import Recipe

_LEAST_INTERVAL = 2.0  # seconds
_TIME_FRACTION = 0.01
_GUESSED_SECONDS_PER_PARAMETER = 5e-8  # before the first write has been timed


@dataclass
class Position:
    """Where a run is: always between two updates."""

    member: int = 0
    epoch: int = 0  # finished so far
    row: int = 0  # in the epoch under way, like the three sums
    loss: float = 0.0
    right: float = 0.0
    seconds: float = 0.0

    @property
    def place(self) -> tuple[int, int, int]:
        return self.member, self.epoch, self.row


@dataclass
class Checkpoint:
    model: Trained  # its last member is the one in training
    position: Position
    moments: Weights
    best: Weights = field(default_factory=dict)  # from the best validation epoch, for early stopping
    focus: Floats | None = None  # `Focus.state`


class Checkpoints:
    """The file of one run. Its name tells runs apart, so that none can overwrite another's."""

    def __init__(
        self,
        out: Path,
        recipe: Recipe,
        dataset: Dataset,
        start: tuple[Weights, ...] = (),
        own: OwnArchitecture | None = None,
    ) -> None:
        self._out, self._recipe, self._dataset, self._start, self._own = out, recipe, dataset, start, own
        self._written, self._cost = time.monotonic(), 0.0
        self._furthest = (0, 0, 0)
        self._others = sorted(out.parent.glob(f"{glob.escape(out.stem)}-????????.checkpoint"))
        self.exists = bool(self._others) and self.path in self._others

    @cached_property
    def path(self) -> Path:
        train = self._dataset.train
        assert train is not None and train.labels is not None
        # Settings at their defaults are left out, so that a later version's new ones keep the name.
        changes = sorted(self._recipe.settings().items() - Recipe().settings().items())
        checksum = zlib.crc32(repr(changes).encode())
        if self._own:
            checksum = zlib.crc32(repr(self._own.to_json()).encode(), checksum)
        tensors = [weights[name] for weights in self._start for name in sorted(weights)]
        for array in (train.images, train.labels, *tensors):
            checksum = zlib.crc32(array.ravel().data, checksum)
        return self._out.with_name(f"{self._out.stem}-{checksum:08x}.checkpoint")

    def others_of_format_1(self) -> Iterator[Trained]:
        """If this run has no checkpoint: those that format 1 wrote, whose data it may have read otherwise."""
        for path in () if self.exists else self._others:
            if "loading" in read_fields(path):
                yield read_checkpoint_model(path)

    def read(self) -> Checkpoint | None:
        """None if the run stopped before its first checkpoint."""
        if not self.exists:
            if self._others:
                raise DigitnetError(
                    msg(
                        "{path} is from a run with other settings or data. "
                        "Repeat that run's command with --resume, or leave --resume out to train from the "
                        "start.",
                        path=self._others[0],
                    )
                )
            return None
        fields, tensors = read_resume(self.path)
        best = {
            name.removeprefix("best."): tensors.pop(name)
            for name in list(tensors)
            if name.startswith("best.")
        }
        focus = tensors.pop("focus", None)
        return Checkpoint(read_checkpoint_model(self.path), Position(**fields), tensors, best, focus)

    def protect_earlier(self) -> bool:
        """In a fresh run, keep the checkpoint of an earlier try until this one has passed it."""
        if self.exists:
            try:
                self._furthest = Position(**read_resume(self.path)[0]).place
            except DigitnetError:
                return False  # it is damaged, so there is nothing to keep
        return self.exists

    def is_time(self, parameters: int) -> bool:
        cost = self._cost or parameters * _GUESSED_SECONDS_PER_PARAMETER
        return time.monotonic() - self._written > max(_LEAST_INTERVAL, cost / _TIME_FRACTION)

    def write(self, checkpoint: Checkpoint, began: float) -> None:
        """`began` is when gathering the checkpoint started, since that is part of its cost."""
        self._written = time.monotonic()  # if this write fails, the next waits its turn
        if checkpoint.position.place >= self._furthest:
            tensors = checkpoint.moments | {
                f"best.{name}": tensor for name, tensor in checkpoint.best.items()
            }
            if checkpoint.focus is not None:
                tensors["focus"] = checkpoint.focus
            write_atomically(
                self.path, model_bytes(checkpoint.model, resume=(asdict(checkpoint.position), tensors))
            )
            self.exists = True
        self._written = time.monotonic()
        self._cost = self._written - began

    def remove(self) -> None:
        if self.exists:
            self.path.unlink(missing_ok=True)
