"""What the exported script may need besides its training loop: data, distortion, locality and focus.

Each is pasted into the script as it stands here, with the constants that it imports.
"""

import gzip
import math
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from digitnet.augment.distortion import (
    ELASTIC_ALPHA,
    ELASTIC_SIGMA,
    ROTATION,
    SHIFT,
    STRETCH,
    THICKER,
    THINNER,
)
from digitnet.network.locality import GOLDEN, RADIUS, SPREAD
from digitnet.training.focus import LAG, MEMORY, MOST_COPIES, WORST_LOSS

MNIST_URL = "https://ossci-datasets.s3.amazonaws.com/mnist/"


def load_mnist(split: str, device: str) -> tuple[Tensor, Tensor]:
    """Images and labels of "train" or "t10k": digitnet's copy if that is installed, or else a download."""
    package = find_spec("digitnet")
    folder = Path(package.origin).parent / "data" / "mnist" if package and package.origin else Path("mnist")

    def read(name: str, header_bytes: int) -> Tensor:
        if not (folder / name).exists():
            folder.mkdir(exist_ok=True)
            torch.hub.download_url_to_file(MNIST_URL + name, str(folder / name))
        content = bytearray(gzip.decompress((folder / name).read_bytes()))
        return torch.frombuffer(content, dtype=torch.uint8, offset=header_bytes).to(device)

    images, labels = read(f"{split}-images-idx3-ubyte.gz", 16), read(f"{split}-labels-idx1-ubyte.gz", 8)
    return images.reshape(-1, 28, 28), labels.long()


def load_own_data(path: str, device: str) -> list[tuple[Tensor, Tensor]]:
    """Samples and labels for training, and for testing. Only this function needs digitnet."""
    from digitnet.data.loading import load_data

    data = load_data(path)
    return [
        (torch.tensor(split.images, device=device), torch.tensor(split.labels, device=device).long())
        for split in (data.train, data.test)
        if split
    ]


def distort(images: Tensor, strength: float) -> Tensor:
    """Thicken or thin, rotate, stretch, shift and bend each image at random. A digit is never mirrored."""
    count, _, height, width = images.shape
    size, device = max(height, width) / 28, images.device  # lengths are given for a 28×28 image

    def noise(*shape: int) -> Tensor:
        return strength * (2 * torch.rand(count, *shape, device=device) - 1)

    def blur(side: int) -> Tensor:  # (side, 28): from 28 random numbers to a smooth line
        distances = torch.linspace(0, 27, side, device=device)[:, None] - torch.arange(28, device=device)
        return torch.exp(-0.5 * (distances / ELASTIC_SIGMA) ** 2) / (ELASTIC_SIGMA * math.sqrt(2 * math.pi))

    def move() -> Tensor:  # in pixels: one shift for the whole image, and an elastic field
        return size * (SHIFT * noise(1, 1) + ELASTIC_ALPHA * blur(height) @ noise(28, 28) @ blur(width).T)

    pen = strength * size * ((THINNER + THICKER) * torch.rand(count, 1, 1, 1, device=device) - THINNER)
    signed = nn.functional.pad(images * pen.sign(), (1, 1, 1, 1))  # a thinner pen takes the darkest neighbour
    down = nn.functional.max_pool2d(signed[..., 1:-1], (3, 1), stride=1)
    across = nn.functional.max_pool2d(signed[..., 1:-1, :], (1, 3), stride=1)
    images = images.lerp(torch.maximum(down, across) * pen.sign(), pen.abs().clamp(max=1))

    x = (torch.arange(width, device=device) - width / 2) * (1 + STRETCH * noise(1, 1))
    y = (torch.arange(height, device=device)[:, None] - height / 2) * (1 + STRETCH * noise(1, 1))
    angle = ROTATION * noise(1, 1)
    x, y = x * angle.cos() - y * angle.sin() + move(), x * angle.sin() + y * angle.cos() + move()
    grid = torch.stack([(2 * x + 1) / width, (2 * y + 1) / height], dim=-1)
    return nn.functional.grid_sample(images, grid, align_corners=False)


def first_layer_decays(units: int, height: int, width: int) -> Tensor:
    """(units, pixels): each unit has a place in the image. Its weights decay more the further they are."""
    unit = torch.arange(units)[:, None, None]
    y, x = torch.arange(height)[:, None] / height - 0.5, torch.arange(width) / width - 0.5
    place_y, place_x = SPREAD * ((unit + 0.5) / units - 0.5), SPREAD * (unit * GOLDEN % 1 - 0.5)
    return (torch.hypot(y - place_y, x - place_x).flatten(1) / RADIUS - 1).clamp(0, 1).square()


class Focus:
    """Hard-example sampling: draws each epoch's samples, and those with a high loss more often."""

    def __init__(self, fraction: float, count: int, least_loss: float, device: str) -> None:
        self.fraction, self.least_loss = fraction, least_loss
        self.hardness: list[Tensor] = []  # each sample's mean squared loss, after each of the last epochs
        self.squares, self.copies = torch.zeros(2, count, device=device)

    def record(self, samples: Tensor, losses: Tensor) -> None:
        excess = (losses.detach() - self.least_loss).clamp(0, WORST_LOSS)
        self.squares.index_add_(0, samples, excess.square())
        self.copies.index_add_(0, samples, torch.ones_like(excess))

    def end_epoch(self) -> None:
        measured = self.squares / self.copies.clamp(min=1)
        before = self.hardness[-1] if self.hardness else measured
        now = torch.where(self.copies > 0, before.lerp(measured, 1 - MEMORY), before)
        self.hardness = [*self.hardness, now][-LAG:]
        self.squares, self.copies = now.new_zeros(2, len(now))

    def draw(self) -> Tensor:
        samples = torch.arange(len(self.copies), device=self.copies.device)
        if len(self.hardness) < LAG:
            return samples
        hardness = self.hardness[0].double().sqrt() + 1e-12
        frequencies = 1 - self.fraction + self.fraction * (hardness / hardness.mean()).clamp(max=MOST_COPIES)
        marks = (samples.double() + torch.rand(()).item()) * frequencies.mean()
        return torch.searchsorted(frequencies.cumsum(0)[:-1], marks)
