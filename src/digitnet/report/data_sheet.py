"""A sheet of samples from a data set: a row for each class."""

import io
import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from digitnet.arrays import spread_positions
from digitnet.data.dataset import Dataset
from digitnet.data.find.formats import SHEET_MARK
from digitnet.errors import DigitnetError
from digitnet.files import PathLike, write_atomically
from digitnet.language import msg
from digitnet.network.input_format import FeatureFormat

_COLUMNS, _MOST_ROWS, _CELL, _GAP = 16, 100, 56, 4
_FONT_SIZE = 20


def save_sheet(dataset: Dataset, path: PathLike, *, overwrite: bool = True) -> Path:
    """Write the sheet as a PNG."""
    if Path(path).suffix.lower() != ".png":
        raise DigitnetError(msg("The sheet is a PNG picture, so {path} should end in .png.", path=path))
    file = io.BytesIO()
    mark = PngInfo()  # so that the sheet is not taken for a sample, if it lies among them
    mark.add_text("Software", SHEET_MARK)
    draw_sheet(dataset).save(file, "PNG", pnginfo=mark)
    return write_atomically(path, file.getvalue(), overwrite=overwrite)


def draw_sheet(dataset: Dataset) -> Image.Image:
    if isinstance(dataset.input_format, FeatureFormat):
        raise DigitnetError(
            msg(
                "{name} is a table of features, so it has no images to draw. "
                "If its rows are images, give their size with --shape.",
                name=dataset.name,
            )
        )
    split = dataset.train or dataset.test
    if split is None:
        raise DigitnetError(msg("{name} has no samples.", name=dataset.name))
    if split.labels is None:
        chosen = spread_positions(len(split), 10 * _COLUMNS)
        groups = [chosen[start : start + _COLUMNS] for start in range(0, len(chosen), _COLUMNS)]
        titles = [_title("", 0)] * len(groups)
    else:
        titles = [_title(name, number) for number, name in enumerate(dataset.classes[:_MOST_ROWS], 1)]
        groups = [np.flatnonzero(split.labels == label) for label in range(len(titles))]
    margin, step = math.ceil(max(font.getlength(title) for title, font in titles)) + 4 * _GAP, _CELL + _GAP
    sheet = Image.new("L", (margin + _COLUMNS * step, _GAP + len(groups) * step), "white")
    shape = dataset.shape if len(dataset.shape) == 2 else (1, *dataset.shape)
    size = [max(round(side * _CELL / max(shape)), 8) for side in reversed(shape)]
    for line, ((title, font), rows) in enumerate(zip(titles, groups, strict=True)):
        top = _GAP + line * step
        ImageDraw.Draw(sheet).text((margin - 2 * _GAP, top + _CELL / 2), title, "black", font, "rm")
        for column, row in enumerate(rows[spread_positions(len(rows), _COLUMNS)]):
            tile = Image.fromarray(split.images[row].clip(0, 255).astype(np.uint8).reshape(shape))
            sheet.paste(
                tile.resize((size[0], size[1]), Image.Resampling.NEAREST), (margin + column * step, top)
            )
    return sheet


def _title(name: str, number: int) -> tuple[str, ImageFont.FreeTypeFont | ImageFont.ImageFont]:
    """A class's name and a font that has it; or its number, if there is no such font."""
    name = " ".join(name.split())[:24]
    if name.isascii():
        return name, ImageFont.load_default(_FONT_SIZE)
    from matplotlib.font_manager import FontProperties, findfont

    from digitnet.report.fonts import fonts_for

    families, missing = fonts_for(name)
    if missing:
        return f"#{number}", ImageFont.load_default(_FONT_SIZE)
    with Path(findfont(FontProperties(family=families[-1:]))).open("rb") as file:
        return name, ImageFont.truetype(file, _FONT_SIZE)
