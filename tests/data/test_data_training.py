"""Adapting a recipe to data, fine-tuning a model, and the `data` command."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import digitnet
from digitnet.cli.data import command
from digitnet.data.loading import load_data
from digitnet.data.mnist import load_mnist
from digitnet.recipe import RECIPES
from digitnet.training.adapt import adapt
from digitnet.training.feed import Feed
from digitnet.training.finetune import prepare_finetuning


@pytest.fixture(scope="module")
def mnist():
    return load_mnist()


@pytest.fixture(scope="module")
def small_model(mnist):
    return digitnet.train(RECIPES["quick"], mnist, hidden=(64,), epochs=1, verbose=False)


def strokes(count):
    """Lines that slant one way or the other, which deskew would make alike."""
    random, labels = np.random.default_rng(0), np.arange(count) % 2
    down, across = np.mgrid[-14:14, -14:14]
    slopes = (random.uniform(0.3, 0.9, count) * (2 * labels - 1))[:, None, None]
    lengths = random.integers(7, 11, (count, 1, 1))
    return ((np.abs(across - slopes * down) < 1.5) & (np.abs(down) < lengths)) * np.uint8(255), labels


def test_a_tuned_recipe_learns_more_from_few_rows_than_it_would_unchanged(mnist):
    few, validation = mnist.train.take(slice(200)), mnist.train.take(slice(-2000, None))
    dataset = load_data((few.images, few.labels), test_data=(validation.images, validation.labels))
    plain, adapted = (
        digitnet.train(recipe, dataset, hidden=(64,), verbose=False).history.test_accuracy
        for recipe in (RECIPES["quick"], "quick")
    )
    assert adapted > max(plain + 0.05, 0.88)


def test_deskew_is_kept_for_digits_alone(digits):
    noise = np.random.default_rng(0).integers(0, 256, (120, 12, 12), np.uint8)
    for source, deskew in ((digits, True), (strokes(120), False), ((noise, digits[1]), False)):
        recipe, _ = adapt(RECIPES["default"], load_data(source))
        assert recipe.deskew == deskew
    assert recipe.distortion == 0


def test_mnist_from_a_file_keeps_the_recipe(mnist):
    assert (
        adapt(RECIPES["default"], load_data((mnist.train.images, mnist.train.labels)))[0]
        == RECIPES["default"]
    )


def test_new_classes_are_learnt_and_the_digits_kept(small_model, mnist):
    random = np.random.default_rng(0)
    dots = np.hypot(*np.mgrid[-14:14, -14:14]) < random.uniform(6, 10, (90, 1, 1))
    data = dots * random.integers(200, 256, (90, 1, 1), np.uint8), ["点"] * 90
    tuned = digitnet.train(data=data, from_model=small_model, epochs=1, verbose=False)
    assert tuned.classes == (*small_model.classes, "点")
    assert tuned.history.test_accuracy == 1
    known = mnist.train.images[:5000], mnist.train.labels[:5000]
    assert tuned.evaluate(known).accuracy > small_model.evaluate(known).accuracy - 0.01


def test_fine_tuning_validates_on_new_rows_that_it_never_trains_on(small_model, digits):
    dataset = load_data(digits, model=small_model.trained)
    recipe, mixed, *_ = prepare_finetuning(small_model.trained, dataset)
    feed, new = Feed(recipe.replace(validation=0.25), mixed), len(dataset.train)
    assert len(feed.validation_rows) == round(new / 4) and feed.validation_rows.max() < new
    assert not np.isin(feed.validation_rows, feed.rows).any()
    assert np.count_nonzero(feed.rows < new) > 5000 and len(feed.rows) > 65_000


@pytest.mark.parametrize("kept", [range(10), (2, 5, 8)])
def test_digits_under_other_names_are_not_contradicted_by_mnist(small_model, mnist, kept):
    rows = mnist.train.take(np.flatnonzero(np.isin(mnist.train.labels, kept))[-200:])
    dataset = load_data((rows.images, np.array(list("abcdefghij"))[rows.labels]), model=small_model.trained)
    _, mixed, start, _ = prepare_finetuning(small_model.trained, dataset)
    assert mixed.train.labels.min() >= 10
    assert np.array_equal(start[0]["fc2.weight"][:10], small_model.trained.members[0]["fc2.weight"])
    assert len(start[0]["fc2.bias"]) == 10 + len(kept)


def test_the_data_command_counts_duplicates_and_overlap_and_draws_a_sheet(folder, digits):
    images, labels = digits
    rows = [*range(100), 0, 1]
    names = np.array(list("零一二三四五六七八九"))[labels]
    splits = {"x_train": images[rows], "y_train": [*names[:100], names[0], names[0]]}
    np.savez(folder / "a.npz", **splits, x_test=images[97:], y_test=names[97:])
    result = CliRunner().invoke(command, [str(folder / "a.npz"), "--json", "--sheet", str(folder / "样.png")])
    summary = json.loads(result.stdout)
    train = summary["splits"]["train"]
    assert (train["count"], train["duplicates"], train["conflicts"], summary["overlap"]) == (102, 2, 1, 3)
    assert train["class_counts"]["一"] == np.count_nonzero(labels[:100] == 1)
    with Image.open(folder / "样.png") as sheet:
        assert sheet.height > 10 * 28
    text = CliRunner().invoke(command, [str(folder / "a.npz"), "--no-sheet"]).stdout
    assert "102 images of 28×28, on a scale from 0 to 255" in text
