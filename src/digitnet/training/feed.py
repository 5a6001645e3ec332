"""The samples that training sees: held out, shuffled, deskewed and distorted, the same for every engine."""

from collections.abc import Iterator
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Floats, Rows
from digitnet.augment.distortion import draw_distortions, elastic_fields
from digitnet.augment.warp import Warper
from digitnet.data.dataset import Dataset, Split, stratified_rows
from digitnet.engines.interface import Engine, Steps, Targets, is_regression
from digitnet.engines.predictor import load_both_kernels
from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.metrics import least_loss
from digitnet.recipe import Recipe
from digitnet.training.batches import cut_epoch, cut_steps
from digitnet.training.focus import Focus
from digitnet.training.schedules import learning_rates

T = TypeVar("T")

INITIAL, ORDER, DROPOUT, DISTORTION, FIELDS, VALIDATION = range(6)
ENDING_FRACTION, ENDING_STRENGTH = 0.15, 0.5  # training ends with less distortion, nearer the real images
EARLY_STOPPING_FRACTION = 0.1
_NEW_ROWS = 6_000  # in fine-tuning, fewer are repeated to about this many, each copy distorted in its own way


def random_for(recipe: Recipe, purpose: int, member: int = 0, epoch: int = 0) -> np.random.Generator:
    """Each random choice has a stream of its own, so a resumed run needs no generator's state.

    A committee's members are the networks of consecutive seeds. Checkpoints rely on this key as it is.
    """
    return np.random.default_rng([recipe.seed * recipe.members + member, purpose, 0, epoch])


def validation_size(recipe: Recipe, total: int) -> int:
    """How many of `total` samples the recipe holds out."""
    asked = recipe.validation or EARLY_STOPPING_FRACTION * (recipe.patience > 0)
    if asked > 1 and asked % 1:
        raise DigitnetError(
            msg("validation must be a fraction below 1, or a whole number; got {value}.", value=asked)
        )
    count = max(round(asked * total if asked < 1 else asked), 1) if asked else 0
    if count >= total:
        raise DigitnetError(
            msg(
                "A validation set of {count:,} out of {total:,} samples leaves none to train on. "
                "Lower validation.",
                count=count,
                total=total,
            )
        )
    return count


class Feed:
    def __init__(
        self,
        recipe: Recipe,
        dataset: Dataset,
        row_weights: Floats | None = None,
        earlier_epochs: int = 0,
        earlier_updates: int = 0,
    ) -> None:
        """After an earlier run of the same network, the random streams and the count of updates go on."""
        self._earlier_epochs, self._earlier_updates = earlier_epochs, earlier_updates
        if dataset.train is None or dataset.train.labels is None or not len(dataset.train):
            raise DigitnetError(msg("{data} has no training samples with labels.", data=dataset.name))
        if recipe.distortion and len(dataset.shape) != 2:
            raise DigitnetError(
                msg(
                    "Distortion needs grey images, not samples of shape {shape}. Use --distortion 0.",
                    shape=dataset.shape,
                )
            )
        self._recipe, self._shape, self._row_weights = recipe, dataset.shape, row_weights
        used = slice(recipe.train_rows or None)
        self._given = dataset.train.images[used]
        self._images: Rows = np.ascontiguousarray(dataset.input_format.scaled(self._given))
        self.regression, classes = is_regression(dataset.train.labels), len(dataset.classes)
        self._labels: Targets = np.ascontiguousarray(
            dataset.train.labels[used], np.float32 if self.regression else np.int32
        )
        if not self.regression and (self._labels.min() < 0 or self._labels.max() >= classes):
            raise DigitnetError(
                msg("{data} has labels outside its {count} classes.", data=dataset.name, count=classes)
            )
        if row_weights is not None and np.shape(row_weights) < (len(self._labels),):
            raise DigitnetError(
                msg("row_weights needs a number for each of {count:,} samples.", count=len(self._labels))
            )
        self.rows, self.validation_rows = self._divided(dataset.new_rows)
        least = 0.0 if self.regression else least_loss(classes, recipe.loss, recipe.label_smoothing)
        self.focus = Focus(recipe.focus, len(self.rows), least) if recipe.focus else None
        batches = cut_epoch(len(self.rows), recipe, len(self.rows))
        self._update_ends = batches["stop"][batches["applies"]]
        self.updates_per_epoch = len(self._update_ends)
        if recipe.deskew or recipe.distortion:
            load_both_kernels()
            self._deskewer = self._warper()

    def raw(self, rows: NDArray[np.int32]) -> Split:
        return Split(self._given[rows], self._labels[rows])

    def prepared(self, rows: NDArray[np.int32]) -> tuple[Rows, Targets]:
        """Samples as an engine takes them, undistorted."""
        images = self._deskewer.pixels(self._images, rows) if self._recipe.deskew else self._images[rows]
        return images, self._labels[rows]

    def sample(self, count: int) -> NDArray[np.int32]:
        """At most `count` training samples, spread evenly."""
        return np.ascontiguousarray(self.rows[:: -(-len(self.rows) // count)])

    def updates_before(self, epoch: int, row: int) -> int:
        in_epoch = int(np.searchsorted(self._update_ends, row, side="right"))
        return self._earlier_updates + epoch * self.updates_per_epoch + in_epoch

    def order(self, member: int, epoch: int) -> NDArray[np.intp]:
        """An epoch, as positions in `rows`."""
        random = self._random(ORDER, member, epoch)
        return self.focus.draw(epoch, random) if self.focus else random.permutation(len(self.rows))

    def steps(self, engine: Engine, parameters: int, member: int, epoch: int, row: int) -> Iterator[Steps]:
        """For each call of the engine, from a place in an epoch (from 0) to the end of training."""
        recipe, count = self._recipe, len(self.rows)
        template = cut_epoch(count, recipe, engine.largest_batch)
        length = int(engine.operations_per_call / (parameters * (int(template["stop"][0]) + 8)))
        update_of_row = np.repeat(template["update"] - 1, template["stop"] - template["start"])
        loss_weights = (1 / np.bincount(update_of_row)).astype(np.float32)[update_of_row]
        if recipe.distortion:
            fields = elastic_fields(self._shape, random_for(recipe, FIELDS, member))
            distorter = self._warper(fields)

        for number in range(epoch, recipe.epochs):
            drawn = self.order(member, number)
            order, counts = self.rows[drawn], self._counts(drawn, number, update_of_row)
            labels, batches = self._labels[order], self._scheduled(template, number)
            if recipe.dropout or engine.name == "torch":  # a user's module may draw numbers for anything
                batches["seed"] = self._random(DROPOUT, member, number).integers(2**32, size=len(batches))
            if self._row_weights is not None:
                weights = self._row_weights[order]
                totals = np.maximum(np.bincount(update_of_row, weights), np.finfo(np.float32).tiny)
                loss_weights = (weights / totals[update_of_row]).astype(np.float32)
            if recipe.distortion:
                ending = (number + np.arange(count) / count) / recipe.epochs > 1 - ENDING_FRACTION
                strengths = (recipe.distortion * np.where(ending, ENDING_STRENGTH, 1)).astype(np.float32)
                random = self._random(DISTORTION, member, number)
                distortions = draw_distortions(strengths, self._shape, len(fields), random)

            first = int(np.searchsorted(batches["start"], row)) if number == epoch else 0
            for cut in cut_steps(batches, first, length, whole=recipe.batchnorm and bool(recipe.hidden)):
                part = batches[cut].copy()
                span = slice(int(part["start"][0]), int(part["stop"][-1]))
                part["start"] -= span.start
                part["stop"] -= span.start
                if recipe.distortion:
                    images = distorter.pixels(self._images, order[span], distortions[span])
                    rows = np.arange(len(images), dtype=np.int32)
                else:
                    images, rows = self._undistorted, order[span]
                yield Steps(images, rows, labels[span], loss_weights[span], part, counts[span])

    def _random(self, purpose: int, member: int, epoch: int) -> np.random.Generator:
        return random_for(self._recipe, purpose, member, self._earlier_epochs + epoch)

    def _counts(self, drawn: NDArray[np.intp], epoch: int, update_of_row: NDArray[np.intp]) -> Floats:
        """A sample that focus draws twice as often counts for half, or the loss would seem to jump."""
        if not self.focus:
            return np.ones(len(drawn), np.float32)
        counts = 1 / self.focus.frequencies(epoch)[drawn]
        means = np.bincount(update_of_row, counts) / np.bincount(update_of_row)
        return (counts / means[update_of_row]).astype(np.float32)

    def _warper(self, fields: Floats | None = None) -> Warper:
        recipe = self._recipe
        return Warper(self._shape, deskew=recipe.deskew, even_width=recipe.even_width, fields=fields)

    def _scheduled(self, template: NDArray[np.void], epoch: int) -> NDArray[np.void]:
        batches, rates = template.copy(), learning_rates(self._recipe, epoch, self.updates_per_epoch)
        batches["learning_rate"] = rates[batches["update"] - 1]
        batches["update"] += self._earlier_updates + epoch * self.updates_per_epoch
        return batches

    def _divided(self, new_rows: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """The training and the validation rows. Rows that a model knows already could not validate it."""
        rows = np.arange(len(self._labels), dtype=np.int32)
        new, known = np.split(rows, [new_rows or len(rows)])
        held = self._held_out(self._labels[new])
        copies = max(_NEW_ROWS // len(new[~held]), 1) if new_rows else 1
        return np.concatenate([np.tile(new[~held], copies), known]), new[held]

    def _held_out(self, labels: Targets) -> NDArray[np.bool_]:
        if not (count := validation_size(self._recipe, len(labels))):
            return np.zeros(len(labels), bool)
        classes = np.zeros(len(labels), np.int32) if self.regression else labels
        return stratified_rows(classes, count, random_for(self._recipe, VALIDATION))

    @cached_property
    def _undistorted(self) -> Rows:
        if not self._recipe.deskew:
            return self._images
        return self._deskewer.pixels(self._images, np.arange(len(self._images), dtype=np.int32))


def one_ahead(items: Iterator[T]) -> Iterator[T]:
    """Make each item on another thread, while the one before it is in use."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as worker:
        coming = worker.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = worker.submit(next, items, None)
            yield item
