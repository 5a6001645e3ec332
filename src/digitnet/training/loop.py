"""The training loop."""

import dataclasses
import math
import threading
import time
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from digitnet.arrays import Array, Floats, Labels, Rows, Weights
from digitnet.data.dataset import Dataset
from digitnet.data.split import learnt_from
from digitnet.engines.choice import Choice
from digitnet.engines.interface import DenseEngine, Engine, Outcome, Steps, Targets
from digitnet.engines.launch import any_process, is_first_process
from digitnet.engines.predictor import Predictor
from digitnet.errors import DigitnetError, DivergedError
from digitnet.language import msg
from digitnet.metrics import fit_temperature, mean_loss
from digitnet.network.architecture import Architecture, Preparation
from digitnet.network.history import Epoch, History, LayerSample, Step, best_epoch
from digitnet.network.initial import initial_weights
from digitnet.network.learnt import Learnt
from digitnet.network.own import Code, OwnArchitecture
from digitnet.network.trained import Trained, check_weights, is_usable
from digitnet.recipe import Recipe
from digitnet.training.checkpoints import Checkpoint, Checkpoints, Position
from digitnet.training.feed import INITIAL, Feed, one_ahead, random_for
from digitnet.training.health import inactive_fractions
from digitnet.training.interrupts import stop_requests
from digitnet.training.observer import Observer
from digitnet.training.schedules import learning_rates

if TYPE_CHECKING:
    from digitnet.engines.torch.own.engine import OwnEngine

_HISTORY_INTERVAL = 100  # updates between the step losses that a model keeps
_LAYER_SAMPLES = 40  # in a run
_PLAIN_LOSSES = ("CrossEntropyLoss", "cross_entropy", "NLLLoss", "nll_loss")
_PROBE_ROWS, _CALIBRATION_ROWS = 128, 2000


class Progress(NamedTuple):
    """What a later run on other samples needs besides the weights, to go on as if it were the same run."""

    epochs: int = 0
    updates: int = 0
    optimizer: str = ""
    moments: Weights | None = None


class Training:
    """One run: a network, or each member of a committee in turn."""

    def __init__(
        self,
        recipe: Recipe,
        dataset: Dataset,
        choice: Choice,
        observer: Observer,
        *,
        own: OwnArchitecture | None = None,
        start: tuple[Weights, ...] = (),
        row_weights: Floats | None = None,
        checkpoints: Checkpoints | None = None,
        resume: Checkpoint | None = None,
        earlier: Progress | None = None,
        learnt: Learnt | None = None,
        sample_layers: bool = True,
    ) -> None:
        """`learnt` is for samples that were scaled before they came here. `sample_layers` is for reports."""
        earlier = earlier or Progress()
        if earlier.optimizer != recipe.optimizer:
            earlier = Progress(earlier.epochs)
        self._earlier_epochs, self._given_learnt = earlier.epochs, learnt
        self.preparation = Preparation.from_recipe(recipe, dataset.shape)
        self.recipe, self.dataset = recipe, dataset
        self.feed = Feed(recipe, dataset, row_weights, earlier.epochs, earlier.updates)
        self.own = own
        self.architecture = own or Architecture.from_recipe(
            recipe, self.preparation.features, len(dataset.classes)
        )
        self._choice, self._observer, self._start, self._checkpoints = choice, observer, start, checkpoints
        self._checkpoint_failed, self._samples_layers = False, sample_layers
        self._check_start()
        if own and resume and resume.model.own:  # the code may have been edited since
            from digitnet.engines.torch.own.module import check_signature

            check_signature(dataclasses.replace(resume.model.own, code=own.code), resume.model.members[0])

        self.history = resume.model.history if resume else History(data=dataset.name)
        self.position = resume.position if resume else Position()
        self._finished = list(resume.model.members[:-1]) if resume else []
        self._best = resume.best if resume else {}
        self._build_engine(resume.model.members[-1] if resume else None)
        if resume:
            self.engine.restore_moments(resume.moments, self.update)
            if self.feed.focus:
                self.feed.focus.state[:] = resume.focus
        elif earlier.moments:
            self.engine.restore_moments(earlier.moments, self.update)
        self.history.engine, self.history.device = self.engine.name, self.engine.device

    @property
    def fraction(self) -> float:
        """Of the whole run that is done."""
        at = self.position
        return (
            at.member + (at.epoch + at.row / len(self.feed.rows)) / self.recipe.epochs
        ) / self.recipe.members

    @property
    def update(self) -> int:
        """Updates made to the network in training."""
        return self.feed.updates_before(self.position.epoch, self.position.row)

    def run(self) -> Trained:
        self.history.interrupted = False
        try:
            with stop_requests() as requested:
                self._observer.started(self)
                while self._train_member(requested) and self.position.member + 1 < self.recipe.members:
                    self._finished.append(self._best or self.engine.weights())
                    self.position, self._best = Position(self.position.member + 1), {}
                    self._build_engine()
                if self.history.interrupted:
                    self._save_checkpoint()
        finally:
            self._observer.ended(self)
        return self.snapshot()

    def progress(self) -> Progress:
        epochs = self._earlier_epochs + self.position.epoch
        return Progress(epochs, self.update, self.recipe.optimizer, self.engine.moments())

    def snapshot(self) -> Trained:
        """The model as it stands, or with early stopping, at its best."""
        # A half-trained member would only spoil the finished ones' vote.
        unfinished = self.history.interrupted and self._finished
        model = self._model(
            self._finished if unfinished else [*self._finished, self._best or self.engine.weights()]
        )
        own_loss = self.own and self.own.loss not in ("", *_PLAIN_LOSSES)
        is_plain = self.recipe.loss == "cross-entropy" and not (self.recipe.label_smoothing or own_loss)
        if is_plain or self.feed.regression:
            return model
        # Softmax of other losses' outputs is far too modest to be called a confidence.
        held = self.feed.validation_rows
        sample = self.feed.raw(held if len(held) >= 100 else self.feed.sample(_CALIBRATION_ROWS))
        assert sample.labels is not None
        temperature = fit_temperature(Predictor(model).outputs(sample.images), sample.labels)
        return dataclasses.replace(model, temperature=temperature)

    def score(self, images: Rows, labels: Targets) -> tuple[float, float] | None:
        """The loss and accuracy now, on samples from `feed.prepared`. None if the outputs are not finite."""
        outputs = self.engine.outputs(images)
        if not np.isfinite(outputs).all():
            return None
        if self.feed.regression:
            errors = np.square(outputs - labels, dtype=np.float64).mean(axis=0)
            return float(errors.mean()), _r_squared(errors, labels.var(axis=0))
        if self.own:
            loss = cast("OwnEngine", self.engine).mean_loss(outputs, labels)
        else:
            loss = mean_loss(outputs, labels, self.recipe.loss, self.recipe.label_smoothing)
        return loss, float(np.mean(outputs.argmax(axis=1) == labels))

    def _train_member(self, requested: threading.Event) -> bool:
        """Returns whether it got to the end."""
        at = self.position
        pieces = self.feed.steps(self.engine, self.architecture.parameters, at.member, at.epoch, at.row)
        if self._choice.device != "cpu":
            pieces = one_ahead(pieces)  # the CPU distorts while the GPU trains
        pending: list[tuple[Steps, Outcome]] = []  # an update may be too long for one call of the engine
        clock = time.perf_counter()
        while not self._out_of_patience() and (steps := next(pieces, None)):
            ends_update = bool(steps.batches["applies"][-1])
            measure = (
                ends_update and self._samples_layers and self._is_sampled(int(steps.batches["update"][-1]))
            )
            pending.append((steps, self.engine.train(steps, measure=measure)))
            if ends_update:
                self._record(pending)
                pending = []
                at.seconds += time.perf_counter() - clock
                if at.row == len(self.feed.rows):
                    self._end_epoch()
                self._observer.advanced(self)
                if self._checkpoints and self._checkpoints.is_time(self.architecture.parameters):
                    self._save_checkpoint()
                clock = time.perf_counter()
            if any_process(requested.is_set() or self._observer.should_stop()) and self.fraction < 1:
                self.history.interrupted = True
                return False
        return True

    def _record(self, done: list[tuple[Steps, Outcome]]) -> None:
        """Account for some whole updates."""
        at, parts = self.position, [steps.batches for steps, _ in done]
        batches = np.concatenate(parts) if len(parts) > 1 else parts[0]  # joining records is slow
        batch_losses = [
            np.add.reduceat(got.losses * steps.loss_weights * steps.counts, steps.batches["start"])
            for steps, got in done
        ]
        first = int(batches["update"][0])
        losses = np.bincount(batches["update"] - first, np.concatenate(batch_losses))
        if not np.isfinite(losses).all():
            raise self._diverged(msg("the loss"), first + int(np.argmin(np.isfinite(losses))))
        for steps, outcome in done:
            if self.feed.focus:
                self.feed.focus.record(at.row, outcome.losses)
            at.row += len(steps.rows)
            at.loss += float((outcome.losses * steps.counts).sum(dtype=np.float64))
            if not self.feed.regression:
                wrong = steps.counts[outcome.guesses != steps.labels]
                at.right += len(steps.rows) - float(wrong.sum(dtype=np.float64))

        rates, updates = batches["learning_rate"][batches["applies"]], np.arange(first, first + len(losses))

        def every(interval: int, also: int = 0) -> list[Step]:
            chosen = np.flatnonzero((updates % interval == 0) | (updates == also))
            return [Step(int(updates[n]), float(losses[n]), float(rates[n]), at.member) for n in chosen]

        self.history.steps += every(_HISTORY_INTERVAL, also=1)
        for step in every(self._observer.step_interval) if self._observer.step_interval else []:
            self._observer.stepped(step)
        if sizes := done[-1][1].gradient_sizes:
            hidden = cast(DenseEngine, self.engine).activations(self._probe)[:-1]
            inactive = inactive_fractions(self.architecture, hidden)
            self.history.layers.append(LayerSample(int(updates[-1]), sizes, inactive, at.member))

    def _is_sampled(self, update: int) -> bool:
        spacing = math.ceil(self.recipe.epochs * self.feed.updates_per_epoch / _LAYER_SAMPLES)
        return (done := self.update) == 0 or update // spacing > done // spacing

    def _end_epoch(self) -> None:
        at, recipe = self.position, self.recipe
        rate = float(learning_rates(recipe, at.epoch, self.feed.updates_per_epoch)[0])
        loss = at.loss / at.row
        accuracy = _r_squared(loss, self._target_variance) if self.feed.regression else at.right / at.row
        epoch = Epoch(at.epoch + 1, self.update, loss, accuracy, rate, at.seconds, member=at.member)
        if len(self.feed.validation_rows):
            if not (scores := self.score(*self._validation)):
                raise self._diverged(msg("the validation loss"), self.update)
            epoch = dataclasses.replace(epoch, validation_loss=scores[0], validation_accuracy=scores[1])
        self.history.epochs.append(epoch)
        if self.feed.focus:
            self.feed.focus.end_epoch(at.epoch)
        at.epoch, at.row, at.loss, at.right, at.seconds = epoch.number, 0, 0.0, 0.0, 0.0
        if recipe.patience and self._best_epoch() == epoch.number:
            self._best = self.engine.weights()
        self._observer.epoch_ended(epoch)

    def _best_epoch(self) -> int:
        member = self.position.member
        return best_epoch(epoch for epoch in self.history.epochs if epoch.member == member).number

    def _out_of_patience(self) -> bool:
        done, patience = self.position.epoch, self.recipe.patience
        if not (patience and done) or (done < self.recipe.epochs and done - self._best_epoch() < patience):
            return False
        self._observer.note(
            msg(
                "Keeping epoch {best}, the best of {done} on the validation set.",
                best=self._best_epoch(),
                done=done,
            )
        )
        return True

    def _save_checkpoint(self) -> None:
        if self._checkpoints and is_first_process():
            began = time.monotonic()
            model = self._model([*self._finished, self.engine.weights()])
            focus = self.feed.focus.state if self.feed.focus else None
            checkpoint = Checkpoint(model, self.position, self.engine.moments(), self._best, focus)
            try:
                self._checkpoints.write(checkpoint, began)
            except DigitnetError as error:
                if not self._checkpoint_failed:
                    self._observer.note(
                        msg("No checkpoint is saved, but training goes on. {reason}", reason=error.message)
                    )
                self._checkpoint_failed = True

    def _model(self, members: list[Weights]) -> Trained:
        if not all(is_usable(self.architecture, tensor) for tensor in members[-1].values()):
            raise self._diverged(msg("a weight"), self.update)
        architecture = self.architecture
        if own := self.own:
            from digitnet.engines.torch.own.module import signature

            code = Code(own.required_code().network)
            architecture = dataclasses.replace(own, signature=signature(own, members[0]), code=code)
        parts = architecture, self.preparation, self.dataset.classes, tuple(members)
        return Trained(*parts, self.recipe, self.history, self.dataset.input_format, learnt=self._learnt)

    def _build_engine(self, weights: Weights | None = None) -> None:
        member = self.position.member
        weights = weights or (self._start[member] if self._start else None)
        recipe, random = self.recipe, random_for(self.recipe, INITIAL, member)
        if own := self.own:
            from digitnet.engines.torch.own import engine, module

            weights = weights or module.initial_weights(own, recipe.seed * recipe.members + member)
            self.engine: Engine = engine.OwnEngine(
                own, self.preparation, weights, recipe, self._choice.device
            )
        else:
            weights = weights or initial_weights(self.architecture, recipe, random)
            self.engine = self._choice.build(self.architecture, self.preparation, weights, recipe)

    def _check_start(self) -> None:
        try:
            if self._start and len(self._start) != self.recipe.members:
                raise DigitnetError(msg("The number of its networks is {count}.", count=len(self._start)))
            for weights in self._start:
                check_weights(self.architecture, weights)
        except DigitnetError as error:
            raise DigitnetError(
                msg("Fine-tuning cannot change the model's shape. {reason}", reason=error.message)
            ) from error

    def _diverged(self, what: str, update: int) -> DivergedError:
        return DivergedError(
            msg(
                "Training diverged: {what} is not a finite number at step {step:,}. "
                "Try a lower rate, such as --learning-rate {rate:g}.",
                what=what,
                step=update,
                rate=self.recipe.learning_rate / 10,
            )
        )

    @cached_property
    def _learnt(self) -> Learnt:
        return self._given_learnt or learnt_from(self.dataset, self.recipe.train_rows)

    @cached_property
    def _target_variance(self) -> float:
        assert self.dataset.train and self.dataset.train.labels is not None
        return float(self.dataset.train.labels.var(axis=0).mean())

    @cached_property
    def _validation(self) -> tuple[Rows, Labels]:
        return self.feed.prepared(self.feed.validation_rows)

    @cached_property
    def _probe(self) -> Rows:
        return self.feed.prepared(self.feed.sample(_PROBE_ROWS))[0]


def _r_squared(errors: Array | float, variances: Array | float) -> float:
    """The mean over the targets. A constant target counts as if its variance were 1."""
    return float(np.mean(1 - errors / np.where(variances, variances, 1)))
