"""A model as an ordinary PyTorch module, from raw pixels to outputs."""

from collections import OrderedDict

import torch
from torch import Tensor, nn

from digitnet.arrays import Weights
from digitnet.augment.warp_layout import COMMON_WIDTH, MAX_SKEW, NARROWEST, VARIANCE_FLOOR
from digitnet.engines.torch.own.module import Adapter
from digitnet.network.architecture import Architecture, Preparation
from digitnet.network.definitions import ACTIVATIONS
from digitnet.network.input_format import FeatureFormat
from digitnet.network.own import OwnArchitecture
from digitnet.network.targets import TargetScaling
from digitnet.network.trained import Trained


class Deskew(nn.Module):
    """Centre the ink by mass and shear it upright. It gives what digitnet's CPU kernel gives."""

    def __init__(self, height: int, width: int, even_width: float = 0.0) -> None:
        super().__init__()
        self.height, self.width, self.even_width = height, width, even_width

    def forward(self, pixels: Tensor) -> Tensor:
        images = pixels.float().reshape(-1, 1, self.height, self.width)
        y = torch.arange(self.height, device=images.device).reshape(-1, 1) - self.height / 2
        x = torch.arange(self.width, device=images.device) - self.width / 2
        ink = images / images.sum((2, 3), keepdim=True).clamp(min=1)

        def mean(values: Tensor) -> Tensor:
            return (ink * values).sum((2, 3), keepdim=True)

        centre_x, centre_y = mean(x), mean(y)
        variance = (mean(y * y) - centre_y * centre_y).clamp(min=VARIANCE_FLOOR)
        skew = ((mean(x * y) - centre_x * centre_y) / variance).clamp(-MAX_SKEW, MAX_SKEW)
        breadth = torch.ones_like(skew)
        if self.even_width:
            upright = mean((x - centre_x - skew * (y - centre_y)) ** 2) / (COMMON_WIDTH * self.width) ** 2
            breadth = upright.clamp(min=NARROWEST**2) ** (self.even_width / 2)
        source_x = breadth * x + skew * y + centre_x
        source_y = (y + centre_y).expand_as(source_x)
        # grid_sample's coordinates run from -1 to 1 between the image's outer edges.
        grid = torch.stack([(2 * source_x + 1) / self.width, (2 * source_y + 1) / self.height], dim=-1)
        return nn.functional.grid_sample(images, grid[:, 0], align_corners=False)


class Scale(nn.Module):
    """Flatten each image and standardise its pixels."""

    def __init__(self, features: int, scale: float, mean: float, std: float) -> None:
        super().__init__()
        self.features, self.scale, self.mean, self.std = features, scale, mean, std

    def forward(self, pixels: Tensor) -> Tensor:
        return (pixels.reshape(-1, self.features) / self.scale - self.mean) / self.std

    def extra_repr(self) -> str:
        return f"(pixel / {self.scale:g} - {self.mean:g}) / {self.std:g}"


class Standardise(nn.Module):
    """Centre and scale each column of a table. In float64, or a timestamp would lose its last digits."""

    centres: Tensor
    scales: Tensor

    def __init__(self, features: FeatureFormat) -> None:
        super().__init__()
        _keep_scaling(self, features)

    def forward(self, features: Tensor) -> Tensor:
        return ((features.double() - self.centres) / self.scales).float()


class Unscale(nn.Module):
    """A regressor's outputs in the targets' own units, as float64."""

    centres: Tensor
    scales: Tensor

    def __init__(self, targets: TargetScaling) -> None:
        super().__init__()
        _keep_scaling(self, targets)

    def forward(self, outputs: Tensor) -> Tensor:
        return outputs.double() * self.scales + self.centres


def _keep_scaling(module: nn.Module, scaling: FeatureFormat | TargetScaling) -> None:
    for name in ("centres", "scales"):
        module.register_buffer(
            name, torch.tensor(getattr(scaling, name), dtype=torch.float64), persistent=False
        )


class Committee(nn.Module):
    """The mean of several networks' outputs."""

    def __init__(self, members: list[nn.Sequential]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, pixels: Tensor) -> Tensor:
        return torch.stack([member(pixels) for member in self.members]).mean(dim=0)


def build_network(
    architecture: Architecture, preparation: Preparation, weights: Weights, loss: str = "cross-entropy"
) -> nn.Sequential:
    parts: OrderedDict[str, nn.Module] = OrderedDict()
    if preparation.deskew:
        parts["deskew"] = Deskew(preparation.shape[0], preparation.shape[1], preparation.even_width)
    parts["scale"] = Scale(preparation.features, preparation.scale, preparation.mean, preparation.std)
    if isinstance(architecture, OwnArchitecture):
        parts["own"] = Adapter(architecture, weights, loss)
        return nn.Sequential(parts)
    with torch.device("meta"):  # draws no random weights, as they are about to be replaced
        for layer in architecture.layers:
            parts[layer.name] = nn.Linear(layer.inputs, layer.units)
            if layer.batchnorm:
                parts[layer.norm_name] = nn.BatchNorm1d(layer.units)
            if layer.activation != "none":
                parts[f"{layer.activation}{layer.number}"] = getattr(
                    nn, ACTIVATIONS[layer.activation].torch
                )()
            if layer.dropout:
                parts[f"dropout{layer.number}"] = nn.Dropout(layer.dropout)
    network = nn.Sequential(parts)
    network.load_state_dict({name: torch.tensor(tensor) for name, tensor in weights.items()}, assign=True)
    return network


def build_module(model: Trained) -> nn.Module:
    """The whole model, ready to predict."""
    members = [
        build_network(model.architecture, model.preparation, weights, model.loss) for weights in model.members
    ]
    if isinstance(features := model.input_format, FeatureFormat) and features.scales:
        members = [
            nn.Sequential(OrderedDict([("columns", Standardise(features)), *m.named_children()]))
            for m in members
        ]
    if model.targets:
        for member in members:
            member.add_module("targets", Unscale(model.targets))
    return (members[0] if len(members) == 1 else Committee(members)).eval()
