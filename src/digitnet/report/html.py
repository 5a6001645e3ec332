"""A document as one web page, or some blocks as a notebook's output. Jinja escapes every value."""

import base64
import functools
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup

from digitnet.language import current_language
from digitnet.report.document import Block, Document, FigureBlock, caption_label
from digitnet.shell import shown

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def page_bytes(document: Document) -> bytes:
    """It has no scripts, and fetches nothing."""
    from digitnet.report.fonts import CHINESE

    chinese = current_language() == "zh"
    font = base64.b64encode(CHINESE.read_bytes()).decode() if chinese else ""
    return _render("page.html", document=document, language="zh-CN" if chinese else "en", font=font).encode()


def fragment(blocks: Iterable[Block]) -> str:
    """It brings no style sheet: a notebook styles tables itself, in light or dark."""
    return _render("fragment.html", blocks=list(blocks))


def _svg(block: FigureBlock) -> Markup:
    from digitnet.report.canvas import svg_text

    return Markup(svg_text(block.figure, block.name))  # matplotlib has escaped its text


def _png_url(figure: "Figure") -> str:
    from digitnet.report.canvas import png_bytes

    return "data:image/png;base64," + base64.b64encode(png_bytes(figure, dpi=100)).decode()


def _mathml(latex: str) -> Markup:
    from latex2mathml.converter import convert

    return Markup(convert(latex, display="block"))  # formulas hold nothing of the user's but numbers


def _render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(**values)


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"shown": shown, "svg": _svg, "png_url": _png_url, "mathml": _mathml}
    environment.filters |= {"label": caption_label, "kind": lambda block: type(block).__name__}
    return environment
