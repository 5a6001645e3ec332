"""The reader's four networks as one PyTorch module, and the losses that train them together."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from digitnet.engines.torch.network import build_network
from digitnet.files import write_atomically
from digitnet.network.architecture import Architecture, Preparation
from digitnet.network.initial import initial_weights
from digitnet.network.modelfile import model_bytes, read_model
from digitnet.network.trained import Trained
from digitnet.reading.strip import (
    DIGIT_HEIGHT,
    FULL_INK,
    NEIGHBOURS,
    OTHER,
    OVERVIEW_STEP,
    OVERVIEW_WINDOW,
    PAPER,
    ROWS,
    STRIP_STEP,
    STRIP_WINDOW,
    SYMBOLS,
)
from digitnet.recipe import Recipe

STROKE_FEATURES, SHAPE_FEATURES = 160, 192
ARCHITECTURES = {
    "band": Architecture(OVERVIEW_WINDOW * ROWS, (320, 320, 192), 3, batchnorm=True),
    "strokes": Architecture(STRIP_WINDOW * ROWS, (448, 320), STROKE_FEATURES, batchnorm=True),
    "shapes": Architecture(
        NEIGHBOURS["shapes"] * STROKE_FEATURES, (832, 640), SHAPE_FEATURES, batchnorm=True
    ),
    "symbols": Architecture(
        NEIGHBOURS["symbols"] * SHAPE_FEATURES, (448, 384), len(SYMBOLS) + 4, batchnorm=True
    ),
}
OUTPUT_NAMES = {
    "band": ("written", "middle", "log height"),
    "symbols": (*SYMBOLS, "left", "top", "right", "bottom"),
}


def _preparation(name: str) -> Preparation:
    return Preparation((ARCHITECTURES[name].inputs,), scale=1 if name in NEIGHBOURS else FULL_INK)


class Reader(nn.ModuleDict):
    def __init__(self) -> None:
        super().__init__()
        for name, architecture in ARCHITECTURES.items():
            weights = initial_weights(architecture, Recipe(), np.random.default_rng(torch.initial_seed()))
            self[name] = build_network(architecture, _preparation(name), weights)

    def hidden_weights(self) -> list[nn.Parameter]:
        """The weight matrices, but for those of the two output layers, which are narrow."""
        return [p for p in self.parameters() if p.ndim == 2 and len(p) >= STROKE_FEATURES]

    def find_bands(self, overviews: Tensor) -> Tensor:
        """(batch, ROWS, width) pixels -> (batch, steps, 3)."""
        windows = _windows(overviews, OVERVIEW_WINDOW, OVERVIEW_STEP)
        return self["band"](windows.flatten(0, 1)).unflatten(0, windows.shape[:2]).float()

    def read_strips(self, strips: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, ROWS, width) pixels -> each step's symbol scores and box.

        Only the steps inside the picture are worked out. The rest count as zeros, as in a strip read alone.
        """
        inside = strips.amax(dim=1).unflatten(1, (-1, STRIP_STEP)).amax(dim=2) > PAPER / 2  # (batch, steps)
        at = inside.nonzero(as_tuple=True)  # once, as it waits for the GPU
        values = self["strokes"](_windows(strips, STRIP_WINDOW, STRIP_STEP)[at])  # (steps inside, features)
        rows = inside.flatten().cumsum(0).view_as(inside) * inside  # of `values`, from 1; 0 for one outside
        for name, count in NEIGHBOURS.items():
            around = functional.pad(rows, (count // 2,) * 2).unfold(1, count, 1)[at]
            values = functional.pad(values, (0, 0, 1, 0)).index_select(0, around.flatten())
            values = self[name](values.view(len(around), -1))
        outputs = values.new_zeros((*inside.shape, values.shape[1]))
        outputs[..., 0] = 20  # a certain blank
        scores, boxes = outputs.index_put(at, values).float().split((len(SYMBOLS), 4), dim=2)
        return scores, boxes

    def save(self, folder: Path) -> None:
        for name, architecture in ARCHITECTURES.items():
            weights = {key: value.cpu().numpy() for key, value in self[name].state_dict().items()}
            outputs = OUTPUT_NAMES.get(name, tuple(f"feature {i}" for i in range(architecture.outputs)))
            model = Trained(architecture, _preparation(name), outputs, (weights,))
            write_atomically(folder / f"{name}.safetensors", model_bytes(model, half=True))

    def load(self, folder: Path) -> None:
        for name, network in self.items():
            (weights,) = read_model(folder / f"{name}.safetensors").members
            network.load_state_dict({key: torch.tensor(value) for key, value in weights.items()})


def _windows(pictures: Tensor, width: int, step: int) -> Tensor:
    """(batch, ROWS, columns) -> (batch, steps, width * ROWS), as `strip.windows` cuts them."""
    margin = (width - step) // 2 * ROWS
    return functional.pad(pictures.mT.flatten(1), (margin, margin)).unfold(1, width * ROWS, step * ROWS)


def band_loss(found: Tensor, bands: Tensor) -> Tensor:
    written = bands[..., 0]
    errors = (found - bands).abs()
    misplaced = errors[..., 1] / (bands[..., 2].exp() / 2) + errors[..., 2]  # in digit heights
    missed = functional.binary_cross_entropy_with_logits(found[..., 0], written)
    return missed + 4 * (misplaced * written).sum() / (written.sum() + 1)


def symbol_losses(scores: Tensor, found: Tensor, symbols: Tensor, boxes: Tensor) -> dict[str, Tensor]:
    """CTC says what is written. Two more terms keep each answer over its ink, and fit its box."""
    batch, steps, _ = scores.shape
    logs = scores.log_softmax(dim=2)
    lengths = (symbols > 0).sum(dim=1)
    sequence = functional.ctc_loss(
        logs.transpose(0, 1), symbols, [steps] * batch, lengths.tolist(), reduction="sum", zero_infinity=True
    )

    x = ((torch.arange(steps, device=scores.device) + 0.5 - steps / 2) * STRIP_STEP)[:, None]
    middles, widths = (boxes[..., 0] + boxes[..., 2]) / 2, boxes[..., 2] - boxes[..., 0]
    distances = (x - middles[:, None]).abs() + 1000 * (symbols == 0)[:, None]  # (batch, steps, symbols)
    is_word = symbols == SYMBOLS.index(OTHER)
    reach = torch.where(is_word, widths / 2, widths / 4).clamp(min=1.1 * STRIP_STEP)
    near = distances < reach[:, None]
    allowed = near.float() @ functional.one_hot(symbols, len(SYMBOLS)).float() > 0
    allowed[..., 0] = ~((distances < reach[:, None] - STRIP_STEP) & is_word[:, None]).any(dim=2)
    place = -logs.masked_fill(~allowed, -1e4).logsumexp(dim=2).sum()

    nearest = distances.argmin(dim=2, keepdim=True)
    wanted = boxes.gather(1, nearest.expand(-1, -1, 4)) - functional.pad(x, (0, 1)).repeat(1, 2)
    fitted = (near & ~is_word[:, None]).gather(2, nearest)
    box = ((found - wanted / DIGIT_HEIGHT).abs() * fitted).sum()
    return {"sequence": sequence / batch, "place": 0.3 * place / batch, "box": 0.3 * box / batch}
