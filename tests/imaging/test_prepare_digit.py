import cv2
import numpy as np
import pytest

from digitnet.data.mnist import load_mnist
from digitnet.imaging.digit import prepare_digit


@pytest.fixture(scope="module")
def digits():
    return load_mnist(train=False).test.images[:30].reshape(-1, 28, 28)


def likeness(one, other):
    one, other = (cv2.GaussianBlur(image, (0, 0), 1.2).ravel() for image in (one, other))
    return np.corrcoef(one, other)[0, 1]


def seven(size, pen):
    canvas = np.full((size, size), 255, np.uint8)
    path = np.array([[0.3, 0.2], [0.7, 0.2], [0.45, 0.8]]) * size
    return cv2.polylines(canvas, [path.astype(np.int32)], False, 0, pen)


def test_a_shaded_off_centre_photo_comes_back_as_the_original(digits):
    noise = np.random.default_rng(0).normal(0, 2, (400, 600, 3))
    for digit in digits:
        ink = np.zeros((400, 600))
        ink[30:254, 300:524] = cv2.resize(digit, (224, 224), interpolation=cv2.INTER_CUBIC) / 255
        photo = (1 - ink[..., None] * (0.8, 0.7, 0.3)) * np.linspace(110, 240, 600)[:, None]
        prepared = prepare_digit((photo + noise).astype(np.uint8))
        assert likeness(prepared, digit) > 0.85


def test_fitted_and_centred_as_mnist(digits):
    for digit in digits:
        prepared = prepare_digit(digit)
        assert max(cv2.boundingRect(prepared)[2:]) == 20
        for mass in (prepared.sum(axis=0), prepared.sum(axis=1)):
            assert abs(np.average(np.arange(28), weights=mass) - 14) <= 0.51


def test_polarity_does_not_matter(digits):
    for digit in digits:
        assert np.array_equal(prepare_digit(digit), prepare_digit(255 - digit))


def test_tiny_tight_digits(digits):
    for digit in digits:
        tiny = cv2.resize(digit[3:25, 3:25], (16, 16), interpolation=cv2.INTER_AREA)
        assert likeness(prepare_digit(tiny), digit) > 0.8


@pytest.mark.parametrize(("size", "pen"), [(3000, 2), (280, 1), (280, 45)])
def test_stroke_width_is_evened(size, pen):
    assert prepare_digit(seven(size, pen)).mean() == pytest.approx(
        prepare_digit(seven(280, 22)).mean(), rel=0.4
    )


def test_a_speck_is_left_out():
    specked = cv2.circle(seven(280, 12), (260, 265), 3, 0, -1)
    assert np.array_equal(prepare_digit(specked), prepare_digit(seven(280, 12)))


def test_blank_pictures_give_zeros():
    grain = np.random.default_rng(0).normal(180, 5, (200, 200)).astype(np.uint8)
    for blank in (grain, np.zeros((28, 28), np.uint8), np.full((1, 1, 3), 255, np.uint8)):
        assert not prepare_digit(blank).any()


def test_other_shapes():
    assert prepare_digit(seven(280, 12), (16, 8)).shape == (16, 8)


@pytest.mark.parametrize("turns", range(4))
def test_the_edge_of_a_desk_is_not_the_digit(turns):
    desk = cv2.fillPoly(
        np.full((400, 400), 255, np.uint8), [np.array([(0, 0), (400, 0), (400, 40), (0, 25)])], 20
    )
    paper = np.pad(seven(200, 5), 100, constant_values=255)
    assert likeness(prepare_digit(np.minimum(paper, np.rot90(desk, turns))), prepare_digit(paper)) > 0.98
    assert not prepare_digit(np.rot90(desk, turns).copy()).any()


def test_bold_digits_that_fill_their_frame_are_not_blanked():
    for digit in load_mnist(train=False).test.images[:300].reshape(-1, 28, 28):
        left, top, width, height = cv2.boundingRect(digit // 128)
        tight = (cv2.resize(digit[top : top + height, left : left + width], (16, 16)) > 100) * np.uint8(255)
        assert prepare_digit(tight).any() or tight.all()
