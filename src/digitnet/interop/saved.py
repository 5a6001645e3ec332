"""Finding the network among the contents of a file: dictionaries, lists, arrays and saved modules."""

import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from digitnet.arrays import Weights
from digitnet.errors import DigitnetError
from digitnet.language import listing, msg
from digitnet.network.architecture import MAX_PARAMETERS

MAX_MODULES = 2000
MAX_TENSORS = 100_000
_MAX_VALUES = 2 * MAX_PARAMETERS
_MAX_DEPTH = 20


class StandIn:
    """Takes the place of any class or function that a file names. It keeps attributes and does nothing."""

    def __new__(cls, *arguments: object) -> Any:
        # An optimiser keeps its state in one of these, and the loader fills only real dictionaries.
        return {} if cls.__name__ == "defaultdict" else super().__new__(cls)

    def __setstate__(self, state: object) -> None:
        self.attributes = state


@dataclass(frozen=True)
class SavedModule:
    """One module of a whole saved model."""

    name: str  # as in the keys of a state_dict
    kind: str  # its class
    builtin: bool  # the class is torch.nn's
    attributes: dict[Any, Any]


@dataclass(frozen=True, eq=False)
class Saved:
    tensors: Weights  # as in a state_dict
    modules: list[SavedModule] = field(default_factory=list)  # parents first; only a whole model has them
    description: dict[str, Any] = field(default_factory=dict)  # only digitnet's own exports have one
    check: dict[str, Any] = field(default_factory=dict)  # an exported script saves samples and their outputs


def find_network(contents: object, key: str | None = None) -> Saved:
    """The state_dict, whole model or bare weights in `contents`. `key` chooses among several."""
    places = dict(_collections(contents))
    named = [place for place, held in places.items() if _has_layer_names(held)]
    if (key is None and len(named) > 1) or (key is not None and key not in places):
        choices = listing(repr(place) for place in (named or list(places))[:10])
        if key is None:
            raise DigitnetError(msg("It holds several networks. Choose with --key: {keys}.", keys=choices))
        raise DigitnetError(
            msg("It holds nothing called {key!r}. Choose with --key: {keys}.", key=key, keys=choices)
        )
    held = places[next(iter(named), "") if key is None else key]
    if "_modules" in _items(held):
        return _whole_model(held)
    if _has_layer_names(held):
        notes = _items(_items(getattr(held, "_metadata", None)).get(""))
        return Saved(
            _arrays(_items(held)), [], _items(notes.get("digitnet")), _items(notes.get("digitnet_check"))
        )
    # Weights and biases may be in two lists, or in a pair for each layer.
    tensors = _arrays(
        {
            f"{place}.{name}".lstrip("."): value
            for place, inner in _collections(held)
            for name, value in _items(inner).items()
            if isinstance(name, str | int) and _is_tensor(value) and _could_be_weights(value)
        }
    )
    if not any(tensor.ndim > 1 for tensor in tensors.values()):
        raise DigitnetError(msg("It holds no weights. Save them with torch.save(model.state_dict(), path)."))
    return Saved(tensors)


def _collections(contents: object) -> Iterator[tuple[str, object]]:
    """Each container or whole model, by its dotted place, in the file's order."""
    waiting: list[tuple[tuple[str, ...], object]] = [((), contents)]
    seen = set()  # a pickle's containers may hold each other
    while waiting:
        place, value = waiting.pop()
        if id(value) in seen or len(place) > _MAX_DEPTH:
            continue
        seen.add(id(value))
        yield ".".join(place), value
        if "_modules" not in (items := _items(value)):
            waiting += [
                ((*place, str(name)[:100]), inner)
                for name, inner in reversed(items.items())
                if isinstance(name, str | int) and _items(inner) and not _is_optimizer(name, inner)
            ]


def _is_optimizer(name: object, value: object) -> bool:
    return "param_groups" in _items(value) or name in ("optimizer", "optimizer_weights")  # Keras's names


def _items(value: object) -> dict[Any, Any]:
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, StandIn):
        value = getattr(value, "attributes", None)
    elif hasattr(value, "_modules"):  # the calling program has told PyTorch to trust its class
        value = vars(value)
    return value if isinstance(value, dict) else {}


def _is_tensor(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "fiub"
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _could_be_weights(tensor: Any) -> bool:
    """A single whole number is a count, such as the epoch."""
    floating = tensor.dtype.kind == "f" if isinstance(tensor, np.ndarray) else tensor.is_floating_point()
    return bool(math.prod(tensor.shape) > (0 if floating else 1))


def _has_layer_names(held: object) -> bool:
    return any(
        name == "_modules"
        or (isinstance(name, str) and name.rpartition(".")[2] == "weight" and _is_tensor(value))
        for name, value in _items(held).items()
    )


def _whole_model(held: object) -> Saved:
    modules: list[SavedModule] = []
    tensors: dict[str, object] = {}
    waiting = [("", held)]
    while waiting:
        name, module = waiting.pop()
        kind, attributes = type(module), _items(module)
        modules.append(SavedModule(name, kind.__name__, kind.__module__.startswith("torch.nn."), attributes))
        parameters, buffers, children = (
            [
                (f"{name}.{part}".lstrip(".")[:200], value)
                for part, value in _items(attributes.get(group)).items()
                if isinstance(part, str) and value is not None
            ]
            for group in ("_parameters", "_buffers", "_modules")
        )
        if not kind.__name__.endswith("Loss"):  # whose class weights are no layer's
            tensors.update(parameters + buffers)
        waiting += reversed(children)
        if len(modules) + len(waiting) > MAX_MODULES:
            raise DigitnetError(
                msg("Its model has over {limit:,} modules, which is the limit.", limit=MAX_MODULES)
            )
    return Saved(_arrays(tensors), modules)


def _arrays(named: dict[Any, Any]) -> Weights:
    tensors = {
        str(name): value for name, value in named.items() if isinstance(name, str | int) and _is_tensor(value)
    }
    # Counted before any is copied: a few bytes of a file can describe a huge tensor.
    if (
        len(tensors) > MAX_TENSORS
        or sum(math.prod(tensor.shape) for tensor in tensors.values()) > _MAX_VALUES
    ):
        raise DigitnetError(
            msg("Its network is too large: the limit is {limit:,} parameters.", limit=MAX_PARAMETERS)
        )
    return {name: _array(name, tensor) for name, tensor in tensors.items()}


def _array(name: str, tensor: Any) -> Any:
    plain = isinstance(tensor, np.ndarray) or not (
        str(tensor.layout) != "torch.strided" or tensor.is_meta or tensor.is_nested or tensor.is_quantized
    )
    if not plain or not math.prod(tensor.shape) or tensor.dtype.itemsize == 1:
        raise DigitnetError(
            msg(
                "Its tensor {name!r} is empty, sparse or quantised. Save the plain floating-point network.",
                name=name,
            )
        )
    dtype = np.int64 if name.endswith("num_batches_tracked") else np.float32
    values = tensor if isinstance(tensor, np.ndarray) else tensor.detach().float().numpy()
    if not np.isfinite(array := np.asarray(values, dtype, order="C")).all():
        raise DigitnetError(
            msg("Its tensor {name!r} is not finite: the training diverged. Train it again.", name=name)
        )
    return array
