"""The Numba engine, PyTorch and `mathematics.py` agree step by step, on generated networks and data."""

import dataclasses
import math

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from digitnet.data.dataset import Dataset, Split
from digitnet.engines.numba.engine import NumbaEngine
from digitnet.engines.torch.engine import TorchEngine
from digitnet.network import mathematics
from digitnet.network.architecture import Architecture, Preparation
from digitnet.network.initial import initial_weights
from digitnet.network.locality import first_layer_decays
from digitnet.recipe import SETTINGS, Recipe
from digitnet.training.feed import Feed


def choice(name):
    return st.sampled_from(SETTINGS[name].choices)


WIDTHS = st.sampled_from([2, 3, 7, 16, 17, 31, 32, 33, 64, 65, 100, 130])
UNIFORM_RECIPES = st.builds(
    Recipe,
    hidden=st.lists(WIDTHS, max_size=3).map(tuple),
    activation=choice("activation"),
    batchnorm=st.booleans(),
    init=choice("init"),
    init_bias=st.sampled_from([0.01, -0.1]),
    mean=st.sampled_from([0, 0.13]),
    std=st.sampled_from([1, 0.5]),
    loss=choice("loss"),
    label_smoothing=st.sampled_from([0, 0.1]),
    optimizer=choice("optimizer"),
    learning_rate=st.sampled_from([0.001, 0.01]),
    momentum=st.sampled_from([0.5, 0.9]),
    beta2=st.sampled_from([0.99, 0.999]),
    rmsprop_alpha=st.sampled_from([0.9, 0.99]),
    weight_decay=st.sampled_from([0, 0.1]),
    l1=st.sampled_from([0, 0, 0.01]),
    locality=st.sampled_from([0, 0, 10, 500]),
    schedule=choice("schedule"),
    step_size=st.just(1),
    epochs=st.just(2),
    batch_size=st.sampled_from([0, 9, 13, 32, 50, 290]),
    accumulate=st.integers(1, 3),
    seed=st.integers(0, 99),
)


@st.composite
def recipes(draw):
    recipe = draw(UNIFORM_RECIPES)
    by_layer = [draw(choice("activation")) for _ in recipe.hidden]
    return recipe.replace(activation=by_layer) if by_layer and draw(st.booleans()) else recipe


@st.composite
def datasets(draw):
    rows = draw(st.sampled_from([19, 40, 65, 101, 301]))
    shape = draw(st.sampled_from([(1, 5), (4, 2), (3, 11), (8, 8), (29, 7)]))
    features, classes = shape[0] * shape[1], draw(st.sampled_from([2, 10, 17, 70]))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    inked = random.random((rows, features)) < draw(st.sampled_from([0.25, 1]))
    images = (random.uniform(1, 255, (rows, features)) * inked).astype(
        draw(st.sampled_from(["uint8", "float32"]))
    )
    labels = random.integers(classes, size=rows, dtype=np.int32)
    if draw(st.sampled_from([False, False, False, True])):  # regression
        classes = draw(st.sampled_from([1, 3, 70]))
        labels = random.normal(size=(rows, classes)).astype(np.float32)
    return Dataset("generated", shape, tuple(map(str, range(classes))), Split(images, labels), None)


def broad(inked, classes):
    """Enough inputs for a narrow first layer to have stripes, the last of which ends inside a panel."""
    random = np.random.default_rng(0)
    images = random.integers(1, 256, (50, 1599), np.uint8) * (random.random((50, 1599)) < inked)
    split = Split(images, random.integers(classes, size=50, dtype=np.int32))
    return Dataset("generated", (41, 39), tuple(map(str, range(classes))), split, None)


def engines(recipe, dataset, weights=None):
    network = Architecture.from_recipe(recipe, math.prod(dataset.shape), len(dataset.classes))
    weights = weights or initial_weights(network, recipe, np.random.default_rng(recipe.seed))
    parts = network, Preparation.from_recipe(recipe, dataset.shape), weights, recipe
    return NumbaEngine(*parts), TorchEngine(*parts)


class Plain:
    """`mathematics.py` in float64, started from an engine's state."""

    def __init__(self, recipe, dataset, engine):
        self.recipe, self.dataset = recipe, dataset
        self.architecture = Architecture.from_recipe(recipe, math.prod(dataset.shape), len(dataset.classes))
        self.network = mathematics.Network.from_weights(self.architecture, engine.weights())
        self.parameters, moments = self.network.parameters(), engine.moments()
        for name, p in self.parameters.items():
            p.m, p.v = moments.get(f"first.{name}", 0), moments.get(f"second.{name}", 0)

    def pass_over(self, images, labels, training=True):
        """The outputs, the loss, and its gradient by the pixels."""
        recipe = self.recipe
        z = self.network.forward((images / 255.0 - recipe.mean) / recipe.std, training)
        if labels.ndim == 2:
            loss, delta = mathematics.squared_error(z, labels)
        else:
            targets = mathematics.one_hot(labels, z.shape[1], recipe.label_smoothing)
            loss, delta = mathematics.LOSS_FUNCTIONS[recipe.loss](z, targets)
        return z, loss, self.network.backward(delta) / (255 * recipe.std)

    def train(self, steps):
        """One update. Returns the outputs of its samples."""
        outputs, totals = [], dict.fromkeys(self.parameters, 0)
        for start, stop, _, _, update, rate, _ in steps.batches.tolist():  # noqa: B007
            outputs.append(self.pass_over(steps.images[steps.rows[start:stop]], steps.labels[start:stop])[0])
            for name, p in self.parameters.items():
                totals[name] += p.gradient * steps.loss_weights[start:stop].sum()
        decays = first_layer_decays(self.architecture, self.dataset.shape, self.recipe.locality)
        if decays is not None:
            self.parameters["fc1.weight"].value *= np.maximum(1 - rate * decays, 0)
        for name, p in self.parameters.items():
            p.gradient = totals[name]
            mathematics.update(p, self.recipe, rate, update)
        return np.concatenate(outputs)


def assert_close(ours, theirs, name="", floor=2e-6):
    assert ours.shape == theirs.shape and ours.dtype == theirs.dtype, name
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=floor + 3e-4 * np.abs(theirs).max(), err_msg=name)


@settings(max_examples=120)
@given(recipes(), datasets(), st.booleans(), st.sampled_from(["", "", "output"]))
def test_activations_and_gradients(recipe, dataset, training, loss):
    numba, torch = engines(recipe, dataset)
    images, labels = dataset.train.images, dataset.train.labels
    assert_close(numba.outputs(images), torch.outputs(images))
    for ours, theirs in zip(numba.activations(images), torch.activations(images), strict=True):
        assert_close(ours.sums, theirs.sums)
        assert_close(ours.outputs, theirs.outputs)

    before = numba.weights()
    ours, theirs = (
        engine.gradients(images, labels, training=training, loss=loss) for engine in (numba, torch)
    )
    np.testing.assert_allclose(ours.loss, theirs.loss, rtol=1e-4, atol=1e-6)
    assert_close(ours.inputs, theirs.inputs, floor=1e-9)
    assert ours.parameters.keys() == theirs.parameters.keys()
    for name in theirs.parameters:
        assert_close(ours.parameters[name], theirs.parameters[name], name, floor=1e-5)
    for name, tensor in numba.weights().items():
        np.testing.assert_array_equal(tensor, before[name])

    if not loss:
        plain = Plain(recipe, dataset, numba)
        _, plain_loss, by_pixel = plain.pass_over(images, labels, training)
        np.testing.assert_allclose(ours.loss, plain_loss, rtol=1e-4, atol=1e-6)
        assert_close(ours.inputs, by_pixel.astype(np.float32), floor=1e-9)
        for name, p in plain.parameters.items():
            assert_close(ours.parameters[name], p.gradient.astype(np.float32), name, floor=1e-5)


@settings(max_examples=120)
@given(recipes(), datasets())
@example(Recipe(hidden=(70,), mean=0.13, batch_size=16, accumulate=2, epochs=1), broad(0.25, 3))
@example(Recipe(hidden=(130, 7), optimizer="momentum", batch_size=19, epochs=1), broad(1, 3))
@example(Recipe(hidden=(), mean=0.13, batch_size=19, epochs=1), broad(0.05, 10))
def test_training_steps(recipe, dataset):
    numba, torch = engines(recipe, dataset)
    numba.operations_per_call = 1e12
    for steps in Feed(recipe, dataset).steps(numba, parameters=1, member=0, epoch=0, row=0):
        for update in np.unique(steps.batches["update"])[:3]:
            batches = steps.batches[steps.batches["update"] == update]
            one = dataclasses.replace(steps, batches=batches)
            # Both start each update from one state, so that rounding does not grow from step to step.
            torch.network.load_state_dict({name: torch._tensor(t) for name, t in numba.weights().items()})
            torch.restore_moments(numba.moments(), update - 1)
            plain = Plain(recipe, dataset, numba)
            ours, theirs, outputs = (
                numba.train(one, measure=True),
                torch.train(one, measure=True),
                plain.train(one),
            )

            ran = slice(batches["start"][0], batches["stop"][-1])
            assert_close(ours.losses[ran], theirs.losses[ran])
            for guesses in (ours.guesses[ran], theirs.guesses[ran]) if steps.labels.ndim == 1 else ():
                guessed = outputs[np.arange(len(outputs)), guesses]  # a near tie may go either way
                np.testing.assert_allclose(guessed, outputs.max(axis=1), rtol=1e-4, atol=1e-4)
            np.testing.assert_allclose(ours.gradient_sizes, theirs.gradient_sizes, rtol=2e-3, atol=1e-7)
            moments = torch.moments()
            for name, moment in numba.moments().items():
                assert_close(moment, moments[name], name, floor=1e-5)
            weights = torch.weights()
            for name, tensor in numba.weights().items():
                # Adam blows a gradient that is only rounding error up to a full step, on both engines.
                real = moments[f"second.{name}"] > 1e-11 if f"second.{name}" in moments else True
                others = [
                    weights[name],
                    *([plain.parameters[name].value] if name in plain.parameters else []),
                ]
                for other in others:
                    np.testing.assert_allclose(tensor * real, other * real, 1e-4, 0.01 * recipe.learning_rate)
