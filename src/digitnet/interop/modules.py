"""What a whole saved model tells beyond its tensors."""

from dataclasses import dataclass, field

from digitnet.errors import DigitnetError
from digitnet.interop.saved import Module

_ACTIVATIONS = {"ReLU": "relu", "GELU": "gelu", "Sigmoid": "sigmoid", "Tanh": "tanh"}
_ENDINGS = {"Softmax", "LogSoftmax"}  # these keep the order of the classes
_NEUTRAL = {"Sequential", "DataParallel", "Flatten", "Dropout", "Identity"}
_KNOWN = {"Linear", "BatchNorm1d", "Module", "ModuleList", "ModuleDict", "ParameterList", "ParameterDict"}


@dataclass(frozen=True)
class Facts:
    """None is unknown."""

    activation: str | None = None
    norm_after: bool | None = None  # BatchNorm follows the activation
    dropout: float = 0.0
    epsilons: dict[str, float] = field(default_factory=dict)


def facts_of(modules: list[Module]) -> Facts:
    known = {*_ACTIVATIONS, *_ENDINGS, *_NEUTRAL, *_KNOWN}
    for module in modules:
        if module.builtin and module.kind not in known and not module.kind.endswith("Loss"):
            raise DigitnetError(
                f"Its model uses {module.kind!r}. Only Linear, BatchNorm1d, Dropout, "
                f"{', '.join(_ACTIVATIONS)} and a last softmax can be imported."
            )
        if module.kind == "BatchNorm1d" and module.attributes.get("track_running_stats") is False:
            raise DigitnetError("Its BatchNorm keeps no statistics, so its answers depend on the batch.")
    epsilons = {module.name: value for module in modules if (value := _share(module, "eps"))}
    dropout = next((_share(module, "p") for module in modules if module.kind == "Dropout"), 0.0)
    # Only nn.Sequential fixes the order. A class of the user's has a forward method, which is not saved.
    steps = [module.kind for module in modules if module.kind not in _NEUTRAL]
    in_order = {"Linear", "BatchNorm1d", *_ACTIVATIONS, *_ENDINGS}
    if not (steps and in_order.issuperset(steps) and all(module.builtin for module in modules)):
        return Facts(dropout=dropout, epsilons=epsilons)

    head, *gaps = (part.split() for part in " ".join(steps).split("Linear"))
    tail = gaps.pop() if gaps else []
    between = {" ".join(kind for kind in gap if kind != "BatchNorm1d") for gap in gaps} or {""}
    after = {gap[0] != "BatchNorm1d" for gap in gaps if "BatchNorm1d" in gap} or {False}
    activation = (_ACTIVATIONS | {"": "none"}).get(between.pop())
    odd_ends = set(head) - {"BatchNorm1d"} or "BatchNorm1d" in tail[1:]
    if activation is None or between or len(after) > 1 or odd_ends:
        raise DigitnetError(
            f"Its layers run {', '.join(steps[:12])}. Only a network with the same activation after every "
            "hidden layer can be imported."
        )
    return Facts(activation, after.pop(), dropout, epsilons)


def _share(module: Module, name: str) -> float:
    value = module.attributes.get(name)
    return value if isinstance(value, float) and 0 < value < 1 else 0.0
