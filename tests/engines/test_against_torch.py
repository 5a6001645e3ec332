"""The Numba engine follows PyTorch step by step, over generated networks, settings and data."""

import dataclasses
import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from digitnet.data.dataset import Dataset, Split
from digitnet.engines.numba.engine import NumbaEngine
from digitnet.engines.torch.engine import TorchEngine
from digitnet.network.architecture import Architecture, Preparation
from digitnet.network.initial import initial_weights
from digitnet.recipe import SETTINGS, Recipe
from digitnet.training.feed import Feed


def choice(name):
    return st.sampled_from(SETTINGS[name].choices)


WIDTHS = st.sampled_from([2, 3, 7, 16, 17, 31, 32, 33, 64, 65, 100, 130])
RECIPES = st.builds(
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
    return Dataset("generated", shape, tuple(map(str, range(classes))), Split(images, labels), None)


def engines(recipe, dataset, weights=None):
    network = Architecture.from_recipe(recipe, math.prod(dataset.shape), len(dataset.classes))
    weights = weights or initial_weights(network, recipe, np.random.default_rng(recipe.seed))
    parts = network, Preparation.from_recipe(recipe, dataset.shape), weights, recipe
    return NumbaEngine(*parts), TorchEngine(*parts)


def assert_close(ours, theirs, name="", floor=2e-6):
    assert ours.shape == theirs.shape and ours.dtype == theirs.dtype, name
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=floor + 3e-4 * np.abs(theirs).max(), err_msg=name)


@settings(max_examples=150)
@given(RECIPES, datasets(), st.booleans(), st.sampled_from(["", "", "output"]))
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


@settings(max_examples=150)
@given(RECIPES, datasets())
def test_training_steps(recipe, dataset):
    numba, torch = engines(recipe, dataset)
    numba.operations_per_run = 1e12
    for steps in Feed(recipe, dataset).steps(numba, parameters=1, member=0, epoch=0, row=0):
        for update in np.unique(steps.batches["update"])[:3]:
            batches = steps.batches[steps.batches["update"] == update]
            one = dataclasses.replace(steps, batches=batches)
            # Both start each update from one state, so that rounding does not grow from step to step.
            torch.network.load_state_dict({name: torch._tensor(t) for name, t in numba.weights().items()})
            torch.restore_moments(numba.moments(), update - 1)
            ours, theirs = numba.train(one, measure=True), torch.train(one, measure=True)

            assert_close(ours.losses, theirs.losses)
            assert np.mean(ours.guesses != theirs.guesses) < 0.02
            np.testing.assert_allclose(ours.gradient_sizes, theirs.gradient_sizes, rtol=2e-3, atol=1e-7)
            moments = torch.moments()
            for name, moment in numba.moments().items():
                assert_close(moment, moments[name], name, floor=1e-5)
            weights = torch.weights()
            for name, tensor in numba.weights().items():
                # Adam blows a gradient that is only rounding error up to a full step, on both engines.
                real = moments[f"second.{name}"] > 1e-11 if f"second.{name}" in moments else True
                np.testing.assert_allclose(
                    tensor * real, weights[name] * real, 1e-4, 0.01 * recipe.learning_rate
                )
