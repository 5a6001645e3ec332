"""Ready-made experiments. The runs of a lesson differ only in what it is about."""

from typing import NamedTuple

from digitnet.language import msg


class Trial(NamedTuple):
    label: str
    recipe: str
    settings: dict[str, object]


class Lesson(NamedTuple):
    title: str
    question: str
    note: str
    trials: list[Trial]


_NARROW = {"hidden": (64, 32), "epochs": 12}
_SIX_LAYERS = {"hidden": (64,) * 6, "init": "xavier", "optimizer": "sgd", "learning_rate": 0.02, "epochs": 3}
_PLAIN_DESCENT = {"hidden": 128, "optimizer": "sgd", "learning_rate": 0.1}
_FEW_SAMPLES = {
    "hidden": (256, 256),
    "train_rows": 4000,
    "validation": 0.5,
    "learning_rate": 5e-4,
    "epochs": 40,
}

LESSONS = {
    "activation": Lesson(
        msg("Activations"),
        msg("None, ReLU, or BatchNorm too?"),
        msg(
            "With no activation, three layers multiply out to one matrix, and accuracy stops rising. "
            "ReLU makes the same layers nonlinear, so they go on learning. "
            "BatchNorm keeps each layer's sums at a good scale, so it learns much faster."
        ),
        [
            Trial(msg("No activation"), "linear", _NARROW),
            Trial("ReLU", "relu", _NARROW),
            Trial("BatchNorm + ReLU", "batchnorm", _NARROW),
        ],
    ),
    "vanishing": Lesson(
        msg("Vanishing gradients"),
        msg("Why won't deep sigmoids learn?"),
        msg(
            "Look at the gradient sizes. A sigmoid's slope is at most 0.25, so the gradient shrinks at "
            "each of six layers on its way back, and the network goes on guessing. "
            "An active ReLU's slope is 1, so the same network learns."
        ),
        [
            Trial("Sigmoid", "basic", _SIX_LAYERS | {"activation": "sigmoid"}),
            Trial("ReLU", "basic", _SIX_LAYERS | {"activation": "relu"}),
        ],
    ),
    "loss": Lesson(
        msg("Loss functions"),
        msg("Squared error or cross-entropy?"),
        msg(
            "The same network and learning rate, with two losses. Cross-entropy punishes wrong answers "
            "more, so its gradients are larger and accuracy rises sooner. "
            "The two losses have different scales: compare accuracy, not loss."
        ),
        [
            Trial(msg("Squared error"), "sigmoid", _PLAIN_DESCENT | {"loss": "mse"}),
            Trial(msg("Cross-entropy"), "sigmoid", _PLAIN_DESCENT | {"loss": "cross-entropy"}),
        ],
    ),
    "overfitting": Lesson(
        msg("Overfitting"),
        msg("What does dropout change?"),
        msg(
            "A large network memorises a few images: its training loss (dashed) falls, while its "
            "validation loss (solid) turns and rises. Dropout switches off random neurons, so memorising "
            "is harder and the validation loss stays lower."
        ),
        [
            Trial(msg("No dropout"), "basic", _FEW_SAMPLES),
            Trial(msg("With dropout"), "basic", _FEW_SAMPLES | {"dropout": 0.6}),
        ],
    ),
}
