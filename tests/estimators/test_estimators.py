import pickle
from functools import partial

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from joblib import parallel_config
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.datasets import load_wine, make_classification, make_regression
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss, mean_squared_error, recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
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
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise")
    with parallel_config("threading"):  # what processes add is pickling, which other tests check
        search.fit(X, y.map("甲乙丙".__getitem__))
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


def test_no_answer_comes_from_a_failed_fit_or_an_overflow(table):
    X, y = table
    classifier = DenseClassifier(epochs=1).fit(X / 1e12, y)
    for model in (classifier, classifier.to_model()):
        with np.errstate(over="ignore"), pytest.raises(digitnet.DigitnetError, match="too large"):
            model.predict(X[:2] * [[1e-12], [1e28]])
    with pytest.raises(digitnet.DigitnetError, match="NaN"):
        classifier.fit(X * np.nan, y)
    with pytest.raises(NotFittedError):
        classifier.predict(X)


def test_partial_fit_checks_the_names_of_classes_and_targets(table):
    X, y = table
    with pytest.raises(ValueError, match="class_weight"):
        DenseClassifier(class_weight={"1": 5}).partial_fit(X, y, classes=[0, 1, 2])
    targets = pd.DataFrame({"a": X[:, 0], "b": -X[:, 1]})
    same, swapped = (
        DenseRegressor(random_state=0).partial_fit(X, targets).partial_fit(X, targets[order]).predict(X)
        for order in (["a", "b"], ["b", "a"])
    )
    np.testing.assert_array_equal(same, swapped)


def test_a_year_beside_one_hot_columns():
    random = np.random.default_rng(0)
    years = random.integers(2000, 2021, 1500)
    X, y = np.column_stack([years, np.eye(8)[random.integers(8, size=1500)]]), years > 2010
    assert DenseClassifier(random_state=0).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) >= 0.99


@both
def test_to_model_keeps_a_timestamp_and_matches_columns_by_name(kind, tmp_path):
    values = np.random.default_rng(0).normal(size=(300, 3))
    X = pd.DataFrame(values * [30, 1, 5] + [1.7e9, 0, 0], columns=["time", "b", "c"])
    y = values[:, 0] > 0 if kind is DenseClassifier else X["time"].rename("arrival") + 60
    fitted = kind(epochs=60, learning_rate=0.01, random_state=0).fit(X, y * 1)
    assert fitted.score(X, y) > 0.95
    model = digitnet.load(fitted.to_model().save(tmp_path / "m.safetensors"))
    for table in (X, X[["c", "time", "b"]], X.to_numpy()):
        np.testing.assert_allclose(model.predict(table), fitted.predict(X), rtol=0, atol=1e-3)


@both
@pytest.mark.parametrize("options", [{}, {"batchnorm": True, "dropout": 0.2, "optimizer": "momentum"}])
def test_going_on_gives_what_one_longer_fit_gives(kind, table, options):
    make = partial(kind, (16,), batch_size=64, random_state=0, **options)
    whole, warm, stream = make(epochs=4).fit(*table), make(epochs=2, warm_start=True), make()
    for _ in range(2):
        warm = pickle.loads(pickle.dumps(warm.fit(*table)))
    for _ in range(4):
        stream.partial_fit(*table, **({"classes": [0, 1, 2]} if kind is DenseClassifier else {}))
    for other in (warm, stream):
        np.testing.assert_allclose(other.loss_curve_, whole.loss_curve_, rtol=1e-6)
        for found, wanted in zip(other.coefs_, whole.coefs_, strict=True):
            np.testing.assert_array_equal(found, wanted)


def test_parts_of_any_size_get_the_updates_of_pytorchs_adam():
    X, y = make_regression(260, 4, random_state=0)
    fitted = DenseRegressor((8,), batch_size=0, learning_rate=1e-30, rescale=False, random_state=0)
    module = clone(fitted).partial_fit(X, y).to_model().to_torch()  # the first weights
    adam = torch.optim.Adam(module.parameters(), 0.01)
    for part in np.split(np.arange(260), [150, 151, 200]):
        fitted.set_params(learning_rate=0.01).partial_fit(X[part], y[part])
        adam.zero_grad()
        (module(torch.tensor(X[part]).float())[:, 0] - torch.tensor(y[part])).square().mean().backward()
        adam.step()
    np.testing.assert_allclose(fitted.predict(X), module(torch.tensor(X).float()).detach()[:, 0], atol=1e-5)


def test_a_stream_that_begins_with_one_sample_is_still_scaled():
    X, y = make_regression(3000, 3, random_state=0)
    X, y, fitted = (
        X * 1e4 + 1e6,
        y * 1e3,
        DenseRegressor((16,), batch_size=10, learning_rate=0.003, random_state=0),
    )
    for part in np.split(np.arange(3000), [1, 2, 10, 60, 120]):
        fitted.partial_fit(X[part], y[part])
    assert fitted.score(X, y) > 0.95


@pytest.mark.parametrize(
    ("kind", "outputs"), [(DenseClassifier, 2), (DenseClassifier, 3), (DenseRegressor, 2)]
)
def test_scikit_learns_own_network_predicts_the_same_with_our_coefs(kind, outputs, table):
    X, y = table[0] * np.arange(1, 13) + 5, table[1] % outputs
    peer, options = MLPClassifier(), {"label_smoothing": 0.1}
    if kind is DenseRegressor:
        peer, options, y = MLPRegressor(), {}, X[:, :2] * [1, 1000]
    fitted = kind((9, 7), batchnorm=True, epochs=5, random_state=0, **options).fit(X, y)
    peer.set_params(hidden_layer_sizes=(9, 7))
    peer.partial_fit(X, y, **({"classes": np.unique(y)} if kind is DenseClassifier else {}))
    assert [w.shape for w in fitted.coefs_] == [w.shape for w in peer.coefs_]
    peer.coefs_, peer.intercepts_ = fitted.coefs_, fitted.intercepts_
    found, wanted = (getattr(one, "predict_proba", one.predict)(X) for one in (fitted, peer))
    np.testing.assert_allclose(found, wanted, atol=1e-5 * np.abs(wanted).max())


def test_targets_of_any_size_are_learnt_alike():
    X, y = make_regression(500, 5, n_targets=2, noise=5, random_state=0)
    y = y * [1e-6, 1e6] + [0, 1e12]
    fitted = DenseRegressor(epochs=40, learning_rate=0.01, validation=0.2, random_state=0).fit(X, y)
    assert fitted.score(X, y) > 0.98
    assert fitted.validation_scores_[-1] == pytest.approx(fitted.score(X, y), abs=0.01)

    shorter, longer = (DenseRegressor(epochs=n, batch_size=0, random_state=0).fit(X, y) for n in (5, 6))
    error = mean_squared_error(y / y.std(axis=0), shorter.predict(X) / y.std(axis=0))
    assert longer.loss_curve_[-1] == pytest.approx(error, rel=1e-4)


def test_a_saved_regressor_gives_numbers_everywhere(command, tmp_path):
    X, y = make_regression(120, 3, n_targets=2, random_state=0)
    X, y = (
        pd.DataFrame(X, columns=[*"abc"]),
        pd.DataFrame(y + np.array([1.7e9, 0]), columns=["time", "target"]),
    )
    fitted = DenseRegressor(epochs=20, random_state=0).fit(X, y)
    model, wanted = digitnet.load(fitted.to_model().save("m.safetensors")), fitted.predict(X)
    y.join(X).to_csv("table.csv", index=False)

    command("predict", "m.safetensors", "table.csv", "--out", "answers.csv")
    command("export", "m.safetensors", "m.onnx")
    found = [
        model.predict(X),
        model.to_torch()(torch.tensor(X.to_numpy())).detach(),
        digitnet.import_model("m.onnx", verbose=False).predict(X),
        pd.read_csv("answers.csv")[["predicted_time", "predicted_target"]],
        onnxruntime.InferenceSession("m.onnx").run(["values"], {"pixels": X.to_numpy(np.float32)})[0],
    ]
    for values in found:
        np.testing.assert_allclose(values, wanted, rtol=0, atol=1e-3)
    printed = command("predict", "m.safetensors", "table.csv", "--rows", "3").stdout.split()[-3:]
    assert list(map(float, printed)) == pytest.approx([3, *wanted[3]], abs=0.01)

    data = ("--data", "table.csv")
    for words in (["eval"], ["report"], ["export", "m.pt"], ["export", "m.py"], ["compare", *data]):
        assert "predicts numbers" in command(words[0], "m.safetensors", *words[1:], status=1).stderr
    assert "predicts numbers" in command("train", "--from", "m.safetensors", *data, status=1).stderr
