"""Finding the network among the contents of a PyTorch file."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from digitnet.arrays import Weights
from digitnet.errors import DigitnetError
from digitnet.interop.torch_file import StandIn
from digitnet.network.architecture import MAX_PARAMETERS

MAX_MODULES = 2000
MAX_TENSORS = 100_000
_MAX_VALUES = 2 * MAX_PARAMETERS
_MAX_DEPTH = 20


@dataclass(frozen=True)
class Module:
    """One module of a whole saved model."""

    name: str  # as in the keys of a state_dict
    kind: str  # its class
    builtin: bool  # the class is torch.nn's
    attributes: dict[Any, Any]


@dataclass(frozen=True, eq=False)
class Saved:
    tensors: Weights  # as in a state_dict
    modules: list[Module] = field(default_factory=list)  # parents first; only a whole model has them
    description: dict[str, Any] | None = None  # only digitnet's own exports have one


def find_network(contents: object, key: str | None = None) -> Saved:
    """The state_dict or whole model in `contents`, however deep. `key` chooses among several."""
    found = dict(_networks(contents))
    if not found:
        raise DigitnetError("It holds no network. Save one with torch.save(model.state_dict(), path).")
    # A checkpoint may keep other matrices too, such as a confusion matrix.
    named = {place: held for place, held in found.items() if _has_layer_names(held)}
    places = [key] if key is not None else list(named or found)
    if len(places) > 1 or places[0] not in found:
        choices = ", ".join(repr(place) for place in list(named or found)[:10])
        problem = "several networks" if key is None else f"no network called {key!r}"
        raise DigitnetError(f"It holds {problem}. Choose with --key: {choices}.")
    return _saved(found[places[0]])


def _networks(contents: object) -> Iterator[tuple[str, object]]:
    """Each whole model, and each collection with a matrix in it, by its dotted place."""
    waiting: deque[tuple[tuple[str, ...], object]] = deque([((), contents)])
    seen = set()  # a pickle's containers may hold each other
    while waiting:
        place, value = waiting.popleft()
        if id(value) in seen or len(place) > _MAX_DEPTH:
            continue
        seen.add(id(value))
        items = dict(enumerate(value)) if isinstance(value, list | tuple) else _attributes(value)
        if "param_groups" in items:  # an optimiser
            continue
        if "_modules" in items or any(isinstance(v, torch.Tensor) and v.ndim > 1 for v in items.values()):
            yield ".".join(place), value if "_modules" in items else items
        if "_modules" not in items:
            waiting += [
                ((*place, str(name)[:100]), inner)
                for name, inner in items.items()
                if isinstance(name, str | int) and not isinstance(inner, float | int | str | torch.Tensor)
            ]


def _attributes(value: object) -> dict[Any, Any]:
    if isinstance(value, StandIn):
        value = getattr(value, "attributes", None)
    elif isinstance(value, torch.nn.Module):  # the calling program has told PyTorch to trust its class
        value = vars(value)
    return value if isinstance(value, dict) else {}


def _has_layer_names(held: object) -> bool:
    return any(isinstance(name, str) and name.endswith(("_modules", "weight")) for name in _attributes(held))


def _saved(held: object) -> Saved:
    if "_modules" not in _attributes(held):
        notes = _attributes(_attributes(getattr(held, "_metadata", None)).get(""))
        return Saved(_arrays(_attributes(held)), description=_attributes(notes.get("digitnet")) or None)
    modules: list[Module] = []
    tensors: dict[str, object] = {}
    waiting = [("", held)]
    while waiting:
        name, module = waiting.pop()
        kind, attributes = type(module), _attributes(module)
        modules.append(Module(name, kind.__name__, kind.__module__.startswith("torch.nn."), attributes))
        parameters, buffers, children = (
            [
                (f"{name}.{part}".lstrip(".")[:200], value)
                for part, value in _attributes(attributes.get(group)).items()
                if isinstance(part, str) and value is not None
            ]
            for group in ("_parameters", "_buffers", "_modules")
        )
        if not kind.__name__.endswith("Loss"):  # whose class weights are no layer's
            tensors.update(parameters + buffers)
        waiting += reversed(children)
        if len(modules) + len(waiting) > MAX_MODULES:
            raise DigitnetError(f"Its model has over {MAX_MODULES:,} modules, which is the limit.")
    return Saved(_arrays(tensors), modules)


def _arrays(named: dict[Any, Any]) -> Weights:
    tensors = {
        str(name): value
        for name, value in named.items()
        if isinstance(name, str | int) and isinstance(value, torch.Tensor)
    }
    # Counted before any is copied: a few bytes of a file can describe a huge tensor.
    if len(tensors) > MAX_TENSORS or sum(tensor.numel() for tensor in tensors.values()) > _MAX_VALUES:
        raise DigitnetError(f"Its network is too large: the limit is {MAX_PARAMETERS:,} parameters.")
    arrays: Weights = {}
    for name, tensor in tensors.items():
        is_count = name.endswith("num_batches_tracked")
        plain = tensor.layout == torch.strided and not (tensor.is_meta or tensor.is_nested)
        if not (plain and tensor.numel() and (tensor.is_floating_point() or is_count)):
            raise DigitnetError(
                f"Its tensor {name!r} is empty, sparse or quantised. Save the plain floating-point network."
            )
        arrays[name] = tensor.detach().to(torch.int64 if is_count else torch.float32).contiguous().numpy()
        if not np.isfinite(arrays[name]).all():
            raise DigitnetError(f"Its tensor {name!r} is not finite: that training diverged. Train it again.")
    return arrays
