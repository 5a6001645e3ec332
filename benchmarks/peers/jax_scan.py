"""JAX and Optax, with a whole epoch compiled as one scan over data that stay on the device."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from benchmarks.peers import scaled
from digitnet.data.dataset import Dataset
from digitnet.recipe import Recipe

ACTIVATIONS = {
    name: getattr(jax.nn, name) for name in ("relu", "leaky_relu", "elu", "silu", "sigmoid", "tanh")
}
ACTIVATIONS["none"] = lambda z: z


class Trainer:
    def __init__(self, recipe: Recipe, data: Dataset, device: str) -> None:
        jax.config.update("jax_platforms", device)
        self.recipe, self.random = recipe, np.random.default_rng(recipe.seed)
        self.train = jax.device_put(scaled(data.train, recipe, recipe.train_rows))
        self.test = scaled(data.test, recipe)
        widths = (data.train.images.shape[1], *recipe.hidden, len(data.classes))
        parameters = [self.layer(*sizes) for sizes in itertools.pairwise(widths)]
        statistics = []
        if recipe.batchnorm:
            for layer, units in zip(parameters, recipe.hidden, strict=False):
                layer |= {"scale": np.ones(units, np.float32), "shift": np.zeros(units, np.float32)}
                statistics.append((np.zeros(units, np.float32), np.ones(units, np.float32)))
        self.optimizer = {
            "sgd": optax.sgd(1.0),
            "momentum": optax.sgd(1.0, recipe.momentum),
            "nesterov": optax.sgd(1.0, recipe.momentum, nesterov=True),
            "adagrad": optax.adagrad(1.0, initial_accumulator_value=0.0),
            "rmsprop": optax.rmsprop(1.0, recipe.rmsprop_alpha),
            "adam": optax.adam(1.0),
        }[recipe.optimizer]
        self.state = parameters, statistics, jax.jit(self.optimizer.init)(parameters)
        self.compiled, self.epochs = jax.jit(self.run_epoch, donate_argnums=0), 0

    def layer(self, inputs: int, units: int) -> dict[str, np.ndarray]:
        if self.recipe.init == "xavier":
            weight = self.random.normal(
                0, self.recipe.init_gain * (2 / (inputs + units)) ** 0.5, (inputs, units)
            )
            bias = np.full(units, self.recipe.init_bias)
        else:
            weight, bias = (
                self.random.uniform(-1, 1, size) / inputs**0.5 for size in ((inputs, units), units)
            )
        return {"weight": weight.astype(np.float32), "bias": bias.astype(np.float32)}

    def forward(self, parameters: Any, statistics: Any, x: Any, masks: Any, training: bool) -> Any:
        updated = []
        for number, layer in enumerate(parameters[:-1]):
            x = x @ layer["weight"] + layer["bias"]
            if self.recipe.batchnorm:
                mean, variance = old_mean, old_variance = statistics[number]
                if training:
                    mean, variance = x.mean(0), x.var(0)
                    unbiased = variance * len(x) / (len(x) - 1)
                    updated.append((0.9 * old_mean + 0.1 * mean, 0.9 * old_variance + 0.1 * unbiased))
                x = (x - mean) * (jax.lax.rsqrt(variance + 1e-5) * layer["scale"]) + layer["shift"]
            x = ACTIVATIONS[self.recipe.activation](x)
            if masks:
                x = jnp.where(masks[number], x / (1 - self.recipe.dropout), 0)
        return x @ parameters[-1]["weight"] + parameters[-1]["bias"], updated

    def loss(self, parameters: Any, statistics: Any, batches: Any, key: Any) -> Any:
        """Summed over an update's batches, each weighted by its rows."""
        total, rows = 0.0, sum(len(labels) for _, labels in batches)
        hidden, masks, at = self.recipe.hidden, None, 0
        if self.recipe.dropout:  # one draw for the whole update costs least
            kept = jax.random.bernoulli(key, 1 - self.recipe.dropout, (rows, sum(hidden)))
        for images, labels in batches:
            if self.recipe.dropout:
                masks, at = (
                    jnp.split(kept[at : at + len(labels)], np.cumsum(hidden)[:-1], axis=1),
                    at + len(labels),
                )
            outputs, statistics = self.forward(parameters, statistics, images, masks, True)
            if self.recipe.loss == "mse":
                losses = jnp.square(outputs - jax.nn.one_hot(labels, outputs.shape[1])).mean(1)
            else:
                losses = optax.softmax_cross_entropy_with_integer_labels(outputs, labels)
            total += losses.sum() / rows
        return total, statistics

    def run_epoch(self, state: Any, data: Any, order: Any, key: Any, rate: Any) -> Any:
        size, count = self.recipe.batch_size, len(order)

        def update(state: Any, rows_and_key: Any) -> Any:
            (parameters, statistics, moments), (rows, key) = state, rows_and_key
            parts = [rows[start : start + size] for start in range(0, len(rows), size)] if size else []
            batches = [
                [array.at[part].get(mode="promise_in_bounds") for array in data] for part in parts
            ] or [data]
            gradient = jax.value_and_grad(self.loss, has_aux=True)
            (loss, statistics), gradients = gradient(parameters, statistics, batches, key)
            changes, moments = self.optimizer.update(gradients, moments)
            return (
                jax.tree.map(lambda p, change: p + rate * change, parameters, changes),
                statistics,
                moments,
            ), loss

        group = size * self.recipe.accumulate or count
        whole = count // group if size else 0
        keys = jax.random.split(key, whole + 1)
        if whole:
            state, loss = jax.lax.scan(
                update, state, (order[: whole * group].reshape(whole, group), keys[1:])
            )
        if whole * group < count:
            state, loss = update(state, (order[whole * group :], keys[0]))
        return state, loss

    def epoch(self) -> None:
        recipe, order = self.recipe, self.random.permutation(len(self.train[1])).astype(np.int32)
        cosine = (1 + np.cos(np.pi * self.epochs / recipe.epochs)) / 2 if recipe.schedule == "cosine" else 1
        key = jax.random.key(self.random.integers(2**31), impl="rbg") if recipe.dropout else jax.random.key(0)
        self.state, loss = self.compiled(
            self.state, self.train, order, key, np.float32(recipe.learning_rate * cosine)
        )
        self.epochs += 1
        loss.block_until_ready()

    def accuracy(self) -> float:
        outputs = jax.jit(lambda state, x: self.forward(*state[:2], x, None, False)[0])(
            self.state, self.test[0]
        )
        return float(np.mean(np.argmax(np.asarray(outputs), axis=1) == self.test[1]))
