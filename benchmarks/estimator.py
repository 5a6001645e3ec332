"""Our estimators against MLPClassifier and MLPRegressor: the same network, batches and epochs.

The time is all of `fit`. Both get the same scaled float32 array, on which scikit-learn is fastest,
and the same standardised targets, without which it would score worse.
"""

import argparse
import time
import warnings

import numpy as np
from sklearn.datasets import make_classification, make_friedman1, make_regression
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import scale

import digitnet
from digitnet.sklearn import DenseClassifier, DenseRegressor

PAUSE = 0.3  # seconds, for the last contender's threads to stop spinning


def mnist():
    data = digitnet.load_data("mnist")
    return [(split.images / np.float32(255), split.labels) for split in (data.train, data.test)]


def table(rows, columns, classes):
    X, y = make_classification(rows * 6 // 5, columns, n_informative=12, n_classes=classes, random_state=0)
    X = scale(X).astype(np.float32)
    return (X[:rows], y[:rows]), (X[rows:], y[rows:])


def numbers(rows, columns, targets):
    """One target is Friedman's curved function; several are linear, with noise."""
    if targets == 1:
        X, y = make_friedman1(rows * 6 // 5, columns, noise=1, random_state=0)
    else:
        X, y = make_regression(rows * 6 // 5, columns, n_targets=targets, noise=50, random_state=0)
    X, y = (scale(part).astype(np.float32) for part in (X, y))
    return (X[:rows], y[:rows]), (X[rows:], y[rows:])


CASES = [  # name, data, hidden layers, batch, epochs
    ("MNIST", mnist, (128,), 64, 5),
    ("MNIST", mnist, (100,), 200, 10),
    ("Dense 50,000 × 50", lambda: table(50_000, 50, 5), (100,), 200, 10),
    ("Dense 20,000 × 300", lambda: table(20_000, 300, 10), (256, 128), 200, 5),
    ("Dense 1,000 × 20", lambda: table(1000, 20, 2), (100,), 200, 200),
    ("Regression 50,000 × 50", lambda: numbers(50_000, 50, 1), (100,), 200, 10),
    ("Regression 20,000 × 8", lambda: numbers(20_000, 8, 1), (100,), 200, 50),
    ("Regression 20,000 × 300, 5 targets", lambda: numbers(20_000, 300, 5), (256, 128), 200, 10),
    ("Regression 1,000 × 20", lambda: numbers(1000, 20, 1), (100,), 200, 200),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("| Data | Hidden, batch, epochs | scikit-learn | digitnet | Times as fast | Accuracies, or R² |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name, load, hidden, batch, epochs in CASES:
        (X, y), test = load()
        shared = {"batch_size": batch, "random_state": 0}
        peer, kind = (
            (MLPRegressor, DenseRegressor) if y.dtype.kind == "f" else (MLPClassifier, DenseClassifier)
        )
        contenders = [
            peer(hidden_layer_sizes=hidden, alpha=0, max_iter=epochs, n_iter_no_change=epochs, **shared),
            kind(hidden, epochs=epochs, **shared),
        ]
        for contender in contenders:
            contender.fit(X[:500], y[:500])  # warm up
        seconds = np.zeros((rounds, 2))
        for turn, column in np.ndindex(seconds.shape):
            time.sleep(PAUSE)
            start = time.perf_counter()
            contenders[column].fit(X, y)
            seconds[turn, column] = time.perf_counter() - start
        assert [contender.n_iter_ for contender in contenders] == [epochs, epochs]
        theirs, ours = np.median(seconds, axis=0)
        accuracies = ", ".join(f"{contender.score(*test):.1%}" for contender in contenders)
        network = f"{'-'.join(map(str, hidden))}, {batch}, {epochs}"
        print(f"| {name} | {network} | {theirs:.2f} s | {ours:.2f} s | {theirs / ours:.1f} | {accuracies} |")
    print(f"\nMedians of {rounds} alternating rounds.")


if __name__ == "__main__":
    main()
