"""Every setting of a training run."""

import dataclasses
import json
import math
from dataclasses import dataclass
from typing import Any, Self

from digitnet.errors import DigitnetError
from digitnet.recipe.declaration import Setting, setting

ACTIVATIONS = ("relu", "gelu", "sigmoid", "tanh", "none")
LOSSES = ("cross-entropy", "mse")
OPTIMIZERS = ("sgd", "momentum", "adam", "adamw")


@dataclass(frozen=True)
class Recipe:
    """What to train and how. Where PyTorch has the same setting, it means the same here."""

    name: str = "custom"
    about: str = dataclasses.field(default="", compare=False)

    hidden: tuple[int, ...] = setting((128,), "network", "Hidden layers' widths.", low=1, high=65_536)
    activation: str = setting("relu", "network", "Follows each hidden layer.", choices=ACTIVATIONS)
    batchnorm: bool = setting(False, "network", "BatchNorm before each activation.")
    dropout: float = setting(0.0, "network", "Share of hidden units dropped.", high=1, below_high=True)
    init: str = setting(
        "default",
        "network",
        "Initial weights: PyTorch's default, Xavier normal or Kaiming normal.",
        choices=("default", "xavier", "kaiming"),
    )
    init_gain: float = setting(1.0, "network", "Gain of Xavier initialisation.")
    init_bias: float = setting(0.0, "network", "Initial bias with Xavier or Kaiming.", low=-math.inf)
    members: int = setting(1, "network", "Networks in a committee.", low=1, high=100)

    scale: float = setting(255.0, "input", "The input is (pixel / scale - mean) / std.", low=1e-9)
    mean: float = setting(0.0, "input", "Subtracted from the scaled pixel.", low=-math.inf)
    std: float = setting(1.0, "input", "Divides the centred pixel.", low=1e-9)
    deskew: bool = setting(False, "input", "Shear each image upright, in training and prediction.")
    even_width: float = setting(0.0, "input", "How far deskew evens out the widths; 1 is wholly.", high=1)
    distortion: float = setting(0.0, "input", "Strength of random distortion; 1 is full.", high=2)

    loss: str = setting("cross-entropy", "loss", "mse compares outputs with one-hot labels.", choices=LOSSES)
    label_smoothing: float = setting(0.0, "loss", "Share of a label spread over all classes.", high=1)

    optimizer: str = setting("adam", "optimizer", "The update rule.", choices=OPTIMIZERS)
    learning_rate: float = setting(0.001, "optimizer", "The rate, or its peak.", above_low=True)
    momentum: float = setting(0.9, "optimizer", "Momentum, or Adam's beta 1.", high=1, below_high=True)
    beta2: float = setting(0.999, "optimizer", "Adam's beta 2.", high=1, below_high=True)
    weight_decay: float = setting(0.0, "optimizer", "L2 penalty; decoupled for adamw.")
    locality: float = setting(0.0, "optimizer", "Decay of first-layer weights far from their unit's place.")

    schedule: str = setting(
        "constant",
        "schedule",
        "step and cosine change the rate each epoch; linear warms up, then falls to zero, each step.",
        choices=("constant", "step", "cosine", "linear"),
    )
    step_size: int = setting(10, "schedule", "Epochs between the step schedule's cuts.", low=1)
    step_factor: float = setting(0.1, "schedule", "What each cut multiplies by.", above_low=True, high=1)
    cosine_period: int = setting(0, "schedule", "Epochs for the cosine to reach zero; 0 is the whole run.")
    warmup: float = setting(0.05, "schedule", "Share of a linear run that warms up.", high=1)

    epochs: int = setting(5, "run", "Passes over the training rows.", low=1, high=1_000_000)
    batch_size: int = setting(64, "run", "Rows in a batch; 0 is the full batch.")
    accumulate: int = setting(1, "run", "Batches whose gradients make one update.", low=1)
    focus: float = setting(
        0.0, "run", "Share of an epoch that is drawn by how hard each row is.", high=1, below_high=True
    )
    train_rows: int = setting(0, "run", "Train on only the first rows; 0 is all.")
    validation: float = setting(0.0, "run", "Rows held out and scored each epoch: a share, or a count.")
    patience: int = setting(0, "run", "Stop after this many epochs with no better validation; 0 is never.")
    seed: int = setting(0, "run", "Fixes the initial weights and every random choice.", high=2**32 - 1)

    def __post_init__(self) -> None:
        for name, declared in SETTINGS.items():
            object.__setattr__(self, name, declared.parse(getattr(self, name)))
        if not (isinstance(self.name, str) and isinstance(self.about, str)):
            raise DigitnetError("A recipe's name and description must be text.")
        if self.batchnorm and self.hidden and self.batch_size == 1:
            raise DigitnetError("BatchNorm needs at least two rows in a batch. Raise batch_size.")

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed. Values may be text, as typed after a flag."""
        for name in changes.keys() - SETTINGS.keys() - {"name", "about"}:
            import difflib

            close = difflib.get_close_matches({"lr": "learning_rate"}.get(name, name), SETTINGS, n=1)
            hint = f"Did you mean {close[0]}?" if close else "`digitnet recipes basic` lists them."
            raise DigitnetError(f"There is no setting called {name!r}. {hint}")
        return dataclasses.replace(self, **changes)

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


SETTINGS = {
    field.name: Setting(field.name, field.default, **field.metadata)
    for field in dataclasses.fields(Recipe)
    if field.metadata
}
