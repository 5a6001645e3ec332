"""Eager PyTorch with the usual cures: data scaled once and kept on the device, no DataLoader, a fused
optimiser, no synchronisation in the loop, and denormals flushed."""

import itertools

import torch
from torch import Tensor, nn

from benchmarks.peers import scaled
from digitnet.data.dataset import Dataset
from digitnet.network.definitions import ACTIVATIONS, OPTIMIZERS
from digitnet.recipe import Recipe


def build(recipe: Recipe, inputs: int, classes: int) -> nn.Sequential:
    activation = getattr(nn, ACTIVATIONS[recipe.activation].torch)
    options = {"inplace": True} if recipe.activation in ("relu", "leaky_relu", "elu") else {}
    widths, parts = (inputs, *recipe.hidden), []
    for fan_in, units in itertools.pairwise(widths):
        parts += [nn.Linear(fan_in, units), *[nn.BatchNorm1d(units)] * recipe.batchnorm]
        parts += [activation(**options)] if recipe.activation != "none" else []
        parts += [nn.Dropout(recipe.dropout)] * (recipe.dropout > 0)
    network = nn.Sequential(*parts, nn.Linear(widths[-1], classes))
    for part in network:
        if isinstance(part, nn.Linear) and recipe.init == "xavier":
            nn.init.xavier_normal_(part.weight, recipe.init_gain)
            nn.init.constant_(part.bias, recipe.init_bias)
    return network


class Trainer:
    fused = True

    def __init__(self, recipe: Recipe, data: Dataset, device: str, network: nn.Module | None = None) -> None:
        torch.manual_seed(recipe.seed)
        self.recipe, self.classes, self.device = recipe, len(data.classes), device
        self.network = (network or build(recipe, data.train.images.shape[1], self.classes)).to(device)
        kind = OPTIMIZERS[recipe.optimizer].torch
        options = recipe.optimizer_arguments() | (
            {"foreach": self.fused} if kind == "RMSprop" else {"fused": self.fused or None}
        )
        self.optimizer = getattr(torch.optim, kind)(
            self.network.parameters(), recipe.learning_rate, **options
        )
        cosine = torch.optim.lr_scheduler.CosineAnnealingLR
        self.schedule = cosine(self.optimizer, recipe.epochs) if recipe.schedule == "cosine" else None
        self.load(data)

    def load(self, data: Dataset) -> None:
        torch.set_flush_denormal(True)
        self.train, self.test = (
            [torch.as_tensor(array, device=self.device) for array in (images, labels.astype("int64"))]
            for images, labels in (
                scaled(data.train, self.recipe, self.recipe.train_rows),
                scaled(data.test, self.recipe),
            )
        )

    def batches(self) -> list[tuple[Tensor, Tensor]]:
        images, labels = self.train
        if not self.recipe.batch_size:
            return [(images, labels)]
        order = torch.randperm(len(images), device=self.device)
        return list(
            zip(
                *(part.index_select(0, order).split(self.recipe.batch_size) for part in self.train),
                strict=True,
            )
        )

    def loss(self, images: Tensor, labels: Tensor) -> Tensor:
        if self.recipe.loss == "mse":
            return nn.functional.mse_loss(
                self.network(images), nn.functional.one_hot(labels, self.classes).float()
            )
        return nn.functional.cross_entropy(self.network(images), labels)

    def epoch(self) -> None:
        self.network.train()
        batches, accumulate = self.batches(), self.recipe.accumulate
        for number, (images, labels) in enumerate(batches, 1):
            loss = self.loss(images, labels)
            (loss / accumulate if accumulate > 1 else loss).backward()
            if number % accumulate == 0 or number == len(batches):
                self.optimizer.step()
                self.optimizer.zero_grad()
        if self.schedule:
            self.schedule.step()
        loss.item()  # wait for the device

    @torch.no_grad()
    def accuracy(self) -> float:
        images, labels = self.test
        return (self.network.eval()(images).argmax(dim=1) == labels).float().mean().item()
