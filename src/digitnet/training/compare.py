"""What a comparison of recipes is made of: the variants to train, their runs, and the sums over seeds."""

import itertools
import math
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Labels
from digitnet.data.dataset import Split
from digitnet.errors import DigitnetError
from digitnet.network.history import History
from digitnet.recipe import SETTINGS, Recipe

MAX_VARIANTS = 200


@dataclass(frozen=True, eq=False)
class Run:
    """One recipe with one seed."""

    seed: int
    history: History  # if it diverged, up to that point
    guesses: Labels | None  # for the test split; None if it diverged
    validation_accuracy: float | None = None  # of the weights that were kept
    problem: str = ""

    @property
    def seconds(self) -> float:
        return sum(epoch.seconds for epoch in self.history.epochs)

    def scores(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "diverged": self.guesses is None,
            "test_accuracy": self.history.test_accuracy,
            "test_loss": self.history.test_loss,
            "validation_accuracy": self.validation_accuracy,
            "seconds": self.seconds,
        }


@dataclass(frozen=True, eq=False, repr=False)
class Variant:
    """One row of the table. Means are over the runs that did not diverge, and None if there are none."""

    name: str
    recipe: Recipe
    parameters: int
    runs: tuple[Run, ...]

    @property
    def finished(self) -> list[Run]:
        return [run for run in self.runs if run.guesses is not None]

    @property
    def diverged(self) -> int:
        return len(self.runs) - len(self.finished)

    @property
    def accuracies(self) -> list[float]:
        return self._each("test_accuracy")

    @property
    def accuracy(self) -> float | None:
        return self.mean("test_accuracy")

    @property
    def spread(self) -> float | None:
        """The sample standard deviation of the accuracies."""
        return statistics.stdev(self.accuracies) if len(self.accuracies) > 1 else None

    def mean(self, score: str) -> float | None:
        """Of one of `Run.scores`."""
        return statistics.fmean(values) if (values := self._each(score)) else None

    def _each(self, score: str) -> list[float]:
        return [value for run in self.finished if (value := run.scores()[score]) is not None]

    def __repr__(self) -> str:
        return f"Variant({self.name!r}, accuracy={self.accuracy}, runs={len(self.runs)})"


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    variants: tuple[Variant, ...]
    data: str
    shape: tuple[int, ...]
    classes: tuple[str, ...]
    test: Split
    interrupted: bool = False  # by Ctrl-C: only the runs that had ended are here

    def __getitem__(self, name: str) -> Variant:
        for variant in self.variants:
            if variant.name == name:
                return variant
        raise DigitnetError(f"{name!r} is not among {', '.join(v.name for v in self.variants)}.")

    def disagreements(self, wrong: str, right: str) -> NDArray[np.intp]:
        """Test rows that most seeds of one variant get wrong and most of another right, clearest first."""
        failing, passing = (self._share_right[self[name]] for name in (wrong, right))
        rows = np.flatnonzero((failing < 0.5) & (passing > 0.5))
        return rows[np.argsort(failing[rows] - passing[rows], kind="stable")]

    def usual_guess(self, name: str, row: int) -> int:
        guesses = [int(run.guesses[row]) for run in self[name].runs if run.guesses is not None]
        wrong = [guess for guess in guesses if self.test.labels is None or guess != self.test.labels[row]]
        return statistics.mode(wrong if 2 * len(wrong) > len(guesses) else guesses)

    def table(self) -> tuple[list[str], list[list[str]]]:
        """The header and the rows, as text. Columns that would be empty are left out."""
        mixed = len({(v.recipe.loss, v.recipe.label_smoothing) for v in self.variants}) > 1
        rows = [
            {
                "recipe": v.name,
                "accuracy": _text(v.accuracy, ".2%") or "diverged",
                "spread": _text(v.spread, ".2%"),
                "validation": _text(v.mean("validation_accuracy"), ".2%"),
                "loss": _text(v.mean("test_loss"), ".4f" if (v.mean("test_loss") or 0) < 1e4 else ".1e"),
                "loss kind": (v.recipe.loss + ", smoothed" * bool(v.recipe.label_smoothing)) * mixed,
                "seconds": _text(v.mean("seconds"), ".2f"),
                "parameters": f"{v.parameters:,}",
                "runs": str(len(v.runs)),
                "diverged": str(v.diverged or ""),
            }
            for v in self.variants
        ]
        header = [name for name in rows[0] if any(row[name] for row in rows)] if rows else ["recipe"]
        return header, [[row[name] or "-" for name in header] for row in rows]

    def rows(self) -> list[dict[str, Any]]:
        """One for each run; `pandas.DataFrame` takes them as they are."""
        return [
            {"recipe": variant.name, **run.scores(), "parameters": variant.parameters}
            for variant in self.variants
            for run in variant.runs
        ]

    def to_json(self) -> dict[str, Any]:
        variants = [
            {
                "name": v.name,
                **{s: v.mean(s) for s in ("test_accuracy", "test_loss", "validation_accuracy", "seconds")},
                "spread": v.spread,
                "parameters": v.parameters,
                "diverged": v.diverged,
                "settings": v.recipe.settings(),
                "runs": [run.scores() | {"epochs": list(map(vars, run.history.epochs))} for run in v.runs],
            }
            for v in self.variants
        ]
        return {
            "data": self.data,
            "count": len(self.test),
            "interrupted": self.interrupted,
            "recipes": variants,
        }

    @cached_property
    def _share_right(self) -> dict[Variant, NDArray[np.float64]]:
        undecided = [np.full(len(self.test), 0.5)]
        return {
            v: np.mean([run.guesses == self.test.labels for run in v.finished] or undecided, axis=0)
            for v in self.variants
        }


def expand(recipes: Sequence[Recipe], vary: Mapping[str, Sequence[Any]]) -> dict[str, Recipe]:
    """Each recipe with each combination of the varied settings, under a name of its own."""
    for name, values in vary.items():
        if name == "seed":
            raise DigitnetError("Every comparison varies the seed. Say how many with --seeds.")
        if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
            raise DigitnetError(f"Give a list of values to try for {name}; got {values!r}.")
        if name not in SETTINGS:
            Recipe().replace(**{name: values[0]})  # suggests a spelling
            raise DigitnetError(f"{name} is not a setting, so it cannot be varied.")
    if (count := len(recipes) * math.prod(map(len, vary.values()))) > MAX_VARIANTS:
        raise DigitnetError(f"That is {count:,} variants; the limit is {MAX_VARIANTS}. Vary fewer values.")

    variants: dict[str, Recipe] = {}
    taken: Counter[str] = Counter()
    for base, values in itertools.product(recipes, itertools.product(*vary.values())):
        recipe = base.replace(**dict(zip(vary, values, strict=True)))
        words = [base.name] if len(recipes) > 1 or not vary else []
        words += [f"{key}={SETTINGS[key].format(getattr(recipe, key)).replace(',', '-')}" for key in vary]
        name = stem = " ".join(words)
        while name in variants:
            taken[stem] += 1
            name = f"{stem} ({taken[stem] + 1})"
        variants[name] = recipe
    return variants


def _text(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)
