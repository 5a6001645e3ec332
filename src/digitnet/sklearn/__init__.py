"""digitnet's networks as scikit-learn estimators, for any numeric features."""

from digitnet.errors import require

require("sklearn", "sklearn", "digitnet.sklearn")

from digitnet.sklearn.classifier import DenseClassifier  # noqa: E402
from digitnet.sklearn.regressor import DenseRegressor  # noqa: E402

__all__ = ["DenseClassifier", "DenseRegressor"]
