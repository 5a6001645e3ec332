"""Ready-made experiments. The runs of a lesson differ only in what it is about.

Their titles and explanations are with the page's other texts, in static/text.
"""

from typing import NamedTuple


class Trial(NamedTuple):
    label: str  # names its text
    recipe: str
    settings: dict[str, object]


_SIX_LAYERS = {"hidden": (64,) * 6, "init": "xavier", "optimizer": "sgd", "learning_rate": 0.02, "epochs": 3}
_PLAIN_DESCENT = {"hidden": 128, "optimizer": "sgd", "learning_rate": 0.1}
_FEW_ROWS = {"hidden": (256, 256), "train_rows": 4000, "validation": 0.5, "learning_rate": 5e-4, "epochs": 40}

LESSONS = {
    "activation": [Trial(name, name, {"epochs": 12}) for name in ("linear", "relu", "batchnorm")],
    "vanishing": [Trial(name, "basic", _SIX_LAYERS | {"activation": name}) for name in ("sigmoid", "relu")],
    "loss": [Trial(name, "sigmoid", _PLAIN_DESCENT | {"loss": name}) for name in ("mse", "cross-entropy")],
    "overfitting": [
        Trial("no-dropout", "basic", _FEW_ROWS),
        Trial("dropout", "basic", _FEW_ROWS | {"dropout": 0.6}),
    ],
}
