"""Ready-made experiments. The runs of a lesson differ only in what it is about.

Their titles and explanations are with the page's other texts, in static/text.
"""

from typing import NamedTuple


class Trial(NamedTuple):
    label: str  # names its text
    recipe: str
    settings: dict[str, object]


_SIX_LAYERS = {"hidden": "64,64,64,64,64,64", "init": "xavier", "learning_rate": 0.02, "epochs": 3}
_ONE_SIGMOID_LAYER = {"hidden": "128", "optimizer": "sgd", "learning_rate": 0.1, "epochs": 5}
_FEW_ROWS = {"hidden": "512,512", "train_rows": 4000, "validation": 0.75, "epochs": 60}

LESSONS = {
    "activation": [Trial(name, name, {"epochs": 10}) for name in ("linear", "relu", "batchnorm")],
    "vanishing": [Trial(name, "relu", _SIX_LAYERS | {"activation": name}) for name in ("sigmoid", "relu")],
    "loss": [
        Trial(name, "sigmoid", _ONE_SIGMOID_LAYER | {"loss": name}) for name in ("mse", "cross-entropy")
    ],
    "overfitting": [
        Trial("no-dropout", "basic", _FEW_ROWS),
        Trial("dropout", "basic", _FEW_ROWS | {"dropout": 0.8}),
    ],
}
