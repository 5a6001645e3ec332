"""Training a model from a recipe and a source of data."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from digitnet.api.model import Model, load
from digitnet.api.narrator import Narrator
from digitnet.arrays import Floats, Weights
from digitnet.data.dataset import Dataset
from digitnet.data.loading import LOADING_OPTIONS, load_as_format_1, load_data
from digitnet.engines.choice import choose, choose_for_own, choose_for_run
from digitnet.engines.launch import is_first_process
from digitnet.errors import DigitnetError
from digitnet.files import PathLike, check_writable, protecting_inputs
from digitnet.language import msg
from digitnet.network.input_format import FeatureFormat
from digitnet.network.own import OwnArchitecture
from digitnet.network.trained import Trained
from digitnet.recipe import Recipe, find_recipe
from digitnet.recipe.catalogue import TUNED
from digitnet.training.checkpoints import Checkpoints
from digitnet.training.diagnosis import chance_warning
from digitnet.training.loop import Training
from digitnet.training.observer import Observer
from digitnet.training.own import OwnNetwork
from digitnet.training.scoring import score_test_split


class _Plan(NamedTuple):
    recipe: Recipe  # with the user's changes
    dataset: Dataset
    start: tuple[Weights, ...] = ()  # in fine-tuning
    own: OwnArchitecture | None = None
    notes: tuple[str, ...] = ()

    def checkpoints(self, out: PathLike) -> Checkpoints:
        return Checkpoints(Path(out), self.recipe, self.dataset, self.start, self.own)


@protecting_inputs()
def train(
    recipe: Recipe | PathLike | None = None,
    data: Any = "mnist",
    *,
    network: Any = None,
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
    `network` is your own PyTorch module, or a class or function that makes it. Then `loss` and `optimizer`
    may be callables too.
    With `out`, checkpoints are kept beside that file for `resume`, and the model is saved to it.
    `from_model` adapts that model to the data. `row_weights` weigh the training samples in the loss.
    Ctrl-C returns the model as it stands, with `history.interrupted` set.
    """
    if not is_first_process():
        observer = Observer()
    observer = observer or (Narrator() if verbose else Observer())
    if resume and out is None:
        raise DigitnetError(msg("resume needs `out`: the checkpoint lies beside that file."))
    if from_model is not None and recipe is not None:
        raise DigitnetError(msg("A model to start from brings its own recipe. Change settings with flags."))
    reading = {name: options.pop(name) for name in LOADING_OPTIONS if name in options}
    earlier = None if from_model is None else _earlier_model(from_model, network)
    if earlier:
        network = earlier.own and earlier.own.required_code().network
    own = OwnNetwork.take(network, options)
    source = recipe or "default"
    find_recipe(source).replace(**options)  # mistakes are found before the data is read
    choice = choose_for_own(engine, device) if own else None
    if not own and (engine, device) != ("auto", "auto"):  # otherwise the size of the run decides, below
        choice = choose(engine, device)

    def plan_for(dataset: Dataset) -> _Plan:
        plan = _plan(source, data, dataset, earlier, options)
        if not own:
            return plan
        fitted, architecture, notes = own.fit(plan.recipe, plan.dataset)
        return plan._replace(recipe=fitted, own=architecture, notes=plan.notes + notes)

    def plans_of_format_1(checkpoints: Checkpoints) -> Iterator[_Plan]:
        """What this command may have meant to the release that wrote the other checkpoints."""
        for old in checkpoints.others_of_format_1():
            plan = plan_for(load_as_format_1(data, old, reading))
            yield plan
            if old.recipe and not earlier and old.recipe.name == source:  # it may have new settings now
                yield plan._replace(recipe=old.recipe.replace(**options))

    plan = plan_for(load_data(data, model=earlier, **reading))
    checkpoints = None
    if out is not None:
        check_writable(out, overwrite=overwrite)  # now that the inputs are known
        checkpoints = plan.checkpoints(out)
        for old_plan in plans_of_format_1(checkpoints) if resume else ():
            if (old_checkpoints := old_plan.checkpoints(out)).exists:
                plan, checkpoints = old_plan, old_checkpoints
    for note in (*plan.dataset.notes, *plan.notes):
        observer.note(note)

    chosen, dataset = plan.recipe, plan.dataset
    choice = choice or choose_for_run(engine, device, chosen, dataset)
    if choice.note:
        observer.note(choice.note)
    stopped = checkpoints.read() if checkpoints and resume else None
    if resume:
        observer.note(
            msg("Resuming from the checkpoint.")
            if stopped
            else msg("No checkpoint yet, so training from the start.")
        )
    elif checkpoints and checkpoints.protect_earlier():
        observer.note(
            msg("Training from the start. --resume would go on from {path}.", path=checkpoints.path)
        )

    training = Training(
        chosen,
        dataset,
        choice,
        observer,
        own=plan.own,
        start=plan.start,
        row_weights=row_weights,
        checkpoints=checkpoints,
        resume=stopped,
    )
    model = Model(training.run())
    if not model.history.interrupted:
        _score(model.trained, dataset, observer)
    if out is not None and checkpoints and is_first_process():
        if model.history.interrupted:  # a part never replaces a whole, nor takes its name
            out, overwrite = Path(out).with_stem(f"{Path(out).stem}-unfinished"), False
        observer.saved(model.save(out, overwrite=overwrite))
        if not model.history.interrupted:
            checkpoints.remove()
    return model


def recipe_for(source: Recipe | PathLike, data: Any, dataset: Dataset) -> tuple[Recipe, str]:
    """The recipe for this data, and why it differs, if it does. A tuned one, asked for by name, adapts."""
    recipe = find_recipe(source)
    tuned = not isinstance(source, Recipe) and recipe in TUNED
    if not isinstance(dataset.input_format, FeatureFormat) and (
        not tuned or (isinstance(data, str) and data == "mnist")
    ):
        return recipe, ""
    from digitnet.training.adapt import adapt

    return adapt(recipe, dataset, tuned=tuned)


def adaptation_notes(
    source: Recipe | PathLike, adapted: Recipe, reason: str, changes: dict[str, Any], dataset: Dataset
) -> tuple[str, ...]:
    """What will run: a setting that the user has changed is not announced."""
    asked, adapted = find_recipe(source).replace(**changes), adapted.replace(**changes)
    if isinstance(dataset.input_format, FeatureFormat):  # the other changes only turn off what is for images
        adapted = asked.replace(epochs=adapted.epochs, batch_size=adapted.batch_size)
    flags = " ".join(adapted.flags_from(asked))
    return (msg("Adapted to {reason}: {flags}", reason=reason, flags=flags),) if reason and flags else ()


def _earlier_model(source: Model | PathLike, network: Any) -> Trained:
    model = (source if isinstance(source, Model) else load(source, network=network)).trained
    model.require_classes()
    if network is not None and not model.own:
        raise DigitnetError(msg("Fine-tuning cannot change the model's network. Leave --network out."))
    return model


def _plan(
    source: Recipe | PathLike, data: Any, dataset: Dataset, earlier: Trained | None, changes: dict[str, Any]
) -> _Plan:
    if earlier:
        from digitnet.training.finetune import prepare_finetuning

        recipe, dataset, start, notes = prepare_finetuning(earlier, dataset)
        return _Plan(recipe.replace(**changes), dataset, start, notes=tuple(notes))
    recipe, reason = recipe_for(source, data, dataset)
    return _Plan(
        recipe.replace(**changes), dataset, notes=adaptation_notes(source, recipe, reason, changes, dataset)
    )


def _score(model: Trained, dataset: Dataset, observer: Observer) -> None:
    assert dataset.train is not None and dataset.train.labels is not None
    result = (
        score_test_split(model, dataset.test) if dataset.test and dataset.test.labels is not None else None
    )
    if result:
        values = {"accuracy": result.accuracy, "count": result.count, "loss": result.loss}
        observer.note(
            msg("Training accuracy {accuracy:.2%} on {count:,} samples, loss {loss:.4f}", **values)
            if result.on_training_data
            else msg("Test accuracy {accuracy:.2%} on {count:,} samples, loss {loss:.4f}", **values)
        )
    for note in filter(
        None, (*(result.notes if result else ()), chance_warning(model, dataset.train.labels, result))
    ):
        observer.note(note)
