"""Making the user's module, and running it with fixed weights."""

import copy
import inspect
import random
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from digitnet.arrays import Floats, Rows, Weights
from digitnet.engines.torch.own.errors import name_of, returning_line, users_code
from digitnet.errors import DigitnetError
from digitnet.language import listing, msg
from digitnet.network.architecture import Preparation
from digitnet.network.own import OwnArchitecture

_PIECE_ROWS = 256  # in prediction; a convolution's activations for many more would leave the cache
_SIGNATURE_ROWS, _SIGNATURE_VALUES = 3, 64


class Adapter(nn.Module):
    """Gives the module its shape of input, and gives the loss its kind of output.

    Cross-entropy needs no change to log-softmax, since a second log-softmax changes nothing.
    """

    def __init__(self, own: OwnArchitecture, weights: Weights, loss: str) -> None:
        super().__init__()
        self.module = with_weights(make(own.required_code().network), weights)
        self._own, self._loss = own, loss

    def forward(self, inputs: Tensor) -> Tensor:
        own = self._own
        outputs = run(self.module, inputs.reshape(-1, *own.sample_shape), own.outputs)
        ending = own.training_ending if self.training else own.ending
        if ending == "softmax" and self._loss == "cross-entropy":
            return outputs.clamp(min=1e-30).log()
        return outputs.exp() if ending == "log-softmax" and self._loss == "mse" else outputs


class OwnForward:
    """On the CPU. Threads take turns, because a module may keep values on itself as it runs."""

    def __init__(self, own: OwnArchitecture, preparation: Preparation, weights: Weights, loss: str) -> None:
        self._network, self._name = Adapter(own, weights, loss).eval(), own.name
        self._preparation, self._turn = preparation, threading.Lock()

    def outputs(self, images: Rows) -> Floats:
        with self._turn, seeded(0), users_code(self._name):
            return predict(self._network, torch.tensor(images), self._preparation)


@torch.no_grad()
def predict(network: Adapter, images: Tensor, preparation: Preparation) -> Floats:
    pieces = [network(scaled(piece, preparation)) for piece in torch.split(images, _PIECE_ROWS)]
    return torch.cat(pieces).float().cpu().numpy()


def scaled(images: Tensor, preparation: Preparation) -> Tensor:
    """A new tensor, which the module may change."""
    offset = images.new_full((1,), preparation.offset, dtype=torch.float32)
    return offset.add(images, alpha=preparation.gain).float()


def run(module: nn.Module, inputs: Tensor, classes: int, origin: Any = None) -> Tensor:
    """(n, classes). Some modules return their features too, or squeeze a batch of one."""
    result, wanted = module(inputs), (len(inputs), classes)
    if isinstance(result, Tensor) and result.shape == wanted:
        return result
    for part in returned_tensors(result):
        if part.squeeze().shape == tuple(side for side in wanted if side > 1):
            return part.reshape(wanted)
    raise DigitnetError(
        msg(
            "{name} must give one output for each class: shape {wanted} for an input of shape {given}. "
            "It gave {found}.\n{line}",
            name=type(module).__name__,
            wanted=wanted,
            given=tuple(inputs.shape),
            found=tuple(result.shape) if isinstance(result, Tensor) else type(result).__name__,
            line=returning_line(module.forward, origin).rstrip(),
        )
    )


def returned_tensors(result: Any) -> list[Tensor]:
    parts = list(result.values()) if isinstance(result, Mapping) else result
    return [one for one in (parts if isinstance(parts, tuple | list) else [parts]) if isinstance(one, Tensor)]


def make(network: Any, seed: int = 0) -> nn.Module:
    """A new module on the CPU. An instance is copied, so that the user's stays as it is."""
    if needed := _required_arguments(network):
        raise DigitnetError(
            msg(
                "{name} needs the arguments {names}. Give a function that supplies them, such as "
                "`def network(): return {name}(...)`.",
                name=name_of(network),
                names=listing(needed),
            )
        )
    with seeded(seed), users_code(name_of(network), network):
        module = network
        if isinstance(network, nn.Module):
            module = copy.deepcopy(network)
            for parameter in (part for part in module.parameters() if not part.is_leaf):  # of TorchScript
                parameter.detach_().requires_grad_()
        elif callable(network):
            module = network()
    if not isinstance(module, nn.Module):
        raise DigitnetError(
            msg(
                "network must be a torch.nn.Module, or a class or function that makes one; got {kind}.",
                kind=type(module).__name__,
            )
        )
    return module.cpu().float()


def _required_arguments(network: Any) -> list[str]:
    if isinstance(network, nn.Module) or not callable(network):
        return []
    return [
        name
        for name, part in inspect.signature(network).parameters.items()
        if part.default is part.empty and part.kind not in (part.VAR_POSITIONAL, part.VAR_KEYWORD)
    ]


def with_weights(module: nn.Module, weights: Weights) -> nn.Module:
    try:
        module.load_state_dict({name: torch.tensor(tensor) for name, tensor in weights.items()})
    except RuntimeError as error:
        raise DigitnetError(
            msg("The weights do not fit this network. {reason}", reason=str(error)[:500])
        ) from error
    return module


def weights_of(module: nn.Module) -> Weights:
    return {name: tensor.to("cpu", copy=True).numpy() for name, tensor in module.state_dict().items()}


def initial_weights(own: OwnArchitecture, seed: int) -> Weights:
    module = make(own.required_code().network, seed).eval()
    with seeded(seed), users_code(own.name), torch.no_grad():
        module(probe(2, own.sample_shape))  # lazy layers make their weights now
    return weights_of(module)


def signature(own: OwnArchitecture, weights: Weights) -> tuple[float, ...]:
    network = Adapter(own, weights, "").eval()
    with seeded(0), users_code(own.name), torch.no_grad():
        return tuple(network(probe(_SIGNATURE_ROWS, own.sample_shape)).ravel()[:_SIGNATURE_VALUES].tolist())


def check_signature(own: OwnArchitecture, weights: Weights) -> None:
    """Other code with the same tensors, such as tanh for ReLU, would give wrong answers without a word."""
    found, stored = np.array(signature(own, weights)), np.array(own.signature)
    if found.shape != stored.shape or not np.allclose(found, stored, 0, 1e-3 * np.abs(stored).max()):
        raise DigitnetError(
            msg(
                "This network has the same tensors as {name}, but it computes other outputs with them. "
                "Use the code that the model was trained with.",
                name=own.name,
            )
        )


def probe(count: int, shape: tuple[int, ...]) -> Tensor:
    """Inputs from 0 to 1 that need no random generator, so no release of a library changes them."""
    steps = np.arange(1, count * np.prod(shape) + 1, dtype=np.float64)
    return torch.tensor(steps**2 * 0.6180339887 % 1, dtype=torch.float32).reshape(count, *shape)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """The global generators of PyTorch, NumPy and Python. Afterwards they go on as if nothing had drawn."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng([], device_type="cpu"):
            torch.default_generator.manual_seed(seed)
            np.random.seed(seed % 2**32)  # noqa: NPY002
            random.seed(seed)
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
