"""What happened during training, as kept in the model file."""

from collections.abc import Iterable
from dataclasses import dataclass, field, is_dataclass
from typing import Any, Self, get_args, get_origin


@dataclass(frozen=True)
class Epoch:
    """Loss and accuracy are means over the epoch's samples, as each was met in training.

    In regression, R² takes the place of accuracy.
    """

    number: int  # from 1
    step: int  # updates so far
    loss: float
    accuracy: float
    learning_rate: float  # at its first step
    seconds: float
    validation_loss: float | None = None
    validation_accuracy: float | None = None
    member: int = 0


@dataclass(frozen=True)
class Step:
    """One update of the weights."""

    step: int  # from 1
    loss: float
    learning_rate: float
    member: int = 0


@dataclass(frozen=True)
class LayerSample:
    """The state of the layers after one update."""

    step: int
    gradient_sizes: list[float]  # root mean square of the weights' gradient, for every layer
    inactive_fractions: list[float]  # dead or saturated units, for each hidden layer
    member: int = 0


@dataclass
class History:
    epochs: list[Epoch] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)  # the first, and every hundredth
    layers: list[LayerSample] = field(default_factory=list)
    engine: str = ""
    device: str = ""
    data: str = ""  # the data set's name, without its folder
    test_accuracy: float | None = None
    test_loss: float | None = None
    interrupted: bool = False
    test_count: int = 0
    test_on_training_data: bool = False  # nearly all of the test split was in the training data too

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        for sample in fields["layers"]:
            if "inactive_shares" in sample:  # its name in format 1
                sample["inactive_fractions"] = sample.pop("inactive_shares")
        kinds = {"epochs": Epoch, "steps": Step, "layers": LayerSample}
        lists: dict[str, Any] = {
            name: [kind(**entry) for entry in fields[name]] for name, kind in kinds.items()
        }
        history = cls(**fields | lists)
        _check_type("history", history, cls)
        return history


def best_epoch(epochs: Iterable[Epoch]) -> Epoch:
    """On the validation set. Early stopping keeps its weights."""
    return max(epochs, key=lambda epoch: (epoch.validation_accuracy or 0, -(epoch.validation_loss or 0)))


def _check_type(name: str, value: Any, kind: Any) -> None:
    """A file's JSON may hold anything; what draws the history trusts its annotations."""
    if not isinstance(value, list if get_origin(kind) is list else kind):
        raise TypeError(f"{name} cannot be {value!r:.40}")
    if isinstance(value, list):
        for item in value:
            _check_type(name, item, *get_args(kind))
    elif is_dataclass(value):
        for part, annotation in kind.__annotations__.items():
            _check_type(part, getattr(value, part), annotation)
