"""Load MNIST, train by a recipe, and print the test accuracy."""

import argparse

from benchmarks.peers import NAMES, trainer
from digitnet.data.mnist import load_mnist
from digitnet.recipe import RECIPES

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("peer", choices=NAMES)
parser.add_argument("recipe", choices=RECIPES)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--device", default="cpu")
arguments = parser.parse_args()

recipe = RECIPES[arguments.recipe].replace(seed=arguments.seed)
contender = trainer(arguments.peer, recipe, load_mnist(), arguments.device)
for _ in range(recipe.epochs):
    contender.epoch()
print(contender.accuracy())
