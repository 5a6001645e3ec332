"""The user's own PyTorch module, as a model file describes it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple, NoReturn, Self, get_args

from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.network.architecture import Architecture
from digitnet.recipe import SETTINGS

Ending = Literal["raw", "log-softmax", "softmax"]

# They shape digitnet's own layers. A module's recipe has them at their defaults, and they mean nothing.
LAYER_SETTINGS = (
    *(name for name, setting in SETTINGS.items() if setting.group == "network" and name != "members"),
    "locality",
)


class Code(NamedTuple):
    """What the user gives, and no file holds."""

    network: Any  # a module, or a callable that makes one
    loss: Callable[..., Any] | None = None  # (outputs, labels) -> a tensor
    optimizer: Callable[..., Any] | None = None  # parameters -> a torch.optim.Optimizer


@dataclass(frozen=True, kw_only=True)
class OwnArchitecture(Architecture):
    """Known only by what it takes, gives and stores. Asking for its layers raises a clear error."""

    name: str  # of the class or function
    parts: tuple[tuple[str, int], ...]  # a line about each inner module, and its number of parameters
    shapes: dict[str, tuple[int, ...]] = field(hash=False)  # of the state_dict
    sample_shape: tuple[int, ...]  # as the module takes one sample, such as (1, 28, 28)
    ending: Ending
    training_ending: Ending  # some modules apply softmax only in evaluation
    loss: str = ""  # the names of the user's own, which replace the recipe's
    optimizer: str = ""
    # The first network's outputs for fixed inputs. They tell this module from others with the same tensors.
    signature: tuple[float, ...] = field(default=(), compare=False)
    code: Code | None = field(default=None, compare=False, repr=False)

    @property
    def parameters(self) -> int:
        return sum(count for _, count in self.parts)

    @property
    def widths(self) -> NoReturn:
        self.refuse()

    def refuse(self) -> NoReturn:
        raise DigitnetError(
            msg(
                "This needs a network of digitnet's own layers, and {name} is your own PyTorch module. "
                "In Python, model.to_torch() gives the trained module.",
                name=self.name,
            )
        )

    def tensor_shapes(self) -> dict[str, tuple[int, ...]]:
        return self.shapes

    def required_code(self) -> Code:
        if self.code is None:
            raise DigitnetError(
                msg(
                    "This model is your own module {name}, and a model file holds no code. "
                    "Add --network FILE.py:{name}, or in Python, network={name}.",
                    name=self.name,
                )
            )
        return self.code

    def to_json(self) -> dict[str, Any]:
        left_out = ("code", *LAYER_SETTINGS)
        return {part.name: getattr(self, part.name) for part in fields(self) if part.name not in left_out}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        if not {stored["ending"], stored["training_ending"]} <= set(get_args(Ending)):
            raise ValueError("its ending is unknown")
        if math.prod(stored["sample_shape"]) != stored["inputs"] or min(stored["sample_shape"]) < 1:
            raise ValueError("its sample shape is impossible")
        return cls(
            stored["inputs"],
            (),
            stored["outputs"],
            name=str(stored["name"]),
            parts=tuple((str(line), int(count)) for line, count in stored["parts"]),
            shapes={name: tuple(shape) for name, shape in stored["shapes"].items()},
            sample_shape=tuple(map(int, stored["sample_shape"])),
            ending=stored["ending"],
            training_ending=stored["training_ending"],
            loss=str(stored["loss"]),
            optimizer=str(stored["optimizer"]),
            signature=tuple(map(float, stored["signature"])),
        )
