"""What a whole model from torch.save says beyond its tensors. Its `forward` is code, which is never saved."""

from dataclasses import replace

from digitnet.interop.chain import Chain, Step, chain_of_steps, refuse_part
from digitnet.interop.saved import Saved, SavedModule
from digitnet.interop.weights import find_chain, named_layers
from digitnet.network.definitions import ACTIVATIONS, LEAKY_SLOPE

_ACTIVATIONS = {activation.torch: name for name, activation in ACTIVATIONS.items()}
_SOFTMAXES = {"Softmax", "LogSoftmax"}
_NEUTRAL = {"Sequential", "DataParallel", "Flatten", "Dropout"}
_IN_ORDER = {"Linear", "BatchNorm1d", *_ACTIVATIONS, *_SOFTMAXES, *_NEUTRAL}
_CONTAINERS = {"Module", "ModuleList", "ModuleDict", "ParameterList", "ParameterDict"}
_USUAL = {"negative_slope": LEAKY_SLOPE, "alpha": 1, "approximate": "none", "track_running_stats": True}


def chain_of_saved(saved: Saved) -> Chain:
    modules = saved.modules
    for module in modules:
        if module.builtin and not module.kind.endswith("Loss"):
            _check_known(module)
    epsilons = {module.name: value for module in modules if (value := _fraction(module, "eps"))}
    dropout = next((_fraction(module, "p") for module in modules if module.kind == "Dropout"), 0.0)
    # Only nn.Sequential fixes the order.
    if not (modules and all(module.builtin and module.kind in _IN_ORDER for module in modules)):
        return replace(find_chain(saved.tensors, epsilons), dropout=dropout)
    layers = named_layers(saved.tensors, epsilons)
    running = [one for one in modules if one.kind not in _NEUTRAL]
    if running and running[-1].kind in _SOFTMAXES:
        running.pop()
    steps: list[Step] = []
    for module in running:
        if not (step := layers.get(module.name) or _ACTIVATIONS.get(module.kind)):
            refuse_part(module.kind)
        steps.append(step)
    return chain_of_steps(steps, dropout)


def _check_known(module: SavedModule) -> None:
    settings = [
        f"{name}={value}"
        for name, usual in _USUAL.items()
        if isinstance(value := module.attributes.get(name), int | float | str) and value != usual
    ]
    if settings or module.kind not in _IN_ORDER | _CONTAINERS:
        refuse_part(f"{module.kind}({', '.join(settings)})".removesuffix("()"))


def _fraction(module: SavedModule, name: str) -> float:
    value = module.attributes.get(name)
    return value if isinstance(value, float) and 0 < value < 1 else 0.0
