"""DenseClassifier against scikit-learn's MLPClassifier: the same network, batches and epochs.

The time is all of `fit`. Both get the same scaled float32 array, on which MLPClassifier is fastest.
"""

import argparse
import time
import warnings

import numpy as np
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale

import digitnet
from digitnet.sklearn import DenseClassifier

PAUSE = 0.3  # seconds, for the last contender's threads to stop spinning


def mnist():
    data = digitnet.load_data("mnist")
    return [(split.images / np.float32(255), split.labels) for split in (data.train, data.test)]


def table(rows, columns, classes):
    X, y = make_classification(rows * 6 // 5, columns, n_informative=12, n_classes=classes, random_state=0)
    X = scale(X).astype(np.float32)
    return (X[:rows], y[:rows]), (X[rows:], y[rows:])


CASES = [  # name, data, hidden layers, batch, epochs
    ("MNIST", mnist, (128,), 64, 5),
    ("MNIST", mnist, (100,), 200, 10),
    ("Dense 50,000 × 50", lambda: table(50_000, 50, 5), (100,), 200, 10),
    ("Dense 20,000 × 300", lambda: table(20_000, 300, 10), (256, 128), 200, 5),
    ("Dense 1,000 × 20", lambda: table(1000, 20, 2), (100,), 200, 200),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("| Data | Hidden, batch, epochs | MLPClassifier | DenseClassifier | Times as fast | Accuracies |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name, load, hidden, batch, epochs in CASES:
        (X, y), test = load()
        shared = {"batch_size": batch, "random_state": 0}
        contenders = [
            MLPClassifier(hidden, alpha=0, max_iter=epochs, n_iter_no_change=epochs, **shared),
            DenseClassifier(hidden, epochs=epochs, **shared),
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
