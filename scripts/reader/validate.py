"""Score the reader's weights on synthetic scenes of each kind, written with digits that training leaves out.

python scripts/reader/validate.py
"""

from __future__ import annotations

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from glyphs import VALIDATION, Fonts, mnist_bank
from scenes import KINDS, Photographer, Scene
from writing import Sources

from digitnet.reading import networks
from digitnet.reading.cells import read_cells
from digitnet.reading.decoding import Decoded, tidy
from digitnet.reading.strip import OTHER, region_ink

SEED = 2**40  # no training run has it


def make_scenes(sources: Sources, count: int) -> dict[str, list[Scene]]:
    """Make `count` scenes of each kind. Drop the empty ones, and group words and dates apart."""
    photographer, groups = Photographer(sources, SEED), defaultdict(list)
    for kind in KINDS:
        for scene in (photographer.scene(kind) for _ in range(count)):
            if OTHER in scene.symbols:
                groups["not a number"].append(scene)
            elif {"/", ":"} & set(scene.symbols):
                groups["date or time"].append(scene)
            elif scene.symbols:
                groups[kind].append(scene)
    return groups


def accuracy(scenes: list[Scene]) -> float:
    """The fraction read exactly, but for a comma against a point. What is no number must be read as none."""
    right = []
    for scene, cell in zip(scenes, read_cells([region_ink(scene.grey) for scene in scenes]), strict=True):
        written = "" if OTHER in scene.symbols else tidy(Decoded("".join(scene.symbols), 1, ())).text
        read = cell.hypotheses[0].text if cell.other < 0.5 else ""
        right.append(read.replace(",", ".") == written.replace(",", "."))
    return float(np.mean(right))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--fonts", type=Path, help="a folder with fonts in print/, hand/ and chinese/")
    parser.add_argument("--count", type=int, default=500, help="scenes of each kind")
    parser.add_argument("--weights", type=Path, help="a folder of them, to score for both looks")
    options = parser.parse_args(arguments)
    if options.weights:
        networks.WEIGHTS = networks.SECOND_WEIGHTS = options.weights
    sources = Sources([mnist_bank(VALIDATION)] * 2, Fonts.find(options.fonts))
    for name, scenes in sorted(make_scenes(sources, options.count).items()):
        print(f"{name:13} {len(scenes):5} scenes {accuracy(scenes):7.1%}")


if __name__ == "__main__":
    main()
