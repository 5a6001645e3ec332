"""Which figures a model's report has."""

from matplotlib.figure import Figure

from digitnet.network.trained import Trained
from digitnet.report import answers, curves, structure
from digitnet.report.canvas import Canvas
from digitnet.report.scores import Scores


def model_figures(model: Trained, scores: Scores | None, *, for_page: bool = False) -> dict[str, Figure]:
    """By name. A figure is left out where the model or the data has nothing for it to show."""
    figures: dict[str, Figure] = {}
    canvas = Canvas(for_page=for_page)
    with canvas.drawing([*model.classes, *structure.column_names(model)]):
        if not model.own:
            figures["network"] = structure.draw_network(canvas, model.architecture)
        if model.history.epochs:
            figures["curves"] = curves.draw_curves(
                canvas, model.history, model.recipe, own_loss=bool(model.own and model.own.loss)
            )
        if scores:
            if len(model.preparation.shape) == 2:
                figures["samples"] = answers.draw_samples(canvas, scores)
                if len(scores.mistakes):
                    figures["mistakes"] = answers.draw_mistakes(canvas, scores)
            figures["confusion"] = answers.draw_confusion(canvas, scores.evaluation)
            figures["classes"] = answers.draw_classes(canvas, scores)
            if scores.answered.any():
                figures["calibration"] = answers.draw_calibration(canvas, scores)
        if not model.own:
            figures["weights"] = structure.draw_weights(canvas, model)
        if any(sample.member == 0 for sample in model.history.layers):
            figures["layers"] = curves.draw_layers(canvas, model.history, model.architecture)
    return figures
