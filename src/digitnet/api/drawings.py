"""A folder of one's own labelled digits, laid out as `train --data` reads it."""

import io
import re
from pathlib import Path

from PIL import Image

from digitnet.errors import DigitnetError
from digitnet.files import PathLike, write_atomically
from digitnet.imaging.pictures import PictureSource, open_picture

# A name that is one ordinary, visible folder on every system.
_FOLDER_NAME = re.compile(
    r'(?![. ]|(con|prn|aux|nul|com\d|lpt\d)(\.|$))[^\0-\x1f<>:"/\\|?*]{1,60}(?<![. ])', re.I
)


def save_drawing(picture: PictureSource, label: str | int, folder: PathLike) -> Path:
    """Add a picture to `folder/label/` as a PNG, under a new name. Returns its path."""
    if not _FOLDER_NAME.fullmatch(str(label)):
        raise DigitnetError(f"The label {label!r} cannot be a folder's name. Use letters and digits.")
    pixels = open_picture(picture)
    if pixels.min() == pixels.max():
        raise DigitnetError("The picture is blank. Draw a digit first.")
    png = io.BytesIO()
    Image.fromarray(pixels).save(png, "PNG")
    home = Path(folder, str(label))
    number = sum(1 for _ in home.glob("*.png")) + 1
    return write_atomically(home / f"{number:04}.png", png.getvalue(), overwrite=False)


def count_drawings(folder: PathLike) -> int:
    return sum(1 for _ in Path(folder).glob("*/*.png"))
