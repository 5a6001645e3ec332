"""Models that are already trained, as variants of a comparison. All are scored on the same samples."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from digitnet.api.model import Model
from digitnet.api.predictions import Predictions
from digitnet.api.report import data_name, model_name
from digitnet.data.dataset import Dataset, Split
from digitnet.data.loading import load_data
from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.training.compare import Outline, Results, RunResult, Variant, free_name


def score_models(
    models: Sequence[Model], data: Any, reading: dict[str, Any], dataset: Dataset | None
) -> Results:
    """On the test set of `dataset` if recipes train on it, and otherwise on `data` as `eval` would."""
    answers = [_predictions(model, data, reading, dataset) for model in models]
    classes = tuple(dict.fromkeys(name for one in (dataset, *answers) if one for name in one.classes))
    numbers = {name: number for number, name in enumerate(classes)}
    variants: dict[str, Variant] = {}
    test = dataset and dataset.test
    for model, answer in zip(models, answers, strict=True):
        result, trained = model.score(answer), model.trained
        renumbered = np.array([numbers[name] for name in model.classes], np.int32)
        test = test or Split(answer.images.reshape(result.count, -1), renumbered[result.labels])
        if test.labels is None or not np.array_equal(renumbered[result.labels], test.labels):
            raise DigitnetError(
                msg(
                    "{name} learnt from some of these samples, so it cannot be scored on the same ones as "
                    "the others. Name test data that no model has seen.",
                    name=model_name(model),
                )
            )
        run = RunResult(
            trained.recipe.seed if trained.recipe else None,
            trained.history,
            renumbered[result.guesses],
            result.accuracy,
            result.loss,
            _validation_accuracy(model) if trained.history.data == data_name(data) else None,
            Outline.of(trained),
            model.path,
        )
        name = _variant_name(model)
        if name != model_name(model) and name in variants and _is_another_seed(model, variants[name]):
            variants[name] = replace(variants[name], runs=(*variants[name].runs, run))
        else:
            name = free_name(name, variants)
            variants[name] = Variant(name, trained.recipe, model.parameters, (run,))
    assert test
    name, shape = (dataset.name, dataset.shape) if dataset else (data_name(data), answers[0].images.shape[1:])
    return Results(tuple(variants.values()), name, shape, classes, test)


def _predictions(model: Model, data: Any, reading: dict[str, Any], dataset: Dataset | None) -> Predictions:
    try:
        if dataset:
            return model.predictions(load_data(data, model=model.trained, **reading))
        return model.predictions(data, **reading).unseen()
    except DigitnetError as error:
        raise DigitnetError(
            msg("{name}: {problem}", name=model_name(model), problem=error.message)
        ) from error


def _variant_name(model: Model) -> str:
    """Without the seed that `keep` adds to a file's name."""
    name = model_name(model)
    return re.sub(rf"(?<=.)-seed{model.recipe.seed}$", "", name) if model.recipe else name


def _is_another_seed(model: Model, variant: Variant) -> bool:
    recipe, other = model.recipe, variant.recipe
    if not (recipe and other) or any(run.seed == recipe.seed for run in variant.runs):
        return False
    return recipe.replace(seed=other.seed) == other and model.history.data == variant.runs[0].history.data


def _validation_accuracy(model: Model) -> float | None:
    """As recorded in training. A committee has it only for each of its networks."""
    scores = [epoch.validation_accuracy or 0.0 for epoch in model.history.epochs]
    if not (model.recipe and any(scores)) or model.recipe.members > 1 or model.history.interrupted:
        return None
    return max(scores) if model.recipe.patience else scores[-1]
