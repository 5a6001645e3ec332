"""Choosing the activation and the scaling that a PyTorch file leaves out."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from digitnet.data.dataset import Dataset, Split
from digitnet.errors import DigitnetError
from digitnet.interop.chain import Chain
from digitnet.interop.scoring import FUNCTIONS, Candidate, Score, Scorer
from digitnet.network.architecture import Preparation

Scaling = tuple[float, float, float]  # scale, mean, std
Deskewing = tuple[bool, float]  # deskew, even_width

_USUAL_SCALINGS: list[Scaling] = [(255, 0, 1), (255, 0.1307, 0.3081), (255, 0.5, 0.5), (1, 0, 1)]
ACTIVATIONS = ("relu", "gelu", "sigmoid", "tanh", "none")
_ROWS = 4000
_ALIKE = 0.02  # two candidates whose guesses differ on fewer rows than this are as good as one
_CLEARLY_BETTER = 0.8


class NoFitError(DigitnetError):
    """No candidate does much better than chance."""


@dataclass(frozen=True)
class Choices:
    """What each setting might be. One that is known has one entry."""

    activations: Sequence[str]
    scalings: Sequence[Scaling]  # empty if unknown
    deskews: Sequence[Deskewing]
    norms_after: Sequence[bool]

    def candidates(self, chain: Chain, shape: tuple[int, ...]) -> list[Candidate]:
        hidden = len(chain.linears) - 1
        every = itertools.product(self.activations, self.scalings, self.deskews, self.norms_after)
        return list(
            dict.fromkeys(
                Candidate((name,) * hidden, Preparation(shape, *scaling, *deskew), after and name != "none")
                for name, scaling, deskew, after in every
            )
        )


def search(chain: Chain, choices: Choices, data: Dataset) -> tuple[Score, str]:
    """The candidate that explains the weights best on the data's training rows, and a note that says so."""
    whole = data.train or data.test
    if whole is None or whole.labels is None:
        raise DigitnetError(f"{data.name} has no labelled rows to score on. Name others with --data.")
    sample = whole.take(np.random.default_rng(0).permutation(len(whole))[:_ROWS])
    assert sample.labels is not None
    scorer = Scorer(chain, data.shape, sample.images, sample.labels)
    candidates = replace(choices, scalings=choices.scalings or _scalings(sample, data)).candidates(
        chain, data.shape
    )
    if data.loading.get("inverted"):
        candidates += [replace(one, dark_ink=True) for one in candidates if not one.preparation.deskew]
    best, *others = scorer.ranked(candidates)
    deskew = best.candidate.preparation.deskew  # its handicap has settled that
    others = [other for other in others if other.candidate.preparation.deskew == deskew]

    chance = np.bincount(sample.labels).max() / len(sample)
    if best.accuracy < chance + 0.4 * (1 - chance):
        raise NoFitError(
            f"No activation and scaling make its network work on {data.name}: the likeliest scores "
            f"{best.accuracy:.0%}. Name the data that it learnt from, "
            "or leave out --data and give the options."
        )
    if len(choices.activations) > 1:
        _check_rivals(scorer, best)
    _check_ties(best, others, chain)
    note = (
        f"{flags(best.candidate, chain)}\n  {best.accuracy:.2%} right on {len(sample):,} rows of {data.name}"
    )
    note += ", with dark ink" * best.candidate.dark_ink
    if len(candidates) > 1:
        note = f"Chosen from {len(candidates)} candidates: {note}"
    if others:
        note += f"; the next likeliest, with {others[0].accuracy:.2%}, is {flags(others[0].candidate, chain)}"
    return best, note


def flags(candidate: Candidate, chain: Chain) -> str:
    """The options that say the same."""
    inputs = candidate.preparation
    words = [f"--activation {name}" for name in candidate.activations[:1]]
    words.append(f"--scale {inputs.scale:g} --mean {inputs.mean:g} --std {inputs.std:g}")
    words += ["--deskew"] * inputs.deskew + [f"--even-width {inputs.even_width:g}"] * bool(inputs.even_width)
    words += [f"--batchnorm {'after' if candidate.norm_after else 'before'}"] * chain.has_hidden_norms
    return " ".join(words)


def _scalings(sample: Split, data: Dataset) -> list[Scaling]:
    """The tutorials' own; the data standardised; and the data as its file holds it."""
    pixels = sample.images / np.float32(255)
    low, high = data.loading.get("pixel_range", (0, 255))
    mean, std = float(pixels.mean()), round(float(pixels.std()), 4) or 1
    means = (mean, 1 - mean) if data.loading.get("inverted") else (mean,)
    own = [*((255, round(one, 4), std) for one in means), (255 / (high - low), 0 - low, 1)]
    scalings = list(_USUAL_SCALINGS)
    for scaling in own:
        if not any(np.allclose(_ends(scaling), _ends(known), rtol=0.05, atol=0.05) for known in scalings):
            scalings.append(scaling)
    return scalings


def _ends(scaling: Scaling) -> list[float]:
    scale, mean, std = scaling
    return [(pixel / scale - mean) / std for pixel in (0, 255)]


def _check_rivals(scorer: Scorer, best: Score) -> None:
    """Refuse a network that works clearly better with an activation, or a mixture, that digitnet lacks."""
    names = best.candidate.activations
    rivals = [(name,) * len(names) for name in FUNCTIONS if name not in ACTIVATIONS and names]
    if 1 < len(names) <= 10:
        rivals += [(*names[:at], name, *names[at + 1 :]) for at in range(len(names)) for name in ACTIVATIONS]
    ranked = scorer.ranked([replace(best.candidate, activations=one) for one in dict.fromkeys(rivals)])
    for rival in ranked[:1]:
        if rival.cost < _CLEARLY_BETTER * best.cost:
            raise DigitnetError(
                f"Its network seems to use other activations than digitnet has (it does best with "
                f"{', '.join(rival.candidate.activations)}). Only one of {', '.join(ACTIVATIONS)} throughout "
                "can be imported; if it is one of them, give --activation."
            )


def _check_ties(best: Score, others: list[Score], chain: Chain) -> None:
    """A half-trained network is nearly linear and works with many candidates, so it needs a wider margin."""
    margin = 1.02 + min(max(0.92 - best.accuracy, 0), 0.3)
    for other in others:
        if other.cost < margin * best.cost and np.mean(other.guesses != best.guesses) > _ALIKE:
            raise DigitnetError(
                "Scoring cannot settle how its network ran, so give the options. These two, for instance, do "
                f"about as well:\n  {flags(best.candidate, chain)}\n  {flags(other.candidate, chain)}"
            )
