"""Checking backpropagation."""

import importlib.util
from typing import Any

from digitnet.analysis.gradcheck import GradientCheck, check_gradients
from digitnet.data.loading import LOADING_OPTIONS, load_data
from digitnet.engines.choice import choose, choose_for_own
from digitnet.errors import DigitnetError, require
from digitnet.files import PathLike
from digitnet.language import msg
from digitnet.recipe import Recipe, find_recipe
from digitnet.training.own import OwnNetwork


def gradcheck(
    recipe: Recipe | PathLike = "basic",
    data: Any = "mnist",
    *,
    network: Any = None,
    engine: str = "auto",
    samples: int = 16,
    use_torch: bool | None = None,
    **options: Any,
) -> GradientCheck:
    """Hold an engine's gradients, for every parameter and the input, against float64 finite differences.

    `samples` entries are tried in each tensor. `options` change the recipe or say how to read `data`.
    `use_torch` also runs `torch.autograd.gradcheck`; by default it does if PyTorch is installed.
    With `network`, it is autograd's gradients of your own module and `loss` that are checked.
    """
    if not (isinstance(samples, int) and samples >= 2):
        raise DigitnetError(
            msg("samples must be a whole number, at least 2; got {value}.", value=repr(samples))
        )
    if use_torch is None:
        use_torch = importlib.util.find_spec("torch") is not None
    elif use_torch:
        require("torch", "torch", "torch.autograd.gradcheck")
    reading = {name: options.pop(name) for name in LOADING_OPTIONS if name in options}
    own = OwnNetwork.take(network, options)
    chosen, choice = (
        find_recipe(recipe).replace(**options),
        (choose_for_own if own else choose)(engine, "cpu"),
    )
    dataset = load_data(data, **reading)
    if own:
        from digitnet.analysis.gradcheck_own import check_own_gradients

        return check_own_gradients(*own.fit(chosen, dataset)[:2], dataset, samples)
    return check_gradients(chosen, dataset, choice, samples=samples, use_torch=use_torch)
