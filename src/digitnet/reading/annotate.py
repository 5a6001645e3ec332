"""Draw a reading on its picture."""

from __future__ import annotations

from PIL import Image, ImageDraw, ImageFont

from digitnet.imaging.pictures import PictureSource, open_picture
from digitnet.reading.result import Reading

_SURE, _UNSURE, _SKIPPED, _TABLE = "#0b6bcb", "#d9480f", "#868e96", "#2b8a3e"
_SMALLEST, _LARGEST = 480, 2400  # the longer side of the result, in pixels


def annotate(picture: PictureSource, reading: Reading) -> Image.Image:
    """Return the picture with each digit boxed and each number's text; doubtful ones are orange."""
    image = Image.fromarray(open_picture(picture)).convert("RGB")
    scale = min(max(max(image.size), _SMALLEST), _LARGEST) / max(image.size)
    image = image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))))
    draw = ImageDraw.Draw(image)
    pen = max(2, max(image.size) // 500)
    for cell in (cell for table in reading.tables for row in table.cells for cell in row):
        if cell.kind == "other":
            draw.rectangle(
                [side * scale for side in cell.box],
                outline=_UNSURE if cell.unsure else _SKIPPED,
                width=pen // 2,
            )
    for table in reading.tables:
        draw.rectangle([side * scale for side in table.box], outline=_TABLE, width=pen)
    for box in reading.skipped:
        draw.rectangle([side * scale for side in box], outline=_SKIPPED, width=pen // 2)
    for number in reading.numbers:
        colour = _UNSURE if number.unsure else _SURE
        for digit in number.digits:
            draw.rectangle([side * scale for side in digit.box], outline=colour, width=pen)
        left, top, right, bottom = (side * scale for side in number.box)
        size = round(min(max(0.35 * min(bottom - top, 2 * (right - left)), 14), max(image.size) / 20))
        font, text = ImageFont.load_default(size), number.text + " ?" * number.unsure
        top, width = max(0, top - 1.25 * size), draw.textlength(text, font) + 0.4 * size
        left = max(0, min(left, image.width - width))
        draw.rectangle((left, top, left + width, top + 1.25 * size), colour)
        draw.text((left + 0.2 * size, top), text, "white", font)
    return image
