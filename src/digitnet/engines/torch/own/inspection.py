"""Finding out what the user's module, loss and optimiser take and give, by running them."""

import inspect
import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from digitnet.engines.torch.own.errors import name_of, returning_line, users_code
from digitnet.engines.torch.own.module import make, probe, run, seeded
from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.network.own import Code, Ending, OwnArchitecture

_LONGEST_LINE, _MOST_PARTS = 70, 60
_NEEDS_A_MAKER = msg(
    "optimizer must make an optimiser of the parameters that it is given, as in "
    "optimizer=lambda parameters: torch.optim.SGD(parameters, lr=0.1)."
)


def own_source(network: Any) -> Any:
    """What makes independent modules. An instance is copied now, and so is what a function reuses."""
    if isinstance(network, nn.Module):
        return make(network)
    first, second = make(network), make(network)
    return make(first) if {*map(id, first.parameters())} & {*map(id, second.parameters())} else network


def describe(network: Any, shape: tuple[int, ...], classes: int) -> tuple[OwnArchitecture, nn.Module]:
    """With a module that has run. `shape` is that of one sample in the data."""
    source, name = own_source(network), name_of(network)
    module, sample_shape, outputs = _first_run(source, shape, classes)
    if not name.isidentifier():  # a lambda
        name = type(module).__name__
    with seeded(0), users_code(name, source), torch.no_grad():
        training_outputs = run(module.train(), probe(5, sample_shape), classes, source)
    architecture = OwnArchitecture(
        math.prod(shape),
        (),
        classes,
        name=name,
        parts=_parts(module),
        shapes={key: tuple(tensor.shape) for key, tensor in module.state_dict().items()},
        sample_shape=sample_shape,
        ending=_ending(outputs),
        training_ending=_ending(training_outputs),
        code=Code(source),
    )
    return architecture, module.eval()


def has_batchnorm(module: nn.Module) -> bool:
    return any(isinstance(part, nn.modules.batchnorm._BatchNorm) for part in module.modules())


@torch.no_grad()
def is_steady(module: nn.Module, own: OwnArchitecture) -> bool:
    """Whether a sample gets the same answer each time, whatever else is in its batch."""
    inputs = probe(5, own.sample_shape)
    with seeded(0), users_code(own.name):
        among, apart = (run(module, part, own.outputs) for part in (inputs.clone(), inputs[2:]))
    return torch.allclose(among[2:], apart, rtol=0, atol=1e-3 * float(among.abs().max()), equal_nan=True)


def with_loss(own: OwnArchitecture, loss: Callable[..., Any]) -> OwnArchitecture:
    """It gets labels or, if it cannot take those, one-hot rows. It gives one loss, or one for each sample."""
    name, count = name_of(loss), 3 + (own.outputs == 3)  # so that labels cannot pass for a row of outputs
    if name in ("NLLLoss", "nll_loss") and own.training_ending != "log-softmax":
        raise DigitnetError(
            msg(
                "{loss} needs a network that ends in log_softmax, and {name} does not. Use cross-entropy.",
                loss=name,
                name=own.name,
            )
        )
    outputs = probe(count, (own.outputs,)).requires_grad_()
    labels = torch.arange(count) % own.outputs
    with users_code(name, loss):
        function = loss() if isinstance(loss, type) else loss
        try:
            with warnings.catch_warnings(action="ignore"):  # of the shapes, before it refuses them
                result = function(outputs, labels)
        except Exception as refusal:
            function = partial(_with_one_hot, function)
            try:
                result = function(outputs, labels)
            except Exception:
                raise refusal from None
    if not (isinstance(result, Tensor) and result.requires_grad and result.shape[:1] in ((), (1,), (count,))):
        raise DigitnetError(
            msg(
                "{loss} must give a tensor that is computed from the outputs: one number, or one for each "
                "sample.\n{line}",
                loss=name,
                line=returning_line(getattr(loss, "forward", loss)).rstrip(),
            )
        )
    return replace(own, loss=_call_text(loss), code=own.required_code()._replace(loss=function))


def open_arguments(optimizer: Any) -> set[str]:
    if not callable(optimizer):
        raise DigitnetError(_NEEDS_A_MAKER)
    return inspect.signature(optimizer).parameters.keys() - getattr(optimizer, "keywords", {})


def with_optimizer(
    own: OwnArchitecture, optimizer: Callable[..., Any], module: nn.Module, settings: dict[str, float]
) -> tuple[OwnArchitecture, float]:
    """And its learning rate. It gets those of `settings` that it leaves open."""
    build = partial(optimizer, **{key: settings[key] for key in settings.keys() & open_arguments(optimizer)})
    with users_code(name_of(optimizer), optimizer):
        built = build(list(module.parameters()))
    ours = {*map(id, module.parameters())}
    groups = built.param_groups if isinstance(built, torch.optim.Optimizer) else []
    if not groups or any(id(part) not in ours for group in groups for part in group["params"]):
        raise DigitnetError(_NEEDS_A_MAKER)
    if isinstance(built, torch.optim.LBFGS):
        raise DigitnetError(msg("LBFGS repeats each batch through a closure, which digitnet cannot give it."))
    usual = inspect.signature(type(built)).parameters
    changes = [
        f"{key}={value}"
        for key, value in built.defaults.items()
        if key != "lr" and key in usual and value != usual[key].default
    ]
    text = f"{type(built).__name__}({', '.join(changes)})"
    own = replace(own, optimizer=text, code=own.required_code()._replace(optimizer=build))
    return own, float(groups[0].get("lr") or settings["lr"])


def _first_run(
    source: Any, shape: tuple[int, ...], classes: int
) -> tuple[nn.Module, tuple[int, ...], Tensor]:
    """Tries each way to shape a sample. If none works, the error is that of the one that got furthest."""
    features, failures = math.prod(shape), []
    images = [(1, *shape), shape] if len(shape) == 2 else []
    for sample_shape in (*images[:1], (features,), *images[1:], (1, features)):
        module = make(source).eval()  # a new one, as a lazy layer keeps the first shape that it sees
        passed: list[bool] = []
        for part in module.modules():
            if not isinstance(part, torch.jit.ScriptModule):
                part.register_forward_hook(lambda *_, passed=passed: passed.append(True))
        try:
            with seeded(0), users_code(type(module).__name__, source), torch.no_grad():
                return module, sample_shape, run(module, probe(5, sample_shape), classes, source)
        except DigitnetError as error:
            failures.append((len(passed), error))
    raise max(failures, key=lambda failure: failure[0])[1]


def _ending(outputs: Tensor) -> Ending:
    def sums_to_one(rows: Tensor) -> bool:
        return bool((rows >= 0).all() and (rows.sum(dim=1) - 1).abs().max() < 1e-4)

    if outputs.shape[1] > 1 and sums_to_one(outputs.exp()):
        return "log-softmax"
    return "softmax" if sums_to_one(outputs) else "raw"


def _parts(module: nn.Module) -> tuple[tuple[str, int], ...]:
    """The innermost modules or, if those are too many, the children. A shared parameter counts once."""
    parts = {key: part for key, part in module.named_modules() if not any(part.children())}
    if len(parts) > _MOST_PARTS:
        parts = dict(module.named_children())
    counts = dict.fromkeys(parts, 0)
    for key, parameter in module.named_parameters():
        owner = next((name for name in parts if not name or key.startswith(f"{name}.")), key)
        counts[owner] = counts.get(owner, 0) + parameter.numel()
    return tuple(
        (f"{key}  {_call_text(parts[key]) if key in parts else 'Parameter'}", count)
        for key, count in counts.items()
    )


def _call_text(code: Any) -> str:
    details = code.extra_repr() if isinstance(code, nn.Module) else ""
    text = f"{name_of(code)}({details})" if details else name_of(code)
    return text if len(text) <= _LONGEST_LINE else f"{text[: _LONGEST_LINE - 4]}...)"


def _with_one_hot(loss: Callable[..., Tensor], outputs: Tensor, labels: Tensor) -> Tensor:
    return loss(outputs, nn.functional.one_hot(labels, outputs.shape[1]).to(outputs.dtype))
