"""A recipe's loss and optimiser, in PyTorch."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from digitnet.network.definitions import LOSSES, OPTIMIZERS
from digitnet.recipe import Recipe


def row_losses(outputs: Tensor, labels: Tensor, loss: str, smoothing: float) -> Tensor:
    """Each sample's loss. In regression, `labels` are floats of the outputs' shape."""
    if labels.ndim == 2:
        return nn.functional.mse_loss(outputs, labels, reduction="none").mean(dim=1)
    if loss == "cross-entropy":
        return nn.functional.cross_entropy(outputs, labels, reduction="none", label_smoothing=smoothing)
    classes = outputs.shape[1]
    one_hot = torch.zeros_like(outputs).scatter(1, labels[:, None], 1.0)
    if loss == "output":
        return (outputs * one_hot).sum(dim=1)
    targets = one_hot * (1 - smoothing) + smoothing / classes
    by_output: Tensor = getattr(nn.functional, LOSSES[loss].torch)(outputs, targets, reduction="none")
    return by_output.mean(dim=1)


def build_optimizer(
    parameters: Iterable[nn.Parameter], recipe: Recipe, **options: Any
) -> torch.optim.Optimizer:
    options = {"lr": recipe.learning_rate, "weight_decay": recipe.weight_decay} | options
    kind: type[torch.optim.Optimizer] = getattr(torch.optim, OPTIMIZERS[recipe.optimizer].torch)
    return kind(parameters, **recipe.optimizer_arguments(), **options)
