"""Planning the variants of a comparison, and training many at once, each in a process of its own."""

import itertools
import math
import re
import signal
import threading
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from digitnet.compiler.threads import available_threads
from digitnet.data.dataset import Dataset
from digitnet.engines.choice import Choice
from digitnet.errors import DigitnetError, DivergedError
from digitnet.files import write_atomically
from digitnet.language import msg, plural, translate
from digitnet.network.architecture import Architecture, Preparation
from digitnet.network.modelfile import model_bytes
from digitnet.recipe import SETTINGS, Recipe
from digitnet.training.compare import Outline, RunResult, Variant, free_name
from digitnet.training.diagnosis import chance_warning
from digitnet.training.interrupts import stop_requests
from digitnet.training.loop import Training
from digitnet.training.observer import Observer
from digitnet.training.own import OwnNetwork
from digitnet.training.scoring import score_split, score_test_split

MAX_VARIANTS = 200
_WORTH_PROCESSES = 3e11  # samples times parameters; less is done before new processes have paid their way


class _Job(NamedTuple):
    variant: Variant
    recipe: Recipe  # with this run's seed
    keep: Path | None  # the folder for its model


def kept_name(variant: str, seed: int) -> str:
    """A file name that every system allows."""
    stem = re.sub(r"[^\w=.+-]+", "_", variant).strip("._")
    return f"{stem.encode()[:200].decode(errors='ignore')}-seed{seed}.safetensors"


def expand(recipes: Sequence[Recipe], vary: Mapping[str, Sequence[Any]]) -> dict[str, Recipe]:
    """Each recipe with each combination of the varied settings, under a name of its own."""
    for name, values in vary.items():
        if name == "seed":
            raise DigitnetError(msg("Every comparison varies the seed. Say how many seeds with --seeds."))
        if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
            raise DigitnetError(
                msg("Give a list of values to try for {name}; got {values!r}.", name=name, values=values)
            )
        if name not in SETTINGS:
            Recipe().replace(**{name: values[0]})  # suggests a spelling
            raise DigitnetError(msg("{name} is not a setting, so it cannot be varied.", name=name))
    if (count := len(recipes) * math.prod(map(len, vary.values()))) > MAX_VARIANTS:
        raise DigitnetError(
            msg(
                "That is {count:,} variants; the limit is {limit}. Vary fewer values.",
                count=count,
                limit=MAX_VARIANTS,
            )
        )

    variants: dict[str, Recipe] = {}
    for base, values in itertools.product(recipes, itertools.product(*vary.values())):
        recipe = base.replace(**dict(zip(vary, values, strict=True)))
        words = [base.name] if len(recipes) > 1 or not vary else []
        words += [f"{key}={SETTINGS[key].format(getattr(recipe, key)).replace(',', '-')}" for key in vary]
        variants[free_name(" ".join(words), variants)] = recipe
    return variants


def plan_variant(
    name: str, recipe: Recipe, dataset: Dataset, own: OwnNetwork | None, notes: list[str]
) -> Variant:
    """It has no runs yet. What the user should know is added to `notes`."""
    if own:
        fitted, module, remarks = own.fit(recipe, dataset)
        notes += remarks
        if f"{name} ".startswith(f"{recipe.name} "):  # as `train` does: basic becomes basic-Net
            name = fitted.name + name.removeprefix(recipe.name)
        return Variant(name, fitted, fitted.members * module.parameters, (), module)
    inputs = Preparation.from_recipe(recipe, dataset.shape).features
    network = Architecture.from_recipe(recipe, inputs, len(dataset.classes))
    return Variant(name, recipe, recipe.members * network.parameters, ())


def train_all(
    variants: Sequence[Variant],
    dataset: Dataset,
    seeds: int,
    keep: Path | None,
    choice: Choice,
    jobs: int | None,
    note: Callable[[str], None],
) -> list[Variant]:
    """The variants with their runs. After Ctrl-C, some have fewer than `seeds`."""
    # Seed by seed, so that a comparison that is stopped early still has every variant.
    plan = [
        _Job(variant, variant.recipe.replace(seed=variant.recipe.seed + n), keep)
        for n in range(seeds)
        for variant in variants
        if variant.recipe
    ]
    jobs = _jobs_for(plan, dataset, choice, jobs)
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
        with closing(_run_all(plan, dataset, choice, jobs)) as runs:
            for number, run in runs:
                ended[number] = run
                outcome = run.problem
                if run.test_accuracy is not None:
                    outcome = f"{run.test_accuracy:.2%}  {translate(run.problem)}".rstrip()
                line = msg(
                    "{name}, seed {seed}: {outcome}",
                    name=plan[number].variant.name,
                    seed=run.seed,
                    outcome=outcome,
                )
                note(f"  {len(ended)}/{len(plan)}  {translate(line)}")
    except KeyboardInterrupt:
        note(msg("Stopped after {ended} of {count} runs.", ended=len(ended), count=len(plan)))
    if kept := sum(run.path is not None for run in ended.values()):
        note(plural("Saved {count} model in {folder}", "Saved {count} models in {folder}", kept, folder=keep))
    return [replace(v, runs=tuple(ended[n] for n in sorted(ended) if plan[n].variant is v)) for v in variants]


def _jobs_for(plan: Sequence[_Job], dataset: Dataset, choice: Choice, asked: int | None) -> int:
    """Separate runs never wait for each other, as one run's threads do, but processes take time to start."""
    if plan[0].variant.own:  # the user's code cannot be sent to another process
        return 1
    samples = len(dataset.train or ())
    work = math.fsum(v.parameters * recipe.epochs * (recipe.train_rows or samples) for v, recipe, _ in plan)
    worth_it = work > _WORTH_PROCESSES and choice.device == "cpu"
    return min(asked or (available_threads() if worth_it else 1), len(plan))


def _run_all(
    plan: Sequence[_Job], dataset: Dataset, choice: Choice, jobs: int
) -> Generator[tuple[int, RunResult]]:
    """Each job's position and its run, as they end."""
    if jobs == 1:
        with stop_requests() as requested:  # also hears a Ctrl-C that comes too late to stop a run
            for number, job in enumerate(plan):
                yield _run(number, job, dataset, choice, requested)
                if requested.is_set():
                    raise KeyboardInterrupt
        return
    import joblib

    with joblib.parallel_config("loky", inner_max_num_threads=max(available_threads() // jobs, 1)):
        # Ctrl-C reaches every process; only this one acts on it, and ends the others.
        parallel = joblib.Parallel(
            jobs,
            return_as="generator_unordered",
            batch_size=1,
            initializer=signal.signal,
            initargs=(signal.SIGINT, signal.SIG_IGN),
        )
        with _ignoring_ctrl_c():  # new processes inherit this, for the time before their initializer
            runs = parallel(joblib.delayed(_run)(n, job, dataset, choice) for n, job in enumerate(plan))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\d+ tasks", UserWarning)  # joblib's, on being stopped early
        yield from runs


@contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    in_charge = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGINT, signal.SIG_IGN) if in_charge else None
    try:
        yield
    finally:
        if before is not None:
            signal.signal(signal.SIGINT, before)


class _Stopper(Observer):
    def __init__(self, requested: threading.Event | None) -> None:
        self._requested = requested

    def should_stop(self) -> bool:
        return self._requested is not None and self._requested.is_set()


def _run(
    number: int, job: _Job, dataset: Dataset, choice: Choice, requested: threading.Event | None = None
) -> tuple[int, RunResult]:
    recipe = job.recipe
    training, test = Training(recipe, dataset, choice, _Stopper(requested), own=job.variant.own), dataset.test
    assert test and test.labels is not None and dataset.train and dataset.train.labels is not None
    history = training.history
    try:
        model = training.run()
    except DivergedError as error:
        return number, RunResult(recipe.seed, history, problem=error.message)
    if history.interrupted:
        raise KeyboardInterrupt

    with np.errstate(invalid="ignore"):
        result = score_test_split(model, test)
        if result.left_out:  # too few samples are new to everyone, so all are scored
            result = score_split(model, test, learnt=result.left_out)
    if not math.isfinite(result.loss):
        problem = msg("Training diverged: the outputs are not finite.")
        return number, RunResult(recipe.seed, history, problem=problem)
    held = training.feed.raw(training.feed.validation_rows)
    validation = score_split(model, held).accuracy if len(held) else None
    path = None
    if job.keep:
        path = write_atomically(
            job.keep / kept_name(job.variant.name, recipe.seed), model_bytes(model), overwrite=False
        )
    scores = result.guesses, result.accuracy, result.loss, result.on_training_data, validation
    warning = chance_warning(model, dataset.train.labels, result)
    return number, RunResult(recipe.seed, history, *scores, Outline.of(model), path, warning)
