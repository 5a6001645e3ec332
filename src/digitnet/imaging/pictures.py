"""Open a picture in any common form as an upright 8-bit array."""

from __future__ import annotations

import io
import os
import warnings
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from digitnet.errors import DigitnetError
from digitnet.files import mark_input

Pixels: TypeAlias = NDArray[np.uint8]
PictureSource: TypeAlias = str | os.PathLike[str] | bytes | Image.Image | NDArray[Any]

PICTURE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".webp", ".tif", ".tiff"}
    | {".heic", ".heif", ".avif", ".pbm", ".pgm", ".ppm"}
)
MAX_PIXELS = 150_000_000
_TOO_LARGE = f"has more than {MAX_PIXELS // 10**6} megapixels. Scale it down or crop it."

# Pillow knows many more formats, and opens some of them (EPS) by running another program.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF")


def open_picture(source: PictureSource) -> Pixels:
    """Return a path, a file's bytes, a Pillow image or an array as (h, w) grey or (h, w, 3) RGB.

    EXIF rotation is applied, and transparency is filled so that the ink stays visible.
    """
    if isinstance(source, Image.Image):
        return _from_image(source, "The picture")
    if isinstance(source, bytes | bytearray | memoryview):
        return _decode(io.BytesIO(source), "The file")
    if isinstance(source, str | os.PathLike):
        mark_input(source)
        try:
            with Path(source).open("rb") as file:
                return _decode(file, str(source))
        except OSError as error:
            raise DigitnetError(f"Cannot open {source}: {error.strerror}. Check the path.") from error
    return _from_array(np.asarray(source))


def _decode(file: IO[bytes], name: str) -> Pixels:
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            return _from_image(_identify(file), name)
    except UnidentifiedImageError as error:
        raise DigitnetError(
            f"{name} is not a picture. Use PNG, JPEG, HEIC, WebP, TIFF, BMP or GIF."
        ) from error
    except Image.DecompressionBombError as error:
        raise DigitnetError(f"{name} {_TOO_LARGE}") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise DigitnetError(f"{name} is damaged ({str(error).strip()}). Save or copy it again.") from error


def _identify(file: IO[bytes]) -> Image.Image:
    try:
        return Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        import pillow_heif  # slow to load, so only when nothing else fits

        pillow_heif.register_heif_opener()
        return Image.open(file, formats=("HEIF",))


def _from_image(image: Image.Image, name: str) -> Pixels:
    if image.width * image.height > MAX_PIXELS:
        raise DigitnetError(f"{name} {_TOO_LARGE}")
    image.load()
    if image.getexif().get(0x0112, 1) != 1:  # orientation; the call below copies even when upright
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # more than 8 bits, which convert() would clip
        return _from_array(np.asarray(image))
    grey = image.mode in ("1", "L", "LA")
    mode = ("L" if grey else "RGB") + ("A" if image.has_transparency_data else "")
    pixels = np.asarray(image if image.mode == mode else image.convert(mode))
    return _fill_transparency(pixels) if mode.endswith("A") else pixels


def _from_array(array: NDArray[Any]) -> Pixels:
    if array.ndim == 3 and array.shape[0] in (1, 3, 4) and array.shape[2] > 4:
        array = np.moveaxis(array, 0, 2)  # channels first, as in PyTorch
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)
    if not shaped or array.size == 0 or array.dtype.kind not in "buif":
        raise DigitnetError(
            f"An array of shape {array.shape} and type {array.dtype} is not one picture. "
            "Pass numbers shaped (height, width) or (height, width, channels)."
        )
    if array.shape[0] * array.shape[1] > MAX_PIXELS:
        raise DigitnetError(f"The picture {_TOO_LARGE}")
    pixels = np.ascontiguousarray(_to_bytes(array))
    return _fill_transparency(pixels) if pixels.ndim == 3 and pixels.shape[2] != 3 else pixels


def _to_bytes(array: NDArray[Any]) -> Pixels:
    """Map values to 0..255 from whichever usual range holds them, or else from their own range."""
    low, high = float(array.min()), float(array.max())
    if not np.isfinite([low, high]).all():
        raise DigitnetError("The picture holds NaN or infinite values. Replace them with numbers.")
    if array.dtype == np.uint8 and high > 1:
        return array
    if low >= 0 and high <= 255:
        low, high = 0, 1 if high <= 1 else 255
    elif low >= 0 and 2**14 <= high < 2**16:
        low, high = 0, 2**16 - 1
    scaled: Pixels = np.rint((array.astype(np.float32) - low) * (255 / (high - low or 1))).astype(np.uint8)
    return scaled


def _fill_transparency(pixels: Pixels) -> Pixels:
    """Lay (h, w, 2) or (h, w, 4) pixels on a backdrop that keeps their ink visible."""
    colour = pixels[..., 0] if pixels.shape[2] == 2 else pixels[..., :3]
    alpha = pixels[..., -1]
    if alpha.min() == alpha.max():
        return np.ascontiguousarray(colour)
    visible = alpha > alpha.max() // 2
    shades = colour[visible].reshape(int(visible.sum()), -1)
    shades = shades[:: len(shades) // 100_000 + 1].mean(axis=1)
    light = np.median(shades) > 160
    is_paper = visible.mean() > 0.5 and np.ptp(shades) > 32  # a cut-out sheet, not bare strokes
    image = Image.fromarray(colour)
    backdrop = Image.new(image.mode, image.size, "white" if light == is_paper else "black")
    return np.asarray(Image.composite(image, backdrop, Image.fromarray(alpha)))
