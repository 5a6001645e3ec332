"""A recipe's loss and optimiser, in PyTorch."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from digitnet.recipe import Recipe


def row_losses(outputs: Tensor, labels: Tensor, loss: str, smoothing: float) -> Tensor:
    if loss == "cross-entropy":
        return nn.functional.cross_entropy(outputs, labels, reduction="none", label_smoothing=smoothing)
    classes = outputs.shape[1]
    one_hot = torch.zeros_like(outputs).scatter(1, labels[:, None], 1.0)
    if loss == "output":
        return (outputs * one_hot).sum(dim=1)
    targets = one_hot * (1 - smoothing) + smoothing / classes
    return nn.functional.mse_loss(outputs, targets, reduction="none").mean(dim=1)


def build_optimizer(
    parameters: Iterable[nn.Parameter], recipe: Recipe, **options: Any
) -> torch.optim.Optimizer:
    options = {"lr": recipe.learning_rate, "weight_decay": recipe.weight_decay} | options
    if recipe.optimizer in ("sgd", "momentum"):
        return torch.optim.SGD(
            parameters, momentum=recipe.momentum * (recipe.optimizer == "momentum"), **options
        )
    adam = torch.optim.AdamW if recipe.optimizer == "adamw" else torch.optim.Adam
    return adam(parameters, betas=(recipe.momentum, recipe.beta2), **options)
