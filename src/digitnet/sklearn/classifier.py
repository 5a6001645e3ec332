"""The classifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets, unique_labels

from digitnet.arrays import Array, Labels
from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.sklearn.base import DenseEstimator


@dataclass(eq=False, repr=False, kw_only=True)
class DenseClassifier(ClassifierMixin, DenseEstimator):  # type: ignore[misc]
    """A fully connected network, trained with cross-entropy.

    Parameters
    ----------
    hidden, activation, batchnorm, dropout, label_smoothing, optimizer, learning_rate, momentum, beta2, \
weight_decay, l1, schedule, batch_size, validation, patience
        The settings of a recipe: `digitnet recipes basic` explains each.
    epochs : int or None
        None is as many as make 2,000 updates, from 20 to 300.
    class_weight : "balanced", dict or None
        Weighs each class's samples in the loss.
    rescale : bool
        Bring the features to a common scale, so that no scaler is needed before this estimator.
    warm_start : bool
        `fit` goes on from the last call's weights.
    device, engine : str
        As for `digitnet.train`: "cuda" trains on a GPU.
    random_state : int, RandomState or None
    verbose : bool

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_
        As usual.
    coefs_, intercepts_ : list of arrays
        As in `MLPClassifier`, for the features as they were given. They are read-only.
    n_iter_ : int
        The epochs of the last call.
    loss_curve_, validation_loss_curve_, validation_scores_ : list of float
        One value an epoch. The last two are empty unless `validation` or `patience` is set.
    """

    label_smoothing: float = 0.0
    class_weight: str | Mapping[Any, float] | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A sample of weight 2 counts in its batch as two samples would."""
        goes_on = self.warm_start and self.__sklearn_is_fitted__()
        X, y = self._validated(X, y, goes_on)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if goes_on and not np.array_equal(classes, self.classes_):
            raise DigitnetError(
                msg(
                    "warm_start can only be used where `y` has the same classes as in the previous call to "
                    "fit. Previously got {before}, `y` has {now}.",
                    before=self.classes_,
                    now=classes,
                )
            )
        return self._fit_labels(X, classes, labels.astype(np.int32), sample_weight, goes_on, partial=False)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One more epoch, on these samples. The first call needs all the `classes` that will ever come."""
        goes_on = self.__sklearn_is_fitted__()
        if classes is None and not goes_on:
            raise DigitnetError(msg("classes must be passed on the first call to partial_fit."))
        if isinstance(self.class_weight, str):
            raise DigitnetError(
                msg("partial_fit sees only a part of the data, so class_weight must be a dict.")
            )
        X, y = self._validated(X, y, goes_on)
        check_classification_targets(y)
        known = self.classes_ if goes_on else unique_labels(classes)
        if classes is not None and not np.array_equal(unique_labels(classes), known):
            raise DigitnetError(msg("classes must stay {before}; got {now}.", before=known, now=classes))
        if not (is_known := np.isin(y, known)).all():
            raise DigitnetError(
                msg(
                    "y has {labels}, which classes {classes} lacks.",
                    labels=np.unique(y[~is_known]),
                    classes=known,
                )
            )
        labels = np.searchsorted(known, y).astype(np.int32)
        return self._fit_labels(X, known, labels, sample_weight, goes_on, partial=True)

    def predict(self, X: Any) -> Array:
        guesses = self._outputs(X).argmax(axis=1)
        labels: Array = self.classes_[guesses]
        return labels

    def predict_proba(self, X: Any) -> Array:
        return np.asarray(np.exp(self.predict_log_proba(X)))

    def predict_log_proba(self, X: Any) -> Array:
        outputs = self._outputs(X).astype(np.float64) / self._model.trained.temperature
        logarithms: Array = log_softmax(outputs, axis=1)
        return logarithms

    def _fit_labels(
        self, X: Any, classes: Array, labels: Labels, sample_weight: Any, goes_on: bool, partial: bool
    ) -> Self:
        by_class = None
        if self.class_weight is not None:
            by_class = compute_class_weight(self.class_weight, classes=classes, y=classes[labels])[labels]
        weights = self._weights(len(labels), sample_weight, by_class)
        self._train(X, labels, tuple(map(str, classes)), weights, goes_on=goes_on, partial=partial)
        self.classes_: Array = classes
        return self
