"""Rebuild the reader's weights from MNIST's training images, extra digits and synthetic writing.

    python scripts/reader/train.py EXTRA_DIGITS --seconds 300

EXTRA_DIGITS is an .npz file with `images` and `labels`, or a folder of <digit>/<picture>.
Processor cores write the examples, and a GPU, if there is one, learns from each several times.
"""

from __future__ import annotations

import argparse
import os
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from glyphs import trace_all
from networks import Reader, band_loss, symbol_losses
from torch import Tensor
from torch.nn import functional
from writing import Bank

import digitnet.reading
from digitnet.data.mnist import load_mnist
from digitnet.imaging.ink import dark_on_light, darkness_of_ink
from digitnet.imaging.pictures import PICTURE_SUFFIXES, open_picture
from digitnet.reading.strip import PAPER, ROWS
from examples import STRIP_SHAPE, Examples

REUSE = 8  # how often an example is learnt from, each time distorted anew
REMEMBERED_BATCHES = 200


def load_banks(extra: Path, limit: int | None) -> list[Bank]:
    if extra.is_dir():
        files = [file for file in sorted(extra.glob("[0-9]/*")) if file.suffix.lower() in PICTURE_SUFFIXES]
        sources, labels = files, [file.parent.name for file in files]
    else:
        with np.load(extra) as arrays:
            sources, labels = arrays["images"], arrays["labels"]
    chosen = np.random.default_rng(0).permutation(len(labels))[:limit]
    pictures = [open_picture(sources[index]) for index in chosen]
    inks = [255 - dark_on_light(picture, invert=darkness_of_ink(picture) < 0) for picture in pictures]
    mnist = load_mnist().train
    return [
        trace_all(mnist.images[:limit].reshape(-1, 28, 28), mnist.labels[:limit], usual_slant=0.15),
        trace_all(inks, np.asarray(labels)[chosen], usual_slant=0.1),
    ]


def distort(strips: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Cut `ROWS` rows from each strip as an imperfect band finder would, and vary its contrast."""
    batch, device = len(strips), strips.device
    rows, width = STRIP_SHAPE
    draws = torch.randn(8, batch, 1, 1, device=device).clamp(-2.5, 2.5)
    down = (0.08 * draws[0]).exp()
    room = (width / 2 - 4) / boxes[..., ::2].abs().amax(dim=(1, 2)).clamp(min=1)
    across = torch.minimum(down * (0.03 + 0.1 * draws[1]).exp(), room[:, None, None])
    left, top, slope, shear = draws[2], 1.1 * draws[3], 0.012 * draws[4], 0.06 * draws[5]

    x = torch.arange(width, device=device) + 0.5 - width / 2
    y = (torch.arange(ROWS, device=device) + 0.5 - ROWS / 2)[:, None]
    ripples = 0.45 * torch.randn(batch, 2, 4, width // 10, device=device)
    ripples = functional.interpolate(ripples, (ROWS, width), mode="bilinear", align_corners=True)
    from_x = (x - left + shear * y) / across + ripples[:, 0]
    from_y = (y - top - slope * x) / down + ripples[:, 1]
    grid = torch.stack([from_x / (width / 2), from_y / (rows / 2)], dim=3)
    pixels = functional.grid_sample(strips[:, None].float(), grid, mode="bicubic", align_corners=False)[:, 0]
    ink = ((pixels - PAPER).clamp(min=0) / 160) ** (0.15 * draws[6]).exp() * (0.12 * draws[7]).exp()
    pixels = (pixels.clamp(0, PAPER) + 160 * ink).clamp(max=255)

    xs = boxes[..., ::2] * across + left
    ys = boxes[..., 1::2] * down + top + slope * xs.mean(dim=2, keepdim=True)
    return pixels, torch.stack([xs, ys], dim=3).flatten(2)


def train(reader: Reader, banks: list[Bank], seconds: float, batch: int, rate: float) -> None:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    reader.to(device).train()
    hidden = [p for p in reader.parameters() if p.ndim == 2 and len(p) > 32]
    rest = [p for p in reader.parameters() if p.ndim < 2 or len(p) <= 32]
    optimizers = [
        torch.optim.Muon(hidden, rate, weight_decay=0.05, adjust_lr_fn="match_rms_adamw")
        if device.type == "cuda"  # Muon works in bfloat16, which takes most processors seconds a step
        else torch.optim.AdamW(hidden, rate, weight_decay=0.05, fused=True),
        torch.optim.AdamW(rest, rate, betas=(0.9, 0.99), weight_decay=0, fused=True),
    ]
    fresh = batch // REUSE
    loader = torch.utils.data.DataLoader(
        Examples(banks, fresh),
        None,
        num_workers=max(1, (os.cpu_count() or 1) - 1),
        pin_memory=device.type == "cuda",
    )
    capacity, memory = batch * REMEMBERED_BATCHES, {}
    start, reported = time.monotonic(), 0.0
    for step, examples in enumerate(loader):
        progress = (time.monotonic() - start) / seconds
        if progress >= 1:
            break
        for name, values in examples.items():
            if name not in memory:
                memory[name] = values.new_zeros((capacity, *values.shape[1:]), device=device)
            memory[name][step * fresh % capacity :][:fresh].copy_(values, non_blocking=True)
        chosen = torch.randint(min((step + 1) * fresh, capacity), (batch,), device=device)
        strips, boxes = distort(memory["strips"][chosen], memory["boxes"][chosen])
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            scores, found = reader.read_strips(strips)
            bands = reader.find_bands(memory["overviews"][chosen[: batch // 2]].float())
        losses = symbol_losses(scores, found, memory["symbols"][chosen], boxes)
        losses["band"] = band_loss(bands, memory["bands"][chosen[: batch // 2]])
        reader.zero_grad()
        sum(losses.values()).backward()
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rate * min((step + 1) / 200, 1, (1 - progress) / 0.8)
            optimizer.step()
        if progress >= reported:
            reported += 0.05
            print(
                f"{progress:4.0%} step {step}",
                *(f"{name} {loss.item():.3f}" for name, loss in losses.items()),
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("extra", type=Path, help="more handwritten digits: an .npz file or a folder")
    parser.add_argument("--out", type=Path, default=Path(digitnet.reading.__file__).with_name("weights"))
    parser.add_argument("--from", dest="start", type=Path, help="a folder of weights to go on from")
    parser.add_argument("--seconds", type=float, default=300, help="how long to train")
    parser.add_argument("--batch-size", type=int, default=1280)
    parser.add_argument("--learning-rate", type=float, default=0.003)
    parser.add_argument("--limit", type=int, help="use only so many digits of each source, for a trial")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    cv2.setNumThreads(1)
    torch.manual_seed(options.seed)
    banks = load_banks(options.extra, options.limit)
    reader = Reader()
    if options.start:
        reader.load(options.start)
    train(reader, banks, options.seconds, options.batch_size, options.learning_rate)
    reader.save(options.out)


if __name__ == "__main__":
    main()
