"""Seconds an epoch, for digitnet and its peers: `python -m benchmarks.epochs [CASE ...]`.

Each contender lives in a process of its own. After a warm-up epoch they take turns, and the median counts.
"""

import argparse
import dataclasses
import multiprocessing
import os
import statistics
import time
from multiprocessing.connection import Connection

import numpy as np

from benchmarks.peers import NAMES, UnsupportedError, trainer
from digitnet.data.dataset import Dataset, Split
from digitnet.data.mnist import load_mnist
from digitnet.recipe import RECIPES

BASIC = RECIPES["basic"]
# name: (recipe, None for MNIST or (rows, image side, classes) for random images with no blank pixel)
CASES = {name: (RECIPES[name], None) for name in ("basic", "sigmoid", "batchnorm", "deep", "wide")}
OTHER_SHAPES = {
    "no-hidden": (BASIC.replace(hidden=()), None),
    "77-33-tanh-batch-37": (
        BASIC.replace(hidden=(77, 33), activation="tanh", optimizer="momentum", batch_size=37),
        None,
    ),
    "leaky-relu-nesterov": (BASIC.replace(activation="leaky_relu", optimizer="nesterov"), None),
    "elu-adagrad": (BASIC.replace(activation="elu", optimizer="adagrad"), None),
    "silu-rmsprop": (BASIC.replace(activation="silu", optimizer="rmsprop"), None),
    "ten-layers-of-100": (BASIC.replace(hidden=(100,) * 10), None),
    "batch-1": (BASIC.replace(batch_size=1, train_rows=3000), None),
    "2048-batch-512": (BASIC.replace(hidden=(2048,), batch_size=512), None),
    "dense-8x8-2-classes": (BASIC, (60_000, 8, 2)),
    "dense-28x28": (BASIC, (60_000, 28, 10)),
    "dense-64x64-100-classes": (BASIC.replace(hidden=(256,)), (10_000, 64, 100)),
}
SETUPS = {
    "one-thread": {"NUMBA_NUM_THREADS": "1"},
    "avx2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+popcnt"},
}


def random_images(rows: int, side: int, classes: int) -> Dataset:
    random = np.random.default_rng(0)
    split = Split(
        random.integers(1, 256, (rows, side * side), np.uint8),
        random.integers(classes, size=rows, dtype=np.int32),
    )
    return Dataset("random", (side, side), tuple(map(str, range(classes))), split, split.take(slice(100)))


def contend(name: str, case: str, arguments: argparse.Namespace, pipe: Connection) -> None:
    if name == "digitnet":
        os.environ.update(SETUPS.get(arguments.setup, {}))
    recipe, generated = (CASES | OTHER_SHAPES)[case]
    recipe = dataclasses.replace(recipe, epochs=max(recipe.epochs, arguments.rounds + 2))
    try:
        contender = trainer(
            name, recipe, random_images(*generated) if generated else load_mnist(), arguments.device
        )
    except UnsupportedError:
        contender = None
    while pipe.recv():
        start = time.perf_counter()
        pipe.send(contender and (contender.epoch() or time.perf_counter() - start))


def measure(case: str, arguments: argparse.Namespace) -> dict[str, float | None]:
    context, pipes, times = multiprocessing.get_context("spawn"), {}, {name: [] for name in arguments.peers}
    for name in arguments.peers:
        pipes[name], theirs = context.Pipe()
        context.Process(target=contend, args=(name, case, arguments, theirs)).start()
        theirs.close()
    for _ in range(1 + arguments.rounds):
        for name, pipe in pipes.items():
            pipe.send(True)
            times[name].append(pipe.recv())
            time.sleep(0.15)  # its idle threads stop spinning
    for pipe in pipes.values():
        pipe.send(False)
    return {name: seconds[0] and statistics.median(seconds[1:]) for name, seconds in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help="recipes, or `other` for other shapes")
    parser.add_argument(
        "--peers", type=lambda text: ["digitnet", *filter(None, text.split(","))], default=list(NAMES)
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--setup", choices=SETUPS, help="hold digitnet back, and not its peers")
    arguments = parser.parse_args()

    print("| Work |", " | ".join(NAMES[name] for name in arguments.peers), "| Ratio to the fastest peer |")
    print("| --- " * (len(arguments.peers) + 2) + "|")
    for case in OTHER_SHAPES if arguments.cases == ["other"] else arguments.cases:
        ours, *theirs = measure(case, arguments).values()
        cells = [f"{seconds:.3f}" if seconds else "" for seconds in (ours, *theirs)]
        print(
            f"| `{case}` |",
            " | ".join(cells),
            f"| {min(filter(None, theirs), default=ours) / ours:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
