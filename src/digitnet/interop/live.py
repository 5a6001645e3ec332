"""Reading a live PyTorch module by watching it run."""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from digitnet.arrays import Floats, Weights
from digitnet.errors import DigitnetError
from digitnet.interop.chain import Affine, BatchNorm, Chain, Linear, NotAChainError
from digitnet.interop.observed import Call, chain_of_run, probe
from digitnet.language import msg


def read_module(module: nn.Module) -> Chain:
    """A chain that is seen to give the module's outputs. The module is left as it was."""
    weights = list(module.parameters())
    if any(weight.ndim > 2 for weight in weights):
        raise NotAChainError(msg("It has weights like those of a convolution."))
    dropout = next((part.p for part in module.modules() if isinstance(part, nn.Dropout) and part.p < 1), 0)
    # The input fits a side of one of the matrices. The longest is the likeliest.
    for features in sorted({side for weight in weights if weight.ndim == 2 for side in weight.shape})[::-1]:
        inputs, side = probe(features), math.isqrt(features)
        for shape in ((features,), (1, side, side), (side, side)):
            try:
                batch = torch.tensor(inputs).to(weights[0]).reshape(len(inputs), *shape)
                with _predicting(module), _Watcher() as watcher:
                    outputs = module(batch)
                outputs = _values(outputs).reshape(len(inputs), -1)
            except Exception:  # the user's code, given a shape that it does not expect
                continue
            return chain_of_run(inputs, watcher.calls, outputs, dropout)
    raise NotAChainError(msg("It did not give one tensor of outputs for flat samples or square images."))


def with_weights(network: Any, tensors: Weights) -> nn.Module:
    """A new module from the user's class, function or instance."""
    module = copy.deepcopy(network) if isinstance(network, nn.Module) else network()
    if not isinstance(module, nn.Module):
        raise DigitnetError(
            msg("network must give a torch.nn.Module; got {kind}.", kind=type(module).__name__)
        )
    state = {name: torch.tensor(tensor) for name, tensor in tensors.items()}
    for wrapper in ("module.", "_orig_mod."):  # of DataParallel and torch.compile
        if state.keys().isdisjoint(module.state_dict()):
            state = {name.removeprefix(wrapper): tensor for name, tensor in state.items()}
    try:
        module.load_state_dict(state)
    except RuntimeError as error:
        raise DigitnetError(
            msg("Its weights do not fit that network. {reason}", reason=str(error)[:500])
        ) from error
    return module


@contextmanager
def _predicting(module: nn.Module) -> Iterator[None]:
    modes = {part: part.training for part in module.modules()}
    try:
        with torch.no_grad():
            module.eval()
            yield
    finally:
        for part, training in modes.items():
            part.training = training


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


def _layer(function: str, arguments: Any, named: dict[str, Any]) -> Linear | Affine | None:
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
            return BatchNorm.of(scale, shift, _values(mean), _values(variance), named["eps"])
    return None


def _linear(weight: Tensor, bias: Tensor | None) -> Linear:
    return Linear(_values(weight), np.zeros(len(weight), np.float32) if bias is None else _values(bias))


def _values(tensor: Tensor) -> Floats:
    """A copy, since the next step may work in place."""
    return tensor.detach().to("cpu", torch.float32, copy=True).numpy()
