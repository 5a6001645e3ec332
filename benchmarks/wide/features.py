"""Tables of features, against scikit-learn. They have as many columns as the case's images are wide."""

from collections.abc import Iterator

import numpy as np
import pandas
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import digitnet
from benchmarks.wide.cases import Case, Work
from digitnet.sklearn import DenseClassifier, DenseRegressor

MOST_ROWS, EPOCHS, BATCH = 60_000, 5, 200
IMPORTS = "pandas, sklearn.neural_network"


def works(case: Case) -> Iterator[Work]:
    X, y = make_classification(
        min(case.rows, MOST_ROWS),
        case.side,
        n_informative=case.side - 2,
        n_classes=case.classes,
        random_state=0,
    )
    amounts = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]
    X = (X * np.geomspace(0.01, 1000, case.side)).astype(np.float32)  # each column has its own unit
    frame = pandas.DataFrame(X).add_prefix("measure ").assign(label=y)
    settings = {"hidden": case.hidden, "epochs": EPOCHS, "batch_size": BATCH}

    def peer(kind: type) -> object:
        network = kind(
            hidden_layer_sizes=case.hidden,
            alpha=0,
            batch_size=BATCH,
            max_iter=EPOCHS,
            n_iter_no_change=EPOCHS,
        )
        return make_pipeline(StandardScaler(), network)

    def train_by_hand() -> float:
        table = pandas.read_csv("table.csv", dtype=np.float32)
        labels = table.pop("label")
        X_train, X_test, y_train, y_test = train_test_split(table, labels, test_size=0.1)
        return peer(MLPClassifier).fit(X_train, y_train).score(X_test, y_test)

    yield Work(
        "`train`, a CSV of features",
        lambda: digitnet.train("basic", "table.csv", verbose=False, **settings),
        train_by_hand,
        f"train basic --data table.csv --out trained --epochs {EPOCHS} --batch-size {BATCH} "
        f"--hidden {','.join(map(str, case.hidden))}",
        IMPORTS,
        lambda: frame.to_csv("table.csv", index=False),
    )
    for ours, theirs, targets in (
        (DenseClassifier(**settings), peer(MLPClassifier), y),
        (DenseRegressor(**settings), peer(MLPRegressor), amounts),
    ):
        name = type(ours).__name__
        fits = [lambda one=one, targets=targets: one.fit(X, targets) for one in (ours, theirs)]
        yield Work(f"`{name}.fit`", *fits)
        predictions = [lambda one=one: one.predict(X) for one in (ours, theirs)]
        yield Work(f"`{name}.predict`", *predictions, prepare=lambda fits=fits: [fit() for fit in fits])
