"""A sample has one answer: alone, in any batch, in any order and in any type."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import digitnet
from digitnet.data.loading import load_samples
from digitnet.data.mnist import training_digests
from digitnet.network.learnt import Learnt, digests_of

CHANGES = {
    "none": lambda x: x,
    "inverted": lambda x: 255 - x,
    "shifted": lambda x: np.roll(x, 3, axis=1),
    "a scan": lambda x: 230 - np.roll(x, 4, axis=0) // 2,
    "dim": lambda x: x // 3,
    "binary": lambda x: (x > 127) * np.uint8(255),
    "blank": lambda x: x * 0,
}
SCALES = (lambda x: x.astype(float), lambda x: x / 255, lambda x: x / 127.5 - 1)
TYPES = (
    lambda x: x,
    lambda x: x.reshape(-1, 784),
    lambda x: x.astype(np.int64),
    lambda x: (x / 255).astype(np.float32),
    lambda x: torch.tensor(x)[:, None] / 255,
    lambda x: np.stack([x] * 3, axis=-1),
    lambda x: x.reshape(-1, 784).tolist(),
    lambda x: [Image.fromarray(image) for image in x],
    lambda x: pd.DataFrame(x.reshape(-1, 784)),
)
batches = st.lists(st.tuples(st.integers(0, 119), st.sampled_from(sorted(CHANGES))), min_size=1, max_size=7)


@pytest.fixture(scope="module")
def models(basic_model, digits):
    """Of MNIST; of scans, which are cropped; and of images that are not taken for writing."""
    images, labels = digits
    options = {"hidden": (16,), "epochs": 2, "verbose": False}
    scans = [255 - image.repeat(3, axis=0).repeat(3, axis=1) for image in images]
    plain = digitnet.train("basic", (1 - images / 255, labels), style="plain", **options)
    return basic_model, digitnet.train("basic", (scans, labels), **options), plain


@settings(max_examples=40)
@given(batches, st.sampled_from(TYPES), st.integers(0, 2))
def test_an_answer_does_not_depend_on_the_batch_or_the_type(models, digits, picks, form, which):
    model, images = models[which], np.stack([CHANGES[change](digits[0][row]) for row, change in picks])
    alone = np.concatenate([model.outputs(image) for image in images])
    np.testing.assert_allclose(model.outputs(form(images)), alone, atol=1e-3)
    np.testing.assert_allclose(model.outputs(images[::-1])[::-1], alone, atol=1e-3)
    assert model.predict(images).tolist() == [model.predict(image)[0] for image in images]


@settings(max_examples=15)
@given(batches, st.lists(st.sampled_from(SCALES), min_size=7, max_size=7))
def test_each_sample_may_have_its_own_scale(basic_model, digits, picks, scales):
    images = np.stack([CHANGES[change](digits[0][row]) for row, change in picks])
    mixed = np.stack([scale(image) for scale, image in zip(scales, images, strict=False)])
    np.testing.assert_allclose(basic_model.outputs(mixed), basic_model.outputs(images), atol=1e-3)


def test_values_that_show_no_scale_are_asked_about_and_never_clipped(digits, small_mnist):
    model = digitnet.train("quick", small_mnist, hidden=(32,), epochs=1, verbose=False)  # it deskews
    rows = digits[0].reshape(-1, 784) / 255
    noisy = rows + np.random.default_rng(0).normal(0, 0.3, rows.shape)
    for values in (
        noisy,
        rows / np.linalg.norm(rows, axis=1, keepdims=True),
        (rows - rows.mean(axis=0)) / (rows.std(axis=0) + 1e-9),
    ):
        with pytest.raises(digitnet.DigitnetError, match="--pixel-range"):
            model.predict(values)
    expected = model.to_torch()(torch.tensor(255 * noisy, dtype=torch.float32)).detach()
    np.testing.assert_allclose(model.outputs(noisy, pixel_range=(0, 1)), expected, atol=5e-3)


def test_standardised_digits_show_their_scale_after_a_blur_or_as_halves(basic_model, digits):
    blurred = (digits[0] * 0.7 + np.roll(digits[0], 1, axis=2) * 0.3) / 255
    standardised = (blurred - 0.1307) / 0.3081
    for values in (standardised, standardised.astype(np.float16)):
        np.testing.assert_allclose(basic_model.outputs(values), basic_model.outputs(blurred), atol=0.02)


def test_raw_values_are_not_inverted(basic_model, digits):
    images, labels = digits
    assert basic_model.evaluate(255 - images, labels).accuracy > 0.85
    assert basic_model.evaluate(255 - images, labels, style="raw").accuracy < 0.3


@pytest.mark.parametrize("grain", [0, 4])
def test_a_blank_has_no_label_unless_blanks_are_a_class(basic_model, digits, grain):
    images, labels = digits[0].copy(), digits[1].astype(str)
    images[:20], labels[:20] = np.random.default_rng(0).integers(grain + 1, size=(20, 28, 28)), "none"
    assert basic_model.predict(255 - images[19:21]).tolist() == [None, digits[1][20]]
    assert basic_model.predict(np.random.default_rng(0).integers(244, 256, (28, 28))).tolist() == [None]
    model = digitnet.train("basic", (images, labels), epochs=60, verbose=False)
    assert model.predict(images[0]) == ["none"]
    assert digitnet.summarise_data((images, labels)).splits["train"].blank == 20


def test_a_rare_class_of_blanks_is_noticed(mnist):
    images, labels = mnist.test.images.copy(), mnist.test.labels.copy()
    images[1:4], labels[1:4] = 0, 10
    assert digitnet.load_data((images, labels)).input_format.blank_class


def test_light_and_dark_backgrounds_stay_where_they_tell_the_class(model_of):
    random, labels = np.random.default_rng(0), np.arange(60) % 2
    images = np.zeros((60, 20, 20), np.uint8)
    images[:, 4:16, 4:16] = random.integers(150, 256, (60, 12, 12))
    images[labels == 1] ^= 255
    model = model_of(digitnet.load_data((images, labels)))
    assert np.array_equal(load_samples(images, model).split.images, images.reshape(60, -1))


@settings(max_examples=15)
@given(st.integers(1, 9), st.integers(0, 2**32))
def test_a_digest_depends_on_the_values_alone(width, seed):
    rows = np.random.default_rng(seed).integers(0, 4, (50, width)) * 85
    digests = digests_of(rows.astype(np.uint8))
    assert len(set(digests.tolist())) == len(np.unique(rows, axis=0))
    mixed = np.vstack([rows, rows + 0.25, rows + 1.7e9])
    assert np.array_equal(digests_of(mixed)[:50], digests)
    assert len(set(digests_of(mixed).tolist())) == len(np.unique(mixed, axis=0))


def test_the_digests_of_mnist_are_those_that_ship(mnist):
    assert np.array_equal(training_digests(), digests_of(mnist.train.images))


def test_large_data_that_is_shared_among_threads_keeps_its_order(mnist, model_of):
    images, chosen = mnist.train.images[:30_000], np.arange(60_000) % 7 > 0
    assert np.array_equal(mnist.train.take(chosen).images, mnist.train.images[chosen])
    floats = np.asfortranarray(images / np.float32(255))  # as MATLAB stores them
    assert np.array_equal(load_samples(floats, model_of()).split.images, images)
    floats[[9_000, 20_000], 5] = np.nan
    with pytest.raises(digitnet.DigitnetError, match="Sample 9000 "):
        load_samples(floats, model_of())


@pytest.mark.parametrize("count", range(4))
def test_digests_are_saved_whole_and_damage_is_noticed(count):
    fields = json.loads(Learnt().plus(np.arange(count, dtype=np.uint64)).json_text())
    assert Learnt.from_json(fields).digests.tolist() == list(range(count))
    for damaged in (fields["digests"] + "AAAA", '"' + fields["digests"][1:]):
        with pytest.raises(ValueError, match="digests"):
            Learnt.from_json(fields | {"digests": damaged})
