"""Training with autograd and torch.optim. Data stay on the device, and no step waits for it."""

import copy
import dataclasses
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from digitnet.arrays import Floats, Rows, Weights
from digitnet.engines.interface import Activations, Gradients, Outcome, Steps, Targets, is_regression
from digitnet.engines.torch import ranks
from digitnet.engines.torch.device import FUSED, DeviceEngine
from digitnet.engines.torch.graphs import Replayed
from digitnet.engines.torch.network import build_network
from digitnet.engines.torch.objective import build_optimizer, row_losses
from digitnet.network.architecture import Architecture, Preparation
from digitnet.network.definitions import OPTIMIZERS
from digitnet.network.locality import first_layer_decays
from digitnet.recipe import Recipe


class TorchEngine(DeviceEngine):
    def __init__(
        self,
        architecture: Architecture,
        preparation: Preparation,
        weights: Weights,
        recipe: Recipe,
        device: str = "cpu",
    ) -> None:
        super().__init__(recipe, device)
        on_cuda = self._device.type == "cuda"
        scaling = dataclasses.replace(preparation, deskew=False)
        self.network = build_network(architecture, scaling, weights).to(self._device)
        self._trained = ranks.join(self.network, self._device) if self._shared else self.network
        for parameter in self.network.parameters():
            parameter.grad = torch.zeros_like(parameter)

        # A graph reads the rate from the device, so that a schedule can change it between replays.
        fused = recipe.optimizer in FUSED
        self._rate = torch.tensor(recipe.learning_rate, device=self._device) if on_cuda and fused else None
        options: dict[str, Any] = {"fused": True} if fused else {}
        if self._rate is not None:
            options |= {"lr": self._rate} | ({"capturable": True} if "adam" in recipe.optimizer else {})
        self._optimizer = build_optimizer(self.network.parameters(), recipe, **options)
        self.restore_moments({}, 0)
        decays = first_layer_decays(architecture, preparation.shape, recipe.locality)
        self._decays = None if decays is None else self._tensor(decays)
        self._run_step: Callable[..., Tensor] = (
            Replayed(self._step) if on_cuda and fused and not (self._shared or recipe.l1) else self._step
        )

    def _step(
        self, images: Tensor, targets: Tensor, *, adds: bool, applies: bool, regression: bool
    ) -> Tensor:
        """One batch. A row of `targets` ends with the sample's weight. The result has its loss and guess."""
        if not adds:
            self._optimizer.zero_grad(set_to_none=False)
        outputs = self._trained(images)
        labels = targets[:, :-1] if regression else targets[:, 0].long()
        losses = row_losses(outputs, labels, self._recipe.loss, self._recipe.label_smoothing)
        torch.autograd.backward(losses, targets[:, -1])
        if applies:
            if self._decays is not None:
                rate = self._optimizer.param_groups[0]["lr"]
                self.network.get_parameter("fc1.weight").detach().mul_((1 - rate * self._decays).clamp(min=0))
            self._update()
        return torch.stack([losses.detach(), outputs.argmax(dim=1)], dim=1)

    def _update(self) -> None:
        """The optimiser's step. `grad` is left as the loss's own gradient, for `_gradient_sizes`."""
        if self._recipe.optimizer in FUSED and not self._recipe.l1:
            self._optimizer.step()
            return
        gradients = {part: part.grad for part in self.network.parameters() if part.grad is not None}
        for parameter, gradient in gradients.items():
            parameter.grad = gradient.add(parameter.detach().sign(), alpha=self._recipe.l1)
        self._optimizer.step()
        for parameter, gradient in gradients.items():
            parameter.grad = gradient

    def train(self, steps: Steps, *, measure: bool = False) -> Outcome:
        images = self._images(steps)
        targets = self._tensor(np.column_stack([steps.labels.astype(np.float32), steps.loss_weights]))
        results = targets.new_zeros(len(targets), 2)
        self._learn(steps, images, targets, results)
        losses, guesses = results.cpu().numpy().T
        return Outcome(losses, guesses.astype(np.int32), self._gradient_sizes() if measure else [])

    def _learn(self, steps: Steps, images: Tensor, targets: Tensor, results: Tensor) -> None:
        regression = is_regression(steps.labels)
        self.network.train()
        with self._own_randomness():
            for start, stop, adds, applies, _, rate, seed in steps.batches.tolist():
                rows, parts = ranks.own_rows(start, stop) if self._shared else (slice(start, stop), 1)
                if self._recipe.dropout:
                    self._seed(seed + rows.start - start)
                self._set_rate(rate)
                batch = targets[rows]
                if parts > 1:
                    batch[:, -1] *= parts  # the processes' gradients are averaged, not added
                with self._trained.no_sync() if self._shared and not applies else nullcontext():  # type: ignore[operator]
                    results[rows] = self._run_step(
                        images[rows], batch, adds=adds, applies=applies, regression=regression
                    )
        if self._shared:
            ranks.pool(self.network, results)

    @torch.no_grad()
    def outputs(self, images: Rows) -> Floats:
        self.network.eval()
        return _array(
            torch.cat([self.network(part) for part in torch.split(self._tensor(images), self.largest_batch)])
        )

    @torch.no_grad()
    def activations(self, images: Rows) -> list[Activations]:
        values, layers = self._tensor(images), []
        for part in self.network.eval():
            values = part(values)
            if isinstance(part, nn.Linear):
                layers.append([values, values])
            elif layers:
                layers[-1][1] = values
        return [Activations(*map(_array, layer)) for layer in layers]

    def gradients(self, images: Rows, labels: Targets, *, training: bool = True, loss: str = "") -> Gradients:
        network = copy.deepcopy(self.network).train(training)
        pixels, named = self._tensor(images).float().requires_grad_(), dict(network.named_parameters())
        recipe, targets = (
            self._recipe,
            self._tensor(labels if is_regression(labels) else labels.astype(np.int64)),
        )
        mean = row_losses(network(pixels), targets, loss or recipe.loss, recipe.label_smoothing).mean()
        by_pixel, *by_parameter = map(_array, torch.autograd.grad(mean, [pixels, *named.values()]))
        return Gradients(mean.item(), dict(zip(named, by_parameter, strict=True)), by_pixel)

    def weights(self) -> Weights:
        return {name: _array(tensor) for name, tensor in self.network.state_dict().items()}

    def moments(self) -> Weights:
        return {
            f"{moment}.{name}": _array(self._optimizer.state[parameter][key])
            for name, parameter in self.network.named_parameters()
            for moment, key in OPTIMIZERS[self._recipe.optimizer].moments.items()
        }

    def restore_moments(self, moments: Weights, updates: int) -> None:
        fused = self._recipe.optimizer in FUSED
        for name, parameter in self.network.named_parameters():
            state = self._optimizer.state[parameter]
            for moment, key in OPTIMIZERS[self._recipe.optimizer].moments.items():
                kept = state.setdefault(key, torch.zeros_like(parameter))  # a graph holds its address
                if moments:
                    kept.copy_(self._tensor(moments[f"{moment}.{name}"]))
            state["step"] = torch.tensor(float(updates), device=self._device if fused else "cpu")

    def _set_rate(self, rate: float) -> None:
        if self._rate is None:
            self._optimizer.param_groups[0]["lr"] = rate
        else:
            self._rate.fill_(rate)

    def _gradient_sizes(self) -> list[float]:
        gradients = [part.weight.grad for part in self.network if isinstance(part, nn.Linear)]
        squares = torch.stack([gradient.square().mean() for gradient in gradients if gradient is not None])
        return squares.sqrt().tolist()


def _array(tensor: Tensor) -> NDArray[Any]:
    return tensor.detach().to("cpu", copy=True).numpy()
