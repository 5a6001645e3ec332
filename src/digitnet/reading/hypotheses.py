"""From the networks' answers along a line to the ways in which a number may be read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import numpy as np

from digitnet.imaging.ink import Ink
from digitnet.reading.decoding import DOUBT, likeliest_texts, tidy
from digitnet.reading.networks import StripSweep, View, find_views, sweep
from digitnet.reading.strip import Band

SURE = 0.85  # a number less likely than this is marked unsure

# A doubtful digit that is shown can be corrected, and one that is left out is never noticed.
_WEIGHT_OF_NOTHING = 0.4  # in the ranking, of the hypothesis that there is no number
_SHORTEST_DIGIT = 0.4  # of the band's height; a lower box is a mistake, and must not steer the band


@dataclass(frozen=True)
class Effort:
    """How hard to try. More views follow unless every number of the first is likelier than `enough`."""

    enough: float
    views: tuple[tuple[float, float, float], ...]  # a factor on the band's height, the stretch and the gamma
    beam: int = 6
    floor: float = 0.005  # a symbol less likely than this is not followed up


GLANCE = Effort(-1, ())
# Wider views part digits that touch, and a low gamma brings out faint points.
QUICK = Effort(0.8, ((1.0, 1.25, 0.8),))
CAREFUL = Effort(0.98, ((1.0, 1.3, 1.0), (1.12, 1.1, 0.7), (0.87, 0.95, 0.85)))
USUAL = replace(CAREFUL, enough=SURE)
EXHAUSTIVE = replace(CAREFUL, enough=1.0, beam=64, floor=1e-5)  # keeps readings of other lengths


@dataclass(frozen=True)
class Hypothesis:
    """One reading of a number. Each symbol of `text` is at one of the sweep's `steps`."""

    text: str
    probability: float
    sweep: StripSweep
    steps: tuple[int, ...]

    @property
    def digit_steps(self) -> list[int]:
        return [step for symbol, step in zip(self.text, self.steps, strict=True) if symbol.isdigit()]

    @property
    def digits(self) -> str:
        return "".join(filter(str.isdigit, self.text))


def doubted(rivals: list[Hypothesis]) -> list[Hypothesis]:
    """Return the same readings, none of which is sure."""
    return [replace(rival, probability=DOUBT * rival.probability) for rival in rivals]


class Weighed(Protocol):
    """What was made of a region's sweeps."""

    @property
    def best(self) -> list[Hypothesis]:
        """Each number's likeliest reading."""

    @property
    def confidence(self) -> float:
        """That of the most doubtful part."""


_W = TypeVar("_W", bound=Weighed)


def read_regions(
    inks: Sequence[Ink], effort: Effort, weigh: Callable[[int, View, list[StripSweep]], _W]
) -> list[_W]:
    """Sweep all the regions in one batch, then the doubtful ones again. `weigh` gets a region's index."""
    views = find_views(inks)
    firsts = sweep(views)
    results = [weigh(index, views[index], [first]) for index, first in enumerate(firsts)]
    refitted = {
        index: _refitted(views[index], result.best)
        for index, result in enumerate(results)
        if result.confidence <= effort.enough
    }
    varied = [_varied(view, *change) for view in refitted.values() for change in effort.views]
    others = iter(sweep(varied, second=True))
    for index, view in refitted.items():
        results[index] = weigh(index, view, [firsts[index], *(next(others) for _ in effort.views)])
    return results


def _varied(view: View, size: float, stretch: float, gamma: float) -> View:
    return replace(
        view, band=replace(view.band, height=view.band.height * size), stretch=stretch, gamma=gamma
    )


def _refitted(view: View, numbers: list[Hypothesis]) -> View:
    """The digits that were read say where the line runs more exactly than the band finder could."""
    boxes = [box for number in numbers for box in number.sweep.boxes[number.digit_steps]]
    boxes = [box for box in boxes if box[3] - box[1] > _SHORTEST_DIGIT * view.band.height]
    return replace(view, band=Band.through(np.array(boxes))) if boxes else view


def hypotheses_between(
    sweeps: list[StripSweep], left: float, right: float, effort: Effort
) -> list[Hypothesis]:
    """Average the sweeps' readings between two columns, best first. A point and a comma vote together."""
    totals: dict[str, float] = defaultdict(float)
    clearest: dict[str, Hypothesis] = {}
    for one in sweeps:
        start, end = np.searchsorted(one.columns, (left, right)).tolist()
        texts = likeliest_texts(one.probabilities[start:end], beam=effort.beam, floor=effort.floor)
        for text, probability, steps in map(tidy, texts):
            key = text.replace(",", ".")
            totals[key] += probability / len(sweeps)
            if key not in clearest or probability > clearest[key].probability:
                clearest[key] = Hypothesis(text, probability, one, tuple(start + step for step in steps))
    ranked = sorted(totals, key=lambda key: -totals[key] * (1 if key else _WEIGHT_OF_NOTHING))
    return [replace(clearest[key], probability=min(totals[key], 1.0)) for key in ranked]
