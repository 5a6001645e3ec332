"""Training many recipes at once, each in a process of its own."""

import math
import re
import signal
import threading
import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from digitnet.compiler.threads import available_threads
from digitnet.data.dataset import Dataset
from digitnet.engines.choice import Choice
from digitnet.errors import DivergedError
from digitnet.files import write_atomically
from digitnet.language import msg
from digitnet.network.modelfile import model_bytes
from digitnet.recipe import Recipe
from digitnet.training.compare import Outline, RunResult
from digitnet.training.interrupts import stop_requests
from digitnet.training.loop import Training
from digitnet.training.observer import Observer
from digitnet.training.scoring import score_split, score_test_split

_WORTH_PROCESSES = 3e11  # samples times parameters; less is done before new processes have paid their way


class Job(NamedTuple):
    name: str  # of its variant
    recipe: Recipe
    keep: Path | None  # the folder for its model


def kept_name(variant: str, seed: int) -> str:
    """A file name that every system allows."""
    stem = re.sub(r"[^\w=.+-]+", "_", variant).strip("._")
    return f"{stem.encode()[:200].decode(errors='ignore')}-seed{seed}.safetensors"


def jobs_for(work: float, runs: int, choice: Choice) -> int:
    """Separate runs never wait for each other, as one run's threads do, but processes take time to start."""
    return min(runs, available_threads()) if work > _WORTH_PROCESSES and choice.device == "cpu" else 1


def run_all(
    plan: Sequence[Job], dataset: Dataset, choice: Choice, jobs: int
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
    number: int, job: Job, dataset: Dataset, choice: Choice, requested: threading.Event | None = None
) -> tuple[int, RunResult]:
    recipe = job.recipe
    training, test = Training(recipe, dataset, choice, _Stopper(requested)), dataset.test
    assert test is not None and test.labels is not None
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
            job.keep / kept_name(job.name, recipe.seed), model_bytes(model), overwrite=False
        )
    scores = result.guesses, result.accuracy, result.loss, result.on_training_data, validation
    return number, RunResult(recipe.seed, history, *scores, Outline.of(model), path)
