"""Reading a live PyTorch module by watching it run."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from digitnet.arrays import Floats, Weights
from digitnet.engines.torch.own.module import make, returned_tensors, seeded, with_weights
from digitnet.errors import DigitnetError
from digitnet.interop.chain import Affine, Chain, Dense, NotAChainError, StoredNorm, shape_of
from digitnet.interop.observed import Call, chain_of_run, made_up_samples
from digitnet.language import msg


@dataclass(frozen=True, eq=False)
class Observation:
    """What a module did with made-up samples."""

    shape: tuple[int, ...]  # of one sample
    inputs: Floats
    calls: list[Call]
    outputs: Floats
    dropout: float

    def chain(self) -> Chain:
        for call in self.calls:
            sizes = (
                call.layer.weight.shape[::-1]
                if isinstance(call.layer, Dense)
                else (call.layer.offset.size,) * 2
            )
            if sizes != (call.taken.shape[1], call.given.shape[1]):
                raise NotAChainError(msg("One of its layers works on parts of a sample, not on the whole."))
        return replace(chain_of_run(self.inputs, self.calls, self.outputs, self.dropout), shape=self.shape)


def observe(module: nn.Module, shapes: Sequence[tuple[int, ...]], likely_classes: int) -> Observation:
    """Run it on the first of `shapes` that it takes, or else on a side of one of its matrices."""
    module = make(module).eval()
    dropout = next((part.p for part in module.modules() if isinstance(part, nn.Dropout) and part.p < 1), 0)
    sides = {side for weight in module.parameters() if weight.ndim == 2 for side in weight.shape}
    errors = []
    for shape in (*shapes, *map(shape_of, sorted(sides, reverse=True))):
        inputs = made_up_samples(math.prod(shape))
        for taken in (inputs.shape[1:], (1, *shape), shape):
            try:
                with seeded(0), torch.no_grad(), _Watcher() as watcher:
                    result = module(torch.tensor(inputs).reshape(len(inputs), *taken))
                outputs = _values(_class_outputs(result, likely_classes)).reshape(len(inputs), -1)
                return Observation(shape, inputs, watcher.calls, outputs, dropout)
            except Exception as error:  # the user's code, given a shape that it does not expect
                errors.append(error)
    raise DigitnetError(
        msg(
            "The module does not run on grey images of 28x28, or on any other size that was tried. "
            "Give its size with --shape. The first error was: {error}",
            error=repr(errors[0])[:300],
        )
    ) from errors[0]


def _class_outputs(result: Any, likely_classes: int) -> Tensor:
    """Some modules return their features too. Those are wider, unless they are to be plotted."""
    tensors = (part for part in returned_tensors(result) if part.ndim)
    return min(tensors, key=lambda part: (part.shape[-1] != likely_classes, part.ndim < 2, part.numel()))


def module_with_weights(network: Any, tensors: Weights) -> nn.Module:
    """A new module from the user's class, function or instance."""
    module = make(network)
    for wrapper in ("module.", "_orig_mod."):  # of DataParallel and torch.compile
        if tensors.keys().isdisjoint(module.state_dict()):
            tensors = {name.removeprefix(wrapper): tensor for name, tensor in tensors.items()}
    return with_weights(module, tensors)


class _Watcher(TorchFunctionMode):
    """Records each call of a function that applies weights."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Call] = []

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any = (), named: Any = None
    ) -> Any:
        result = function(*arguments, **(named or {}))
        if layer := _layer(getattr(function, "__name__", ""), arguments, named or {}):
            taken, given = (_values(values).reshape(len(values), -1) for values in (arguments[0], result))
            self.calls.append(Call(layer, taken, given))
        return result


def _layer(function: str, arguments: Any, named: dict[str, Any]) -> Dense | Affine | None:
    """A wrong match does no harm, because the chain is checked against the run."""
    match function, arguments:
        case "linear", (_, weight, *rest):
            return _linear(weight, rest[0] if rest else named.get("bias"))
        case "matmul" | "mm", (_, Tensor(ndim=2) as weight):
            return _linear(weight.T, None)
        case "add", (Tensor(), nn.Parameter() as bias):
            return Affine(np.ones(1, np.float32), _values(bias).ravel())
        case "batch_norm", (_, Tensor() as mean, Tensor() as variance):
            scale, shift = (
                None if named[part] is None else _values(named[part]) for part in ("weight", "bias")
            )
            return StoredNorm.of(scale, shift, _values(mean), _values(variance), named["eps"])
    return None


def _linear(weight: Tensor, bias: Tensor | None) -> Dense:
    return Dense(_values(weight), np.zeros(len(weight), np.float32) if bias is None else _values(bias))


def _values(tensor: Tensor) -> Floats:
    """A copy, since the next step may work in place."""
    return tensor.detach().to("cpu", torch.float32, copy=True).numpy()
