"""A model's report, its figures, and its summary in a notebook."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from digitnet.api.predictions import Predictions
from digitnet.data.loading import reads_mnist
from digitnet.files import PathLike, protecting_inputs
from digitnet.language import current_language, msg, translate
from digitnet.network.trained import Trained
from digitnet.report.cell import Frame
from digitnet.report.destination import Destination, in_language
from digitnet.report.model_content import model_document, model_summary
from digitnet.report.scores import Scores
from digitnet.shell import tell
from digitnet.training.health import inactive_fractions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PROBE_SAMPLES = 1000


class Reportable(Protocol):
    """What a report needs of a `Model`."""

    trained: Trained
    path: Path | None

    def predictions(self, source: Any, **options: Any) -> Predictions: ...


def write_report(
    model: Reportable,
    path: PathLike | None = None,
    *,
    data: Any = None,
    language: str | None = None,
    png: PathLike | None = None,
    append: bool = False,
    verbose: bool = True,
    **options: Any,
) -> Path:
    """Write one web page (.html) or Word file (.docx): to `path`, or to NAME-report.html or a free name.

    `data` is labelled data to score, and `options` say how to read it. Without it, a model that learnt from
    MNIST is scored on MNIST's test set, and any other is not scored. `language` is "en" or "zh".
    `png` is a folder for the figures. `append` adds the report to the end of the Word file.
    """
    from digitnet.report.figures import model_figures

    name = model_name(model)
    destination = Destination(path, f"{name}-report.html", png, append)
    with protecting_inputs(*filter(None, [model.path])), in_language(language):
        scores = _score(model, data, options, verbose=verbose)
        draw = partial(model_figures, model.trained, scores)
        compose = partial(model_document, name, model.trained, scores)
        return destination.save(draw, compose)


def figures(
    model: Reportable, data: Any = None, *, language: str | None = None, verbose: bool = True, **options: Any
) -> "dict[str, Figure]":
    """The report's figures by name, such as "curves", "confusion" and "weights"."""
    from digitnet.report.figures import model_figures

    with in_language(language):
        return model_figures(model.trained, _score(model, data, options, verbose=verbose))


def summary_html(model: Reportable) -> str:
    """The layers and the result, for a notebook. It reads no data and draws nothing."""
    from digitnet.report.html import fragment

    return fragment(model_summary(model_name(model), model.trained))


def draw_frame(model: Reportable, language: str | None) -> Frame:
    from digitnet.draw import draw_page

    name = model_name(model)
    with in_language(language):
        return Frame(name, draw_page(model.trained, name, language=current_language() if language else None))


def model_name(model: Reportable) -> str:
    recipe = model.trained.recipe
    return model.path.stem if model.path else Path(recipe.name).name if recipe else "model"


def data_name(data: Any) -> str:
    """Without its folder, which a report that is handed in should not show."""
    name = Path(data).name if isinstance(data, str | os.PathLike) else getattr(data, "name", "")
    return name if isinstance(name, str) else ""


def is_mnist_model(trained: Trained) -> bool:
    """Only such a model is scored on MNIST without being asked."""
    return reads_mnist(trained) and (trained.history.data == "mnist" or trained.recipe is None)


def _score(model: Reportable, data: Any, options: dict[str, Any], *, verbose: bool) -> Scores | None:
    model.trained.require_classes()
    if data is None and not is_mnist_model(model.trained):
        if verbose:
            tell(msg("This model did not learn from MNIST. To score it, name its test data with --data."))
        return None
    data = "mnist" if data is None else data
    answers = model.predictions(data, **options).unseen()
    evaluation, name, notes = answers.evaluation(), data_name(data), answers.notes
    for note in (*notes, *evaluation.notes) if verbose else ():
        tell(note)
    if isinstance(data, str | os.PathLike) and name:
        notes = tuple(translate(note).replace(str(Path(data)), name) for note in notes)
    return Scores(
        name, answers.images, evaluation, answers.confidences, _inactive(answers), answers.rows, notes
    )


def _inactive(answers: Predictions) -> list[float]:
    if answers.model.own:
        return []
    predictor, images = answers.predictor, answers.images
    probe = images[:: -(-len(images) // _PROBE_SAMPLES)]
    layers = predictor.networks[0].activations(predictor.deskewed(probe.reshape(len(probe), -1).copy()))
    return inactive_fractions(answers.model.architecture, layers[:-1])
