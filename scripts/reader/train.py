"""Train the reader's weights on synthetic writing, made from MNIST's training images, extra digits and fonts.

    python scripts/reader/train.py EXTRA_DIGITS --seconds 300

EXTRA_DIGITS is an .npz file with `images` and `labels`, or a folder of <digit>/<picture>.
Processor cores write the examples, and a GPU, if there is one, learns from each several times.
docs/model-card.md has the commands that made the shipped weights.
"""

from __future__ import annotations

import argparse
import os
import time
from pathlib import Path

import cv2
import torch
from glyphs import Fonts, load_banks
from networks import Reader, band_loss, symbol_losses
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from writing import Sources

import digitnet.reading
from digitnet.reading.strip import PAPER, ROWS
from examples import STRIP_SHAPE, Examples

REMEMBERED_BATCHES = 200
WARM_UP_STEPS = 100
LARGEST_GRADIENT = 1.0  # so that one unreadable line cannot undo much
AVERAGED_STEPS = 200  # the saved weights are a running mean, which takes out the noise of small batches
# Going on from trained weights. They have seen far more lines than a short run will, so they should move
# only where the new lines keep pushing them, and the output layers should do most of the learning.
ANCHOR = 8  # as a weight decay, but towards the first weights
OUTPUT_RATE = 5  # a factor on the learning rate of the output layers, the biases and BatchNorm
REPORTS = 20  # in a run; the weights are saved at each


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


def make_optimizers(reader: Reader, device: torch.device) -> list[torch.optim.Optimizer]:
    """One for the hidden layers' weights, and one for the rest."""
    hidden = reader.hidden_weights()
    rest = [p for p in reader.parameters() if not any(p is weights for weights in hidden)]
    return [
        torch.optim.Muon(hidden, weight_decay=0.05, adjust_lr_fn="match_rms_adamw")
        if device.type == "cuda"  # Muon works in bfloat16, which takes most processors seconds a step
        else torch.optim.AdamW(hidden, weight_decay=0.05, fused=True),
        torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=0, fused=True),
    ]


def train(reader: Reader, sources: Sources, options: argparse.Namespace) -> None:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    batch, rate = options.batch_size, options.learning_rate
    # Trained weights keep their BatchNorm statistics, which small batches would only make noisy.
    reader.to(device).train(options.start is None)
    optimizers = make_optimizers(reader, device)
    anchors = [(p, p.detach().clone()) for p in reader.hidden_weights()] if options.start else []
    fresh = max(1, batch // options.reuse)
    loader = torch.utils.data.DataLoader(
        Examples(sources, fresh), None, num_workers=options.workers, pin_memory=device.type == "cuda"
    )
    average = AveragedModel(reader, multi_avg_fn=get_ema_multi_avg_fn(1 - 1 / AVERAGED_STEPS))
    capacity, memory = fresh * options.reuse * REMEMBERED_BATCHES, {}
    start, reported, recent = time.monotonic(), 0.0, []
    for step, examples in enumerate(loader):
        progress = step / options.steps if options.steps else (time.monotonic() - start) / options.seconds
        if progress >= 1:
            break
        for name, values in examples.items():
            if name not in memory:
                memory[name] = values.new_zeros((capacity, *values.shape[1:]), device=device)
            memory[name][step * fresh % capacity :][:fresh].copy_(values, non_blocking=True)
        newest = torch.arange(fresh, device=device) + step * fresh % capacity
        older = torch.randint(min((step + 1) * fresh, capacity), (batch - fresh,), device=device)
        chosen = torch.cat([newest, older])
        strips, boxes = distort(memory["strips"][chosen], memory["boxes"][chosen])
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            scores, found = reader.read_strips(strips)
            bands = reader.find_bands(memory["overviews"][chosen[: batch // 2]].float())
        losses = symbol_losses(scores, found, memory["symbols"][chosen], boxes)
        losses["band"] = band_loss(bands, memory["bands"][chosen[: batch // 2]])
        reader.zero_grad()
        sum(losses.values()).backward()
        torch.nn.utils.clip_grad_norm_(reader.parameters(), LARGEST_GRADIENT)
        now = rate * min((step + 1) / WARM_UP_STEPS, 1, (1 - progress) / 0.8)
        for optimizer, factor in zip(optimizers, (1, OUTPUT_RATE if options.start else 1), strict=True):
            optimizer.param_groups[0]["lr"] = now * factor
            optimizer.step()
        for weights, anchor in anchors:
            weights.data.lerp_(anchor, ANCHOR * now)
        average.update_parameters(reader)
        recent.append(torch.stack(list(losses.values())).detach())
        if progress >= reported:
            means = zip(losses, torch.stack(recent).mean(dim=0).tolist(), strict=True)
            print(f"{progress:4.0%} step {step}", *(f"{name} {loss:.3f}" for name, loss in means), flush=True)
            reported, recent = reported + 1 / REPORTS, []
            average.module.save(options.out)
    average.module.save(options.out)
    print(f"{step} steps of {batch} lines, in {time.process_time():.0f} s of this process's processor time")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("extra", type=Path, help="more handwritten digits: an .npz file or a folder")
    parser.add_argument("--out", type=Path, default=Path(digitnet.reading.__file__).with_name("weights"))
    parser.add_argument("--from", dest="start", type=Path, help="a folder of weights to go on from")
    parser.add_argument("--seconds", type=float, default=300, help="how long to train")
    parser.add_argument("--steps", type=int, help="train for so many steps, however long they take")
    parser.add_argument("--fonts", type=Path, help="a folder with fonts in print/, hand/ and chinese/")
    parser.add_argument("--reuse", type=int, default=8, help="how often a line is learnt, distorted anew")
    parser.add_argument("--workers", type=int, default=(os.cpu_count() or 1) - 1, help="that write lines")
    parser.add_argument("--batch-size", type=int, default=1280)
    parser.add_argument("--learning-rate", type=float, default=0.003)
    parser.add_argument("--limit", type=int, help="use only so many digits of each source, for a trial")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)

    cv2.setNumThreads(1)
    torch.manual_seed(options.seed)
    sources = Sources(load_banks(options.extra, options.limit), Fonts.find(options.fonts))
    reader = Reader()
    if options.start:
        reader.load(options.start)
    train(reader, sources, options)


if __name__ == "__main__":
    torch.set_flush_denormal(True)  # tiny gradients would slow a processor down
    main()
