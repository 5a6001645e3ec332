"""scikit-learn's MLPClassifier on float32, with its input checks off."""

import numpy as np
import sklearn
from sklearn.neural_network import MLPClassifier, MLPRegressor

from benchmarks.peers import UnsupportedError, scaled
from digitnet.data.dataset import Dataset
from digitnet.recipe import Recipe


class Trainer:
    def __init__(self, recipe: Recipe, data: Dataset, device: str) -> None:
        lacking = recipe.activation in ("leaky_relu", "elu", "silu") or recipe.optimizer in (
            "adagrad",
            "rmsprop",
        )
        if lacking or recipe.batchnorm or recipe.dropout or device != "cpu":
            raise UnsupportedError
        sklearn.set_config(assume_finite=True)
        (self.images, self.targets), self.test = (
            scaled(data.train, recipe, recipe.train_rows),
            scaled(data.test, recipe),
        )
        self.options = {"classes": np.arange(len(data.classes))}
        if recipe.loss == "mse":  # squared error on one-hot labels is its regressor
            self.targets, self.options = np.eye(len(data.classes), dtype=np.float32)[self.targets], {}
        self.model = (MLPRegressor if recipe.loss == "mse" else MLPClassifier)(
            hidden_layer_sizes=recipe.hidden,
            activation={"sigmoid": "logistic", "none": "identity"}.get(recipe.activation, recipe.activation),
            solver="adam" if recipe.optimizer == "adam" else "sgd",
            alpha=0,
            batch_size=recipe.batch_size or len(self.images),
            learning_rate_init=recipe.learning_rate,
            momentum=recipe.momentum * (recipe.optimizer != "sgd"),
            nesterovs_momentum=recipe.optimizer == "nesterov",
            shuffle=recipe.batch_size > 0,
            random_state=np.random.RandomState(recipe.seed),
        )

    def epoch(self) -> None:
        self.model.partial_fit(self.images, self.targets, **self.options)

    def accuracy(self) -> float:
        images, labels = self.test
        answers = self.model.predict(images)
        return float(np.mean((answers.argmax(axis=1) if answers.ndim == 2 else answers) == labels))
