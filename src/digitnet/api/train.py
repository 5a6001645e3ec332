"""Training a model from a recipe and a source of data."""

import math
from pathlib import Path
from typing import Any

from digitnet.api.model import Model, load
from digitnet.api.narrator import Narrator
from digitnet.arrays import Floats, Weights
from digitnet.data.dataset import Dataset
from digitnet.data.loading import LOADING_OPTIONS, load_data
from digitnet.engines.choice import choose, gpu_is_sooner
from digitnet.engines.launch import is_first_process
from digitnet.errors import DigitnetError
from digitnet.files import PathLike, check_writable
from digitnet.network.architecture import Architecture
from digitnet.recipe import Recipe, find_recipe
from digitnet.recipe.catalogue import TUNED
from digitnet.training.checkpoints import Checkpoints
from digitnet.training.loop import Training
from digitnet.training.observer import Observer
from digitnet.training.scoring import score_test_split


def train(
    recipe: Recipe | PathLike | None = None,
    data: Any = "mnist",
    *,
    out: PathLike | None = None,
    overwrite: bool = True,
    resume: bool = False,
    from_model: Model | PathLike | None = None,
    engine: str = "auto",
    device: str = "auto",
    row_weights: Floats | None = None,
    verbose: bool = True,
    observer: Observer | None = None,
    **options: Any,
) -> Model:
    """Train by a recipe (a name, a TOML file or a Recipe; by default "default") and score the test split.

    `options` are settings that change the recipe, such as `epochs=3`, or say how to read `data`.
    With `out`, checkpoints are kept beside that file for `resume`, and the model is saved to it.
    `from_model` adapts that model to the data. `row_weights` weigh the training rows in the loss.
    Ctrl-C returns the model as it stands, with `history.interrupted` set.
    """
    if not is_first_process():
        observer = Observer()
    observer = observer or (Narrator() if verbose else Observer())
    if resume and out is None:
        raise DigitnetError("resume needs `out`: the checkpoint lies beside that file.")
    if out is not None:
        check_writable(out)
    # A named device is checked before the data are read. Otherwise the size of the run decides.
    choice = None if device == engine == "auto" else choose(engine, device)
    chosen, dataset, start = _prepare(recipe, data, from_model, options, observer)

    architecture = Architecture.from_recipe(chosen, math.prod(dataset.shape), len(dataset.classes))
    choice = choice or choose(gpu_is_sooner=gpu_is_sooner(architecture, chosen, len(dataset.train or ())))
    if choice.note:
        observer.note(choice.note)
    checkpoints = None if out is None else Checkpoints(Path(out), chosen, dataset, start)
    earlier = checkpoints.read() if checkpoints and resume else None
    if resume:
        observer.note(
            "Resuming from the checkpoint." if earlier else "No checkpoint yet, so starting afresh."
        )
    elif checkpoints and checkpoints.protect_earlier():
        observer.note(f"Starting afresh. --resume would go on from {checkpoints.path}.")

    trained = Training(
        chosen,
        dataset,
        choice,
        observer,
        start=start,
        row_weights=row_weights,
        checkpoints=checkpoints,
        resume=earlier,
    ).run()
    model, interrupted = Model(trained), trained.history.interrupted
    if not interrupted and dataset.test and dataset.test.labels is not None:
        got = score_test_split(trained, dataset.test)
        observer.note(f"Test accuracy {got.accuracy:.2%} on {got.count:,} images, loss {got.loss:.4f}")
    if out is not None and checkpoints and is_first_process():
        path = model.save(out, overwrite=overwrite and not interrupted)  # a part never replaces a whole
        observer.saved(path)
        if not interrupted:
            checkpoints.remove()
    return model


def _prepare(
    source: Recipe | PathLike | None,
    data: Any,
    from_model: Model | PathLike | None,
    options: dict[str, Any],
    observer: Observer,
) -> tuple[Recipe, Dataset, tuple[Weights, ...]]:
    """The recipe with the user's changes, the data, and the weights to start from, if any."""
    reading = {name: options.pop(name) for name in LOADING_OPTIONS if name in options}
    recipe = find_recipe(source or "default")
    recipe.replace(**options)  # fail before the data are read
    start: tuple[Weights, ...] = ()
    notes: list[str] = []
    if from_model is not None:
        from digitnet.training.finetune import prepare_finetuning

        if source is not None:
            raise DigitnetError("A model to start from brings its own recipe. Change settings with flags.")
        trained = (from_model if isinstance(from_model, Model) else load(from_model)).trained
        recipe, dataset, start, notes = prepare_finetuning(trained, load_data(data, model=trained, **reading))
    else:
        dataset = load_data(data, **reading)
        recipe, notes = suited(source or "default", data, dataset)
    for note in (*dataset.notes, *notes):
        observer.note(note)
    return recipe.replace(**options), dataset, start


def suited(source: Recipe | PathLike, data: Any, dataset: Dataset) -> tuple[Recipe, list[str]]:
    """The recipe, and notes for the user. A tuned one, asked for by name, is adapted to other data."""
    recipe = find_recipe(source)
    if isinstance(source, Recipe) or recipe not in TUNED or (isinstance(data, str) and data == "mnist"):
        return recipe, []
    from digitnet.training.adapt import adapt

    return adapt(recipe, dataset)
