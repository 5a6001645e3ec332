"""The HTML pages, and the summaries that a notebook shows. Jinja escapes every value."""

import base64
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup

from digitnet.network.trained import Trained
from digitnet.recipe import SETTINGS, Recipe
from digitnet.report.scores import Scores
from digitnet.report.words import Words
from digitnet.training.compare import Results
from digitnet.training.health import INACTIVE

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def model_page(name: str, model: Trained, scores: Scores | None, language: str) -> str:
    from digitnet.report.canvas import Canvas
    from digitnet.report.figures import model_figures

    figures = model_figures(model, scores, Canvas(language, for_page=True))
    settings = _settings_in_use(model.recipe) if model.recipe else {}
    return _page("model.html", language, figures, name=name, model=model, scores=scores, settings=settings)


def comparison_page(results: Results, language: str) -> str:
    from digitnet.report.canvas import Canvas
    from digitnet.report.comparison import MOST_LINES, comparison_figures, ranked

    figures = comparison_figures(results, Canvas(language, for_page=True))
    used = [_settings_in_use(variant.recipe) for variant in results.variants]
    columns = {
        name: [one.get(name, "-") for one in used] for name in SETTINGS if any(name in one for one in used)
    }
    return _page(
        "comparison.html",
        language,
        figures,
        results=results,
        ranked=ranked(results),
        most_lines=MOST_LINES,
        shared={name: values[0] for name, values in columns.items() if len(set(values)) == 1},
        differing={name: values for name, values in columns.items() if len(set(values)) > 1},
    )


def model_summary(name: str, model: Trained) -> str:
    return _render("model_summary.html", "en", name=name, model=model)


def comparison_summary(results: Results) -> str:
    return _render("comparison_summary.html", "en", results=results)


def _settings_in_use(recipe: Recipe) -> dict[str, str]:
    """As typed after their flags, without those that have no effect in this recipe."""
    in_use = dict.fromkeys(("activation", "batchnorm", "dropout"), bool(recipe.hidden)) | {
        "init_gain": recipe.init == "xavier",
        "init_bias": recipe.init != "default",
        "momentum": recipe.optimizer != "sgd",
        "beta2": recipe.optimizer.startswith("adam"),
        "step_size": recipe.schedule == "step",
        "step_factor": recipe.schedule == "step",
        "cosine_period": recipe.schedule == "cosine" and recipe.cosine_period > 0,
        "warmup": recipe.schedule == "linear",
        "members": recipe.members > 1,
        "train_rows": recipe.train_rows > 0,
        "even_width": recipe.deskew and recipe.even_width > 0,
        "locality": bool(recipe.hidden) and recipe.locality > 0,
        "focus": recipe.focus > 0,
        "patience": recipe.patience > 0,
    }
    return {
        name: f"{value:.6g}" if isinstance(value, float) else SETTINGS[name].format(value).replace(",", ", ")
        for name, value in recipe.settings().items()
        if in_use.get(name, True)
    }


def _page(template: str, language: str, figures: Mapping[str, "Figure"], **values: Any) -> str:
    from digitnet.report.canvas import svg_text
    from digitnet.report.fonts import CHINESE

    drawings = {name: Markup(svg_text(figure, name)) for name, figure in figures.items()}  # already escaped
    font = base64.b64encode(CHINESE.read_bytes()).decode() if Words(language).language != "en" else ""
    return _render(template, language, figures=drawings, font=font, **values)


def _render(template: str, language: str, **values: Any) -> str:
    return _templates().get_template(template).render(words=Words(language), **values)


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": "{:.2%}".format, "commas": "{:,}".format}
    environment.filters["data_name"] = lambda name: "MNIST" if name == "mnist" else name
    environment.globals["INACTIVE"] = INACTIVE
    return environment
