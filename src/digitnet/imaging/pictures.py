"""Open a picture in any common form as an upright 8-bit array."""

from __future__ import annotations

import io
import itertools
import os
import re
import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError
from PIL.ExifTags import Base

from digitnet.errors import DigitnetError
from digitnet.files import mark_input
from digitnet.imaging.scale import scale_of_all
from digitnet.language import msg

Pixels: TypeAlias = NDArray[np.uint8]
PictureSource: TypeAlias = str | os.PathLike[str] | bytes | Image.Image | NDArray[Any]

PICTURE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".webp", ".tif", ".tiff"}
    | {".heic", ".heif", ".avif", ".pbm", ".pgm", ".ppm"}
)
MAX_PIXELS = 150_000_000

# Pillow knows many more formats, and opens some of them (EPS) by running another program.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF")
_FILE = (str, os.PathLike, bytes, bytearray, memoryview)
# Under 4,096 pixels a side, 8-bit grey or RGB, with one chunk of pixels and no other.
_BARE_PNG = re.compile(
    rb"\x89PNG\r\n\x1a\n\0\0\0\r"
    rb"(IHDR(?:(?!\0{4})\0\0[\0-\x0f].){2}\x08[\0\2]\0\0\0)(.{4})"
    rb"(.{4})IDAT",
    re.DOTALL,
)
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_TURNS = {  # by EXIF orientation. Pillow's own function also rewrites the other tags, and fails on odd ones.
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def open_picture(source: PictureSource) -> Pixels:
    """Return a path, a file's bytes, a Pillow image or an array as (h, w) grey or (h, w, 3) RGB.

    EXIF rotation is applied, and transparency is filled so that the ink stays visible.
    Of several frames, this is the first.
    """
    if isinstance(source, Image.Image):
        return _from_image(source, msg("The picture"))
    if not isinstance(source, _FILE):
        return _from_array(np.asarray(source))
    if isinstance(source, bytes) and (bare := _bare_png(source)) is not None:
        return bare
    with _file(source) as (file, name):
        bare = _bare_png(file.peek()) if isinstance(file, io.BufferedReader) else None
        return _from_image(_identify(file), name) if bare is None else bare


def open_frames(source: PictureSource) -> Iterator[Pixels]:
    """Every page of a TIFF or frame of an animation, one at a time, as `open_picture` gives them."""
    if not isinstance(source, _FILE):
        yield open_picture(source)
        return
    with _file(source) as (file, name):
        yield from (_from_image(frame, name) for frame in _frames(file))


def open_frame(source: PictureSource, index: int) -> Pixels:
    """One of `open_frames`, without decoding those before it."""
    if not isinstance(source, _FILE):
        return open_picture(source)
    with _file(source) as (file, name):
        return _from_image(next(itertools.islice(_frames(file), index, None)), name)


def count_frames(source: PictureSource, most: int | None = None) -> int:
    """Counting stops at `most`."""
    if not isinstance(source, _FILE):
        return 1
    with _file(source) as (file, _):
        return sum(1 for _ in itertools.islice(_frames(file), most))


def _frames(file: IO[bytes]) -> Iterator[Image.Image]:
    yield (image := _identify(file))
    if image.format in ("TIFF", "GIF", "WEBP", "PNG"):  # a camera's further pictures are previews
        for number in itertools.count(1):
            try:
                image.seek(number)
            except EOFError:
                return
            if not getattr(image, "tag_v2", {}).get(Base.NewSubfileType, 0) & 1:  # a thumbnail
                yield image


@contextmanager
def _file(source: str | os.PathLike[str] | bytes) -> Iterator[tuple[IO[bytes], str]]:
    """The file, and its name for messages. Whatever goes wrong in reading it becomes a clear error."""
    name: str
    if isinstance(source, str | os.PathLike):
        mark_input(source)
        name = str(source)
    else:
        name = msg("The file")
    try:
        with open(source, "rb") if isinstance(source, str | os.PathLike) else io.BytesIO(source) as file:  # noqa: PTH123
            yield file, name
    except DigitnetError:
        raise
    except UnidentifiedImageError as error:
        raise DigitnetError(
            msg("{name} is not a picture. Use PNG, JPEG, HEIC, WebP, TIFF, BMP or GIF.", name=name)
        ) from error
    except Image.DecompressionBombError as error:
        raise too_large(name) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, struct.error) as error:
        if reason := getattr(error, "strerror", None):
            raise DigitnetError(
                msg("Cannot open {name}: {reason}. Check the path.", name=name, reason=reason)
            ) from error
        raise DigitnetError(
            msg("{name} is damaged ({reason}). Save or copy it again.", name=name, reason=str(error).strip())
        ) from error


def too_large(name: str) -> DigitnetError:
    return DigitnetError(
        msg(
            "{name} has more than {limit} megapixels. Scale it down or crop it.",
            name=name,
            limit=MAX_PIXELS // 10**6,
        )
    )


def _identify(file: IO[bytes]) -> Image.Image:
    with warnings.catch_warnings(action="ignore"):  # of its size, which we limit, or of odd tags
        try:
            return Image.open(file, formats=_FORMATS)
        except UnidentifiedImageError:
            import pillow_heif  # slow to load, so only when nothing else fits

            pillow_heif.register_heif_opener()
            return Image.open(file, formats=("HEIF",))


def _bare_png(content: bytes) -> Pixels | None:
    """Data sets are mostly tiny PNGs with nothing but pixels, where `Image.open` is most of the time."""
    if not (found := _BARE_PNG.match(content)):
        return None
    header, start = found[1], found.end()
    end = start + int.from_bytes(found[3])
    checksums = zlib.crc32(header).to_bytes(4), zlib.crc32(content[start - 4 : end]).to_bytes(4)
    if found[2] != checksums[0] or content[end:] != checksums[1] + _PNG_END:
        return None
    width, height = struct.unpack_from(">II", header, 4)
    mode, shape = ("RGB", (height, width, 3)) if header[13] else ("L", (height, width))
    try:
        image = Image.frombytes(mode, (width, height), content[start:end], "zip", mode)
    except ValueError:  # `Image.open` will say why
        return None
    return np.ndarray(shape, np.uint8, image.tobytes())


def _from_image(image: Image.Image, name: str) -> Pixels:
    if image.width * image.height > MAX_PIXELS:
        raise too_large(name)
    image.load()
    white_is_zero = getattr(image, "tag_v2", {}).get(Base.PhotometricInterpretation) == 0
    with suppress(SyntaxError, ValueError, struct.error):  # damaged EXIF says nothing
        if (orientation := image.getexif().get(Base.Orientation)) in _TURNS:
            image = image.transpose(_TURNS[orientation])
    if image.mode.startswith(("I", "F")):  # over 8 bits, which Pillow would clip, and does not invert
        pixels = _from_array(np.asarray(image))
        return ~pixels if white_is_zero else pixels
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
            msg(
                "An array of shape {shape} and type {type} is not one picture. "
                "Pass numbers shaped (height, width) or (height, width, channels).",
                shape=array.shape,
                type=str(array.dtype),
            )
        )
    if array.shape[0] * array.shape[1] > MAX_PIXELS:
        raise too_large(msg("The picture"))
    pixels = np.ascontiguousarray(_to_bytes(array))
    return _fill_transparency(pixels) if pixels.ndim == 3 and pixels.shape[2] != 3 else pixels


def _to_bytes(array: NDArray[Any]) -> Pixels:
    least, most = float(array.min()), float(array.max())
    if not np.isfinite([least, most]).all():
        raise DigitnetError(msg("The picture holds NaN or infinite values. Replace them with numbers."))
    if array.dtype == np.uint8 and most > 1:
        return array
    scale = scale_of_all(array.ravel()[:: array.size // 50_000 | 1], least, most)
    shades = (array.astype(np.float32) - np.float32(scale.black)) * np.float32(255 / scale.span)
    pixels: Pixels = np.rint(shades).clip(0, 255).astype(np.uint8)
    return pixels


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
