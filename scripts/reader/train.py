"""Train the reader's weights on synthetic writing, made from MNIST's training images, extra digits and fonts.

    python scripts/reader/train.py EXTRA_DIGITS --out FOLDER

EXTRA_DIGITS is an .npz file with `images` and `labels`, or a folder of <digit>/<picture>.
Processor cores write the examples, and a GPU, if there is one, learns from each several times.
docs/model-card.md says how the shipped weights were made.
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
from writing import Sources

from digitnet.reading.strip import PAPER, ROWS
from examples import STRIP_SHAPE, Examples

REMEMBERED_STEPS = 8000  # a line is learnt again within so many steps; a million lines take 14 GB
WARM_UP_STEPS = 200
DECAYING = 0.8  # the last share of a run, over which the learning rate falls to nothing
LARGEST_GRADIENT = 1.0  # so that one unreadable line cannot undo much
REPORTS = 20  # in a run; the weights are saved at each


def distort(strips: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Cut `ROWS` rows from each strip as an imperfect band finder would, and vary its ink."""
    batch, device = len(strips), strips.device
    rows, width = STRIP_SHAPE
    draws = torch.randn(9, batch, 1, 1, device=device).clamp(-2.5, 2.5)
    down = (0.08 * draws[0]).exp()
    room = (width / 2 - 4) / boxes[..., ::2].abs().amax(dim=(1, 2)).clamp(min=1)
    across = torch.minimum(down * (0.03 + 0.1 * draws[1]).exp(), room[:, None, None])
    left, top, slope, shear = draws[2], 1.1 * draws[3], 0.012 * draws[4], 0.06 * draws[5]

    x = torch.arange(width, device=device) + 0.5 - width / 2
    y = (torch.arange(ROWS, device=device) + 0.5 - ROWS / 2)[:, None]
    ripples = 0.45 * torch.randn(batch, 3, 4, width // 10, device=device)  # across, down, the pen's pressure
    ripples = functional.interpolate(ripples, (ROWS, width), mode="bilinear", align_corners=True)
    from_x = (x - left + shear * y) / across + ripples[:, 0]
    from_y = (y - top - slope * x) / down + ripples[:, 1]
    grid = torch.stack([from_x / (width / 2), from_y / (rows / 2)], dim=3)
    pixels = functional.grid_sample(strips[:, None].float(), grid, mode="bicubic", align_corners=False)[:, 0]
    ink = ((pixels - PAPER).clamp(min=0) / 160) ** (0.15 * draws[6]).exp() * (0.12 * draws[7]).exp()
    ink = ink.lerp(functional.avg_pool2d(ink, 3, 1, 1), 0.3 * draws[8]).clamp(min=0)  # blurred or sharpened
    ink *= (0.25 * ripples[:, 2]).exp() * (pixels > PAPER)
    pixels = (pixels.clamp(0, PAPER) + 160 * ink).clamp(max=255)

    xs = boxes[..., ::2] * across + left
    ys = boxes[..., 1::2] * down + top + slope * xs.mean(dim=2, keepdim=True)
    return pixels, torch.stack([xs, ys], dim=3).flatten(2)


def make_optimizers(reader: Reader, device: torch.device) -> list[torch.optim.Optimizer]:
    """One for the hidden layers' weights, and one for the rest."""
    hidden = reader.hidden_weights()
    rest = [p for p in reader.parameters() if not any(p is weights for weights in hidden)]
    return [
        torch.optim.Muon(hidden, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
        if device.type == "cuda"  # Muon works in bfloat16, which takes most processors seconds a step
        else torch.optim.AdamW(hidden, weight_decay=0.1, fused=True),
        torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=0, fused=True),
    ]


def train(reader: Reader, sources: Sources, options: argparse.Namespace) -> None:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    batch, rate = options.batch_size, options.learning_rate
    reader.to(device)
    optimizers = make_optimizers(reader, device)
    fresh = max(1, batch // options.reuse)
    loader = torch.utils.data.DataLoader(
        Examples(sources, fresh), None, num_workers=options.workers, pin_memory=device.type == "cuda"
    )
    capacity, memory = fresh * min(options.steps or REMEMBERED_STEPS, REMEMBERED_STEPS), {}
    start, reported, recent = time.monotonic(), 0.0, []
    for step, examples in enumerate(loader):
        progress = step / options.steps if options.steps else (time.monotonic() - start) / options.seconds
        if progress >= 1:
            break
        for name, values in examples.items():
            if name not in memory:
                memory[name] = values.new_empty((capacity, *values.shape[1:]), device=device)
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
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rate * min(
                (step + 1) / WARM_UP_STEPS, 1, (1 - progress) / DECAYING
            )
            optimizer.step()
        recent.append(torch.stack(list(losses.values())).detach())
        if progress >= reported:
            means = zip(losses, torch.stack(recent).mean(dim=0).tolist(), strict=True)
            print(f"{progress:4.0%} step {step}", *(f"{name} {loss:.3f}" for name, loss in means), flush=True)
            reported, recent = reported + 1 / REPORTS, []
            reader.save(options.out)
    reader.save(options.out)
    print(f"{step} steps of {batch} lines, in {time.process_time():.0f} s of this process's processor time")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("extra", type=Path, help="more handwritten digits: an .npz file or a folder")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the four networks")
    parser.add_argument("--seconds", type=float, default=370, help="how long to train")
    parser.add_argument("--steps", type=int, help="train for so many steps, however long they take")
    parser.add_argument("--fonts", type=Path, help="a folder with fonts in print/, hand/ and chinese/")
    parser.add_argument("--reuse", type=int, default=24, help="how often a line is learnt, distorted anew")
    parser.add_argument("--workers", type=int, default=(os.cpu_count() or 1) - 1, help="that write lines")
    parser.add_argument("--batch-size", type=int, default=3072)
    parser.add_argument("--learning-rate", type=float, default=0.003)
    parser.add_argument("--limit", type=int, help="use only so many digits of each source, for a trial")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)

    cv2.setNumThreads(1)
    torch.manual_seed(options.seed)
    sources = Sources(load_banks(options.extra, options.limit, options.workers), Fonts.find(options.fonts))
    train(Reader(), sources, options)


if __name__ == "__main__":
    torch.set_flush_denormal(True)  # tiny gradients would slow a processor down
    main()
