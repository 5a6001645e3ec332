"""What the classifier and the regressor share: scaling, the run, and going on from an earlier one."""

import dataclasses
import math
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from digitnet.api.model import Model
from digitnet.api.narrator import Narrator
from digitnet.arrays import Array, Floats, chunks, spread_positions
from digitnet.data.convert.features import choose_feature_format
from digitnet.data.dataset import Dataset, Split
from digitnet.data.limits import check_count
from digitnet.engines.choice import choose_for_run
from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.network.input_format import FeatureFormat, dense
from digitnet.network.learnt import Learnt, digests_of
from digitnet.network.targets import TargetScaling
from digitnet.recipe import SETTINGS, Recipe
from digitnet.sklearn.coefficients import plain_layers
from digitnet.training.loop import Progress, Training
from digitnet.training.observer import Observer

_INPUT = {"accept_sparse": "csr", "dtype": [np.float64, np.float32, np.uint8]}
_MOST_DENSE_VALUES = 2_000_000_000  # training holds a sparse matrix as dense float32
_UPDATES, _FEWEST_EPOCHS, _MOST_EPOCHS = 2000, 20, 300  # where `epochs` is left open
_MOST_VALUES_TO_SORT = 100_000
_PREDICTED_VALUES = 2**24  # at a time, so that a sparse matrix is never dense as a whole
_ENOUGH_TO_SCALE = 100  # different samples
_FARTHEST_IN_FLOAT32 = 100  # a column's centre, in deviations from 0


class _Scaling(NamedTuple):
    features: FeatureFormat
    targets: TargetScaling | None
    few_samples: Array | None = None  # of X beside y, while partial_fit has seen too few to scale by


@dataclasses.dataclass(eq=False, repr=False)  # it writes the plain __init__ that scikit-learn asks for
class DenseEstimator(BaseEstimator):  # type: ignore[misc]
    hidden: Sequence[int] = (128,)
    _: dataclasses.KW_ONLY
    activation: str | Sequence[str] = "relu"
    batchnorm: bool = False
    dropout: float = 0.0
    optimizer: str = "adam"
    learning_rate: float = 0.001
    momentum: float = 0.9
    beta2: float = 0.999
    weight_decay: float = 0.0
    l1: float = 0.0
    schedule: str = "constant"
    epochs: int | None = None
    batch_size: int = 200
    validation: float = 0.0
    patience: int = 0
    rescale: bool = True
    warm_start: bool = False
    device: str = "auto"
    engine: str = "auto"
    random_state: int | np.random.RandomState | None = None
    verbose: bool = False

    @property
    def coefs_(self) -> list[Array]:
        return [weights for weights, _ in self._layers()]

    @property
    def intercepts_(self) -> list[Array]:
        return [biases for _, biases in self._layers()]

    def to_model(self) -> Model:
        """The network as a digitnet model that takes the same features, to save or export."""
        check_is_fitted(self)
        return Model(self._model.trained)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _validated(self, X: Any, y: Any, goes_on: bool, **checks: bool) -> tuple[Any, Array]:
        if not goes_on:  # should this fit fail, the old network must not answer for the new columns
            self.__dict__.pop("_model", None)
        # In a first call, choosing the scaling finds NaN and names its column.
        X, y = validate_data(self, X, y, reset=not goes_on, ensure_all_finite=goes_on, **_INPUT, **checks)
        return X, y

    def _train(
        self, X: Any, y: Array, names: tuple[str, ...], weights: Array | None, *, goes_on: bool, partial: bool
    ) -> None:
        """`y` is labels, or (n, targets). `names` are those of the outputs."""
        recipe, given_type = self._recipe(y, goes_on, partial), X.dtype
        if weights is not None and not weights.all():
            X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
        if _rows_commute(recipe, X):
            X, y, weights = _merge_copies(X, y, weights)
        check_count("X", math.prod(X.shape), limit=_MOST_DENSE_VALUES)
        features, targets, _ = scaling = self._scaling_for(X, y, weights, goes_on, partial)
        recipe = recipe.replace(scale=features.common_scale)
        # Scaled here, so that a sparse matrix is made dense only once.
        labels: Array = targets.scaled(y) if targets else y
        rows = Split(features.scaled(X), labels)
        scaled = FeatureFormat(features.shape, common_scale=features.common_scale)
        dataset = Dataset("features", features.shape, names, rows, None, scaled)

        earlier = self._model.trained if goes_on else None
        observer = Narrator() if self.verbose else Observer()
        choice = choose_for_run(self.engine, self.device, recipe, dataset)
        if choice.note:
            observer.note(choice.note)
        training = Training(
            recipe,
            dataset,
            choice,
            observer,
            start=earlier.members if earlier else (),
            row_weights=None if weights is None else (weights / weights.max()).astype(np.float32),
            earlier=self._progress if earlier else None,
            learnt=(earlier.learnt if earlier else Learnt()).plus(digests_of(X)),
            sample_layers=False,
        )
        trained = dataclasses.replace(training.run(), input_format=features, targets=targets)
        if trained.history.interrupted:
            raise KeyboardInterrupt  # or a grid search would go on, and score half a run as a whole one
        self._model: Model = Model(trained)
        self._progress: Progress = training.progress()
        self._scaling: _Scaling = scaling
        self._dtype = _result_type(given_type, scaling)

        epochs = trained.history.epochs
        scored = [epoch for epoch in epochs if epoch.validation_loss is not None]
        if not goes_on:
            self.loss_curve_: list[float] = []
            self.validation_loss_curve_: list[float | None] = []
            self.validation_scores_: list[float | None] = []
        self.n_iter_ = len(epochs)
        self.loss_curve_ += [epoch.loss for epoch in epochs]
        self.validation_loss_curve_ += [epoch.validation_loss for epoch in scored]
        self.validation_scores_ += [epoch.validation_accuracy for epoch in scored]

    def _scaling_for(self, X: Any, y: Array, weights: Array | None, goes_on: bool, partial: bool) -> _Scaling:
        """It is decided once. But a stream may begin with one sample, so that waits for enough of them."""
        few = self._scaling.few_samples if goes_on else None
        if goes_on and few is None:
            return self._scaling
        if few is not None or (partial and len(y) < _ENOUGH_TO_SCALE):
            new = spread_positions(len(y), _ENOUGH_TO_SCALE)
            table = np.column_stack([dense(X[new]), y[new]])
            table = np.unique(table if few is None else np.concatenate([few, table]), axis=0)
            if few is not None:
                if len(table) == len(few):
                    return self._scaling
                (X, y), weights = _columns_apart(table, X, y), None
            few = table if len(table) < _ENOUGH_TO_SCALE else None
        columns = tuple(getattr(self, "feature_names_in_", ()))
        features = choose_feature_format(X, columns, weights=weights, rescale=self.rescale)
        targets = TargetScaling.of(y, weights, rescale=self.rescale) if y.ndim == 2 else None
        return _Scaling(features, targets, few)

    def _outputs(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, **_INPUT)
        parts = (dense(X[rows]) for rows in chunks(X, _PREDICTED_VALUES))
        return np.concatenate([self._model.predictor.outputs(part) for part in parts])

    def _layers(self) -> list[tuple[Array, Array]]:
        check_is_fitted(self)
        return plain_layers(self._model.trained, self._dtype)

    def _recipe(self, y: Array, goes_on: bool, partial: bool) -> Recipe:
        settings = {name: value for name, value in vars(self).items() if name in SETTINGS}
        seed = self.random_state
        if goes_on and self._model.recipe:  # so that the validation samples stay the same
            seed = self._model.recipe.seed
        elif not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        settings |= {"seed": seed, "loss": "mse" if y.ndim == 2 else "cross-entropy"}
        if partial:
            settings |= {"epochs": 1, "schedule": "constant"}
        elif self.epochs is None:
            batch_size = SETTINGS["batch_size"].parse(self.batch_size) or len(y)
            enough = math.ceil(_UPDATES / math.ceil(len(y) / batch_size))
            settings["epochs"] = min(max(enough, _FEWEST_EPOCHS), _MOST_EPOCHS)
        recipe = Recipe(type(self).__name__, **settings)
        if partial and (recipe.validation or recipe.patience):
            raise DigitnetError(msg("partial_fit holds no samples out. Set validation and patience to 0."))
        return recipe

    @staticmethod
    def _weights(count: int, sample_weight: Any, by_class: Array | None = None) -> Array | None:
        if sample_weight is None and by_class is None:
            return None
        weights = np.ones(count)
        if sample_weight is not None:
            weights = check_array(
                sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
            )
            if weights.shape != (count,):
                raise DigitnetError(
                    msg(
                        "sample_weight needs the shape {wanted}; got {found}.",
                        wanted=(count,),
                        found=weights.shape,
                    )
                )
        if by_class is not None:
            weights = weights * by_class
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise DigitnetError(
                msg("Sample and class weights must be finite, not negative, and not all zero.")
            )
        return weights


def _result_type(given: np.dtype[Any], scaling: _Scaling) -> type:
    """float32 for float32, as in scikit-learn, unless it would round away a timestamp's differences."""
    parts: list[FeatureFormat | TargetScaling] = [scaling.features, *filter(None, [scaling.targets])]
    pairs = [pair for part in parts for pair in zip(part.centres, part.scales, strict=True)]
    is_near = all(abs(centre) < _FARTHEST_IN_FLOAT32 * scale for centre, scale in pairs)
    return np.float32 if given == np.float32 and is_near else np.float64


def _rows_commute(recipe: Recipe, X: Any) -> bool:
    """Whether the data is one small batch, in which a row's only effect is its term in the loss."""
    rows_matter = recipe.batchnorm or recipe.dropout or recipe.validation or recipe.patience
    return not rows_matter and X.shape[0] <= recipe.batch_size and math.prod(X.shape) <= _MOST_VALUES_TO_SORT


def _merge_copies(X: Any, y: Array, weights: Array | None) -> tuple[Array, Array, Array]:
    """Sorted, with copies as weights. In float32, only this makes a weight of 2 exactly equal two copies."""
    table, places = np.unique(np.column_stack([dense(X), y]), axis=0, return_inverse=True)
    return *_columns_apart(table, X, y), np.bincount(places.ravel(), weights).astype(np.float64)


def _columns_apart(table: Array, X: Any, y: Array) -> tuple[Array, Array]:
    """A table of X beside y, as two arrays like those."""
    features, rest = np.split(table, [X.shape[1]], axis=1)
    return features, rest.reshape(-1, *y.shape[1:]).astype(y.dtype)
