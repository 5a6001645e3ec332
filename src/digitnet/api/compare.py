"""Comparing recipes over several seeds, and models that are already trained."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from digitnet.analysis.compare_runs import Job, jobs_for, kept_name, run_all
from digitnet.api.compare_models import score_beside_recipes, score_models
from digitnet.api.model import Model, load
from digitnet.api.narrator import Narrator
from digitnet.api.report import is_mnist_model, model_name
from digitnet.api.train import adaptation_notes, recipe_for
from digitnet.data.dataset import Dataset
from digitnet.data.loading import LOADING_OPTIONS, load_data
from digitnet.engines.choice import Choice, choose
from digitnet.errors import DigitnetError
from digitnet.files import PathLike, check_writable, csv_bytes, write_atomically
from digitnet.language import msg, plural, translate
from digitnet.network.architecture import Architecture, Preparation
from digitnet.recipe import RECIPES, Recipe, find_recipe
from digitnet.report.comparison_content import comparison_document, comparison_summary
from digitnet.report.destination import check_destination, in_language, save_report
from digitnet.training.compare import Results, RunResult, Variant, expand, free_name
from digitnet.training.observer import Observer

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
        self, path: PathLike | None = None, *, language: str | None = None, png: PathLike | None = None
    ) -> Path:
        """Write one web page (.html) or Word file (.docx): to `path`, or to comparison.html or a free name.

        `png` is a folder for the figures.
        """
        from digitnet.report.comparison import comparison_figures

        target = Path("comparison.html" if path is None else path)
        check_destination(target, png, language)
        draw, compose = partial(comparison_figures, self), partial(comparison_document, self)
        with in_language(language):
            return save_report(target, draw, compose, png, overwrite=path is not None)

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
    Ctrl-C returns those that have ended, with `interrupted` set.
    """
    given = [one for source in sources for one in _opened(source)]
    models = [one for one in given if isinstance(one, Model)]
    recipes = [one for one in given if not isinstance(one, Model)]
    reading, vary = {name: options.pop(name) for name in LOADING_OPTIONS if name in options}, vary or {}
    _check(recipes, models, data, seeds, jobs, vary, options)
    choice, folder = choose(engine, device), Path(keep) if keep is not None and recipes else None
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
    adapted = [recipe_for(source, data, dataset) for source in recipes]
    changes = (
        adaptation_notes(source, *each, options) for source, each in zip(recipes, adapted, strict=True)
    )
    for text in (*dataset.notes, *(change for notes in changes for change in notes)):
        note(text)

    variants = expand([base.replace(**options) for base, _ in adapted], vary)
    rows, interrupted = _train_all(
        variants, replace(dataset, test=results.test), seeds, folder, choice, jobs, note
    )
    # In the user's order. Each recipe has the same number of variants.
    places = [place for place, one in enumerate(given) if not isinstance(one, Model)]
    order = {name: places[n * len(places) // len(variants)] for n, name in enumerate(variants)}
    for variant in results.variants:
        rows.append(replace(variant, name=(name := free_name(variant.name, order))))
        order[name] = [
            isinstance(one, Model) and one.history is variant.runs[0].history for one in given
        ].index(True)
    rows.sort(key=lambda row: order[row.name])
    results = replace(results, variants=tuple(rows), interrupted=interrupted, varied=tuple(vary))
    return Comparison(**vars(results))


def _opened(source: object) -> list[Source]:
    """Model files, alone or in a folder, as models. A recipe stays as it was given."""
    if isinstance(source, list | tuple):
        return [one for item in source for one in _opened(item)]
    if not isinstance(source, Recipe | Model | str | os.PathLike):
        raise DigitnetError(
            msg("compare takes recipes, models and their files; got {kind}.", kind=type(source).__name__)
        )
    if isinstance(source, Recipe | Model) or source in RECIPES:
        return [source]
    path = Path(source)
    if path.is_dir() and (files := sorted(path.glob("*.safetensors"))):
        return [load(file) for file in files]
    return [load(path) if path.suffix == ".safetensors" or _is_binary(path) else source]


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


def _train_all(
    variants: Mapping[str, Recipe],
    dataset: Dataset,
    seeds: int,
    keep: Path | None,
    choice: Choice,
    jobs: int | None,
    note: Callable[[str], None],
) -> tuple[list[Variant], bool]:
    """Those that have a run, and whether Ctrl-C left any run out."""
    sizes = {
        name: recipe.members
        * Architecture.from_recipe(
            recipe, Preparation.from_recipe(recipe, dataset.shape).features, len(dataset.classes)
        ).parameters
        for name, recipe in variants.items()
    }
    # Seed by seed, so that a comparison that is stopped early still has every variant.
    plan = [Job(name, r.replace(seed=r.seed + n), keep) for n in range(seeds) for name, r in variants.items()]
    work = math.fsum(
        sizes[name] * r.epochs * (r.train_rows or len(dataset.train or ())) for name, r, _ in plan
    )
    jobs = min(jobs or jobs_for(work, len(plan), choice), len(plan))
    note(
        plural(
            "Comparing on {data}: {count} run, {jobs} at a time",
            "Comparing on {data}: {count} runs, {jobs} at a time",
            len(plan),
            data=dataset.name,
            jobs=jobs,
        )
    )
    ended: dict[int, RunResult] = {}
    try:
        with closing(run_all(plan, dataset, choice, jobs)) as runs:
            for number, run in runs:
                ended[number] = run
                outcome = run.problem or f"{run.test_accuracy:.2%}"
                line = msg(
                    "{name}, seed {seed}: {outcome}", name=plan[number].name, seed=run.seed, outcome=outcome
                )
                note(f"  {len(ended)}/{len(plan)}  {translate(line)}")
    except KeyboardInterrupt:
        note(msg("Stopped after {ended} of {count} runs.", ended=len(ended), count=len(plan)))
    if kept := sum(run.path is not None for run in ended.values()):
        note(plural("Saved {count} model in {folder}", "Saved {count} models in {folder}", kept, folder=keep))
    by_name = {name: tuple(ended[n] for n in sorted(ended) if plan[n].name == name) for name in variants}
    rows = [Variant(name, variants[name], sizes[name], done) for name, done in by_name.items() if done]
    return rows, len(ended) < len(plan)
