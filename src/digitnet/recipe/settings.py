"""Every setting of a training run."""

import dataclasses
import json
import math
from dataclasses import dataclass
from typing import Any, Self

from digitnet.errors import DigitnetError
from digitnet.language import msg, plural, sentences
from digitnet.network.definitions import ACTIVATIONS, LOSSES, OPTIMIZERS
from digitnet.recipe.declaration import Setting, setting


@dataclass(frozen=True)
class Recipe:
    """What to train and how. Where PyTorch has the same setting, it means the same here."""

    name: str = "custom"
    about: str = dataclasses.field(default="", compare=False)

    hidden: tuple[int, ...] = setting(
        (128,), "network", msg("Hidden layers"), msg("The widths of the hidden layers."), low=1, high=65_536
    )
    activation: str | tuple[str, ...] = setting(
        "relu",
        "network",
        msg("Activation"),
        msg("Follows each hidden layer."),
        choices=tuple(ACTIVATIONS),
        per_layer=True,
    )
    batchnorm: bool = setting(False, "network", msg("BatchNorm"), msg("BatchNorm before each activation."))
    dropout: float = setting(
        0.0, "network", msg("Dropout"), msg("Fraction of hidden units dropped."), high=1, below_high=True
    )
    init: str = setting(
        "default",
        "network",
        msg("Initialisation"),
        msg("Initial weights: PyTorch's default, Xavier normal or Kaiming normal."),
        choices=("default", "xavier", "kaiming"),
    )
    init_gain: float = setting(1.0, "network", msg("Initial gain"), msg("Gain of Xavier initialisation."))
    init_bias: float = setting(
        0.0, "network", msg("Initial bias"), msg("Initial bias with Xavier or Kaiming."), low=-math.inf
    )
    members: int = setting(
        1, "network", msg("Networks"), msg("Networks in a committee (an ensemble)."), low=1, high=100
    )

    scale: float = setting(
        255.0, "input", msg("Input scale"), msg("The input is (pixel / scale - mean) / std."), low=1e-9
    )
    mean: float = setting(
        0.0, "input", msg("Input mean"), msg("Subtracted from the scaled pixel."), low=-math.inf
    )
    std: float = setting(1.0, "input", msg("Input deviation"), msg("Divides the centred pixel."), low=1e-9)
    deskew: bool = setting(
        False, "input", msg("Deskew"), msg("Make each image upright, in training and prediction.")
    )
    even_width: float = setting(
        0.0, "input", msg("Even width"), msg("How far deskew makes widths equal; 1 is fully."), high=1
    )
    distortion: float = setting(
        0.0, "input", msg("Distortion"), msg("Strength of random augmentation; 1 is full."), high=2
    )

    loss: str = setting(
        "cross-entropy",
        "loss",
        msg("Loss function"),
        msg("mse compares outputs with one-hot labels."),
        choices=tuple(LOSSES),
    )
    label_smoothing: float = setting(
        0.0, "loss", msg("Label smoothing"), msg("Fraction of a label spread over all classes."), high=1
    )

    optimizer: str = setting(
        "adam", "optimizer", msg("Optimiser"), msg("The update rule."), choices=tuple(OPTIMIZERS)
    )
    learning_rate: float = setting(
        0.001, "optimizer", msg("Learning rate"), msg("The learning rate, or its peak."), above_low=True
    )
    momentum: float = setting(
        0.9,
        "optimizer",
        msg("Momentum (β1)"),
        msg("For momentum and nesterov; also Adam's beta 1."),
        high=1,
        below_high=True,
    )
    beta2: float = setting(0.999, "optimizer", msg("β2"), msg("Adam's beta 2."), high=1, below_high=True)
    rmsprop_alpha: float = setting(
        0.99, "optimizer", msg("RMSprop α"), msg("RMSprop's alpha."), high=1, below_high=True
    )
    weight_decay: float = setting(
        0.0, "optimizer", msg("Weight decay"), msg("L2 penalty; decoupled for adamw.")
    )
    l1: float = setting(0.0, "optimizer", msg("L1 penalty"), msg("L1 penalty, which pushes weights to zero."))
    locality: float = setting(
        0.0, "optimizer", msg("Locality"), msg("Decay of first-layer weights far from their unit's place.")
    )

    schedule: str = setting(
        "constant",
        "schedule",
        msg("Schedule"),
        msg("step and cosine change the rate each epoch; linear warms up, then falls to zero, each step."),
        choices=("constant", "step", "cosine", "linear"),
    )
    step_size: int = setting(
        10, "schedule", msg("Epochs between cuts"), msg("Epochs between the step schedule's cuts."), low=1
    )
    step_factor: float = setting(
        0.1,
        "schedule",
        msg("Factor of each cut"),
        msg("Each cut multiplies the rate by this."),
        above_low=True,
        high=1,
    )
    cosine_period: int = setting(
        0, "schedule", msg("Cosine period"), msg("Epochs for the cosine to reach zero; 0 is all of them.")
    )
    warmup: float = setting(
        0.05, "schedule", msg("Warm-up"), msg("Fraction of the linear schedule that warms up."), high=1
    )

    epochs: int = setting(
        5, "run", msg("Epochs"), msg("Passes over the training set."), low=1, high=1_000_000
    )
    batch_size: int = setting(
        64, "run", msg("Batch size"), msg("Samples in a batch; 0 is the whole training set.")
    )
    accumulate: int = setting(
        1, "run", msg("Batches in a step"), msg("Batches whose gradients make one update."), low=1
    )
    focus: float = setting(
        0.0,
        "run",
        msg("Focus"),
        msg("Hard-example sampling: fraction of an epoch drawn by loss."),
        high=1,
        below_high=True,
    )
    train_rows: int = setting(
        0, "run", msg("Training samples"), msg("Train on only the first samples; 0 is all.")
    )
    validation: float = setting(
        0.0, "run", msg("Validation"), msg("Size of the validation set: a fraction, or a count.")
    )
    patience: int = setting(
        0, "run", msg("Patience"), msg("Stop if validation is no better for so many epochs; 0 is never.")
    )
    seed: int = setting(
        0, "run", msg("Seed"), msg("Fixes the initial weights and every random choice."), high=2**32 - 1
    )

    def __post_init__(self) -> None:
        for name, declared in SETTINGS.items():
            object.__setattr__(self, name, declared.parse(getattr(self, name)))
        object.__setattr__(self, "activation", checked_activation(self.activation, self.hidden))
        if not (isinstance(self.name, str) and isinstance(self.about, str)):
            raise DigitnetError(msg("A recipe's name and description must be text."))
        if self.batchnorm and self.hidden and self.batch_size == 1:
            raise DigitnetError(msg("BatchNorm needs at least two samples in a batch. Raise batch_size."))
        if self.optimizer == "nesterov" and not self.momentum:
            raise DigitnetError(msg("nesterov needs a momentum above 0. Raise momentum, or use sgd."))

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed. Values may be text, as typed after a flag."""
        for name in changes.keys() - SETTINGS.keys() - {"name", "about"}:
            import difflib

            close = difflib.get_close_matches({"lr": "learning_rate"}.get(name, name), SETTINGS, n=1)
            hint = (
                msg("Did you mean {name}?", name=close[0])
                if close
                else msg("`digitnet recipes basic` lists them.")
            )
            raise DigitnetError(sentences(msg("There is no setting called {name}.", name=repr(name)), hint))
        return dataclasses.replace(self, **changes)

    def optimizer_arguments(self) -> dict[str, Any]:
        """For the optimiser's class in torch.optim, besides lr and weight_decay."""

        def value(source: str | tuple[str, ...] | bool) -> Any:
            if isinstance(source, tuple):
                return tuple(map(value, source))
            return getattr(self, source) if isinstance(source, str) else source

        return {name: value(source) for name, source in OPTIMIZERS[self.optimizer].arguments.items()}

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SETTINGS}

    def flags_from(self, base: "Recipe") -> list[str]:
        """The command-line words that turn `base` into this recipe."""
        words = []
        for name, declared in SETTINGS.items():
            value = getattr(self, name)
            if value == getattr(base, name):
                continue
            if isinstance(value, bool):
                words.append(declared.flag if value else f"--no-{declared.flag[2:]}")
            else:
                words += [declared.flag, declared.format(value)]
        return words

    def to_toml(self) -> str:
        lines, group = [f"# {self.about}"] if self.about else [], ""
        for name, declared in SETTINGS.items():
            if declared.group != group:
                group = declared.group
                lines.append("")
            lines.append(f"{f'{name} = {json.dumps(getattr(self, name))}':30} # {declared.help}")
        return "\n".join(lines).strip() + "\n"


def checked_activation(activation: str | tuple[str, ...], hidden: tuple[int, ...]) -> str | tuple[str, ...]:
    """One name if all hidden layers have the same, so that equal networks compare equal."""
    if isinstance(activation, str):
        return activation
    if len(activation) != len(hidden):
        raise DigitnetError(
            plural(
                "activation has {given} names, but the network has {count} hidden layer. "
                "Give one name, or one for each hidden layer.",
                "activation has {given} names, but the network has {count} hidden layers. "
                "Give one name, or one for each hidden layer.",
                len(hidden),
                given=len(activation),
            )
        )
    return activation if len(set(activation)) > 1 else activation[0]


SETTINGS = {
    field.name: Setting(field.name, field.default, **field.metadata)
    for field in dataclasses.fields(Recipe)
    if field.metadata
}
