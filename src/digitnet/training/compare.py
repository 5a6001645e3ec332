"""What a comparison is made of: its variants, their runs, and the means over seeds."""

import itertools
import statistics
from collections.abc import Container
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Labels
from digitnet.data.dataset import Split
from digitnet.errors import DigitnetError
from digitnet.language import listing, msg, plural, translate
from digitnet.metrics import FEW_SAMPLES
from digitnet.network.architecture import Architecture, Preparation
from digitnet.network.history import Epoch, History, best_epoch
from digitnet.network.input_format import InputFormat
from digitnet.network.own import LAYER_SETTINGS, OwnArchitecture
from digitnet.network.trained import Trained
from digitnet.recipe import SETTINGS, Recipe
from digitnet.shell import shown, table_lines


class Outline(NamedTuple):
    """A model without its weights: enough to write its formulas."""

    architecture: Architecture
    preparation: Preparation
    recipe: Recipe | None
    members: int
    temperature: float
    input_format: InputFormat

    @classmethod
    def of(cls, model: Trained) -> Self:
        return cls(
            model.architecture,
            model.preparation,
            model.recipe,
            len(model.members),
            model.temperature,
            model.input_format,
        )


@dataclass(frozen=True, eq=False)
class RunResult:
    """One recipe with one seed, or one model that was already trained."""

    seed: int | None  # an imported model has none
    history: History  # if it diverged, up to that point
    guesses: Labels | None = None  # for the test set; None if it diverged
    test_accuracy: float | None = None
    test_loss: float | None = None
    on_training_data: bool = False  # it learnt from some of the samples that it was scored on
    validation_accuracy: float | None = None  # of the weights that were kept
    outline: Outline | None = None
    path: Path | None = None  # of its model file, if there is one
    problem: str = ""  # why it diverged, or learnt nothing

    @property
    def seconds(self) -> float | None:
        return sum(epoch.seconds for epoch in self.history.epochs) if self.history.epochs else None

    def scores(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "diverged": self.guesses is None,
            "test_accuracy": self.test_accuracy,
            "test_loss": self.test_loss,
            "validation_accuracy": self.validation_accuracy,
            "seconds": self.seconds,
        }


@dataclass(frozen=True, eq=False, repr=False)
class Variant:
    """One row of the table. Means are over the runs that did not diverge, and None if there are none."""

    name: str
    recipe: Recipe | None  # an imported model has none
    parameters: int
    runs: tuple[RunResult, ...]
    own: OwnArchitecture | None = None  # if the network is the user's module

    def settings(self) -> dict[str, Any] | None:
        return applied_settings(self.recipe, self.own) if self.recipe else None

    @property
    def finished(self) -> list[RunResult]:
        return [run for run in self.runs if run.guesses is not None]

    @property
    def diverged(self) -> int:
        return len(self.runs) - len(self.finished)

    @property
    def on_training_data(self) -> bool:
        return any(run.on_training_data for run in self.runs)

    @property
    def accuracies(self) -> list[float]:
        return self.each("test_accuracy")

    @property
    def accuracy(self) -> float | None:
        return self.mean("test_accuracy")

    @property
    def spread(self) -> float | None:
        """The sample standard deviation of the accuracies."""
        return statistics.stdev(self.accuracies) if len(self.accuracies) > 1 else None

    @property
    def accuracy_text(self) -> str:
        if self.accuracy is None:
            return msg("diverged")
        text = f"{self.accuracy:.2%}"
        return msg("{accuracy} (training)", accuracy=text) if self.on_training_data else text

    def mean(self, score: str) -> float | None:
        """Of one of `RunResult.scores`."""
        return statistics.fmean(values) if (values := self.each(score)) else None

    def each(self, score: str) -> list[float]:
        return [value for run in self.finished if (value := run.scores()[score]) is not None]

    def __repr__(self) -> str:
        return f"Variant({self.name!r}, accuracy={self.accuracy}, runs={len(self.runs)})"


class Sweep(NamedTuple):
    """Variants that differ in only one or two settings."""

    settings: tuple[str, ...]
    series: dict[str, dict[tuple[Any, ...], Variant]]  # by the recipe's name, and by those settings' values


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    variants: tuple[Variant, ...]
    data: str
    shape: tuple[int, ...]
    classes: tuple[str, ...]
    test: Split
    interrupted: bool = False  # by Ctrl-C: only the runs that had ended are here
    varied: tuple[str, ...] = ()  # the settings that were given values to try
    left_out: int = 0  # test samples that were not scored, because they are also training samples

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the scores must know."""
        left_out = plural(
            "{count} sample is left out for all, because a model learnt from it.",
            "{count:,} samples are left out for all, because a model learnt from them.",
            self.left_out,
        )
        learnt = [variant.name for variant in self.variants if variant.on_training_data]
        training = msg(
            "These learnt from the samples that they are scored on, so on new samples they will score lower: "
            "{names}. Name test data that is new to them with --data or --test-data.",
            names=listing(learnt, 5),
        )
        few = msg(
            "With so few test samples, each is worth {worth:.1f} percentage points, so a difference of "
            "several times that may be luck.",
            worth=100 / len(self.test),
        )
        notes = (self.left_out, left_out), (learnt, training), (len(self.test) < FEW_SAMPLES, few)
        return tuple(note for applies, note in notes if applies)

    def __getitem__(self, name: str) -> Variant:
        for variant in self.variants:
            if variant.name == name:
                return variant
        raise DigitnetError(
            msg("{name!r} is not among {names}.", name=name, names=listing(v.name for v in self.variants))
        )

    def disagreements(self, wrong: str, right: str) -> NDArray[np.intp]:
        """Test samples that most seeds of one variant get wrong and most of another right, clearest first."""
        failing, passing = (self._fraction_right[self[name]] for name in (wrong, right))
        rows = np.flatnonzero((failing < 0.5) & (passing > 0.5))
        return rows[np.argsort(failing[rows] - passing[rows], kind="stable")]

    def usual_guess(self, name: str, row: int) -> int:
        guesses = [int(run.guesses[row]) for run in self[name].runs if run.guesses is not None]
        wrong = [guess for guess in guesses if self.test.labels is None or guess != self.test.labels[row]]
        return statistics.mode(wrong if 2 * len(wrong) > len(guesses) else guesses)

    def ranked(self) -> list[Variant]:
        """Those that have a score, the most accurate first: on the validation set, if they all had one.

        A score on training data counts for less than any other.
        """
        scored, by = [variant for variant in self.variants if variant.finished], self.ranked_by
        return sorted(scored, key=lambda variant: (variant.on_training_data, -(variant.mean(by) or 0)))

    @property
    def ranked_by(self) -> str:
        validated = all(v.mean("validation_accuracy") for v in self.variants if v.finished)
        return "validation_accuracy" if validated else "test_accuracy"

    def sweep(self) -> Sweep | None:
        """Over the varied settings or, if there are none, over those in which the variants differ."""
        known = [
            (variant, variant.recipe)
            for variant in self.variants
            if variant.recipe and not variant.on_training_data
        ]
        names = self.varied or [name for name in SETTINGS if name != "seed"]
        settings = tuple(name for name in names if len({getattr(r, name) for _, r in known}) > 1)
        if len(settings) not in (1, 2):
            return None
        families: dict[tuple[Any, ...], dict[tuple[Any, ...], Variant]] = {}
        titles: dict[tuple[Any, ...], str] = {}
        for variant, recipe in known:
            others = [value for name, value in recipe.settings().items() if name not in (*settings, "seed")]
            family = (variant.runs[0].history.data, variant.own, *others)
            titles.setdefault(family, free_name(recipe.name, titles.values()))
            points, values = (
                families.setdefault(family, {}),
                tuple(getattr(recipe, name) for name in settings),
            )
            earlier = points[values].runs if values in points else ()  # the same settings, with other seeds
            points[values] = replace(variant, runs=earlier + variant.runs)
        series = {
            titles[family]: points
            for family, points in families.items()
            if len(points) > len(settings) and any(variant.finished for variant in points.values())
        }
        return Sweep(settings, series) if series else None

    def table(self) -> tuple[list[str], list[list[str]]]:
        """The header and the rows, as text. Columns that would be empty are left out."""
        mixed = len({_loss_name(variant) for variant in self.variants}) > 1
        rows: list[dict[str, str]] = [
            {
                msg("Recipe"): v.name,
                msg("Accuracy"): v.accuracy_text,
                msg("Spread"): _text(v.spread, ".2%"),
                msg("Validation"): _text(v.mean("validation_accuracy"), ".2%"),
                msg("Loss"): _text(loss := v.mean("test_loss"), ".4f" if (loss or 0) < 1e4 else ".1e"),
                msg("Loss kind"): _loss_name(v) if mixed else "",
                msg("Seconds"): _text(v.mean("seconds"), ".2f"),
                msg("Parameters"): f"{v.parameters:,}",
                msg("Runs"): str(len(v.runs)),
                msg("Diverged"): str(v.diverged or ""),
            }
            for v in self.variants
        ]
        header: list[str] = [msg("Recipe")]
        header += [name for first in rows[:1] for name in list(first)[1:] if any(row[name] for row in rows)]
        return header, [[row[name] or "-" for name in header] for row in rows]

    def __repr__(self) -> str:
        header, rows = self.table()
        lines = table_lines([translate(name).lower() for name in header], rows, left=[0])
        return "\n".join([*lines, *map(shown, self.notes)])

    def rows(self) -> list[dict[str, Any]]:
        """One for each run; `pandas.DataFrame` takes them as they are."""
        saved = any(run.path for variant in self.variants for run in variant.runs)
        return [
            {"recipe": variant.name, **run.scores(), "parameters": variant.parameters}
            | {"on_training_data": run.on_training_data}
            | ({"model": run.path and str(run.path)} if saved else {})
            for variant in self.variants
            for run in variant.runs
        ]

    def to_json(self) -> dict[str, Any]:
        variants = [
            {
                "name": v.name,
                **{s: v.mean(s) for s in ("test_accuracy", "test_loss", "validation_accuracy", "seconds")},
                "on_training_data": v.on_training_data,
                "spread": v.spread,
                "parameters": v.parameters,
                "diverged": v.diverged,
                "settings": v.settings(),
                "runs": [
                    run.scores()
                    | {"model": run.path and str(run.path), "epochs": list(map(vars, run.history.epochs))}
                    for run in v.runs
                ],
            }
            for v in self.variants
        ]
        return {
            "data": self.data,
            "count": len(self.test),
            "left_out": self.left_out,
            "interrupted": self.interrupted,
            "recipes": variants,
        }

    @cached_property
    def _fraction_right(self) -> dict[Variant, NDArray[np.float64]]:
        undecided = [np.full(len(self.test), 0.5)]
        return {
            v: np.mean([run.guesses == self.test.labels for run in v.finished] or undecided, axis=0)
            for v in self.variants
        }


def applied_settings(recipe: Recipe, own: OwnArchitecture | None) -> dict[str, Any]:
    """The user's own module, loss and optimiser replace the settings that would describe ours."""
    settings = recipe.settings()
    if own is None:
        return settings
    unused = [*LAYER_SETTINGS]
    if own.loss:
        settings["loss"] = own.loss
        unused += ["label_smoothing", "focus"]
    if own.optimizer:
        settings["optimizer"] = own.optimizer
        unused += ["momentum", "beta2", "rmsprop_alpha", "weight_decay"]
    return {name: value for name, value in settings.items() if name not in unused}


def kept_epoch(history: History, recipe: Recipe | None) -> Epoch | None:
    """The one whose weights the model has: with patience the best. None for a committee or a stopped run."""
    if not (recipe and history.epochs) or recipe.members > 1 or history.interrupted:
        return None
    return best_epoch(history.epochs) if recipe.patience else history.epochs[-1]


def free_name(name: str, taken: Container[str]) -> str:
    names = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
    return next(one for one in names if one not in taken)


def _loss_name(variant: Variant) -> str:
    recipe = variant.recipe or Recipe()
    return msg("{loss}, smoothed", loss=recipe.loss) if recipe.label_smoothing else recipe.loss


def _text(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)
