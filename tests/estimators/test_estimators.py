import numpy as np
import pandas as pd
import pytest
from joblib.externals.loky import get_reusable_executor
from scipy.sparse import csr_array
from sklearn.datasets import load_wine, make_classification
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import digitnet
from digitnet.sklearn import DenseClassifier, DenseRegressor


@pytest.fixture(scope="module")
def table():
    return make_classification(600, 12, n_informative=6, n_classes=3, class_sep=1.5, random_state=0)


both = pytest.mark.parametrize("kind", [DenseClassifier, DenseRegressor])


@both
def test_it_passes_scikit_learns_checks(kind):
    estimator = kind(epochs=10, learning_rate=0.02)
    check_estimator(estimator, on_skip=None)
    check_dataframe_column_names_consistency(kind.__name__, estimator)


def test_it_works_in_a_pipeline_in_a_parallel_search():
    X, y = load_wine(return_X_y=True, as_frame=True)
    X.iloc[::9, 2] = np.nan
    pipeline = make_pipeline(SimpleImputer(), DenseClassifier(epochs=40, learning_rate=0.01, random_state=0))
    grid = {"denseclassifier__hidden": [(16,), (32, 16)], "denseclassifier__dropout": [0.0, 0.2]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(
        X, y.map("甲乙丙".__getitem__)
    )
    get_reusable_executor().shutdown()
    assert search.cv_results_["mean_test_score"].min() > 0.85
    assert set(search.predict(X)) == set("甲乙丙")


def test_the_units_of_the_features_do_not_matter(table):
    X, y = table
    odd = X * 10.0 ** np.arange(-30, 42, 6) + np.eye(12)[5] * 1.7e9
    plain, other = (DenseClassifier(epochs=10, random_state=0).fit(x, y).predict_proba(x) for x in (X, odd))
    np.testing.assert_allclose(other, plain, atol=1e-3)


def test_pixels_give_one_result_in_every_container(small_mnist):
    X, y = small_mnist.train.images, small_mnist.train.labels
    results = [
        DenseClassifier(epochs=4, random_state=0).fit(form(X), y).predict(form(small_mnist.test.images))
        for form in (np.asarray, csr_array, pd.DataFrame, lambda x: x / 255, lambda x: x.astype(np.float32))
    ]
    assert np.mean(results[0] == small_mnist.test.labels) > 0.75
    assert all(np.mean(result == results[0]) > 0.99 for result in results)


def test_class_weights_help_a_rare_class():
    X, y = make_classification(4000, weights=[0.96], class_sep=0.7, flip_y=0, random_state=0)

    def recall(**options):
        fitted = DenseClassifier((16,), epochs=15, random_state=0, **options).fit(X[:2000], y[:2000])
        return recall_score(y[2000:], fitted.predict(X[2000:]))

    assert min(recall(class_weight="balanced"), recall(class_weight={1: 25})) > recall() + 0.3


def test_curves_and_early_stopping(table):
    fitted = DenseClassifier(batchnorm=True, dropout=0.2, validation=0.2, patience=3, learning_rate=0.02)
    fitted.set_params(random_state=0).fit(*table)
    scores = fitted.validation_scores_
    assert (
        len(fitted.loss_curve_) == len(fitted.validation_loss_curve_) == len(scores) == fitted.n_iter_ < 100
    )
    assert scores[-4] == max(scores) > 0.8
    assert fitted.validation_loss_curve_[-4] < fitted.validation_loss_curve_[0]


def test_the_loss_curve_is_scikit_learns_log_loss(table):
    shorter, longer = (DenseClassifier(epochs=n, batch_size=0, random_state=0).fit(*table) for n in (5, 6))
    assert longer.loss_curve_[-1] == pytest.approx(
        log_loss(table[1], shorter.predict_proba(table[0])), rel=1e-4
    )


def test_to_model_takes_the_same_features(table, tmp_path):
    X, y = table[0] * np.arange(1, 13) + 5, table[1]
    fitted = DenseClassifier(epochs=5, label_smoothing=0.1, random_state=0).fit(X, y)
    model = digitnet.load(fitted.to_model().save(tmp_path / "table.safetensors"))
    np.testing.assert_allclose(model.predict_proba(X), fitted.predict_proba(X), atol=1e-4)


def test_a_wrong_setting_is_named(table):
    with pytest.raises(ValueError, match="dropout must be"):
        DenseClassifier(dropout=1.5).fit(*table)
