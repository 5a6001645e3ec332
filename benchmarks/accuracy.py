"""Test accuracy over seeds: `python -m benchmarks.accuracy RECIPE ... [--seeds N] [--peer]`."""

import argparse
import os
import statistics

from joblib import Parallel, delayed

import digitnet
from benchmarks.peers import trainer


def accuracy(name: str, seed: int, device: str, peer: bool) -> float:
    recipe = digitnet.RECIPES[name].replace(seed=seed)
    if not peer:
        return digitnet.train(recipe, device=device, verbose=False).history.test_accuracy
    contender = trainer("torch_tuned", recipe, digitnet.load_data("mnist"), device)
    for _ in range(recipe.epochs):
        contender.epoch()
    return contender.accuracy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="+", choices=digitnet.RECIPES)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument(
        "--peer", action="store_true", help="train a classic recipe with plain PyTorch instead"
    )
    arguments = parser.parse_args()

    runs = [(name, seed) for name in arguments.recipes for seed in range(arguments.seeds)]
    parallel = Parallel(arguments.jobs, return_as="generator", batch_size=1)
    results = parallel(delayed(accuracy)(*run, arguments.device, arguments.peer) for run in runs)
    print("| Recipe | Mean | Standard deviation | Each seed |\n| --- | --- | --- | --- |")
    for name in arguments.recipes:
        scores = [100 * next(results) for _ in range(arguments.seeds)]
        spread = f"{statistics.stdev(scores):.2f}" if len(scores) > 1 else ""
        each = ", ".join(f"{score:.2f}" for score in scores)
        print(f"| `{name}` | {statistics.mean(scores):.2f}% | {spread} | {each} |", flush=True)


if __name__ == "__main__":
    main()
