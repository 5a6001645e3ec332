"""A folder of one's own labelled digits, laid out as `train --data` reads it."""

import io
import re
from pathlib import Path
from urllib.parse import unquote

from PIL import Image

from digitnet.errors import DigitnetError
from digitnet.files import PathLike, write_atomically
from digitnet.imaging.measures import are_blank
from digitnet.imaging.pictures import PictureSource, open_picture
from digitnet.language import msg

# What would keep a name from being one ordinary, visible folder on every system.
_UNSAFE = re.compile(r'[\0-\x1f<>:"/\\|?*%]|^[. ~_]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$)).', re.I)
_LONGEST_LABEL = 60


def save_drawing(picture: PictureSource, label: str | int, folder: PathLike) -> Path:
    """Add a picture to `folder/label/` as a PNG, under a new name. Returns its path."""
    if not 0 < len(str(label).strip()) <= _LONGEST_LABEL:
        raise DigitnetError(msg("A label needs from 1 to {most} characters.", most=_LONGEST_LABEL))
    pixels = open_picture(picture)
    if are_blank(pixels.reshape(1, -1))[0]:
        raise DigitnetError(msg("The picture is blank. Draw a digit first."))
    png = io.BytesIO()
    Image.fromarray(pixels).save(png, "PNG")
    home = Path(folder, _folder_name(str(label), Path(folder)))
    number = sum(1 for _ in home.glob("*.png")) + 1
    return write_atomically(home / f"{number:04}.png", png.getvalue(), overwrite=False)


def count_drawings(folder: PathLike) -> int:
    return sum(1 for _ in Path(folder).glob("*/*.png"))


def _folder_name(label: str, folder: Path) -> str:
    """With percent signs, as in an address, for what a name cannot hold. Loading undoes them."""

    def escaped(match: re.Match[str]) -> str:
        return "".join(f"%{byte:02X}" for byte in match[0].encode())

    taken = [path.name for path in folder.glob("*")]
    if own := [name for name in taken if unquote(name) == label]:
        return own[0]
    name = _UNSAFE.sub(escaped, label)
    # Windows and macOS would take o and O for one folder.
    return re.sub(".", escaped, label) if name.casefold() in map(str.casefold, taken) else name
