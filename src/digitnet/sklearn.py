"""digitnet's networks as a scikit-learn classifier, for any numeric features."""

import dataclasses
import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from digitnet.api.model import Model
from digitnet.api.train import train
from digitnet.arrays import Floats, Labels, Rows, chunks
from digitnet.data.convert.features import choose_feature_format
from digitnet.data.dataset import Dataset, Split
from digitnet.data.limits import check_count
from digitnet.engines.predictor import Predictor
from digitnet.errors import DigitnetError, require
from digitnet.network.input_format import FeatureFormat, dense
from digitnet.network.learnt import Learnt, digests_of
from digitnet.recipe import SETTINGS, Recipe

require("sklearn", "sklearn", "DenseClassifier")

from scipy.sparse import issparse  # noqa: E402
from scipy.special import log_softmax  # noqa: E402
from sklearn.base import BaseEstimator, ClassifierMixin  # noqa: E402
from sklearn.utils import check_array, check_random_state, compute_sample_weight  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

_INPUT = {"accept_sparse": "csr", "dtype": [np.float64, np.float32, np.uint8]}
_MOST_DENSE_VALUES = 2_000_000_000  # training holds a sparse matrix as dense float32
_UPDATES, _FEWEST_EPOCHS, _MOST_EPOCHS = 2000, 20, 300  # where `epochs` is left open


class DenseClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A fully connected network, trained with cross-entropy.

    Parameters
    ----------
    hidden, activation, batchnorm, dropout, label_smoothing, optimizer, learning_rate, momentum, beta2, \
weight_decay, schedule, batch_size, validation, patience
        The settings of a recipe: `digitnet recipes basic` explains each.
    epochs : int or None
        None is as many as make 2,000 updates, from 20 to 300.
    class_weight : "balanced", dict or None
        Weighs each class's rows in the loss.
    rescale : bool
        Bring the features to a common scale, so that no scaler is needed before this estimator.
    device, engine : str
        As for `digitnet.train`: "cuda" trains on a GPU.
    random_state : int, RandomState or None
    verbose : bool

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_
        As usual.
    n_iter_ : int
        The epochs that were run.
    loss_curve_, validation_loss_curve_, validation_scores_ : list of float
        One value an epoch. The last two are empty unless `validation` or `patience` is set.
    """

    def __init__(
        self,
        hidden: Sequence[int] = (128,),
        *,
        activation: str = "relu",
        batchnorm: bool = False,
        dropout: float = 0.0,
        label_smoothing: float = 0.0,
        optimizer: str = "adam",
        learning_rate: float = 0.001,
        momentum: float = 0.9,
        beta2: float = 0.999,
        weight_decay: float = 0.0,
        schedule: str = "constant",
        epochs: int | None = None,
        batch_size: int = 200,
        validation: float = 0.0,
        patience: int = 0,
        class_weight: str | Mapping[Any, float] | None = None,
        rescale: bool = True,
        device: str = "auto",
        engine: str = "auto",
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.batchnorm = batchnorm
        self.dropout = dropout
        self.label_smoothing = label_smoothing
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.momentum = momentum
        self.beta2 = beta2
        self.weight_decay = weight_decay
        self.schedule = schedule
        self.epochs = epochs
        self.batch_size = batch_size
        self.validation = validation
        self.patience = patience
        self.class_weight = class_weight
        self.rescale = rescale
        self.device = device
        self.engine = engine
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train afresh. A row of weight 2 counts in its batch as two rows would."""
        X, y = validate_data(self, X, y, ensure_all_finite=False, **_INPUT)  # choosing the format checks that
        check_classification_targets(y)
        classes, positions = np.unique(y, return_inverse=True)
        labels = positions.astype(np.int32)
        recipe, weights = self._recipe(len(y)), self._row_weights(y, sample_weight)
        if weights is not None and not weights.all():
            X, labels, weights = X[weights > 0], labels[weights > 0], weights[weights > 0]
        if _rows_commute(recipe, X):
            X, labels, weights = _merge_copies(X, labels, weights)

        check_count("X", math.prod(X.shape), limit=_MOST_DENSE_VALUES)
        columns = tuple(getattr(self, "feature_names_in_", ()))
        features = choose_feature_format(X, columns, weights=weights, rescale=self.rescale)
        # Scaled here, so that a sparse matrix is made dense only once.
        rows, scaled = (
            Split(features.scaled(X), labels),
            FeatureFormat(features.shape, common_scale=features.common_scale),
        )
        model = train(
            recipe,
            Dataset("features", X.shape[1:], tuple(map(str, classes)), rows, None, scaled),
            engine=self.engine,
            device=self.device,
            row_weights=None if weights is None else (weights / weights.max()).astype(np.float32),
            verbose=self.verbose,
        )
        if model.history.interrupted:
            raise KeyboardInterrupt  # or a grid search would go on, and score half a run as a whole one
        trained = dataclasses.replace(
            model.trained, input_format=features, learnt=Learnt().plus(digests_of(X))
        )
        self.classes_, self._model = classes, Model(trained)
        epochs = model.history.epochs
        scored = [epoch for epoch in epochs if epoch.validation_loss is not None]
        self.n_iter_, self.loss_curve_ = len(epochs), [epoch.loss for epoch in epochs]
        self.validation_loss_curve_ = [epoch.validation_loss for epoch in scored]
        self.validation_scores_ = [epoch.validation_accuracy for epoch in scored]
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        guesses = self._outputs(X).argmax(axis=1)
        labels: NDArray[Any] = self.classes_[guesses]
        return labels

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        outputs = self._outputs(X).astype(np.float64) / self._model.trained.temperature
        logarithms: NDArray[np.float64] = log_softmax(outputs, axis=1)
        return logarithms

    def to_model(self) -> Model:
        """The network as a digitnet model that takes the same features, to save or export."""
        check_is_fitted(self)
        return Model(self._model.trained)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _outputs(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, **_INPUT)
        predictor: Predictor = self._model.predictor
        return np.concatenate([predictor.outputs(dense(X[rows])) for rows in chunks(X, 2**24)])

    def _recipe(self, rows: int) -> Recipe:
        settings = {name: value for name, value in self.get_params().items() if name in SETTINGS}
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        recipe = Recipe("DenseClassifier").replace(**settings | {"epochs": 1, "seed": seed})
        if self.epochs is not None:
            return recipe.replace(epochs=self.epochs)
        enough = math.ceil(_UPDATES / math.ceil(rows / (recipe.batch_size or rows)))
        return recipe.replace(epochs=min(max(enough, _FEWEST_EPOCHS), _MOST_EPOCHS))

    def _row_weights(self, y: NDArray[Any], sample_weight: Any) -> NDArray[np.float64] | None:
        if sample_weight is None and self.class_weight is None:
            return None
        weights = np.ones(len(y))
        if sample_weight is not None:
            weights = check_array(
                sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
            )
            if weights.shape != y.shape:
                raise DigitnetError(f"sample_weight needs the shape {y.shape}; got {weights.shape}.")
        weights = np.asarray(weights * compute_sample_weight(self.class_weight, y), np.float64)
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise DigitnetError("Sample and class weights must be finite, not negative, and not all zero.")
        return weights


def _rows_commute(recipe: Recipe, X: Any) -> bool:
    """Whether the data is one small batch, in which a row's only effect is its term in the loss."""
    rows_matter = recipe.batchnorm or recipe.dropout or recipe.validation or recipe.patience
    return not rows_matter and X.shape[0] <= recipe.batch_size and math.prod(X.shape) <= 100_000


def _merge_copies(
    X: Any, labels: Labels, weights: NDArray[np.float64] | None
) -> tuple[Rows, Labels, NDArray[np.float64]]:
    """Sorted, with copies as weights. In float32, only this makes a weight of 2 exactly equal two copies."""
    table = np.column_stack([X.toarray() if issparse(X) else X, labels])
    table, places = np.unique(table, axis=0, return_inverse=True)
    return (
        table[:, :-1],
        table[:, -1].astype(np.int32),
        np.bincount(places.ravel(), weights).astype(np.float64),
    )
