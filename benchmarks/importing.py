"""How often importing a bare state_dict is exact, asks, or is wrong.

    python -m benchmarks.importing [FIRST_SEED] [COUNT] [FOLDER]

Each seed draws a small network and a way to train it on MNIST. FOLDER keeps the weights for later runs.
"""

import random
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

import digitnet
from digitnet.engines.torch.network import Deskew

ACTIVATIONS = {
    "relu": F.relu,
    "leaky_relu": F.leaky_relu,
    "gelu": F.gelu,
    "silu": F.silu,
    "elu": F.elu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "none": lambda z: z,
}
SCALINGS = [(255, 0, 1), (255, 0.1307, 0.3081), (255, 0.5, 0.5), (1, 0, 1)]  # scale, mean, std
LOSSES = {
    "cross-entropy": F.cross_entropy,
    "smoothed": lambda z, y: F.cross_entropy(z, y, label_smoothing=0.1),
    "softmax twice": lambda z, y: F.cross_entropy(z.softmax(1), y),
    "squared error": lambda z, y: F.mse_loss(z, F.one_hot(y, 10).float()) * 3,
    "squared error of sigmoids": lambda z, y: F.mse_loss(z.sigmoid(), F.one_hot(y, 10).float()) * 10,
    "binary cross-entropy": lambda z, y: F.binary_cross_entropy_with_logits(z, F.one_hot(y, 10).float()) * 5,
}
OPTIMISERS = {
    "adam": lambda weights, rate, decay: torch.optim.Adam(
        weights, 0.002 * rate, weight_decay=decay, fused=True
    ),
    "rmsprop": lambda weights, rate, decay: torch.optim.RMSprop(weights, 0.001 * rate, weight_decay=decay),
    "momentum": lambda weights, rate, decay: torch.optim.SGD(weights, 0.02 * rate, 0.9, weight_decay=decay),
    "sgd": lambda weights, rate, decay: torch.optim.SGD(weights, 0.1 * rate, weight_decay=decay),
}
INITS = {
    "default": None,
    "xavier": nn.init.xavier_uniform_,
    "kaiming": nn.init.kaiming_normal_,
    "small": lambda weight: nn.init.normal_(weight, std=0.01),
}


@dataclass
class Plan:
    hidden: list[int]
    activations: list[str]
    residual: str
    batchnorm: str
    dropout: float
    scaling: tuple[float, float, float]
    loss: str
    optimiser: str
    rate: float
    decay: float
    samples: int
    steps: int
    init: str
    deskew: bool


def draw_plan(seed):
    draw = random.Random(seed)

    def pick(options, *weights):
        return draw.choices(list(options), weights or None)[0]

    depth, residual = pick(range(5), 1, 8, 8, 3, 2), pick(["", "after", "before"], 18, 1, 1)
    hidden = sorted((pick([24, 32, 48, 64, 100, 128]) for _ in range(depth)), reverse=True)
    if residual or draw.random() < 0.2:
        hidden = [pick([32, 64, 100])] * max(depth, 2)
    names = [pick(ACTIVATIONS, 10, 1, 1, 1, 1, 4, 4, 1) for _ in hidden]
    return Plan(
        hidden,
        names if draw.random() < 0.15 else names[:1] * len(hidden),
        residual,
        pick(["", "before", "after"], 15, 4, 1),
        pick([0, 0.2, 0.5], 7, 2, 1),
        pick(SCALINGS, 8, 6, 4, 2),
        pick(LOSSES, 12, 2, 2, 2, 1, 1),
        pick(OPTIMISERS, 5, 1, 3, 2),
        pick([0.5, 1, 2]),
        pick([0, 1e-4, 1e-3], 7, 2, 1),
        pick([5000, 30_000, 60_000], 1, 2, 5),
        pick([400, 900, 1800]),
        pick(INITS, 6, 2, 1, 1),
        pick([False, True], 24, 1),
    )


class Network(nn.Module):
    def __init__(self, plan):
        super().__init__()
        self.plan = plan
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise([784, *plan.hidden, 10]))
        self.norms = nn.ModuleList(
            (nn.BatchNorm1d if plan.batchnorm else nn.Identity)(n) for n in plan.hidden
        )
        for layer in self.layers if INITS[plan.init] else ():
            INITS[plan.init](layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(self, pixels):
        plan, (scale, mean, std) = self.plan, self.plan.scaling
        pixels = Deskew(28, 28)(pixels).flatten(1) if plan.deskew else pixels
        x = (pixels / scale - mean) / std
        for number, (layer, norm, name) in enumerate(
            zip(self.layers, self.norms, plan.activations, strict=False)
        ):
            link = plan.residual if number else ""
            z = layer(x) if plan.batchnorm == "after" else norm(layer(x))
            a = ACTIVATIONS[name](z + x if link == "before" else z)
            a = norm(a) if plan.batchnorm == "after" else a
            x = F.dropout(a + x if link == "after" else a, plan.dropout, self.training)
        return self.layers[-1](x)


def trained(seed, path, mnist):
    torch.manual_seed(seed)
    network = Network(plan := draw_plan(seed))
    if not path.exists():
        images, labels = torch.tensor(mnist.train.images), torch.tensor(mnist.train.labels).long()
        raw_sgd = plan.scaling[0] == 1 and plan.optimiser in ("sgd", "momentum")  # diverges at the usual rate
        optimiser = OPTIMISERS[plan.optimiser](
            network.parameters(), plan.rate / (30 if raw_sgd else 1), plan.decay
        )
        for batch in torch.randint(plan.samples, (plan.steps, 64)):
            optimiser.zero_grad()
            LOSSES[plan.loss](network(images[batch]), labels[batch]).backward()
            optimiser.step()
        torch.save(network.state_dict(), path)
    network.load_state_dict(torch.load(path))
    return network.eval().requires_grad_(False)


def outcome(path, images, expected, **options):
    try:
        found = digitnet.import_model(path, verbose=False, **options).outputs(images)
    except digitnet.DigitnetError:
        return "stopped"
    return "exact" if np.abs(found - expected).max() <= 1e-3 * np.abs(expected).max() else "WRONG"


def main(first, count, folder):
    torch.set_num_threads(1)
    mnist, counts = digitnet.load_data("mnist"), Counter()
    for seed in range(first, first + count):
        network = trained(seed, path := Path(folder, f"{seed}.pt"), mnist)
        plan, expected = network.plan, network(torch.tensor(mnist.test.images)).numpy()
        accuracy = np.mean(expected.argmax(axis=1) == mnist.test.labels)
        kind = "residual" if plan.residual else "above 90%" if accuracy > 0.9 else "up to 90%"
        names = plan.activations if len(set(plan.activations)) > 1 else [*plan.activations, "none"][0]
        told = {"activation": names} | ({"deskew": True} if plan.deskew else {})
        if not plan.residual and set(plan.activations) in ({"sigmoid"}, {"tanh"}, {"none"}):
            kind += ", sigmoid, tanh or none"
        for given, options in ("nothing given", {}), ("activation given", told):
            result = outcome(path, mnist.test.images, expected, **options)
            counts[kind, given, result] += 1
            if result == "WRONG" or (options and kind.startswith("above") and result == "stopped"):
                print(f"{seed}: {accuracy:.1%}, {given}, {result}: {plan}", flush=True)
    for row, number in sorted(counts.items()):
        print(*row, number, sep=" | ")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        first, count, folder = sys.argv[1:] + ["3000", "200", scratch][len(sys.argv) - 1 :]
        main(int(first), int(count), folder)
