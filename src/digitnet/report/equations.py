"""LaTeX as a Word equation that can be edited: latex2mathml parses it, and MathML maps to Word's OMML."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from xml.etree.ElementTree import Element, fromstring

from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from latex2mathml.converter import convert

# A MathML element's counterpart, and what that calls each of its children.
_LAYOUTS = {
    "msub": ("sSub", "e", "sub"),
    "msup": ("sSup", "e", "sup"),
    "msubsup": ("sSubSup", "e", "sub", "sup"),
    "mfrac": ("f", "num", "den"),
    "munder": ("limLow", "e", "lim"),
}
_SUM = "∑"
_ACCENTS = {"^": "\u0302", "~": "\u0303", "¯": "\u0304"}  # Word takes the combining forms


def word_equation(pieces: Iterable[str]) -> Any:
    """An <m:oMathPara>, for a paragraph of its own."""
    latex = re.sub(r"(\([^()]*\))\^", r"{\1}^", r" \qquad ".join(pieces))  # a power of (a - b), not of ")"
    mathml = fromstring(convert(latex, xmlns="", display="block"))
    return _node("oMathPara", [_node("oMath", _row(list(mathml)))])


def _row(elements: list[Element]) -> Iterator[Any]:
    """In MathML a sum's sign stands beside what it adds up. In Word it holds it."""
    for position, element in enumerate(elements):
        if len(element) and element[0].text == _SUM and element.tag != "mrow":
            yield _sum(element[1:], elements[position + 1 :])
            return
        yield from _element(element)


def _element(element: Element) -> Iterator[Any]:
    tag, children, text = element.tag, list(element), element.text or ""
    if tag in ("mrow", "mstyle"):
        yield from _row(children)
    elif tag in _LAYOUTS:
        name, *parts = _LAYOUTS[tag]
        yield _node(name, [_node(part, _element(child)) for part, child in zip(parts, children, strict=True)])
    elif tag == "msqrt":
        yield _node("rad", [_options("radPr", degHide="1"), _node("deg"), _node("e", _row(children))])
    elif tag == "mover":
        accent = _options("accPr", chr=_ACCENTS[children[1].text or ""])
        yield _node("acc", [accent, _node("e", _element(children[0]))])
    elif tag == "mspace":
        yield _run("\N{EM SPACE}" * int(float(element.attrib["width"].removesuffix("em"))) or " ", words=True)
    elif tag in ("mi", "mn", "mo", "mtext"):
        words = tag == "mtext" or element.get("mathvariant") == "normal" or (len(text) > 1 and tag != "mn")
        yield _run(text, words=words or text in "|‖")  # LibreOffice would take a bar for "or"
    else:
        raise NotImplementedError(f"<{tag}> has no counterpart here")


def _sum(limits: list[Element], term: list[Element]) -> Any:
    options = _options("naryPr", chr=_SUM, limLoc="undOvr", supHide=str(int(len(limits) < 2)))
    below, above = _node("sub", _row(limits[:1])), _node("sup", _row(limits[1:]))
    return _node("nary", [options, below, above, _node("e", _row(term))])


def _run(text: str, *, words: bool) -> Any:
    """`words` are upright, where a variable is in italics."""
    content, font = _node("t"), OxmlElement("w:rPr")
    content.text = text
    content.set(qn("xml:space"), "preserve")
    font.append(OxmlElement("w:rFonts", {qn("w:ascii"): "Cambria Math", qn("w:hAnsi"): "Cambria Math"}))
    return _node("r", [*([_options("rPr", nor="1")] if words else []), font, content])


def _options(name: str, **values: str) -> Any:
    return _node(name, [OxmlElement(f"m:{key}", {qn("m:val"): value}) for key, value in values.items()])


def _node(name: str, children: Iterable[Any] = ()) -> Any:
    node = OxmlElement(f"m:{name}")
    node.extend(list(children))
    return node
