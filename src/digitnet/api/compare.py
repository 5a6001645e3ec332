"""Comparing recipes over several seeds, and models that are already trained."""

import itertools
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from digitnet.analysis.compare_runs import expand, kept_name, plan_variant, train_all
from digitnet.api.compare_models import score_beside_recipes, score_models
from digitnet.api.model import Model, load
from digitnet.api.narrator import Narrator
from digitnet.api.report import is_mnist_model, model_name
from digitnet.api.train import adaptation_notes, recipe_for
from digitnet.data.loading import LOADING_OPTIONS, load_data
from digitnet.engines.choice import choose, choose_for_own
from digitnet.errors import DigitnetError
from digitnet.files import PathLike, check_writable, csv_bytes, write_atomically
from digitnet.language import msg
from digitnet.recipe import RECIPES, Recipe, find_recipe
from digitnet.report.comparison_content import comparison_document, comparison_summary
from digitnet.report.destination import Destination, in_language
from digitnet.training.compare import Results, Variant, free_name
from digitnet.training.observer import Observer
from digitnet.training.own import OwnNetwork

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_SEEDS, MAX_JOBS = 1000, 256

Source = Recipe | Model | PathLike


class Comparison(Results):
    """The runs of every variant. `comparison["relu"].accuracy` is a mean over the seeds."""

    def figures(self, *, language: str | None = None) -> "dict[str, Figure]":
        from digitnet.report.comparison import comparison_figures

        with in_language(language):
            return comparison_figures(self)

    def report(
        self,
        path: PathLike | None = None,
        *,
        language: str | None = None,
        png: PathLike | None = None,
        append: bool = False,
    ) -> Path:
        """Write one web page (.html) or Word file (.docx): to `path`, or to comparison.html or a free name.

        `png` is a folder for the figures. `append` adds the report to the end of the Word file.
        """
        from digitnet.report.comparison import comparison_figures

        destination = Destination(path, "comparison.html", png, append)
        draw, compose = partial(comparison_figures, self), partial(comparison_document, self)
        with in_language(language):
            return destination.save(draw, compose)

    def save_csv(self, path: PathLike) -> Path:
        """One row for each run."""
        rows = self.rows()
        return write_atomically(
            path, csv_bytes(list(rows[0]) if rows else [], [list(r.values()) for r in rows])
        )

    def _repr_html_(self) -> str:
        from digitnet.report.comparison import accuracy_figures
        from digitnet.report.html import fragment

        return fragment(comparison_summary(self, accuracy_figures(self)))


def compare(
    *sources: Source | Sequence[Source],
    data: Any = None,
    seeds: int = 3,
    vary: Mapping[str, Sequence[Any]] | None = None,
    keep: PathLike | None = None,
    network: Any = None,
    jobs: int | None = None,
    engine: str = "auto",
    device: str = "cpu",
    verbose: bool = True,
    **options: Any,
) -> Comparison:
    """Score recipes, models and model files on one test set: that of `data`, which is MNIST by default.

    Each recipe is trained with `seeds` seeds, counting up from its own. A model is scored as it is.
    `vary` lists values to try, such as `{"activation": ["relu", "tanh"]}`. `options` change every recipe, or
    say how to read `data`. `keep` is a folder for the models that are trained. `jobs` runs go at a time.
    `network` is your own PyTorch module: that of the model files that need one, or else for the recipes.
    Ctrl-C returns those that have ended, with `interrupted` set.
    """
    opened = [pair for source in sources for pair in _opened(source, network)]
    given = [one for one, _ in opened]
    models = [one for one in given if isinstance(one, Model)]
    recipes = [one for one in given if not isinstance(one, Model)]
    reading, vary = {name: options.pop(name) for name in LOADING_OPTIONS if name in options}, vary or {}
    changes = options | dict.fromkeys(vary, True)
    own = OwnNetwork.take(None if any(used for _, used in opened) else network, changes)
    options = {name: value for name, value in options.items() if name in changes}  # without the user's code
    _check(recipes, models, data, seeds, jobs, vary, options)
    choice = (choose_for_own if own else choose)(engine, device)
    folder = Path(keep) if keep is not None and recipes else None
    if folder:
        check_writable(folder / kept_name("model", 0), overwrite=False)

    note = (Narrator() if verbose else Observer()).note
    data = "mnist" if data is None else data
    if not recipes:
        return Comparison(**vars(score_models(models, data, reading, note)))
    dataset = load_data(data, **reading)
    if not dataset.train or not dataset.test or dataset.test.labels is None:
        raise DigitnetError(
            msg(
                "{data} needs labelled training and test samples. Name some with --test-data.",
                data=dataset.name,
            )
        )
    results = score_beside_recipes(models, dataset)  # before the long work, as a model may not fit the data
    notes, bases = list(dataset.notes), []
    for source in recipes:
        base, reason = recipe_for(source, data, dataset)
        notes += adaptation_notes(source, base, reason, options, dataset)
        bases.append(base.replace(**options))
    planned = [
        plan_variant(name, recipe, dataset, own, notes) for name, recipe in expand(bases, vary).items()
    ]
    for text in dict.fromkeys(notes):
        note(text)

    trained = train_all(planned, replace(dataset, test=results.test), seeds, folder, choice, jobs, note)
    stopped = any(len(variant.runs) < seeds for variant in trained)
    results = replace(results, variants=_in_order(given, trained, results.variants), varied=tuple(vary))
    return Comparison(**vars(replace(results, interrupted=stopped)))


def _in_order(
    given: Sequence[Source], trained: Sequence[Variant], scored: Sequence[Variant]
) -> tuple[Variant, ...]:
    """As the user named them, without those that have no run."""
    each = len(trained) // sum(not isinstance(one, Model) for one in given)  # variants of a recipe
    of_recipes, of_models, rows = iter(trained), list(scored), list[Variant]()
    for one in given:
        if not isinstance(one, Model):
            rows += itertools.islice(of_recipes, each)
        elif of_models and of_models[0].runs[0].history is one.history:  # or it joined an earlier one's seeds
            variant = of_models.pop(0)
            rows.append(
                replace(variant, name=free_name(variant.name, [row.name for row in (*rows, *trained)]))
            )
    return tuple(variant for variant in rows if variant.runs)


def _opened(source: object, network: Any) -> list[tuple[Source, bool]]:
    """Model files, alone or in a folder, as models, and whether each took `network`. Others stay as given."""
    if isinstance(source, list | tuple):
        return [one for item in source for one in _opened(item, network)]
    if not isinstance(source, Recipe | Model | str | os.PathLike):
        raise DigitnetError(
            msg("compare takes recipes, models and their files; got {kind}.", kind=type(source).__name__)
        )
    if isinstance(source, Recipe | Model) or source in RECIPES:
        return [(source, False)]
    path = Path(source)
    files = sorted(path.glob("*.safetensors")) if path.is_dir() else []
    if not (files or path.suffix == ".safetensors" or _is_binary(path)):
        return [(source, False)]
    models = [load(file, network=network) for file in files or [path]]
    return [(model, model.trained.own is not None) for model in models]


def _is_binary(path: Path) -> bool:
    """A model file starts with a length, whatever it is called. A TOML recipe is text."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(8).endswith(b"\0\0\0")
    return False


def _check(
    recipes: Sequence[Recipe | PathLike],
    models: Sequence[Model],
    data: Any,
    seeds: int,
    jobs: int | None,
    vary: Mapping[str, Sequence[Any]],
    settings: dict[str, Any],
) -> None:
    """Fail before the data is read."""
    if not (recipes or models):
        raise DigitnetError(msg("Name the recipes or models to compare, such as linear relu batchnorm."))
    for name, value, most in (("seeds", seeds, MAX_SEEDS), ("jobs", 1 if jobs is None else jobs, MAX_JOBS)):
        if not (isinstance(value, int) and 1 <= value <= most):
            raise DigitnetError(
                msg(
                    "{name} must be a whole number from 1 to {most:,}; got {value!r}.",
                    name=name,
                    most=most,
                    value=value,
                )
            )
    if twice := vary.keys() & settings.keys():
        raise DigitnetError(msg("{name} is both set and varied. Leave one out.", name=min(twice)))
    if not recipes and (vary or settings):
        raise DigitnetError(
            msg(
                "{name} cannot change a model that is already trained. To train with it, name a recipe.",
                name=min([*vary, *settings]),
            )
        )
    expand([find_recipe(source).replace(**settings) for source in recipes], vary)
    for model in models if data is None else ():
        if not is_mnist_model(model.trained):
            raise DigitnetError(
                msg(
                    "{name} did not learn from MNIST. Name the test data with --data.", name=model_name(model)
                )
            )
