"""Scale, polarity, shape and style."""

import numpy as np
import pytest
from PIL import Image

from digitnet.data.convert import pictures
from digitnet.data.loading import load_data, load_samples
from digitnet.errors import DigitnetError
from digitnet.imaging.digit import prepare_digit
from digitnet.imaging.measures import in_mnist_frame
from digitnet.network.input_format import FeatureFormat

SCALES = {
    "int64": lambda x: x.astype(np.int64),
    "0..255 floats": lambda x: x.astype(np.float32),
    "0..1": lambda x: x / np.float32(255),
    "over 256": lambda x: x / 256,
    "-1..1": lambda x: x / 127.5 - 1,
    "-0.5..0.5": lambda x: x / 255 - 0.5,
    "0.01..1": lambda x: x / 255 * 0.99 + 0.01,
    "16 bits": lambda x: x.astype(np.uint16) * 257,
    "standardised": lambda x: (x / np.float32(255) - 0.1307) / 0.3081,
    "dark on light": lambda x: 255 - x,
    "dark on light, 0..1": lambda x: 1 - x / 255,
    "RGB": lambda x: np.stack([x] * 3, axis=-1),
}


def scan(image, number):
    """A digit as it might be scanned: large, dark on grey, and off centre."""
    page = np.full((150 + number % 7, 130), 225, np.uint8)
    top, left = number % 30, number % 17
    page[top : top + 112, left : left + 112] -= np.asarray(Image.fromarray(image).resize((112, 112))) // 4 * 3
    return page


def clothes(count, random):
    """Filled shapes on black, told apart by their width."""
    labels = np.arange(count) % 2
    images = np.zeros((count, 28, 28), np.uint8)
    for image, half in zip(images, 6 + 5 * labels, strict=True):
        image[2:26, 14 - half : 14 + half] = random.integers(120, 256, (24, 2 * half))
    return images, labels


@pytest.mark.parametrize("scale", SCALES)
def test_every_scale_gives_the_same_bytes_for_a_batch_and_for_one_image(digits, model_of, scale):
    images, _ = digits
    values = SCALES[scale](images)
    assert np.array_equal(load_samples(values, model_of()).split.images, images.reshape(-1, 784))
    for row in range(8):
        assert np.array_equal(load_samples(values[row], model_of()).split.images, images[row].reshape(1, 784))


def test_sixteen_levels_and_a_sets_own_standardisation(digits, model_of):
    images = digits[0].reshape(-1, 784).astype(int)
    for values, error in (
        (np.rint(images / 255 * 16).astype(np.uint8), 8),
        ((images - images.mean()) / 70, 0),
    ):
        assert np.abs(load_samples(values, model_of()).split.images - images).max() <= error


def test_added_noise_is_kept_and_does_not_change_the_scale(digits, model_of):
    noisy = digits[0].reshape(-1, 784) / 255 + np.random.default_rng(0).normal(0, 0.1, (120, 784))
    assert np.abs(load_samples(noisy, model_of()).split.images - 255 * noisy).max() < 1e-3


def test_the_scale_of_the_training_data_serves_one_dim_image(model_of):
    images, labels = clothes(40, np.random.default_rng(0))
    model = model_of(load_data(((images - 73.0) / 90, labels)))
    dim = images[:1] // 3
    assert np.array_equal(load_samples((dim - 73.0) / 90, model).split.images, dim.reshape(1, -1))
    for values in (images, images / 255, images / 127.5 - 1):
        assert np.array_equal(load_samples(values, model).split.images, images.reshape(40, -1))


def test_one_image_gives_one_row(digits, model_of):
    image = digits[0][0]
    tensor = np.stack([image / 255] * 3)
    for form in (
        image.ravel(),
        image[..., None],
        image[None, None],
        tensor,
        tensor[None],
        Image.fromarray(image),
    ):
        assert np.array_equal(load_samples(form, model_of()).split.images, image.reshape(1, 784))
    assert len(load_samples(digits[0][:3] / 255, model_of()).split) == 3
    assert len(load_samples(scan(image, 0), model_of()).split) == 1


@pytest.mark.parametrize("shape", [(5, 783), (2352,), (4, 100), (4, 27, 27), (2, 28, 28, 2), (0, 784), ()])
def test_a_shape_that_does_not_fit_is_an_error(model_of, shape):
    with pytest.raises(DigitnetError):
        load_samples(np.random.default_rng(0).random(shape), model_of())


def test_nan_is_located(digits, model_of):
    values = digits[0] / 255
    values[17, 3, 3] = np.nan
    with pytest.raises(DigitnetError, match="Sample 17"):
        load_samples(values, model_of())


def test_raw_handwriting_is_prepared_alike_in_training_and_for_mnist(digits, model_of):
    scans, labels = [scan(image, n) for n, image in enumerate(digits[0][:40])], digits[1][:40]
    expected = np.stack([prepare_digit(page).ravel() for page in scans])
    dataset = load_data((scans, labels), test_data=(scans, labels))
    assert dataset.input_format.cropped
    for split in (dataset.train, dataset.test, load_samples(scans, model_of()).split):
        assert np.array_equal(split.images, expected)
    assert np.array_equal(load_samples(expected, model_of(dataset)).split.images, expected)


def test_worker_processes_give_the_same_rows(digits, model_of, monkeypatch):
    scans = [scan(image, n) for n, image in enumerate(digits[0][:30])]
    alone = load_samples(scans, model_of()).split.images
    monkeypatch.setattr(pictures, "_MANY_TO_CHANGE", 0)
    assert np.array_equal(load_samples(scans, model_of()).split.images, alone)


def test_small_digits_keep_their_size_and_convert_both_ways(digits, model_of):
    images, labels = digits
    small = np.stack([np.asarray(Image.fromarray(image[4:24, 4:24]).resize((16, 16))) for image in images])
    dataset = load_data((small, labels))
    assert dataset.shape == (16, 16)
    assert in_mnist_frame(load_samples(small, model_of()).split.images.reshape(-1, 28, 28)).all()
    converted = load_samples(images, model_of(dataset)).split.images
    assert np.corrcoef(converted.ravel(), small.ravel())[0, 1] > 0.6


def test_other_images_are_not_cropped(model_of):
    images, labels = clothes(40, np.random.default_rng(0))
    dataset = load_data((255 - images, labels), test_data=(images, labels))
    assert dataset.input_format.content == "plain"
    for split in (dataset.train, dataset.test):
        assert np.array_equal(split.images, images.reshape(40, -1))
    doubled = images.repeat(2, axis=1).repeat(2, axis=2)
    assert np.array_equal(load_samples(doubled, model_of(dataset)).split.images, dataset.test.images)


def test_marks_that_differ_only_in_place_are_not_centred():
    labels = np.arange(60) % 3
    images = np.full((60, 32, 32), 255, np.uint8)
    images[np.arange(60), 4:28, 5 + 10 * labels] = 0
    dataset = load_data((images, labels))
    assert len(np.unique(dataset.train.images, axis=0)) == 3


def test_features_pass_through_untouched(model_of):
    model = model_of()
    model.input_format = FeatureFormat((3,))
    rows = np.random.default_rng(0).normal(size=(20, 3)).astype(np.float32)
    assert np.array_equal(load_samples(rows, model).split.images, rows)
    with pytest.raises(DigitnetError):
        load_samples(rows[:, :2], model)
