"""The rows that training sees: held out, shuffled, deskewed and distorted, the same for every engine."""

from collections.abc import Iterator
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Floats, Labels, Rows
from digitnet.augment.distortion import draw_distortions, elastic_fields
from digitnet.augment.warp import Warper
from digitnet.data.dataset import Dataset, Split, stratified_rows
from digitnet.engines.interface import Engine, Steps
from digitnet.errors import DigitnetError
from digitnet.metrics import least_loss
from digitnet.recipe import Recipe
from digitnet.training.batches import cut_epoch, cut_runs
from digitnet.training.focus import Focus
from digitnet.training.schedules import learning_rates

T = TypeVar("T")

INITIAL, ORDER, DROPOUT, DISTORTION, FIELDS, VALIDATION = range(6)
CALM_SHARE, CALM_STRENGTH = 0.15, 0.5  # the end of a run is distorted less, to be more like the real images
_EARLY_STOPPING_SHARE = 0.1
_NEW_ROWS = 6_000  # in fine-tuning, fewer are repeated to about this many, each copy distorted afresh


def random_for(recipe: Recipe, purpose: int, member: int = 0, epoch: int = 0) -> np.random.Generator:
    """Each random choice has a stream of its own, so a resumed run needs no generator's state.

    A committee's members are the networks of consecutive seeds. Checkpoints rely on this key as it is.
    """
    return np.random.default_rng([recipe.seed * recipe.members + member, purpose, 0, epoch])


class Feed:
    def __init__(self, recipe: Recipe, dataset: Dataset, row_weights: Floats | None = None) -> None:
        if dataset.train is None or dataset.train.labels is None or not len(dataset.train):
            raise DigitnetError(f"{dataset.name} has no labelled training rows.")
        if recipe.distortion and len(dataset.shape) != 2:
            raise DigitnetError(
                f"Distortion needs grey images, not rows of {dataset.shape}. Use --distortion 0."
            )
        self._recipe, self._shape, self._row_weights = recipe, dataset.shape, row_weights
        used = slice(recipe.train_rows or None)
        self._images: Rows = np.ascontiguousarray(dataset.train.images[used])
        self._labels: Labels = dataset.train.labels[used].astype(np.int32, copy=False)
        if self._labels.min() < 0 or self._labels.max() >= len(dataset.classes):
            raise DigitnetError(f"{dataset.name} has labels outside its {len(dataset.classes)} classes.")
        if row_weights is not None and np.shape(row_weights) < (len(self._labels),):
            raise DigitnetError(f"row_weights needs a number for each of {len(self._labels):,} rows.")
        self.rows, self.validation_rows = self._divided(dataset.new_rows)
        least = least_loss(len(dataset.classes), recipe.loss, recipe.label_smoothing)
        self.focus = Focus(recipe.focus, len(self.rows), least) if recipe.focus else None
        batches = cut_epoch(len(self.rows), recipe, len(self.rows))
        self._update_ends = batches["stop"][batches["applies"]]
        self.updates_per_epoch = len(self._update_ends)
        if recipe.deskew:
            self._deskewer = self._warper()

    def raw(self, rows: NDArray[np.int32]) -> Split:
        return Split(self._images[rows], self._labels[rows])

    def prepared(self, rows: NDArray[np.int32]) -> tuple[Rows, Labels]:
        """Rows as an engine takes them, undistorted."""
        images = self._deskewer.pixels(self._images, rows) if self._recipe.deskew else self._images[rows]
        return images, self._labels[rows]

    def sample(self, count: int) -> NDArray[np.int32]:
        """At most `count` training rows, spread evenly."""
        return np.ascontiguousarray(self.rows[:: -(-len(self.rows) // count)])

    def updates_before(self, epoch: int, row: int) -> int:
        return epoch * self.updates_per_epoch + int(np.searchsorted(self._update_ends, row, side="right"))

    def order(self, member: int, epoch: int) -> NDArray[np.intp]:
        """An epoch, as positions in `rows`."""
        random = random_for(self._recipe, ORDER, member, epoch)
        return self.focus.draw(epoch, random) if self.focus else random.permutation(len(self.rows))

    def steps(self, engine: Engine, parameters: int, member: int, epoch: int, row: int) -> Iterator[Steps]:
        """Runs of steps, from a row of an epoch (from 0) to the end of training."""
        recipe, count = self._recipe, len(self.rows)
        template = cut_epoch(count, recipe, engine.largest_batch)
        length = int(engine.operations_per_run / (parameters * (int(template["stop"][0]) + 8)))
        update_of_row = np.repeat(template["update"] - 1, template["stop"] - template["start"])
        shares = (1 / np.bincount(update_of_row)).astype(np.float32)[update_of_row]
        if recipe.distortion:
            fields = elastic_fields(self._shape, random_for(recipe, FIELDS, member))
            distorter = self._warper(fields)

        for number in range(epoch, recipe.epochs):
            drawn = self.order(member, number)
            order, counts = self.rows[drawn], self._counts(drawn, number, update_of_row)
            labels, batches = self._labels[order], self._scheduled(template, member, number)
            if self._row_weights is not None:
                weights = self._row_weights[order]
                totals = np.maximum(np.bincount(update_of_row, weights), np.finfo(np.float32).tiny)
                shares = (weights / totals[update_of_row]).astype(np.float32)
            if recipe.distortion:
                calm = (number + np.arange(count) / count) / recipe.epochs > 1 - CALM_SHARE
                strengths = (recipe.distortion * np.where(calm, CALM_STRENGTH, 1)).astype(np.float32)
                random = random_for(recipe, DISTORTION, member, number)
                distortions = draw_distortions(strengths, self._shape, len(fields), random)

            first = int(np.searchsorted(batches["start"], row)) if number == epoch else 0
            for run in cut_runs(batches, first, length, whole=recipe.batchnorm and bool(recipe.hidden)):
                part = batches[run].copy()
                span = slice(int(part["start"][0]), int(part["stop"][-1]))
                part["start"] -= span.start
                part["stop"] -= span.start
                if recipe.distortion:
                    images = distorter.pixels(self._images, order[span], distortions[span])
                    rows = np.arange(len(images), dtype=np.int32)
                else:
                    images, rows = self._undistorted, order[span]
                yield Steps(images, rows, labels[span], shares[span], part, counts[span])

    def _counts(self, drawn: NDArray[np.intp], epoch: int, update_of_row: NDArray[np.intp]) -> Floats:
        """A row that focus draws twice as often counts for half, or the loss would seem to jump."""
        if not self.focus:
            return np.ones(len(drawn), np.float32)
        counts = 1 / self.focus.due(epoch)[drawn]
        means = np.bincount(update_of_row, counts) / np.bincount(update_of_row)
        return (counts / means[update_of_row]).astype(np.float32)

    def _warper(self, fields: Floats | None = None) -> Warper:
        recipe = self._recipe
        return Warper(self._shape, deskew=recipe.deskew, even_width=recipe.even_width, fields=fields)

    def _scheduled(self, template: NDArray[np.void], member: int, epoch: int) -> NDArray[np.void]:
        batches, rates = template.copy(), learning_rates(self._recipe, epoch, self.updates_per_epoch)
        batches["learning_rate"] = rates[batches["update"] - 1]
        batches["update"] += epoch * self.updates_per_epoch
        batches["seed"] = random_for(self._recipe, DROPOUT, member, epoch).integers(2**32, size=len(batches))
        return batches

    def _divided(self, new_rows: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """The training and the validation rows. Rows that a model knows already could not validate it."""
        rows = np.arange(len(self._labels), dtype=np.int32)
        new, known = np.split(rows, [new_rows or len(rows)])
        held = self._held_out(self._labels[new])
        copies = max(_NEW_ROWS // len(new[~held]), 1) if new_rows else 1
        return np.concatenate([np.tile(new[~held], copies), known]), new[held]

    def _held_out(self, labels: Labels) -> NDArray[np.bool_]:
        recipe, total = self._recipe, len(labels)
        asked = recipe.validation or _EARLY_STOPPING_SHARE * (recipe.patience > 0)
        if not asked:
            return np.zeros(total, bool)
        count = max(round(asked * total if asked < 1 else asked), 1)
        if count >= total:
            raise DigitnetError(
                f"Holding out {count:,} of {total:,} rows leaves none to train on. Lower validation."
            )
        return stratified_rows(labels, count, random_for(recipe, VALIDATION))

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
