import cv2
import numpy as np
import pytest
import torch

from digitnet.augment.distortion import draw_distortions, elastic_fields
from digitnet.augment.warp import Warper
from digitnet.augment.warp_layout import THICKEN
from digitnet.engines.torch.network import Deskew


def awkward_images(shape):
    images = np.random.default_rng(0).integers(0, 256, (8, *shape), np.uint8)
    images[:5] = 0  # blank, a corner, a flat stroke, an upright one, and a diagonal
    images[1, -1, -1] = images[2, 0] = images[3, :, -1] = 255
    np.fill_diagonal(images[4], 200)
    images[5] = 255
    return images.reshape(8, -1)


@pytest.mark.parametrize("shape", [(28, 28), (1, 1), (1, 9), (8, 8), (5, 17), (64, 33)])
@pytest.mark.parametrize("even_width", [0, 0.6])
def test_deskew_equals_its_pytorch_twin(shape, even_width, mnist):
    images = awkward_images(shape)
    if shape == (28, 28):
        images = np.concatenate([images, mnist.train.images[:200]])
    twin = Deskew(*shape, even_width)(torch.tensor(images)).reshape(images.shape)
    ours = Warper(shape, deskew=True, even_width=even_width).exact(images)
    np.testing.assert_allclose(ours, twin, atol=0.05)


def test_deskew_stands_a_slanted_stroke_upright_in_the_middle():
    image = np.zeros((28, 28), np.uint8)
    image[np.arange(2, 20), np.arange(2, 20) // 2 + 3] = 255
    by_column = Warper((28, 28), deskew=True).exact(image.reshape(1, -1)).reshape(28, 28).sum(axis=0)
    assert by_column[13:16].sum() == pytest.approx(image.sum(), rel=0.01)


@pytest.mark.parametrize("width", [6, 12, 24])
def test_evening_wholly_gives_every_block_one_width(width):
    image = np.zeros((28, 28), np.uint8)
    image[5:20, 2 : 2 + width] = 255
    even = Warper((28, 28), deskew=True, even_width=1).exact(image.reshape(1, -1)).reshape(28, 28)
    assert even[14].sum() / 255 == pytest.approx(0.15 * 28 * 12**0.5, abs=0.5)


@pytest.mark.parametrize("shape", [(28, 28), (1, 1), (9, 40), (64, 3)])
@pytest.mark.parametrize(("pen", "extreme"), [(0.4, cv2.dilate), (-0.3, cv2.erode), (1.5, cv2.dilate)])
def test_a_change_of_pen_blends_toward_opencvs_morphology(shape, pen, extreme):
    images, cross = awkward_images(shape), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    fields = elastic_fields(shape, np.random.default_rng(0))
    drawn = draw_distortions(np.zeros(8, np.float32), shape, len(fields), np.random.default_rng(0))
    drawn.moves[:, THICKEN] = pen
    ours = Warper(shape, deskew=False, fields=fields).pixels(images, np.arange(8, dtype=np.int32), drawn)
    theirs = np.float32([extreme(image.reshape(shape), cross, borderValue=0).ravel() for image in images])
    np.testing.assert_allclose(ours, images + min(abs(pen), 1) * (theirs - images), atol=0.51)


@pytest.mark.parametrize("shape", [(28, 28), (9, 40)])
def test_distortion_equals_grid_sample_and_never_mirrors(shape):
    random, images = np.random.default_rng(1), awkward_images(shape)
    fields, rows = elastic_fields(shape, random), random.integers(8, size=900, dtype=np.int32)
    drawn = draw_distortions(np.full(len(rows), 2, np.float32), shape, len(fields), random)
    drawn.moves[:, THICKEN] = 0
    ours = Warper(shape, deskew=False, fields=fields).pixels(images, rows, drawn)

    matrices, shifts, bends = drawn.moves[:, :4].reshape(-1, 2, 2), drawn.moves[:, 4:6], drawn.moves[:, 6:8]
    size = np.array(shape[::-1])[:, None]
    places = np.indices(shape)[::-1].reshape(2, -1) - size / 2
    sources = matrices @ places + shifts[..., None] + bends[..., None] * fields[drawn.field_choices]
    grid = torch.tensor((2 * sources + 1) / size).transpose(1, 2).reshape(-1, *shape, 2)
    pictures = torch.tensor(images[rows]).double().reshape(-1, 1, *shape)
    theirs = torch.nn.functional.grid_sample(pictures, grid, align_corners=False)
    np.testing.assert_allclose(ours, theirs.reshape(ours.shape), atol=0.51)
    assert np.linalg.det(matrices).min() > 0.4


@pytest.mark.parametrize("shape", [(28, 28), (1, 1), (5, 17)])
def test_values_that_are_not_bytes_are_neither_rounded_nor_clipped(shape):
    random, clean = np.random.default_rng(0), awkward_images(shape)[5:]
    noisy = (1.3 * clean + random.normal(0, 40, clean.shape)).astype(np.float32)
    warper, rows = Warper(shape, deskew=True, even_width=0.5), np.arange(3, dtype=np.int32)
    twin = Deskew(*shape, 0.5)(torch.tensor(noisy)).reshape(noisy.shape)
    np.testing.assert_allclose(warper.exact(noisy), twin, atol=0.05)
    np.testing.assert_array_equal(warper.pixels(noisy, rows), warper.exact(noisy))
    np.testing.assert_array_equal(warper.exact(clean.astype(np.float64)), warper.exact(clean))


def test_floats_are_distorted_as_bytes_are_but_for_the_rounding():
    random, images, rows = np.random.default_rng(0), awkward_images((9, 40)), np.arange(8, dtype=np.int32)
    fields = elastic_fields((9, 40), random)
    drawn = draw_distortions(np.ones(8, np.float32), (9, 40), len(fields), random)
    warper = Warper((9, 40), deskew=False, fields=fields)
    floats = warper.pixels(images / 256, rows, drawn)
    np.testing.assert_allclose(256 * floats, warper.pixels(images, rows, drawn), atol=1.01)


@pytest.mark.parametrize("value", [np.nan, np.inf, 3e38])
def test_values_that_overflow_do_not_lead_outside_the_image(value):
    images = np.ones((2, 64), np.float32)
    images[0] = value
    warper = Warper((8, 8), deskew=True, even_width=1)
    np.testing.assert_array_equal(warper.exact(images)[1:], warper.exact(images[1:]))


def test_rows_outside_the_images_never_reach_the_kernel():
    with pytest.raises(ValueError, match="outside"):
        Warper((2, 2), deskew=True).pixels(np.zeros((3, 4), np.uint8), np.array([3], np.int32))
