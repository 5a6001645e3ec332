"""Finding a font for every character, so that none is drawn as a box."""

import functools
from pathlib import Path

from matplotlib import font_manager, ft2font

CHINESE = Path(__file__).parent / "font" / "chinese.otf"  # only digitnet's own words, and the numerals
_LATIN = "DejaVu Sans"  # comes with matplotlib
_PREFERRED = ("Microsoft YaHei", "PingFang SC", "Noto Sans CJK SC", "Noto Sans CJK JP", "SimHei")


def fonts_for(text: str) -> tuple[list[str], set[str]]:
    """Font families that between them have the characters, and the characters that no font has."""
    families, missing = [_LATIN], {letter for letter in text if not letter.isascii()}
    if missing:
        missing -= _found_in(font_manager.findfont(_LATIN), missing)
    for file in (str(CHINESE), *_installed()) if missing else ():
        if found := _found_in(file, missing):
            families.append(_register(file))
            if not (missing := missing - found):
                break
    return families, missing


def _installed() -> list[str]:
    # Last Resort has a box for every character.
    fonts = [
        f for f in font_manager.fontManager.ttflist if "lastresort" not in f.name.lower().replace(" ", "")
    ]
    fonts.sort(key=lambda f: (f.style != "normal", f.weight != 400, f.name not in _PREFERRED, f.fname))
    return list(dict.fromkeys(font.fname for font in fonts))


def _found_in(file: str, letters: set[str]) -> set[str]:
    try:
        font = ft2font.FT2Font(file)
    except (OSError, RuntimeError):  # matplotlib's list of fonts may be out of date
        return set()
    return {letter for letter in letters if font.get_char_index(ord(letter))}


@functools.cache
def _register(file: str) -> str:
    """A family name that can only mean this file."""
    name = f"digitnet {Path(file).stem}"
    font_manager.fontManager.ttflist.append(font_manager.FontEntry(fname=file, name=name, size="scalable"))
    return name
