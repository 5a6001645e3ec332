"""Fitting a recipe to the user's own module."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from digitnet.data.dataset import Dataset
from digitnet.errors import DigitnetError, require
from digitnet.language import listing, msg
from digitnet.network.own import LAYER_SETTINGS, Code, OwnArchitecture
from digitnet.network.trained import Trained
from digitnet.recipe import Recipe

_OPTIMIZER_SETTINGS = ("momentum", "beta2", "rmsprop_alpha")


@dataclass(frozen=True)
class OwnNetwork:
    """The user's code, and the settings that the user changed."""

    network: Any
    loss: Callable[..., Any] | None
    optimizer: Callable[..., Any] | None
    changed: frozenset[str]

    @classmethod
    def take(cls, network: Any, options: dict[str, Any]) -> Self | None:
        """None without a network. A loss or optimiser that is code, and no name, leaves `options`."""
        code = {
            name: options.pop(name)
            for name in ("loss", "optimizer")
            if callable(options.get(name)) or hasattr(options.get(name), "param_groups")
        }
        if network is None:
            if code:
                raise DigitnetError(
                    msg("Your own {name} needs your own network too. Add network=.", name=min(code))
                )
            return None
        require("torch", "torch", "network=")
        replaced = {
            "network": LAYER_SETTINGS,
            "loss": ("label_smoothing", "focus"),
            "optimizer": _OPTIMIZER_SETTINGS,
        }
        for part in ("network", *code):
            if clashes := [name for name in replaced[part] if options.get(name)]:
                raise DigitnetError(
                    msg(
                        "With your own {part}, digitnet cannot apply {names}. Put that in your code.",
                        part=part,
                        names=listing(clashes),
                    )
                )
        optimizer = code.get("optimizer")
        if optimizer is not None and not callable(optimizer):
            raise DigitnetError(
                msg(
                    "optimizer must make an optimiser of the parameters that it is given, as in "
                    "optimizer=lambda parameters: torch.optim.SGD(parameters, lr=0.1)."
                )
            )
        return cls(network, code.get("loss"), optimizer, frozenset(options))

    def fit(self, recipe: Recipe, dataset: Dataset) -> tuple[Recipe, OwnArchitecture, tuple[str, ...]]:
        """The recipe that will really run, the module's description, and notes for the user."""
        from digitnet.engines.torch.own import inspection

        own, module = inspection.describe(self.network, dataset.shape, len(dataset.classes))
        notes: tuple[str, ...] = ()
        if not inspection.is_steady(module, own):
            notes = (
                msg(
                    "In evaluation, {name} gives a sample different answers from one call to the next. "
                    "Give F.dropout training=self.training, and give softmax dim=1.",
                    name=own.name,
                ),
            )
        unused = [*LAYER_SETTINGS, *(("loss", "label_smoothing", "focus") if self.loss else ())]
        recipe = recipe.replace(**{name: getattr(Recipe(), name) for name in unused})
        # Batches are cut with care for BatchNorm.
        recipe = recipe.replace(name=f"{recipe.name}-{own.name}", batchnorm=inspection.has_batchnorm(module))
        if self.loss:
            own = inspection.with_loss(own, self.loss)
        if self.optimizer:
            own, rate = inspection.with_optimizer(own, self.optimizer, module, recipe)
            recipe = recipe if "learning_rate" in self.changed else recipe.replace(learning_rate=rate)
        return recipe, own, notes


def with_network(model: Trained, network: Any) -> Trained:
    """A model from a file, with the code that it needs. One of digitnet's own layers needs none."""
    own = model.own
    if own is None:
        return model
    if network is None:
        own.required_code()
        return model
    require("torch", "torch", "network=")
    from digitnet.engines.torch.own.inspection import own_source
    from digitnet.engines.torch.own.module import check_signature

    own = replace(own, code=Code(own_source(network)))
    check_signature(own, model.members[0])
    return replace(model, architecture=own)
