"""One record for each activation, loss and optimiser.

Flags, forms, reports, import and the PyTorch engine follow from these records. The arithmetic of each is
in `mathematics.py`, and once more in a CPU kernel. Each means what it does in PyTorch, with its defaults.
"""

from dataclasses import dataclass, field
from typing import Literal

from digitnet.language import msg

BATCHNORM_EPSILON = 1e-5
BATCHNORM_MOMENTUM = 0.1
LEAKY_SLOPE = 0.01


@dataclass(frozen=True)
class Activation:
    title: str
    formula: str  # LaTeX: the output, from z
    torch: str  # its class in torch.nn
    keras: str
    onnx: str  # its operator, if it has one
    # A unit is dead if no sample turns it on, and saturated on a flat end of an S-curve.
    inactive: Literal["dead", "saturated", ""] = "dead"
    limits: tuple[float, float] | None = None  # of an S-curve's output
    kinked: bool = False  # its slope jumps at z = 0


ACTIVATIONS = {
    "relu": Activation("ReLU", r"\max(0, z)", "ReLU", "relu", "Relu", kinked=True),
    "leaky_relu": Activation(
        "LeakyReLU", rf"\max({LEAKY_SLOPE} z, z)", "LeakyReLU", "leaky_relu", "LeakyRelu", kinked=True
    ),
    "elu": Activation("ELU", r"\max(0, z) + \min(0, e^{z} - 1)", "ELU", "elu", "Elu"),
    "gelu": Activation("GELU", r"z \, \Phi(z)", "GELU", "gelu", "Gelu"),
    "silu": Activation("SiLU", r"\frac{z}{1 + e^{-z}}", "SiLU", "silu", "Swish"),
    "sigmoid": Activation(
        "sigmoid", r"\frac{1}{1 + e^{-z}}", "Sigmoid", "sigmoid", "Sigmoid", "saturated", (0, 1)
    ),
    "tanh": Activation(
        "tanh", r"\frac{e^{z} - e^{-z}}{e^{z} + e^{-z}}", "Tanh", "tanh", "Tanh", "saturated", (-1, 1)
    ),
    "none": Activation(msg("no activation"), "z", "Identity", "linear", "Identity", inactive=""),
}


@dataclass(frozen=True)
class Loss:
    title: str
    formula: str  # LaTeX: one sample's loss, from its K outputs z and targets y
    torch: str  # its function in torch.nn.functional


LOSSES = {
    "cross-entropy": Loss(
        msg("cross-entropy"), r"-\sum_k y_k \log \frac{e^{z_k}}{\sum_j e^{z_j}}", "cross_entropy"
    ),
    "mse": Loss(msg("mean squared error"), r"\frac{1}{K} \sum_k (z_k - y_k)^2", "mse_loss"),
}


@dataclass(frozen=True)
class Optimizer:
    title: str
    formula: tuple[str, ...]  # LaTeX lines: update t of a parameter θ, from its gradient g at the rate η
    torch: str  # its class in torch.optim
    # That class's arguments besides lr and weight_decay: each is a setting's name, several, or a constant.
    arguments: dict[str, str | tuple[str, ...] | bool] = field(default_factory=dict)
    # What it keeps for each parameter: "first" is m and "second" is v, each with PyTorch's name for it.
    moments: dict[str, str] = field(default_factory=dict)
    epsilon: float = 0.0
    decoupled: bool = False  # weight decay shrinks θ itself, and is not added to g

    @property
    def settings(self) -> tuple[str, ...]:
        """Those that it reads, of the settings that not every optimiser has."""
        named = [value for value in self.arguments.values() if not isinstance(value, bool)]
        return tuple(name for value in named for name in ((value,) if isinstance(value, str) else value))


_VELOCITY = r"m \leftarrow \mu m + g"
_SCALED_STEP = r"\theta \leftarrow \theta - \eta \frac{g}{\sqrt{v} + \epsilon}"
_ADAM = (
    r"m \leftarrow \beta_1 m + (1 - \beta_1) g",
    r"v \leftarrow \beta_2 v + (1 - \beta_2) g^2",
    r"\theta \leftarrow \theta - \eta \frac{m / (1 - \beta_1^t)}{\sqrt{v / (1 - \beta_2^t)} + \epsilon}",
)

OPTIMIZERS = {
    "sgd": Optimizer("SGD", (r"\theta \leftarrow \theta - \eta g",), "SGD"),
    "momentum": Optimizer(
        msg("SGD with momentum"),
        (_VELOCITY, r"\theta \leftarrow \theta - \eta m"),
        "SGD",
        arguments={"momentum": "momentum"},
        moments={"first": "momentum_buffer"},
    ),
    "nesterov": Optimizer(
        msg("SGD with Nesterov momentum"),
        (_VELOCITY, r"\theta \leftarrow \theta - \eta (g + \mu m)"),
        "SGD",
        arguments={"momentum": "momentum", "nesterov": True},
        moments={"first": "momentum_buffer"},
    ),
    "adagrad": Optimizer(
        "Adagrad",
        (r"v \leftarrow v + g^2", _SCALED_STEP),
        "Adagrad",
        moments={"second": "sum"},
        epsilon=1e-10,
    ),
    "rmsprop": Optimizer(
        "RMSprop",
        (r"v \leftarrow \alpha v + (1 - \alpha) g^2", _SCALED_STEP),
        "RMSprop",
        arguments={"alpha": "rmsprop_alpha"},
        moments={"second": "square_avg"},
        epsilon=1e-8,
    ),
    "adam": Optimizer(
        "Adam",
        _ADAM,
        "Adam",
        arguments={"betas": ("momentum", "beta2")},
        moments={"first": "exp_avg", "second": "exp_avg_sq"},
        epsilon=1e-8,
    ),
    "adamw": Optimizer(
        "AdamW",
        (r"\theta \leftarrow (1 - \eta \lambda) \theta", *_ADAM),
        "AdamW",
        arguments={"betas": ("momentum", "beta2")},
        moments={"first": "exp_avg", "second": "exp_avg_sq"},
        epsilon=1e-8,
        decoupled=True,
    ),
}
