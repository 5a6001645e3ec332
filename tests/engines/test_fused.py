"""The GPU's kernels against PyTorch's autograd. With no GPU, Triton's interpreter runs them."""

import math
import os
import subprocess
import sys
from itertools import cycle, islice

import numpy as np
import pytest
import torch

from digitnet.data.dataset import Dataset, Split
from digitnet.engines.torch.engine import TorchEngine
from digitnet.network.architecture import Architecture, Preparation
from digitnet.network.definitions import ACTIVATIONS, LOSSES, OPTIMIZERS
from digitnet.network.initial import initial_weights
from digitnet.recipe import Recipe
from digitnet.training.feed import Feed

pytest.importorskip("triton")
from digitnet.engines.torch.fused.engine import FusedEngine

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SHAPES = [
    {"hidden": (33, 17), "batch_size": 20, "weight_decay": 0.1},
    {"hidden": (16, 9), "batch_size": 13, "accumulate": 3, "batchnorm": True},  # the last batch has 14
    {"hidden": (140,), "batch_size": 9, "accumulate": 2, "locality": 10, "l1": 0.01},
    {"hidden": (7,), "batch_size": 32, "batchnorm": True, "label_smoothing": 0.1},
]
RECIPES = [
    Recipe(activation=activation, optimizer=optimizer, loss=loss, **shape)
    for activation, optimizer, loss, shape in islice(
        zip(*map(cycle, (ACTIVATIONS, OPTIMIZERS, LOSSES, SHAPES)), strict=True),
        max(len(ACTIVATIONS), len(OPTIMIZERS)),
    )
]


def dataset(rows=53, classes=5, regression=False):
    random = np.random.default_rng(0)
    images = random.integers(256, size=(rows, 13 * 11), dtype=np.uint8)
    labels = random.integers(classes, size=rows, dtype=np.int32)
    if regression:
        labels = random.normal(size=(rows, classes)).astype(np.float32)
    return Dataset("generated", (13, 11), tuple(map(str, range(classes))), Split(images, labels), None)


def parts(recipe, data):
    network = Architecture.from_recipe(recipe, math.prod(data.shape), len(data.classes))
    weights = initial_weights(network, recipe, np.random.default_rng(0))
    return network, Preparation.from_recipe(recipe, data.shape), weights, recipe


@pytest.mark.parametrize(
    ("recipe", "data"),
    [
        *((recipe, dataset()) for recipe in RECIPES),
        (Recipe(hidden=(), batch_size=1), dataset(rows=3, classes=70)),
        (Recipe(hidden=(20,), batch_size=30), dataset(classes=3, regression=True)),
    ],
)
def test_training_follows_autograd(recipe, data):
    # On a GPU, the third epoch is captured as a graph and the fourth replays it.
    recipe = recipe.replace(epochs=4 if DEVICE == "cuda" else 1, schedule="linear", mean=0.5)
    fused, plain = FusedEngine(*parts(recipe, data), DEVICE), TorchEngine(*parts(recipe, data))
    for steps in Feed(recipe, data).steps(fused, parameters=1, member=0, epoch=0, row=0):
        ours, theirs = fused.train(steps, measure=True), plain.train(steps, measure=True)
        np.testing.assert_allclose(ours.losses, theirs.losses, rtol=2e-4, atol=1e-6)
        np.testing.assert_array_equal(ours.guesses, theirs.guesses)
        np.testing.assert_allclose(ours.gradient_sizes, theirs.gradient_sizes, rtol=1e-3)

    ours, theirs = fused.weights() | fused.moments(), plain.weights() | plain.moments()
    assert ours.keys() == theirs.keys()
    for name, tensor in theirs.items():
        # BatchNorm cancels the bias before it, so Adam and its kin blow mere rounding up to full steps there.
        if not (recipe.batchnorm and ("running_mean" in name or ("fc" in name and "bias" in name))):
            np.testing.assert_allclose(ours[name], tensor, atol=1e-3 * np.abs(tensor).max(), err_msg=name)


@pytest.mark.parametrize("batchnorm", [False, True])
def test_dropout_is_new_in_each_layer_and_update_and_the_gradient_sees_it(batchnorm):
    recipe = Recipe(hidden=(48, 48), activation="none", batchnorm=batchnorm, dropout=0.25, batch_size=32)
    recipe, data = recipe.replace(epochs=1), dataset(rows=64)
    engine, masks = FusedEngine(*parts(recipe, data), DEVICE), []
    for steps in Feed(recipe, data).steps(engine, parameters=1, member=0, epoch=0, row=0):
        engine.train(steps)
        for values in engine._values[:2]:
            kept = (values.outputs[:32] != 0).cpu().numpy()
            np.testing.assert_allclose(values.slopes[:32].cpu(), kept / 0.75, rtol=1e-6)
            masks.append(kept.ravel())
    assert np.mean(masks, axis=1) == pytest.approx([0.75] * 4, abs=0.04)
    assert np.abs(np.corrcoef(masks) - np.eye(4)).max() < 0.1


def test_the_largest_tiles_compile_for_a_laptops_gpu():
    """The interpreter accepts much that the compiler does not, so this file runs once more without it."""
    environment = os.environ | {"TRITON_INTERPRET": "0"}
    done = subprocess.run([sys.executable, __file__], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    shared_bytes = dict(line.split() for line in done.stdout.splitlines())
    assert len(shared_bytes) == 6 and max(map(int, shared_bytes.values())) <= 99 * 1024


if __name__ == "__main__":
    from types import SimpleNamespace

    import triton
    from triton.backends.compiler import GPUTarget

    ampere = {"device": 0, "stream": 0, "target": GPUTarget("cuda", 86, 32)}
    getters = {f"get_current_{name}": lambda *_, value=value: value for name, value in ampere.items()}
    triton.runtime.driver.set_active(SimpleNamespace(**getters))
    run, most = triton.JITFunction.run, {}

    def compile_only(kernel, *arguments, warmup, **options):
        compiled = run(kernel, *arguments, warmup=True, **options)
        most[compiled.name] = max(most.get(compiled.name, 0), compiled.metadata.shared)

    triton.JITFunction.run = compile_only
    recipe = Recipe(hidden=(32, 32), activation="gelu", batchnorm=True, dropout=0.1, batch_size=1024)
    data = dataset(classes=128)
    engine = FusedEngine(*parts(recipe, data), "cpu")
    engine.train(next(Feed(recipe, data).steps(engine, parameters=1, member=0, epoch=0, row=0)))
    for name, size in most.items():
        print(name, size)
