"""What happened during training, as kept in the model file."""

from dataclasses import dataclass, field
from typing import Any, Self


@dataclass(frozen=True)
class Epoch:
    """Loss and accuracy are means over the epoch's rows, as each was met in training."""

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
    inactive_shares: list[float]  # dead (ReLU) or saturated (sigmoid, tanh) units, for each hidden layer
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

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        kinds = {"epochs": Epoch, "steps": Step, "layers": LayerSample}
        lists = {name: [kind(**entry) for entry in fields[name]] for name, kind in kinds.items()}
        return cls(**fields | lists)
