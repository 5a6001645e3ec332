"""The Train tab's runs: one trains at a time, on a thread, at a pace that the eye can follow."""

import itertools
import logging
import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from digitnet.analysis.curves import CurveRecorder
from digitnet.api.model import Model
from digitnet.api.train import train
from digitnet.arrays import Floats
from digitnet.data.dataset import Dataset
from digitnet.errors import DigitnetError, DivergedError
from digitnet.studio.limits import MAX_KEPT_PARAMETERS, MAX_RUNS, Refusal
from digitnet.studio.plans import Plan
from digitnet.training.loop import Training

_PICTURES, _PICTURED_WEIGHTS = 24, 250_000  # the first layer's units that are shown: fewer, if they are large
_CATCH_UP_SECONDS = 0.1  # at most, after a pause or a slow stretch
_GIVE_WAY_SECONDS = 0.25  # training's rest between runs of steps, while someone draws


class Controls:
    """Shared by all runs. Change them inside `with changed:`, and then notify it."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.paused = False
        self.seconds = 5.0  # a run lasts at least so long
        self.drawn_at = -math.inf


class Run(CurveRecorder):
    def __init__(self, number: int, plan: Plan, label: str | None, controls: Controls) -> None:
        super().__init__()
        self.number, self.plan, self.label, self._controls = number, plan, label, controls
        self.state = "waiting"  # then "training", and then "done", "stopped", "diverged" or "failed"
        self.fraction, self.error, self.stopping = 0.0, "", False
        self.model: Model | None = None
        self.weights: Floats | None = None  # (pictures, features)
        self.initial_weights: Floats | None = None
        self.gradient_sizes: list[float] = []

    def execute(self, dataset: Dataset) -> None:
        if self.stopping:
            self.state = "stopped"
            return
        self.state = "training"
        try:
            self.model = train(self.plan.recipe, dataset, observer=self)
        except DigitnetError as error:
            self.error, self.state = str(error), "diverged" if isinstance(error, DivergedError) else "failed"
        except Exception as error:  # nobody waits on this thread, so the page must be told
            logging.getLogger(__name__).exception("Run %d failed.", self.number)
            self.error, self.state = repr(error), "failed"
        else:
            self.state = "stopped" if self.model.history.interrupted else "done"

    def started(self, training: Training) -> None:
        super().started(training)
        self.recorded(training)
        self._clock = time.monotonic()

    def recorded(self, training: Training) -> None:
        first = training.architecture.layers[0]
        count = min(_PICTURES, _PICTURED_WEIGHTS // first.inputs + 1)
        shown = slice(None, None, max(first.units // count, 1))  # with locality, neighbours look at one place
        weights = training.engine.weights()[f"{first.name}.weight"][shown][:count].copy()
        if self.initial_weights is None:
            self.initial_weights = weights
        self.weights = weights

    def advanced(self, training: Training) -> None:
        super().advanced(training)
        if training.history.layers:
            self.gradient_sizes = training.history.layers[-1].gradient_sizes
        share, self.fraction = training.fraction - self.fraction, training.fraction
        self._keep_pace(share)

    def _keep_pace(self, share: float) -> None:
        """Wait while paused, and until this share of the run has had its time."""
        controls = self._controls
        with controls.changed:
            rested = controls.drawn_at + _GIVE_WAY_SECONDS
            while not self.stopping:
                left = max(self._clock + share * controls.seconds, rested) - time.monotonic()
                if left <= 0 and not controls.paused:
                    break
                controls.changed.wait(None if controls.paused else left)
            self._clock = max(self._clock + share * controls.seconds, time.monotonic() - _CATCH_UP_SECONDS)

    def should_stop(self) -> bool:
        return self.stopping

    def ended(self, training: Training) -> None:
        self._validation = None  # a finished run keeps no rows

    def to_json(self) -> dict[str, Any]:
        state, recipe = self.state, self.plan.recipe  # read first: once it is "done", the rest is final
        return self.plan.to_json() | {
            "number": self.number,
            "label": self.label,
            "state": state,
            "error": self.error,
            "fraction": self.fraction,
            "epochs": recipe.epochs * recipe.members,
            "points": self.points,
            "gradient_sizes": self.gradient_sizes,
            "has_model": self.model is not None,
            "test_accuracy": self.model and self.model.history.test_accuracy,
        }


class Runs:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self._controls = dataset, Controls()
        self._runs: dict[int, Run] = {}
        self._numbers, self._trainer = itertools.count(1), ThreadPoolExecutor(1)

    def __getitem__(self, number: int) -> Run:
        if (run := self._runs.get(number)) is None:
            raise Refusal(f"There is no run {number}. Reload the page.", "gone", 404)
        return run

    def add(self, plans: Sequence[tuple[Plan, str | None]]) -> list[int]:
        """Queue all of these plans, each with its label, or none. Returns their numbers."""
        with self._controls.changed:
            kept = [run.plan for run in self._runs.values()] + [plan for plan, _ in plans]
            if len(kept) > MAX_RUNS or sum(plan.parameters for plan in kept) > MAX_KEPT_PARAMETERS:
                raise Refusal("The studio has no room for more runs. Remove some from the list.", "full")
            runs = [Run(next(self._numbers), plan, label, self._controls) for plan, label in plans]
            for run in runs:
                self._runs[run.number] = run
                self._trainer.submit(run.execute, self._dataset)
        self.control(paused=False)
        return [run.number for run in runs]

    def control(
        self, *, paused: bool | None = None, seconds: float | None = None, stop: bool = False
    ) -> None:
        """`stop` ends the run in training, which keeps its model, and forgets those that wait."""
        with self._controls.changed:
            if stop:
                for run in list(self._runs.values()):
                    run.stopping = True
                    if run.state == "waiting":
                        del self._runs[run.number]
            if paused is not None or stop:
                self._controls.paused = bool(paused)
            if seconds is not None:
                self._controls.seconds = seconds
            self._controls.changed.notify_all()

    def give_way(self) -> None:
        """Someone is drawing, so leave most of the processor to that."""
        with self._controls.changed:
            self._controls.drawn_at = time.monotonic()

    def remove(self, number: int) -> None:
        with self._controls.changed:
            self[number].stopping = True
            del self._runs[number]
            self._controls.changed.notify_all()

    def close(self) -> None:
        self.control(stop=True)
        self._trainer.shutdown()

    def to_json(self) -> dict[str, Any]:
        with self._controls.changed:
            runs = [run.to_json() for run in self._runs.values()]
            return {"runs": runs, "paused": self._controls.paused, "seconds": self._controls.seconds}
