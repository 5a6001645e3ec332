"""Comparing recipes over several seeds."""

import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from digitnet.analysis.compare_runs import jobs_for, run_all
from digitnet.api.narrator import Narrator
from digitnet.api.train import suited
from digitnet.data.loading import LOADING_OPTIONS, load_data
from digitnet.engines.choice import choose
from digitnet.errors import DigitnetError
from digitnet.files import PathLike, csv_bytes, write_atomically
from digitnet.network.architecture import Architecture, Preparation
from digitnet.recipe import Recipe, find_recipe
from digitnet.report.destination import check_destination, save_page
from digitnet.training.compare import Results, Run, Variant, expand
from digitnet.training.observer import Observer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_SEEDS, MAX_JOBS = 1000, 256


class Comparison(Results):
    """The runs of every variant. `comparison["relu"].accuracy` is a mean over the seeds."""

    def figures(self, *, language: str = "en") -> "dict[str, Figure]":
        from digitnet.report.canvas import Canvas
        from digitnet.report.comparison import comparison_figures

        return comparison_figures(self, Canvas(language))

    def report(
        self, path: PathLike | None = None, *, language: str = "en", png: PathLike | None = None
    ) -> Path:
        """Write one HTML page: to `path`, or to comparison.html or a free name. `png` is a folder."""
        from digitnet.report.pages import comparison_page

        page = Path("comparison.html" if path is None else path)
        check_destination(page, png, language)
        figures = {} if png is None else self.figures(language=language)
        return save_page(page, comparison_page(self, language), png, figures, overwrite=path is not None)

    def save_csv(self, path: PathLike) -> Path:
        """One row for each run."""
        rows = self.rows()
        return write_atomically(
            path, csv_bytes(list(rows[0]) if rows else [], [list(r.values()) for r in rows])
        )

    def __repr__(self) -> str:
        header, rows = self.table()
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows))

    def _repr_html_(self) -> str:
        from digitnet.report.pages import comparison_summary

        return comparison_summary(self)


def compare(
    *recipes: Recipe | PathLike | Sequence[Recipe | PathLike],
    data: Any = "mnist",
    seeds: int = 3,
    vary: Mapping[str, Sequence[Any]] | None = None,
    jobs: int | None = None,
    engine: str = "auto",
    device: str = "cpu",
    verbose: bool = True,
    **options: Any,
) -> Comparison:
    """Train each recipe with `seeds` seeds, counting up from its own, and score the test split.

    `vary` lists values to try, such as `{"activation": ["relu", "tanh"]}`. `options` change every recipe, or
    say how to read `data`. `jobs` runs go at a time.
    Ctrl-C returns those that have ended, with `interrupted` set.
    """
    sources: list[Any] = [
        one for item in recipes for one in (item if isinstance(item, list | tuple) else [item])
    ]
    if not sources:
        raise DigitnetError("Name the recipes to compare, such as linear relu batchnorm.")
    for name, value, most in (("seeds", seeds, MAX_SEEDS), ("jobs", 1 if jobs is None else jobs, MAX_JOBS)):
        if not (isinstance(value, int) and 1 <= value <= most):
            raise DigitnetError(f"{name} must be a whole number from 1 to {most:,}; got {value!r}.")
    reading, vary = {name: options.pop(name) for name in LOADING_OPTIONS if name in options}, vary or {}
    if twice := vary.keys() & options.keys():
        raise DigitnetError(f"{min(twice)} is both set and varied. Leave one out.")
    bases, choice = [find_recipe(source) for source in sources], choose(engine, device)
    expand([base.replace(**options) for base in bases], vary)  # fail before the data are read

    note = (Narrator() if verbose else Observer()).note
    dataset = load_data(data, **reading)
    if not dataset.train or not dataset.test or dataset.test.labels is None:
        raise DigitnetError(
            f"{dataset.name} needs labelled training and test rows. Name some with --test-data."
        )
    adapted = [suited(source, data, dataset) for source in sources]
    for text in (*dataset.notes, *(change for _, changes in adapted for change in changes)):
        note(text)

    variants = expand([base.replace(**options) for base, _ in adapted], vary)
    sizes = {
        name: recipe.members
        * Architecture.from_recipe(
            recipe, Preparation.from_recipe(recipe, dataset.shape).features, len(dataset.classes)
        ).parameters
        for name, recipe in variants.items()
    }
    # Seed by seed, so that a comparison cut short still has every variant.
    plan = [(name, r.replace(seed=r.seed + n)) for n in range(seeds) for name, r in variants.items()]
    work = math.fsum(sizes[name] * r.epochs * (r.train_rows or len(dataset.train)) for name, r in plan)
    jobs = min(jobs or jobs_for(work, len(plan), choice), len(plan))
    note(f"Comparing on {dataset.name}: {len(plan)} run{'s' * (len(plan) > 1)}, {jobs} at a time")

    ended: dict[int, Run] = {}
    try:
        with closing(run_all([recipe for _, recipe in plan], dataset, choice, jobs)) as runs:
            for number, run in runs:
                ended[number] = run
                outcome = run.problem or f"{run.history.test_accuracy:.2%}"
                note(f"  {len(ended)}/{len(plan)}  {plan[number][0]}, seed {run.seed}: {outcome}")
    except KeyboardInterrupt:
        note(f"Stopped after {len(ended)} of {len(plan)} runs.")
    by_name = {name: tuple(ended[n] for n in sorted(ended) if plan[n][0] == name) for name in variants}
    rows = tuple(Variant(name, variants[name], sizes[name], done) for name, done in by_name.items() if done)
    return Comparison(
        rows, dataset.name, dataset.shape, dataset.classes, dataset.test, len(ended) < len(plan)
    )
