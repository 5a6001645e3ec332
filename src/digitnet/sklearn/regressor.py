"""The regressor."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import check_array

from digitnet.arrays import Array
from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.network.input_format import dense
from digitnet.sklearn.base import DenseEstimator


class DenseRegressor(RegressorMixin, DenseEstimator):  # type: ignore[misc]
    """A fully connected network, trained with squared error on one or several targets.

    Its parameters and attributes are those of `DenseClassifier`, without the ones about classes.
    `rescale` also standardises each target, and the curves show the mean squared error in those units.
    Predictions, `coefs_` and `intercepts_` are in the targets' own units. `validation_scores_` are R².
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A sample of weight 2 counts in its batch as two samples would."""
        return self._fit_targets(X, y, sample_weight, partial=False)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One more epoch, on these samples."""
        return self._fit_targets(X, y, sample_weight, partial=True)

    def predict(self, X: Any) -> Array:
        """(n,) for one target, and (n, targets) for several."""
        outputs, scaling = self._outputs(X), self._model.trained.targets
        assert scaling
        return scaling.predictions(outputs).astype(self._dtype, copy=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _fit_targets(self, X: Any, y: Any, sample_weight: Any, partial: bool) -> Self:
        goes_on = (partial or self.warm_start) and self.__sklearn_is_fitted__()
        titles = list(getattr(y, "columns", [getattr(y, "name", None)]))
        X, y = self._validated(X, y, goes_on, multi_output=True)
        y = check_array(dense(y).reshape(X.shape[0], -1), dtype=np.float64, input_name="y")
        count = y.shape[1]
        if len({title for title in titles if isinstance(title, str)}) != count:
            titles = ["y"] if count == 1 else [f"y{number}" for number in range(count)]
        names = self._model.classes if goes_on else tuple(titles)
        if len(names) != count:
            raise DigitnetError(
                msg("y must have {before} targets, as before; it has {now}.", before=len(names), now=count)
            )
        if set(titles) == set(names):  # a later table's columns are matched by name
            y = y[:, [titles.index(name) for name in names]]
        self._train(X, y, names, self._weights(len(y), sample_weight), goes_on=goes_on, partial=partial)
        return self
