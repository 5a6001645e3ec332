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

_LOSS_SETTINGS = ("label_smoothing", "focus")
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
        from digitnet.engines.torch.own.inspection import open_arguments

        replaced = {"network": LAYER_SETTINGS, "loss": _LOSS_SETTINGS, "optimizer": _OPTIMIZER_SETTINGS}
        if "optimizer" in code and "weight_decay" not in open_arguments(code["optimizer"]):
            replaced["optimizer"] += ("weight_decay",)
        for part in ("network", *code):
            if clashes := [name for name in replaced[part] if options.get(name)]:
                raise DigitnetError(
                    msg(
                        "With your own {part}, digitnet cannot apply {names}. Put that in your code.",
                        part=part,
                        names=listing(clashes),
                    )
                )
        return cls(network, code.get("loss"), code.get("optimizer"), frozenset(options))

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
        unused = [*LAYER_SETTINGS, *(("loss", *_LOSS_SETTINGS) if self.loss else ())]
        recipe = recipe.replace(**{name: getattr(Recipe(), name) for name in unused})
        # Batches are cut with care for BatchNorm.
        recipe = recipe.replace(name=f"{recipe.name}-{own.name}", batchnorm=inspection.has_batchnorm(module))
        if self.loss:
            own = inspection.with_loss(own, self.loss)
            notes += (
                msg(
                    "Training and validation use your loss, {name}. The test loss is cross-entropy.",
                    name=own.loss,
                ),
            )
        if self.optimizer:
            settings = {"lr": recipe.learning_rate}
            if recipe.weight_decay or "weight_decay" in self.changed:  # otherwise AdamW keeps its own default
                settings["weight_decay"] = recipe.weight_decay
            own, rate = inspection.with_optimizer(own, self.optimizer, module, settings)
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
