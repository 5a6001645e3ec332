"""scikit-learn's tests of its own networks, run from the installed package on ours."""

import inspect
import itertools

import numpy as np
import pytest
from sklearn.neural_network.tests import test_mlp as theirs

from digitnet.sklearn import DenseClassifier, DenseRegressor

# The others need what ours lack (L-BFGS itself, tol, shuffle=False, multi-label targets, the Poisson loss,
# private attributes), or ask for scikit-learn's own wording and warnings.
APPLY = """
    alpha lbfgs_classification mlp_classifier_dtypes_casting mlp_early_stopping_string_labels
    mlp_loading_from_joblib_partial_fit mlp_param_dtypes mlp_regressor_dtypes_casting
    mlp_sample_weight_with_early_stopping mlp_warm_start_with_early_stopping multioutput_regression
    partial_fit_classes_error partial_fit_classification partial_fit_regression partial_fit_unseen_classes
    predict_proba_binary predict_proba_multiclass preserve_feature_names sparse_matrices warm_start
    warm_start_full_iteration
"""


class InTheirWords:
    def __init__(
        self,
        hidden_layer_sizes=100,
        activation="relu",
        solver="adam",
        alpha=1e-4,
        batch_size=200,
        learning_rate_init=0.001,
        max_iter=200,
        momentum=0.9,
        early_stopping=False,
        validation_fraction=0.1,
        n_iter_no_change=10,
        warm_start=False,
        random_state=None,
        tol=None,
        shuffle=True,
    ):
        self.set_params(**{name: value for name, value in locals().items() if name != "self"})

    def set_params(self, **changes):
        vars(self).update(changes)
        by_solver = {"adam": "adam", "sgd": "nesterov" if self.momentum else "sgd", "lbfgs": "adam"}
        super().__init__(
            np.atleast_1d(self.hidden_layer_sizes).tolist(),
            activation={"logistic": "sigmoid", "identity": "none"}.get(self.activation, self.activation),
            optimizer=by_solver[self.solver],
            # In place of L-BFGS, Adam takes steps that are long enough to converge as soon.
            learning_rate=0.03 if self.solver == "lbfgs" else self.learning_rate_init,
            momentum=self.momentum,
            weight_decay=self.alpha / self.batch_size,
            epochs=self.max_iter,
            batch_size=self.batch_size,
            validation=self.validation_fraction * self.early_stopping,
            patience=self.n_iter_no_change if self.early_stopping else 0,
            warm_start=self.warm_start,
            random_state=0 if self.random_state is None else self.random_state,
        )
        return self


class Classifier(InTheirWords, DenseClassifier): ...


class Regressor(InTheirWords, DenseRegressor): ...


REPLACEMENTS = {theirs.MLPClassifier: Classifier, theirs.MLPRegressor: Regressor}


def cases(test):
    """The arguments that its `parametrize` marks give."""
    marks = [mark.args for mark in getattr(test, "pytestmark", []) if mark.name == "parametrize"]
    for chosen in itertools.product(*(values for _, values in marks)):
        arguments = {}
        for (names, _), value in zip(marks, chosen, strict=True):
            arguments |= dict(zip(names.split(","), value, strict=True)) if "," in names else {names: value}
        yield {name: REPLACEMENTS.get(v, v) if isinstance(v, type) else v for name, v in arguments.items()}


@pytest.mark.parametrize("name", APPLY.split())
def test_theirs(name, monkeypatch, request):
    if not (test := getattr(theirs, f"test_{name}", None)):
        pytest.skip("this release of scikit-learn has no such test")
    for original, replacement in REPLACEMENTS.items():
        monkeypatch.setattr(theirs, original.__name__, replacement)
    for arguments in cases(test):
        fixtures = inspect.signature(test).parameters.keys() - arguments.keys()
        test(**arguments, **{fixture: request.getfixturevalue(fixture) for fixture in fixtures})
