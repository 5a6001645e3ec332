"""A document as a Word file, to which users add their own text. So every look is a style, and Word numbers
the headings, figures and tables itself."""

import io
import itertools
import zipfile
import zlib
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement, parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Mm, Pt, RGBColor

from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.report.canvas import GREY, INK, ORANGE, PALE, WIDTH, png_bytes
from digitnet.report.document import (
    Document,
    FigureBlock,
    Formula,
    Heading,
    KeyNumbers,
    Paragraph,
    SettingList,
    TableBlock,
    caption_label,
)
from digitnet.report.equations import word_equation
from digitnet.shell import shown, text_width

_PAPER, _MARGIN = (210, 297), 20  # A4, in millimetres
_TEXT_WIDTH, _TALLEST_FIGURE = _PAPER[0] - 2 * _MARGIN, 215
_LETTER, _CELL_PADDING = 1.75, 3.0  # millimetres, in a table
_PARAGRAPH_STYLES = {"body": "Normal", "lead": "Normal", "aside": "Note", "notice": "Notice"}
_HEADINGS = ("Title", "Heading 1", "Heading 2")
_LEFT, _CENTRE, _RIGHT = WD_ALIGN_PARAGRAPH.LEFT, WD_ALIGN_PARAGRAPH.CENTER, WD_ALIGN_PARAGRAPH.RIGHT
_LOOKS = {  # the size, the colour, the alignment, and the space above and below, in points
    "Caption": (9.5, INK, _CENTRE, 6, 4),
    "Picture": (10, INK, _CENTRE, 6, 0),
    "Formula": (11, INK, _CENTRE, 2, 6),
    "Note": (9.5, GREY, _LEFT, 0, 10),
    "Notice": (11, ORANGE, _LEFT, 4, 10),
    "Table Text": (9, INK, _LEFT, 2, 2),
    "Table Number": (9, INK, _RIGHT, 2, 2),
}
_LARGEST_FILE = 256 * 2**20  # unzipped
# From zipfile, zlib, lxml (a SyntaxError) and python-docx.
_DAMAGED = (
    zipfile.BadZipFile,
    zlib.error,
    OSError,
    EOFError,
    RuntimeError,
    SyntaxError,
    LookupError,
    ValueError,
    AttributeError,
)


def word_bytes(document: Document, after: Path | None = None) -> bytes:
    """With `after`, it follows all that is in that file, on a new page."""
    file = open_report(after) if after else _blank_file(shown(document.title))
    _add_paragraph(file, "Title", document.title).paragraph_format.page_break_before = bool(after) or None
    for block, following in itertools.zip_longest(document.blocks, document.blocks[1:]):
        match block:
            case Heading(text, level):
                _add_paragraph(file, _HEADINGS[level], text)
            case Paragraph(text, style):
                _add_paragraph(file, _PARAGRAPH_STYLES[style], text)
            case KeyNumbers(pairs):
                _add_table(file, [name for name, _ in pairs], [[value for _, value in pairs]], (), bold_row=0)
            case SettingList(pairs):
                half = -(-len(pairs) // 2)
                halves = itertools.zip_longest(pairs[:half], pairs[half:], fillvalue=("", ""))
                _add_table(file, [msg("Setting"), msg("Value")] * 2, [a + b for a, b in halves], range(4))
            case Formula(pieces):
                _add_paragraph(file, "Formula")._p.append(word_equation(pieces))
            case FigureBlock():
                _add_figure(file, block)
            case TableBlock():
                _add_caption(file, block).paragraph_format.keep_with_next = True
                _add_table(file, block.header, block.rows, block.text_columns, block.bold_row)
        if isinstance(following, Formula):  # a page does not break within a derivation
            file.paragraphs[-1].paragraph_format.keep_with_next = True
    if not after:
        file.core_properties.identifier = _mark(zlib.crc32(file.part.blob))
    saved = io.BytesIO()
    file.save(saved)
    return saved.getvalue()


def is_unchanged_report(path: Path) -> bool:
    """Whether it is one report, just as it was written: then nothing of the user's is lost with it."""
    try:
        with zipfile.ZipFile(path) as parts, parts.open("docProps/core.xml") as about:
            return _mark(parts.getinfo("word/document.xml").CRC).encode() in about.read(2**16)
    except _DAMAGED:
        return False


def open_report(path: Path) -> Any:
    """One that was written here, and may have been edited since."""
    try:
        with zipfile.ZipFile(path) as parts:
            size = sum(part.file_size for part in parts.infolist())
        if size > _LARGEST_FILE:
            raise DigitnetError(
                msg("{path} is too large to add to: over {limit} MiB.", path=path, limit=_LARGEST_FILE >> 20)
            )
        file = docx.Document(str(path))
        for style in file.styles:
            if style.name in _HEADINGS[1:]:  # LibreOffice saves these with a capital, unlike Word
                style.name = style.name.lower()
        if all(name in file.styles for name in (*_LOOKS, *_HEADINGS, "Normal", "Report Table")):
            return file
    except DigitnetError:
        raise
    except _DAMAGED:
        pass
    raise DigitnetError(
        msg("{path} is not a Word report from digitnet, so --append cannot add to it.", path=path)
    )


def _mark(checksum: int) -> str:
    return f"digitnet-{checksum:08x}"


def _add_paragraph(file: Any, style: str, text: str = "") -> Any:
    paragraph = file.add_paragraph(shown(text))
    paragraph._p.style = file.styles[style].style_id  # python-docx's own way searches all styles each time
    return paragraph


def _add_figure(file: Any, block: FigureBlock) -> None:
    width, height = block.figure.get_size_inches()
    scale = min(_TEXT_WIDTH / max(width, WIDTH), _TALLEST_FIGURE / height)  # one size of lettering for all
    run = _add_paragraph(file, "Picture").add_run()
    picture = run.add_picture(io.BytesIO(png_bytes(block.figure)), width=Mm(scale * width))
    picture._inline.attrib.update({"distL": "0", "distR": "0"})  # or LibreOffice moves it into the margin
    picture._inline.docPr.set("descr", shown(block.title))
    _add_caption(file, block).paragraph_format.keep_with_next = bool(block.explanation)
    if block.explanation:
        _add_paragraph(file, "Note", block.explanation)


def _add_caption(file: Any, block: FigureBlock | TableBlock) -> Any:
    before, after = caption_label(block, "#").split("#")
    caption = _add_paragraph(file, "Caption", before)
    # Insert Caption, in Word of this language, counts on in the sequence of this name.
    sequence = f"SEQ {before.strip()} "
    earlier = sum(sequence in field for field in file.element.xpath("//@w:instr | //w:instrText/text()"))
    _add_field(caption, rf"{sequence}\* ARABIC", str(earlier + 1))
    caption.add_run(after + shown(block.title))
    return caption


def _add_field(paragraph: Any, instruction: str, value: str) -> None:
    field = OxmlElement("w:fldSimple", {qn("w:instr"): instruction})
    field.append(paragraph.add_run(value)._r)
    paragraph._p.append(field)


def _add_table(
    file: Any,
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    text_columns: Sequence[int],
    bold_row: int | None = None,
) -> None:
    texts = [[shown(cell) for cell in row] for row in (header, *rows)]
    table = file.add_table(0, len(header), "Report Table")
    table.autofit = False
    text_style, number_style = (file.styles[name].style_id for name in ("Table Text", "Table Number"))
    for column, width in zip(table.columns, _column_widths(texts, text_columns), strict=True):
        column.width = Mm(width)
    for number, row in enumerate(texts, -1):
        added = table.add_row()
        flags = ["w:cantSplit", "w:tblHeader"] if number < 0 else ["w:cantSplit"]
        added._tr.get_or_add_trPr().extend([OxmlElement(flag) for flag in flags])
        for column, (cell, text) in enumerate(zip(added.cells, row, strict=True)):
            paragraph = cell.paragraphs[0]
            paragraph._p.style = text_style if column in text_columns else number_style
            paragraph.add_run(text).bold = number in (-1, bold_row) or None
            if number < min(len(rows) - 1, 20):  # a short table stays on one page
                paragraph.paragraph_format.keep_with_next = True
    _add_paragraph(file, "Table Text")


def _column_widths(texts: list[list[str]], text_columns: Sequence[int]) -> list[float]:
    """Each column gets room for its widest number, and what is left goes to those that would wrap."""
    least, most = [], []
    for number, (heading, *cells) in enumerate(zip(*texts, strict=True)):
        widest, word = max(map(text_width, cells), default=0), max(map(len, heading.split()), default=0)
        least.append(_CELL_PADDING + _LETTER * max(min(word, 11), 8 if number in text_columns else widest))
        most.append(max(least[-1], _CELL_PADDING + _LETTER * min(max(widest, text_width(heading)), 40)))
    spare = min(max(_TEXT_WIDTH - sum(least), 0) / (sum(most) - sum(least) or 1), 1)
    widths = [low + spare * (high - low) for low, high in zip(least, most, strict=True)]
    return [width * _TEXT_WIDTH / sum(widths) for width in widths]


def _blank_file(title: str) -> Any:
    file = docx.Document()
    about = file.core_properties
    about.title = title[:255]  # the most that the format allows
    about.author = about.comments = ""  # they would name python-docx
    about.created = about.modified = datetime.now(UTC)
    (mode,) = file.settings.element.xpath("//w:compatSetting[@w:name='compatibilityMode']")
    mode.set(qn("w:val"), "15")  # or Word opens it in Compatibility Mode
    (section,) = file.sections
    section.page_width, section.page_height = map(Mm, _PAPER)
    section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = Mm(_MARGIN)
    section.footer.paragraphs[0].alignment = WD_ALIGN_PARAGRAPH.CENTER
    _add_field(section.footer.paragraphs[0], "PAGE", "1")
    _set_fonts(file.styles)
    _add_styles(file.styles)
    _number_headings(file)
    return file


def _set_fonts(styles: Any) -> None:
    for language in styles.element.xpath("w:docDefaults//w:lang"):
        language.set(qn("w:eastAsia"), "zh-CN")  # or Chinese may get Japanese shapes
    for name in ("Normal", *_HEADINGS):
        fonts = styles[name].element.get_or_add_rPr().get_or_add_rFonts()
        fonts.attrib.clear()  # the theme's fonts would win
        latin, chinese = ("Times New Roman", "SimSun") if name == "Normal" else ("Arial", "SimHei")
        fonts.ascii = fonts.hAnsi = latin  # every word processor has these, or a twin of the same widths
        fonts.set(qn("w:eastAsia"), chinese)


def _add_styles(styles: Any) -> None:
    for name, (size, colour, alignment, above, below) in _LOOKS.items():
        style = styles[name] if name in styles else styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.base_style = style.next_paragraph_style = styles["Normal"]
        style.font.size, style.font.color.rgb = Pt(size), RGBColor.from_string(colour[1:])
        shape = style.paragraph_format
        shape.alignment, shape.space_before, shape.space_after = alignment, Pt(above), Pt(below)
        shape.line_spacing, shape.keep_with_next = 1, name == "Picture"
    rules = {"top": (8, INK), "bottom": (8, INK), "insideH": (4, PALE)}
    borders = "".join(
        f'<w:{side} w:val="single" w:sz="{eighths}" w:color="{colour[1:]}"/>'
        for side, (eighths, colour) in rules.items()
    )
    margins = '<w:left w:w="60" w:type="dxa"/><w:right w:w="60" w:type="dxa"/>'  # about a millimetre
    look = f"<w:tblBorders>{borders}</w:tblBorders><w:tblCellMar>{margins}</w:tblCellMar>"
    table = styles.add_style("Report Table", WD_STYLE_TYPE.TABLE)
    table.element.append(parse_xml(f"<w:tblPr {nsdecls('w')}>{look}</w:tblPr>"))
    table.element.append(parse_xml(f'<w:tcPr {nsdecls("w")}><w:vAlign w:val="center"/></w:tcPr>'))


def _number_headings(file: Any) -> None:
    """1, 1.1, 2, ..., as in the page."""
    numbering = file.part.numbering_part.element
    levels = "".join(
        f'<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="decimal"/>'
        f'<w:pStyle w:val="Heading{level + 1}"/><w:suff w:val="space"/><w:lvlText w:val="{form}"/></w:lvl>'
        for level, form in enumerate(("%1", "%1.%2"))
    )
    free = len(numbering.xpath("w:abstractNum"))
    outline = parse_xml(f'<w:abstractNum {nsdecls("w")} w:abstractNumId="{free}">{levels}</w:abstractNum>')
    numbering.insert(free, outline)
    number = numbering.add_num(free).numId
    for level in range(2):
        place = file.styles[f"Heading {level + 1}"].element.pPr.get_or_add_numPr()
        place.get_or_add_ilvl().val, place.get_or_add_numId().val = level, number
