"""An epoch of the user's own module in digitnet, against a tuned hand-written loop for the same module.

The loop has its images scaled beforehand in one tensor, shuffles them once an epoch, uses fused Adam, and
keeps no figures. digitnet's time includes its scaling and each sample's loss and guess.
"""

import argparse
import runpy
import statistics
import time
from pathlib import Path

import torch
from torch import nn

import digitnet

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "own_network.py"))
RECIPE = digitnet.RECIPES["basic"]


def tutorial():
    return nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))


CASES = [(tutorial, (784,)), (EXAMPLE["Residual"], (784,)), (EXAMPLE["SmallCNN"], (1, 28, 28))]


def by_hand(network, images, labels, epochs):
    module, seconds = network(), []
    optimizer = torch.optim.Adam(module.parameters(), RECIPE.learning_rate, fused=True)
    for _ in range(epochs):
        start, order = time.perf_counter(), torch.randperm(len(images))
        for x, y in zip(*(part[order].split(RECIPE.batch_size) for part in (images, labels)), strict=True):
            optimizer.zero_grad()
            nn.functional.cross_entropy(module(x), y).backward()
            optimizer.step()
        seconds.append(time.perf_counter() - start)
    return seconds


def by_digitnet(network, samples, epochs):
    model = digitnet.train(
        RECIPE, network=network, train_rows=samples, epochs=epochs, device="cpu", verbose=False
    )
    return [epoch.seconds for epoch in model.history.epochs]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--samples", type=int, default=60_000)
    options = parser.parse_args()
    split = digitnet.load_data().train.take(slice(options.samples))
    images = (torch.tensor(split.images) / RECIPE.scale - RECIPE.mean) / RECIPE.std
    labels = torch.tensor(split.labels).long()
    print("| Module | Hand-written loop | digitnet | Times as fast |\n| --- | --- | --- | --- |")
    for network, shape in CASES:
        theirs, ours = [], []
        for _ in range(options.rounds):
            theirs += by_hand(network, images.reshape(-1, *shape), labels, options.epochs)
            ours += by_digitnet(network, options.samples, options.epochs)
        loop, own = statistics.median(theirs), statistics.median(ours)
        print(f"| {network.__name__} | {loop:.2f} s | {own:.2f} s | {loop / own:.2f} |")
    print(f"\nMedians of {len(ours)} epochs, in alternating rounds, on {torch.get_num_threads()} threads.")


if __name__ == "__main__":
    main()
