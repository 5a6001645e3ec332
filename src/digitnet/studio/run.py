"""One run of the Train tab: its record, and its training at a pace that the eye can follow."""

import io
import logging
import threading
import time
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from digitnet.analysis.curves import CurveRecorder
from digitnet.api.model import Model, load
from digitnet.api.train import train
from digitnet.arrays import Floats
from digitnet.data.dataset import Dataset, Split
from digitnet.errors import DigitnetError, DivergedError
from digitnet.files import write_atomically
from digitnet.language import msg
from digitnet.recipe import Recipe
from digitnet.studio.limits import gone
from digitnet.studio.plans import naming_fields
from digitnet.studio.storage import ShelfRecord, Translations
from digitnet.training.observer import TrainingState

_PICTURES, _PICTURED_WEIGHTS = 24, 250_000  # the first layer's units that are shown: fewer, if they are large
_CATCH_UP_SECONDS = 0.1  # at most, after a pause or a slow stretch
_MODEL_FILE, _PICTURES_FILE = "model.safetensors", "pictures.npy"

State = Literal["waiting", "training", "done", "stopped", "diverged", "failed"]


class RunRecord(ShelfRecord):
    recipe: str
    changes: dict[str, str]
    command: str
    label: Translations = Field(default_factory=dict)
    data: str
    shape: tuple[int, int]
    classes: int
    epochs: int  # of all its networks
    colour: int | None = None  # on the charts; None is off them
    state: State = "waiting"
    error: Translations = Field(default_factory=dict)
    fraction: float = 0.0
    points: list[tuple[float | None, ...]] = Field(default_factory=list)  # of CurveRecorder
    gradient_sizes: list[float | None] = Field(default_factory=list)  # JSON has null for infinity
    has_model: bool = False
    validation_accuracy: float | None = None  # of the model that is kept
    test_accuracy: float | None = None

    @property
    def is_active(self) -> bool:
        return self.state in ("waiting", "training")


class Controls:
    """Shared by all runs. Change them inside `with changed:`, and then notify it."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.paused = False
        self.seconds = 5.0  # a run lasts at least so long


class Run(CurveRecorder):
    def __init__(self, record: RunRecord, folder: Path, controls: Controls) -> None:
        super().__init__()
        self.record, self._folder, self._controls = record, folder, controls
        self.stopping = False
        self._unsaved: Model | None = None
        self._pictures: Floats | None = None
        self._held_out: Split | None = None

    def model(self) -> Model:
        if not self.record.has_model:
            raise gone()
        return self._unsaved or load(self._folder / _MODEL_FILE)

    def pictures(self) -> Floats | None:
        """(2, units, pixels): some of the first layer's weights, at the start and now."""
        pictures, path = self._pictures, self._folder / _PICTURES_FILE
        return np.load(path) if pictures is None and path.exists() else pictures

    def execute(self, recipe: Recipe, dataset: Dataset) -> tuple[State, str]:
        """Train, and save the model. Returns how it ended, and any error."""
        try:
            model = self._unsaved = train(recipe, dataset, observer=self)
            self._score_and_save(model)
        except DigitnetError as error:
            return "diverged" if isinstance(error, DivergedError) else "failed", naming_fields(error.message)
        except Exception:  # nobody waits on this thread, so the page must be told
            logging.getLogger(__name__).exception("Run %d", self.record.number)
            return "failed", msg("Something went wrong. The studio's terminal says what.")
        finally:
            self._held_out = self._validation = None  # a finished run keeps no samples
        return "stopped" if model.history.interrupted else "done", ""

    def started(self, training: TrainingState) -> None:
        super().started(training)
        self._held_out = training.feed.raw(training.feed.validation_rows)
        self.recorded(training)
        self._clock = time.monotonic()

    def recorded(self, training: TrainingState) -> None:
        first = training.architecture.layers[0]
        count = min(_PICTURES, _PICTURED_WEIGHTS // first.inputs + 1)
        shown = slice(None, None, max(first.units // count, 1))  # with locality, neighbours look at one place
        weights = training.engine.weights()[f"{first.name}.weight"][shown][:count]
        self._pictures = np.stack([weights if self._pictures is None else self._pictures[0], weights])
        self.record.points = list(self.points)

    def advanced(self, training: TrainingState) -> None:
        super().advanced(training)
        if training.history.layers:
            self.record.gradient_sizes = list(training.history.layers[-1].gradient_sizes)
        done, self.record.fraction = training.fraction - self.record.fraction, training.fraction
        self._keep_pace(done)

    def should_stop(self) -> bool:
        return self.stopping

    def _keep_pace(self, fraction: float) -> None:
        """Wait while paused, and until this fraction of the run has had its time."""
        controls = self._controls
        with controls.changed:
            while not self.stopping:
                left = self._clock + fraction * controls.seconds - time.monotonic()
                if left <= 0 and not controls.paused:
                    break
                controls.changed.wait(None if controls.paused else left)
            self._clock = max(self._clock + fraction * controls.seconds, time.monotonic() - _CATCH_UP_SECONDS)

    def _score_and_save(self, model: Model) -> None:
        # The curve's last point may be of a network that early stopping discarded, or of one that only votes.
        if held_out := self._held_out:
            right = model.outputs(held_out).argmax(axis=1) == held_out.labels
            self.record.validation_accuracy = float(right.mean())
        if not model.history.test_on_training_data:
            self.record.test_accuracy = model.history.test_accuracy
        self.record.has_model = True
        model.save(self._folder / _MODEL_FILE)
        file = io.BytesIO()
        np.save(file, np.asarray(self._pictures))
        write_atomically(self._folder / _PICTURES_FILE, file.getvalue())
        self._unsaved = self._pictures = None
