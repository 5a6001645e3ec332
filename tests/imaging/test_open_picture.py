import io
import struct

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageDraw

from digitnet.errors import DigitnetError
from digitnet.imaging.pictures import count_frames, open_frames, open_picture


@pytest.fixture
def seven():
    image = Image.new("L", (64, 96), 255)
    ImageDraw.Draw(image).line([(12, 16), (50, 16), (26, 80)], 0, 6)
    return image


def saved(image, form, **options):
    file = io.BytesIO()
    image.save(file, form, **options)
    return file.getvalue()


def grey(source):
    pixels = open_picture(source)
    assert pixels.dtype == np.uint8
    return pixels.mean(axis=2) if pixels.ndim == 3 else pixels.astype(float)


@pytest.mark.parametrize(
    ("mode", "form"),
    [
        ("P", "PNG"),
        ("P", "GIF"),
        ("1", "PNG"),
        ("1", "TIFF"),
        ("1", "BMP"),
        ("CMYK", "JPEG"),
        ("CMYK", "TIFF"),
        ("RGBA", "PNG"),
        ("LA", "PNG"),
        ("RGB", "WEBP"),
        ("L", "PPM"),
        ("F", "TIFF"),
    ],
)
def test_every_form_gives_the_same_pixels(seven, mode, form):
    assert abs(grey(saved(seven.convert(mode), form)) - np.asarray(seven)).mean() < 2


@pytest.mark.parametrize("form", ["PNG", "TIFF"])
def test_sixteen_bits_are_scaled_and_not_clipped(seven, form):
    shades = np.asarray(seven) // 2 + 60
    assert np.array_equal(open_picture(saved(Image.fromarray(shades.astype(np.uint16) * 257), form)), shades)


@pytest.mark.parametrize("shape", [(1, 1), (28, 13), (9, 300, 3)])
def test_a_bare_png_is_exact_and_its_damage_is_noticed(shape):
    pixels = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8) | 2
    content = saved(Image.fromarray(pixels), "PNG")
    assert np.array_equal(open_picture(content), pixels)
    changed = (content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :] for at in (19, 42))
    for damaged in (*changed, content[:44]):  # in its width, in its pixels, and truncated
        with pytest.raises(DigitnetError):
            open_picture(damaged)


def test_heic(seven):
    file = io.BytesIO()
    pillow_heif.from_pillow(seven.convert("RGB")).save(file, quality=95)
    assert abs(grey(file.getvalue()) - np.asarray(seven)).mean() < 2


@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_exif_rotation_is_applied_once(seven, form):
    exif = Image.Exif()
    exif[0x0112] = 6
    found = grey(saved(seven.rotate(90, expand=True), form, exif=exif))
    assert abs(found - np.asarray(seven)).mean() < 3


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (20, 40, 200), (255, 255, 0)])
def test_ink_in_the_alpha_channel_alone_shows(seven, colour):
    canvas = Image.new("RGB", seven.size, colour)
    canvas.putalpha(Image.eval(seven, lambda value: 255 - value))
    found, ink = grey(saved(canvas, "PNG")), np.asarray(seven) == 0
    assert abs(found[ink].mean() - found[~ink].mean()) > 150


def test_transparent_corners_of_a_sheet_become_paper(seven):
    pixels = np.array(seven.convert("RGBA"))
    pixels[:8, :8] = 0
    assert np.array_equal(grey(pixels), seven)


@pytest.mark.parametrize(
    "change",
    [
        lambda a: a / 255,
        lambda a: a / 127.5 - 1,
        lambda a: a.astype(np.int64),
        lambda a: a > 0,
        lambda a: a[None],
        lambda a: np.stack([a] * 3),
    ],
)
def test_arrays_in_any_range_and_order(seven, change):
    assert np.array_equal(grey(change(np.asarray(seven))), seven)


def test_chinese_path(seven, tmp_path):
    seven.save(tmp_path / "手写 é.png")
    assert np.array_equal(open_picture(tmp_path / "手写 é.png"), seven)


def test_bad_input_names_its_cause(seven, tmp_path):
    cases = [
        (tmp_path / "absent.png", "Cannot open"),
        (tmp_path, "Cannot open"),
        (b"", "not a picture"),
        (saved(seven, "EPS"), "not a picture"),
        (saved(seven, "JPEG")[:-200], "damaged"),
        (b"P5 13000 13000 255 ", "megapixels"),
        (b"P5 90000 90000 255 ", "megapixels"),
        (np.zeros((5, 28, 28)), "not one picture"),
        (np.zeros((0, 4)), "not one picture"),
        (None, "not one picture"),
        (np.full((9, 9), np.nan), "NaN"),
    ]
    for source, message in cases:
        with pytest.raises(DigitnetError, match=message):
            open_picture(source)


def test_a_mistyped_exif_tag_does_not_stop_the_rotation(seven):
    tags = struct.pack("<HHII", 0x112, 3, 1, 6) + struct.pack("<HHII", 0x11A, 2, 4, 0x6261)
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + tags + bytes(4)
    assert abs(grey(saved(seven.rotate(90, expand=True), "JPEG", exif=exif)) - np.asarray(seven)).mean() < 3
    assert abs(grey(saved(seven, "JPEG", exif=b"Exif\0\0nonsense")) - np.asarray(seven)).mean() < 3


def test_a_16_bit_tiff_in_which_white_is_zero(seven):
    content = saved(Image.fromarray((255 - np.asarray(seven)).astype(np.uint16) * 257), "TIFF")
    black_is_zero = struct.pack("<HHII", 262, 3, 1, 1)
    assert np.array_equal(grey(content.replace(black_is_zero, struct.pack("<HHII", 262, 3, 1, 0))), seven)


@pytest.mark.parametrize("form", ["TIFF", "GIF"])
def test_every_frame_is_given(seven, form):
    frames = [seven, seven.rotate(180), seven.transpose(Image.FLIP_LEFT_RIGHT)]
    content = saved(seven, form, save_all=True, append_images=frames[1:])
    assert count_frames(content) == 3
    for found, frame in zip(open_frames(content), frames, strict=True):
        assert np.array_equal(grey(found), frame)
