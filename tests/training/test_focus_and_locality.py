import numpy as np
import pytest
import torch

import digitnet
from digitnet.data.dataset import Dataset, Split
from digitnet.engines.choice import choose
from digitnet.metrics import least_loss
from digitnet.training import loop
from digitnet.training.feed import one_ahead
from digitnet.training.focus import LAG, Focus


def copies_after(losses, share):
    """How often each row is drawn, once these losses have been seen for some epochs."""
    focus, random = Focus(share, len(losses), least_loss=0.5), np.random.default_rng(0)
    for epoch in range(LAG + 2):
        drawn = focus.draw(epoch, random)
        focus.record(0, np.float32(losses)[drawn])
        focus.end_epoch(epoch)
    return np.bincount(drawn, minlength=len(losses))


def test_rows_come_in_proportion_to_their_excess_loss():
    copies = copies_after([0.5] * 750 + [0.9] * 250, share=0.5)
    assert copies.sum() == 1000 and set(copies[:750]) == {0, 1} and set(copies[750:]) == {2, 3}
    assert copies[:750].mean() == pytest.approx(0.5, abs=0.01)


def test_one_hopeless_row_cannot_take_over():
    assert 5 <= copies_after([0.5] * 999 + [1e9], share=0.5)[-1] <= 8


@pytest.mark.parametrize("loss", [0.5, 3.0])
def test_rows_that_are_alike_come_once_each(loss):
    assert set(copies_after([loss] * 100, share=0.9)) == {1}


@pytest.mark.parametrize("smoothing", [0, 0.3])
def test_the_least_loss_is_the_entropy_of_the_target(smoothing):
    target = torch.full((7,), smoothing / 7) + torch.eye(7)[0] * (1 - smoothing)
    entropy = torch.distributions.Categorical(target).entropy().item()
    assert least_loss(7, "cross-entropy", smoothing) == pytest.approx(entropy, abs=1e-5)
    assert least_loss(7, "mse", smoothing) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("batch_size", [0, 50])
def test_preparing_rows_ahead_as_for_a_gpu_changes_nothing(small_mnist, monkeypatch, batch_size):
    def weights():
        settings = {"focus": 0.7, "epochs": 6, "batch_size": batch_size, "verbose": False}
        return digitnet.train("basic", small_mnist, **settings).trained.members[0]["fc1.weight"]

    plain, steps = weights(), loop.Feed.steps
    monkeypatch.setattr(loop.Feed, "steps", lambda *arguments: one_ahead(steps(*arguments)))
    np.testing.assert_array_equal(weights(), plain)


def test_focus_does_not_skew_the_reported_means(small_mnist):
    """The weights hardly move, so every epoch should report the same, though it meets harder rows."""
    start = digitnet.train("basic", small_mnist, epochs=2, verbose=False).trained.members
    recipe = digitnet.RECIPES["basic"].replace(focus=0.8, learning_rate=1e-12, batch_size=500)
    training = loop.Training(recipe, small_mnist, choose(), digitnet.Observer(), start=start)
    first, *_, last = training.run().history.epochs
    assert (last.loss, last.accuracy) == pytest.approx((first.loss, first.accuracy), abs=0.02)
    assert training.feed.focus.frequencies(4).max() > 3


def test_locality_gathers_each_units_weights_and_the_units_cover_the_digit(small_mnist):
    def places_and_spread(locality):
        model = digitnet.train("basic", small_mnist, learning_rate=0.01, locality=locality, verbose=False)
        shares = model.trained.members[0]["fc1.weight"] ** 2
        shares /= shares.sum(axis=1, keepdims=True)
        pixels = np.indices((28, 28)).reshape(2, -1).T
        places = shares @ pixels
        return places, np.sqrt((shares @ pixels**2 - places**2).sum(axis=1)).mean()

    (places, spread), (_, plain) = places_and_spread(10), places_and_spread(0)
    assert spread < plain / 2
    assert np.histogram2d(*places.T, bins=3, range=[(4, 24)] * 2)[0].min() >= 5


def test_locality_needs_images():
    rows = Dataset("table", (3,), ("a", "b"), Split(np.eye(3, dtype=np.float32), np.int32([0, 1, 1])), None)
    with pytest.raises(digitnet.DigitnetError, match="--locality 0"):
        digitnet.train(digitnet.Recipe(locality=1), rows)
