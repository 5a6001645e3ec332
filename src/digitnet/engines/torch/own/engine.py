"""Training the user's module. A step has little in it but the user's code."""

import inspect
import json
import sys
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from digitnet.arrays import Floats, Rows, Weights
from digitnet.engines.interface import Outcome, Steps, Targets
from digitnet.engines.launch import process_count
from digitnet.engines.torch import ranks
from digitnet.engines.torch.device import FUSED, DeviceEngine
from digitnet.engines.torch.objective import build_optimizer, row_losses
from digitnet.engines.torch.own.errors import users_code
from digitnet.engines.torch.own.module import Adapter, predict, probe, scaled, seeded, weights_of
from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.network.architecture import Preparation
from digitnet.network.own import OwnArchitecture
from digitnet.recipe import Recipe

_LARGEST_BATCH = 4096


class OwnEngine(DeviceEngine):
    def __init__(
        self, own: OwnArchitecture, preparation: Preparation, weights: Weights, recipe: Recipe, device: str
    ) -> None:
        super().__init__(recipe, device)
        self._own, self._code, self._preparation = own, own.required_code(), preparation
        # Batches stay as the user asked, since a module may need their memory or their statistics.
        self.largest_batch = recipe.batch_size or (sys.maxsize if self._code.loss else _LARGEST_BATCH)
        self.network = Adapter(own, weights, recipe.loss)
        self.operations_per_call /= _uses_of_a_weight(self.network, own)
        self.network.to(self._device)
        self._parameters = [part for part in self.network.parameters() if part.requires_grad]
        if not self._parameters:
            raise DigitnetError(msg("{name} has no parameters to train.", name=own.name))
        if self._code.optimizer:
            self._optimizer = self._code.optimizer(list(self.network.parameters()))
            self._step = self._optimizer.step
        else:
            options = {"fused": True} if recipe.optimizer in FUSED else {}
            self._optimizer = build_optimizer(self._parameters, recipe, **options)
            # It has no hooks, and the wrappers that look for them take a tenth of a small network's step.
            self._step = torch.no_grad()(partial(inspect.unwrap(type(self._optimizer).step), self._optimizer))
        # The schedule sets the first group's rate, and the others keep their proportion to it.
        rates = [float(group.get("lr") or 0) for group in self._optimizer.param_groups]
        self._proportions = [rate / rates[0] for rate in rates] if rates[0] else []
        if self._shared:
            ranks.connect(self._device)

    def train(self, steps: Steps, *, measure: bool = False) -> Outcome:
        images = torch.from_numpy(steps.images[steps.rows]).to(self._device)  # NumPy gathers bytes faster
        labels, weights = self._tensor(steps.labels).long(), self._tensor(steps.loss_weights)
        spans, losses, outputs = [], [], []
        self.network.train()
        first_seed, forward = int(steps.batches["seed"][0]), self.network.module.forward
        with self._own_randomness(), seeded(first_seed), users_code(self._own.name, forward):
            for start, stop, adds, applies, _, rate, seed in steps.batches.tolist():
                rows, parts = ranks.own_rows(start, stop) if self._shared else (slice(start, stop), 1)
                self._seed(seed + rows.start - start)
                if not adds:
                    for parameter in self._parameters:
                        parameter.grad = None
                result = self.network(scaled(images[rows], self._preparation))
                loss = self.losses(result, labels[rows])
                repeats = process_count() // parts  # a tiny batch is done whole by every process
                loss.backward(weights[rows] / repeats if repeats > 1 else weights[rows])  # type: ignore[no-untyped-call]
                if applies:
                    self._update(rate)
                spans.append(np.arange(rows.start, rows.stop, rows.step))
                losses.append(loss.detach())
                outputs.append(result.detach())
        results = weights.new_full((len(weights), 2), -torch.inf)
        done = [torch.cat(losses).float(), torch.cat(outputs).argmax(dim=1)]
        results[self._tensor(np.concatenate(spans))] = torch.stack(done, dim=1)
        if self._shared:
            ranks.pool(self.network, results)
        row_loss, guesses = results.cpu().numpy().T
        return Outcome(row_loss, guesses.astype(np.int32), [])

    def losses(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """One for each sample. If the user's loss is one number for the batch, that is every sample's."""
        if self._code.loss is None:
            return row_losses(outputs, labels, self._recipe.loss, self._recipe.label_smoothing)
        # The user's loss gets what the module gives in training.
        if self._own.training_ending == "softmax":
            outputs = outputs.softmax(dim=1)
        elif self._own.training_ending == "log-softmax" and not self.network.training:
            outputs = outputs.log_softmax(dim=1)
        loss: Tensor = self._code.loss(outputs, labels)
        if loss.ndim > 1:
            loss = loss.flatten(1).mean(dim=1)
        return loss.expand(len(labels))

    @torch.no_grad()
    def mean_loss(self, outputs: Floats, labels: Targets) -> float:
        """In batches of the training size, because the user's loss may be a sum over its batch."""
        size = self._recipe.batch_size or len(labels)
        batches = zip(
            *(torch.split(self._tensor(part), size) for part in (outputs, labels.astype(np.int64))),
            strict=True,
        )
        with self._own_randomness(), users_code(self._own.loss):
            return float(torch.cat([self.losses(*batch) for batch in batches]).double().mean())

    def outputs(self, images: Rows) -> Floats:
        with self._own_randomness(), seeded(0), users_code(self._own.name):
            return predict(self.network.eval(), self._tensor(images), self._preparation)

    def weights(self) -> Weights:
        return weights_of(self.network.module)

    def moments(self) -> Weights:
        """Any optimiser's state_dict: its tensors by number, and the rest as the bytes of JSON."""
        tensors: Weights = {}

        def set_aside(tensor: Tensor) -> dict[str, str]:
            tensors[key := f"state.{len(tensors)}"] = tensor.detach().to("cpu", copy=True).numpy()
            return {"tensor": key}

        with users_code(self._own.optimizer):
            text = json.dumps(self._optimizer.state_dict(), default=set_aside)
        return tensors | {"state": np.frombuffer(text.encode(), np.uint8)}

    def restore_moments(self, moments: Weights, updates: int) -> None:
        def fetch(entry: dict[str, Any]) -> Any:
            return torch.tensor(moments[entry["tensor"]]) if entry.keys() == {"tensor"} else entry

        state = json.loads(moments["state"].tobytes(), object_hook=fetch)
        state["state"] = {int(key) if key.isdecimal() else key: part for key, part in state["state"].items()}
        self._optimizer.load_state_dict(state)

    def _update(self, rate: float) -> None:
        if self._shared:
            ranks.add_gradients(self._parameters)
        for parameter in self._parameters if self._recipe.l1 else ():
            if parameter.grad is not None:
                parameter.grad.add_(parameter.detach().sign(), alpha=self._recipe.l1)
        for group, proportion in zip(self._optimizer.param_groups, self._proportions, strict=False):
            group["lr"] = rate * proportion
        self._step()


@torch.no_grad()
def _uses_of_a_weight(network: Adapter, own: OwnArchitecture) -> float:
    """For one sample, on average: 1 in a Linear layer, and hundreds in a convolution."""
    multiplications = [own.parameters]

    def count(layer: nn.Module, inputs: Any, outputs: Tensor) -> None:
        multiplications.append(layer.get_parameter("weight").numel() * outputs[0, 0].numel())

    layers = [part for part in network.modules() if type(part) in (nn.Conv1d, nn.Conv2d)]
    hooks = [layer.register_forward_hook(count) for layer in layers if "weight" in layer._parameters]
    with seeded(0), users_code(own.name):
        network.eval()(probe(2, own.sample_shape))
    for hook in hooks:
        hook.remove()
    return sum(multiplications) / max(own.parameters, 1) or 1
