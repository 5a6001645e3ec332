import numpy as np
import pytest

from digitnet.engines.interface import Steps
from digitnet.engines.numba.engine import NumbaEngine
from digitnet.network.architecture import Architecture, Preparation
from digitnet.network.initial import initial_weights
from digitnet.recipe import Recipe
from digitnet.training.batches import cut_epoch

ROWS, RATE = 250, 0.3


def one_step(seed):
    """Train a 20-200-150-5 network for one step. Returns its input, its weights before, and the engine."""
    recipe = Recipe(hidden=(200, 150), activation="tanh", dropout=RATE, optimizer="sgd", batch_size=0)
    network, random = Architecture.from_recipe(recipe, 20, 5), np.random.default_rng(0)
    weights = initial_weights(network, recipe, random)
    images, labels = (
        random.normal(size=(ROWS, 20)).astype(np.float32),
        random.integers(5, size=ROWS, dtype=np.int32),
    )
    batches = cut_epoch(ROWS, recipe, ROWS)
    batches["seed"], batches["learning_rate"] = seed, 1
    engine = NumbaEngine(network, Preparation((20,), scale=1), weights, recipe)
    engine.train(
        Steps(
            images,
            np.arange(ROWS, dtype=np.int32),
            labels,
            np.full(ROWS, 1 / ROWS, np.float32),
            batches,
            np.ones(ROWS, np.float32),
        )
    )
    return images, labels, weights, engine


def masks(engine):
    return [engine._training.read(number, "outputs", ROWS) != 0 for number in (1, 2)]


def test_masks_drop_the_right_share_independently():
    first, second = masks(one_step(1)[-1])
    other_step = masks(one_step(2_000_003)[-1])[0]
    assert first.mean() == pytest.approx(1 - RATE, abs=0.01)
    assert second.mean() == pytest.approx(1 - RATE, abs=0.01)
    assert first.mean(axis=0).std() == pytest.approx(np.sqrt(RATE * (1 - RATE) / ROWS), rel=0.2)
    for a, b in [
        (first[1:], first[:-1]),
        (first[:, 1:], first[:, :-1]),
        (first[:, :150], second),
        (first, other_step),
    ]:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.02


def test_the_update_is_autograds_with_the_same_masks():
    import torch

    images, labels, weights, engine = one_step(7)
    tensors = {name: torch.tensor(tensor, requires_grad=True) for name, tensor in weights.items()}
    x = torch.tensor(images)
    for number, mask in enumerate([*masks(engine), None], 1):
        x = x @ tensors[f"fc{number}.weight"].T + tensors[f"fc{number}.bias"]
        if mask is not None:
            x = x.tanh() * torch.tensor(mask) / (1 - RATE)
    torch.nn.functional.cross_entropy(x, torch.tensor(labels).long()).backward()
    for name, after in engine.weights().items():
        np.testing.assert_allclose(weights[name] - after, tensors[name].grad, atol=1e-6)
