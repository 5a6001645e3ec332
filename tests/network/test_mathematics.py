"""`mathematics.py` against finite differences and PyTorch, and the records against what they name."""

import numpy as np
import pytest
import torch

from digitnet.errors import DigitnetError
from digitnet.network import mathematics
from digitnet.network.architecture import Architecture
from digitnet.network.definitions import ACTIVATIONS, LOSSES, OPTIMIZERS
from digitnet.network.initial import initial_weights
from digitnet.recipe import Recipe, find_recipe

PYTORCH_DEFAULTS = {
    "sgd": torch.optim.SGD,
    "momentum": lambda *given, **more: torch.optim.SGD(*given, momentum=0.9, **more),
    "nesterov": lambda *given, **more: torch.optim.SGD(*given, momentum=0.9, nesterov=True, **more),
    "adagrad": torch.optim.Adagrad,
    "rmsprop": torch.optim.RMSprop,
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
}


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("training", [True, False])
def test_every_gradient_equals_a_finite_difference(activation, loss, training):
    random, architecture = np.random.default_rng(0), Architecture(3, (4, 3), 3, activation, True, 0.3)
    weights = initial_weights(architecture, Recipe(), random)
    weights = {name: tensor + random.uniform(0, 0.5, tensor.shape) for name, tensor in weights.items()}
    x, y = random.normal(size=(6, 3)), mathematics.one_hot(random.integers(3, size=6), 3, 0.1)

    def passed():  # a new network draws the same dropout masks
        network = mathematics.Network.from_weights(architecture, weights)
        return network, *mathematics.LOSS_FUNCTIONS[loss](network.forward(x, training), y)

    network, _, delta = passed()
    gradients = [(x, network.backward(delta))]
    gradients += [(weights[name], p.gradient) for name, p in network.parameters().items()]
    for tensor, gradient in gradients:
        direction = 1e-6 * random.normal(size=tensor.shape)
        tensor += direction
        above = passed()[1]
        tensor -= 2 * direction
        below = passed()[1]
        tensor += direction
        assert (above - below) / 2 == pytest.approx(np.sum(gradient * direction), rel=1e-5, abs=1e-14)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_an_activation_is_pytorchs_and_keeps_float32(name):
    z = np.float32([-1000, -20, -1, -1e-4, 0, 1e-4, 0.5, 20, 1000])
    theirs = torch.tensor(z, requires_grad=True)
    outputs = getattr(torch.nn, ACTIVATIONS[name].torch)()(theirs)
    outputs.sum().backward()
    part = mathematics.Activate(name)
    for ours, right in (part.forward(z), outputs.detach()), (part.backward(np.ones_like(z)), theirs.grad):
        np.testing.assert_allclose(ours, right.numpy(), atol=1e-6, rtol=1e-6, strict=True)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_an_optimiser_is_pytorchs_with_its_defaults_and_l1_is_a_term_of_the_loss(name):
    recipe, start = Recipe(optimizer=name, weight_decay=0.1, l1=0.05), np.array([-2, -0.1, 0, 0.3, 1.5])
    ours, theirs = mathematics.Parameter(start), torch.tensor(start, requires_grad=True)
    optimizer = PYTORCH_DEFAULTS[name]([theirs], lr=0.01, weight_decay=0.1)
    for t in range(1, 20):
        optimizer.zero_grad()
        (theirs.sin().sum() + 0.05 * theirs.abs().sum()).backward()
        optimizer.step()
        ours.gradient = np.cos(ours.value)
        mathematics.update(ours, recipe, 0.01, t)
    np.testing.assert_allclose(ours.value, theirs.detach(), rtol=1e-12)


def test_batchnorms_running_statistics_are_pytorchs():
    ours, theirs = mathematics.BatchNorm(*np.array([[1.0], [0], [0], [1]])), torch.nn.BatchNorm1d(1).double()
    for z in np.random.default_rng(0).normal(3, 2, (3, 5, 1)):
        np.testing.assert_allclose(ours.forward(z, training=True), theirs(torch.tensor(z)).detach())
    np.testing.assert_allclose(ours.forward(z), theirs.eval()(torch.tensor(z)).detach())


def test_an_activation_for_each_layer(tmp_path):
    recipe = Recipe(hidden="8,4", activation="SiLU, tanh")
    assert Architecture.from_recipe(recipe, 5, 2).activations == recipe.activation == ("silu", "tanh")
    assert recipe.replace(activation=["elu", "elu"]) == recipe.replace(activation="elu")
    assert recipe.flags_from(recipe.replace(activation="relu")) == ["--activation", "silu,tanh"]
    (tmp_path / "custom.toml").write_text(recipe.to_toml(), encoding="utf-8")
    assert find_recipe(tmp_path / "custom.toml") == recipe


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"activation": "relu,relu"}, "2 names, but the network has 1 hidden layer"),
        ({"activation": "relu,mish", "hidden": "4,4"}, "got 'mish'"),
        ({"activation": []}, "activation must be"),
        ({"optimizer": "nesterov", "momentum": 0}, "momentum above 0"),
        ({"optimizer": "lion"}, "one of sgd"),
    ],
)
def test_settings_that_make_no_sense_are_refused(settings, words):
    with pytest.raises(DigitnetError, match=words):
        Recipe(**settings)
