"""A model's report, its figures, and its summary in a notebook."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from digitnet.data.loading import learnt_from_mnist, load_data
from digitnet.engines.predictor import Predictor
from digitnet.errors import DigitnetError
from digitnet.files import PathLike
from digitnet.report.destination import check_destination, save_page
from digitnet.report.scores import Scores
from digitnet.training.health import inactive_fractions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from digitnet.api.model import Model

_PROBE_ROWS = 1000


def write_report(
    model: "Model",
    path: PathLike | None = None,
    *,
    data: Any = None,
    language: str = "en",
    png: PathLike | None = None,
    verbose: bool = True,
    **options: Any,
) -> Path:
    """Write one self-contained HTML page: to `path`, or to NAME-report.html or a free name.

    `data` is labelled data to score, and `options` say how to read it. Without it, a model that learnt from
    MNIST is scored on MNIST's test split, and any other is not scored. `language` is "en" or "zh".
    `png` is a folder for the figures.
    """
    name = _name(model)
    page = Path(f"{name}-report.html" if path is None else path)
    check_destination(page, png, language)
    scores = _score(model, data, options, verbose=verbose)

    from digitnet.report.canvas import Canvas
    from digitnet.report.figures import model_figures
    from digitnet.report.pages import model_page

    pictures = {} if png is None else model_figures(model.trained, scores, Canvas(language))
    html = model_page(name, model.trained, scores, language)
    return save_page(page, html, png, pictures, overwrite=path is not None)


def figures(
    model: "Model", data: Any = None, *, language: str = "en", verbose: bool = True, **options: Any
) -> "dict[str, Figure]":
    """The report's figures by name, such as "curves", "confusion" and "weights"."""
    from digitnet.report.canvas import Canvas
    from digitnet.report.figures import model_figures

    canvas = Canvas(language)
    return model_figures(model.trained, _score(model, data, options, verbose=verbose), canvas)


def summary_html(model: "Model") -> str:
    """The layers and the result, for a notebook. It reads no data and draws nothing."""
    from digitnet.report.pages import model_summary

    return model_summary(_name(model), model.trained)


def _name(model: "Model") -> str:
    return model.path.stem if model.path else Path(model.recipe.name).name if model.recipe else "model"


def _score(model: "Model", data: Any, options: dict[str, Any], *, verbose: bool) -> Scores | None:
    def tell(*notes: str) -> None:
        for note in notes if verbose else ():
            print(note, file=sys.stderr)

    trained = model.trained
    if data is None:
        if not (learnt_from_mnist(trained) and (trained.history.data == "mnist" or trained.recipe is None)):
            tell("This model did not learn from MNIST. To score it, name its test data with --data.")
            return None
        data = "mnist"
    name = Path(data).name if isinstance(data, str | os.PathLike) else getattr(data, "name", "")

    held_out = False
    if "trained_on" in trained.loading:  # its data had no test split; this may be the same data again
        with suppress(DigitnetError):
            dataset = load_data(data, model=trained, **options)
            if held_out := dataset.loading.get("trained_on") == trained.loading["trained_on"]:
                data, options = dataset, {}
                tell("The model learnt from this data, so it is scored on the tenth that was held out.")
    predictions = model.predictions(data, **options)
    notes = () if held_out else predictions.notes
    tell(*notes)
    if isinstance(data, str | os.PathLike) and name:  # a page that is handed in should not show folders
        notes = tuple(note.replace(str(Path(data)), name) for note in notes)

    predictor, images = Predictor(trained), predictions.images
    probe = images[:: -(-len(images) // _PROBE_ROWS)].reshape(-1, trained.preparation.features).copy()
    hidden = predictor.networks[0].activations(predictor.deskewed(probe))[:-1]
    inactive = inactive_fractions(trained.architecture, hidden)
    evaluation = model.score(predictions)
    return Scores(name, images, evaluation, predictions.confidences, inactive, notes, held_out)
