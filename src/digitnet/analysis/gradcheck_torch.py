"""A second judge of an engine's gradients: torch.autograd.gradcheck, on PyTorch's own layers."""

from typing import Any

import numpy as np
import torch

from digitnet.analysis.gradcheck_reference import INPUT
from digitnet.arrays import Labels, Weights
from digitnet.engines.torch.network import build_network
from digitnet.engines.torch.objective import row_losses
from digitnet.network.architecture import Architecture, Preparation
from digitnet.recipe import Recipe

_STEP = 1e-9  # in the loss; too little to carry a ReLU over its kink


def torch_agrees(
    architecture: Architecture,
    preparation: Preparation,
    recipe: Recipe,
    tensors: Weights,
    labels: Labels,
    gradients: Weights,
    directions: Weights,
    tolerance: float,
) -> bool:
    """The function checked has PyTorch's float64 loss going forward, and `gradients` going back.

    Its arguments move each tensor along one direction, since every entry in turn would take hours.
    """
    weights = {name: tensor for name, tensor in tensors.items() if name != INPUT}
    network = build_network(architecture, preparation, weights).double().train()
    start = {name: torch.tensor(tensors[name]).double() for name in directions}
    slopes = torch.tensor([np.sum(gradients[name] * direction) for name, direction in directions.items()])

    class Loss(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, moves: torch.Tensor) -> torch.Tensor:
            moved = start | {
                name: start[name] + move * torch.from_numpy(direction)
                for move, (name, direction) in zip(moves, directions.items(), strict=True)
                if move
            }
            pixels = moved.pop(INPUT)
            outputs = torch.func.functional_call(network, moved, pixels)
            return row_losses(
                outputs, torch.tensor(labels).long(), recipe.loss, recipe.label_smoothing
            ).mean()

        @staticmethod
        def backward(context: Any, *outer: torch.Tensor) -> torch.Tensor:
            return outer[0] * slopes

    moves = torch.zeros(len(directions), dtype=torch.float64, requires_grad=True)
    return torch.autograd.gradcheck(
        Loss.apply, moves, eps=_STEP, atol=tolerance, rtol=tolerance, raise_exception=False
    )
