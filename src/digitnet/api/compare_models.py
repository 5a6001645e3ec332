"""The one test set of a comparison, and the scores on it of the models that are already trained."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from digitnet.api.model import Model
from digitnet.api.predictions import Predictions
from digitnet.api.report import data_name, model_name
from digitnet.data.dataset import Dataset
from digitnet.data.split import learnt_from, unseen, were_learnt
from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.metrics import NO_ANSWER
from digitnet.recipe import SETTINGS
from digitnet.training.compare import Outline, Results, RunResult, Variant, free_name, kept_epoch


def score_models(
    models: Sequence[Model], data: Any, reading: dict[str, Any], note: Callable[[str], None]
) -> Results:
    """On `data`, as `eval` would, but without the samples that any of them learnt from."""
    options = dict(reading)
    test_data = options.pop("test_data", None)
    source = data if test_data is None else test_data
    answers = [_predictions(model, source, options) for model in models]
    for text in dict.fromkeys(text for one in answers for text in one.notes):
        note(text)
    first = answers[0]
    test = Dataset(data_name(source), first.images.shape[1:], first.classes, None, first.source)
    return _results(models, answers, test, data_name(data))


def score_beside_recipes(models: Sequence[Model], dataset: Dataset) -> Results:
    """On the test set of `dataset`, without what the models have learnt from or the recipes will."""
    return _results(models, [_predictions(model, dataset, {}) for model in models], dataset, dataset.name)


def _predictions(model: Model, source: Any, options: dict[str, Any]) -> Predictions:
    try:
        answers = model.predictions(source, **options)
        replace(answers, rows=range(1)).evaluation()  # it needs labels
    except DigitnetError as error:
        raise DigitnetError(
            msg("{name}: {problem}", name=model_name(model), problem=error.message)
        ) from error
    return answers


def _results(
    models: Sequence[Model], answers: Sequence[Predictions], dataset: Dataset, training_data: str
) -> Results:
    test = dataset.test
    assert test is not None and test.labels is not None
    classes = tuple(dict.fromkeys(dataset.classes + sum((model.classes for model in models), ())))
    numbers = {name: number for number, name in enumerate(classes)}
    # From each model's own numbers for the classes. The last is for a blank image's guess, -1.
    tables = [np.array([*(numbers[name] for name in one.classes), NO_ANSWER], np.int32) for one in models]

    learnt = were_learnt(test, learnt_from(dataset)) if dataset.train else np.zeros(len(test), bool)
    for model, answer, table in zip(models, answers, tables, strict=True):
        if not np.array_equal(table[answer.labels], test.labels):
            raise DigitnetError(
                msg(
                    "{name} reads other samples or labels from this data than the rest do.",
                    name=model_name(model),
                )
            )
        learnt = learnt | answer.learnt
    kept = np.flatnonzero(unseen(learnt))

    variants: dict[str, Variant] = {}
    for model, answer, table in zip(models, answers, tables, strict=True):
        result = replace(answer, rows=kept.tolist()).evaluation()
        epoch = kept_epoch(model.history, model.recipe) if model.history.data == training_data else None
        run = RunResult(
            seed=model.recipe.seed if model.recipe else None,
            history=model.history,
            guesses=table[result.guesses],
            test_accuracy=result.accuracy,
            test_loss=result.loss,
            on_training_data=result.on_training_data,
            validation_accuracy=epoch.validation_accuracy if epoch else None,
            outline=Outline.of(model.trained),
            path=model.path,
        )
        name = _variant_name(model)
        if name != model_name(model) and name in variants and _is_another_seed(model, variants[name]):
            variants[name] = replace(variants[name], runs=(*variants[name].runs, run))
        else:
            name = free_name(name, variants)
            variants[name] = Variant(name, model.recipe, model.parameters, (run,), model.trained.own)
    left_out = len(test) - len(kept)
    scored = test.take(kept) if left_out else test
    return Results(tuple(variants.values()), dataset.name, dataset.shape, classes, scored, left_out=left_out)


def _variant_name(model: Model) -> str:
    """The name that it had before `keep` added the seed, and replaced the spaces."""
    name = model_name(model)
    if model.recipe and (kept := re.fullmatch(rf"(.+)-seed{model.recipe.seed}", name)):
        return re.sub(rf"_(?=({'|'.join(SETTINGS)})=)", " ", kept[1])
    return name


def _is_another_seed(model: Model, variant: Variant) -> bool:
    recipe, other = model.recipe, variant.recipe
    if not (recipe and other) or any(run.seed == recipe.seed for run in variant.runs):
        return False
    same_data = model.history.data == variant.runs[0].history.data
    return same_data and recipe.replace(seed=other.seed) == other and model.trained.own == variant.own
