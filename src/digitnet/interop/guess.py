"""Measuring what a file leaves out. What the measurement cannot decide is asked, never assumed.

There are two rules. A candidate is chosen only if it is clearly better than each of the others. Something
rare, such as a residual link, is never chosen, but it stops the import if it fits better.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from digitnet.arrays import Floats
from digitnet.errors import DigitnetError
from digitnet.interop.chain import NotAChainError
from digitnet.interop.scoring import Candidate, ChainScorer, Score, Scorer
from digitnet.language import listing, msg, sentences
from digitnet.network.definitions import ACTIVATIONS

MEASURABLE = ("sigmoid", "tanh", "none")
TRIED = ("relu", "elu", *MEASURABLE)  # GELU, SiLU and LeakyReLU score like ReLU, and often better

_STANDARD_ERRORS = 3
# How many times larger a loss must be to be clearly worse. The samples' noise is not the only doubt:
# a change to a network that has not finished learning can lower its loss by luck.
_ACTIVATION_RATIO = 1.03
_SHARPER_RATIO = 1.15  # tanh bends more than sigmoid or none, and can improve a network that learnt with them
_WEAK_RATIO = 1.5
_WEAK_ACCURACIES = 0.885, 0.9  # that ratio applies in full below the first, and not above the second
_LEAST_ACCURACY = 0.8  # a network that is worse than this may score best with any setting
_DESKEW_RATIO = 1.4  # upright digits are up to a fifth easier even for a network that never saw them
_MISMATCH_RATIO = 4  # BatchNorm's record lags behind the weights, so even the truth does not match fully
_LINK_RATIO = 1.01  # a link that fits as well as the chain leaves it in doubt
_QUICK_SAMPLES, _QUICK_RATIO = 250, 1.15  # most links are far worse, which a few samples show
_MOST_LAYERS_VARIED = 10
_WORKING = 0.4  # of the way from chance to every sample right


class NoFitError(DigitnetError):
    """No candidate does much better than chance."""


class ActivationNeededError(DigitnetError):
    def __init__(self, suggestion: str) -> None:
        self.suggestion = suggestion
        self.reason = msg("The file does not name its activation, and scoring cannot tell which it is.")
        advice = msg(
            "Look in the training code. If it is {name}, add: --activation {name} "
            '(in Python, activation="{name}"). The choices are {names}.',
            name=suggestion,
            names=listing(ACTIVATIONS),
        )
        super().__init__(sentences(self.reason, advice))


def choose(scorer: Scorer, candidates: Sequence[Candidate], ask_deskew: bool) -> Score:
    every, candidates = candidates, _fitting_batchnorm(scorer, candidates)
    best = _best(scorer, candidates)
    if isinstance(scorer, ChainScorer) and scorer.chain.activations is None:
        alike = [one for one in candidates if one.activations == best.candidate.activations]
        _check_links(scorer, best, candidates if best.accuracy < _WEAK_ACCURACIES[1] else alike)
    if not _works(scorer, best):
        raise NoFitError(msg("At best it is {accuracy:.0%} right.", accuracy=best.accuracy))
    inputs = best.candidate.preparation
    if ask_deskew and len(inputs.shape) == 2:
        upright = replace(best.candidate, preparation=replace(inputs, deskew=True))
        if not upright.dark_ink and scorer.score(upright).loss * _DESKEW_RATIO < best.loss:
            raise DigitnetError(
                msg(
                    "It seems to have learnt from deskewed images. If so, add --deskew, and --even-width if "
                    "that was used. If not, add --no-deskew."
                )
            )
    if len({one.activations for one in every}) > 1:
        _check_activations(scorer, best, candidates)
        candidates = [one for one in candidates if one.activations == best.candidate.activations]
    for other in sorted(map(scorer.score, candidates), key=lambda score: score.loss):
        # Saturated units can do better with smaller inputs than they learnt from, but they are then unsure.
        calibrated = best.has_usual_size and (best.one_hot or best.plain_loss < other.plain_loss)
        # Only a network that learnt from -1 to 1 works well there, and it may work even better elsewhere.
        ratio = _WEAK_RATIO if other.candidate.preparation.offset <= -1 < inputs.offset else 1
        if other is not best and not (calibrated and _clearly_better(best, other, ratio)):
            raise DigitnetError(
                msg(
                    "Scoring cannot decide how its network ran. Look in the training code, and add the "
                    "options that fit it. The two likeliest are:\n  {first}\n  {second}",
                    first=flags(best.candidate),
                    second=flags(other.candidate),
                )
            )
    return best


def check_columns(scorer: Scorer, candidates: Sequence[Candidate], rescaled: Iterable[Scorer]) -> None:
    """A scaler of each column cannot be measured exactly, because its training samples are not known."""
    unscaled = [one for one in candidates if (one.preparation.gain, one.preparation.offset) == (1, 0)]
    for other in rescaled:
        if _best(other, unscaled).loss < _best(scorer, candidates).loss:
            raise DigitnetError(
                msg(
                    "It seems to have learnt from columns that were scaled one by one, and the file does not "
                    "hold that scaler. Scale the data in the same way yourself, and add --scale 1."
                )
            )


def flags(candidate: Candidate) -> str:
    """The options that say the same."""
    inputs = candidate.preparation
    words = [f"--activation {_as_option(candidate.activations)}"] * bool(candidate.activations)
    words.append(f"--scale {inputs.scale:g} --mean {inputs.mean:g} --std {inputs.std:g}")
    words += ["--deskew"] * inputs.deskew + [f"--even-width {inputs.even_width:g}"] * bool(inputs.even_width)
    words += [f"--batchnorm {'after' if candidate.norm_after else 'before'}"] * (
        candidate.norm_after is not None
    )
    return " ".join(words)


def _as_option(activations: Sequence[str]) -> str:
    return ",".join(activations if len(set(activations)) > 1 else activations[:1])


def _best(scorer: Scorer, candidates: Iterable[Candidate]) -> Score:
    return min(map(scorer.score, candidates), key=lambda score: score.loss)


def _works(scorer: Scorer, score: Score) -> bool:
    return score.accuracy >= scorer.chance + _WORKING * (1 - scorer.chance)


def _fitting_batchnorm(scorer: Scorer, candidates: Sequence[Candidate]) -> list[Candidate]:
    """BatchNorm recorded the size of its inputs in training, which rules out most scalings."""
    if len(candidates) == 1 or not isinstance(scorer, ChainScorer):
        return list(candidates)
    mismatches = [scorer.mismatch(one) for one in candidates]
    limit = _MISMATCH_RATIO * min(mismatches)
    return [one for one, mismatch in zip(candidates, mismatches, strict=True) if not mismatch > limit]


def _clearly_better(best: Score, other: Score, ratio: float = 1.0) -> bool:
    """By the loss that `best` learnt with."""
    ours, theirs = (one.squared_errors if best.one_hot else one.losses for one in (best, other))
    ratio = float(np.interp(best.accuracy, _WEAK_ACCURACIES, (_WEAK_RATIO, ratio)))
    return bool(best.accuracy >= _LEAST_ACCURACY and _exceeds(theirs, ours, ratio))


def _exceeds(losses: Floats, others: Floats, ratio: float) -> bool:
    """By this ratio, and by more than the samples' noise."""
    differences = losses - others
    significant = differences.mean() > _STANDARD_ERRORS * differences.std() / math.sqrt(len(differences))
    return bool(significant and losses.mean() > ratio * others.mean())


def _check_links(scorer: ChainScorer, best: Score, candidates: Sequence[Candidate]) -> None:
    """A link can join hidden layers of one width. Try each alone, and blocks of 1 to 3 layers in a row."""
    hidden, patterns = scorer.chain.widths[1:-1], set[tuple[tuple[int, int], ...]]()
    for span in (1, 2, 3):
        links = [(at, at + span) for at in range(len(hidden) - span) if hidden[at] == hidden[at + span]]
        patterns |= {(link,) for link in links[:_MOST_LAYERS_VARIED]} | {tuple(links[::span])}
    quick = scorer.of_first(_QUICK_SAMPLES)
    for one, pattern, first in itertools.product(candidates, patterns - {()}, (False, True)):
        linked = replace(one, links=pattern, link_first=first)
        if _exceeds(quick.score(linked).losses, quick.score(best.candidate).losses, _QUICK_RATIO):
            continue
        if scorer.score(linked).loss < _LINK_RATIO * best.loss and _works(scorer, scorer.score(linked)):
            raise NotAChainError(msg("Its weights fit better with a residual link than as a plain chain."))


def _check_activations(scorer: Scorer, best: Score, candidates: Sequence[Candidate]) -> None:
    names = best.candidate.activations
    places = range(min(len(names), _MOST_LAYERS_VARIED))
    mixtures = [(*names[:at], name, *names[at + 1 :]) for at in places for name in TRIED]
    alike = [one for one in candidates if one.activations == names]
    mixed = _best(scorer, (replace(one, activations=mixture) for one in alike for mixture in mixtures))
    others = (scorer.score(one) for one in candidates if one.activations != names)
    gentler = {"none", "sigmoid"}
    decided = mixed is best and all(
        _clearly_better(
            best, other, _SHARPER_RATIO if gentler & {*other.candidate.activations} else _ACTIVATION_RATIO
        )
        for other in others
    )
    if not (decided and names[0] in MEASURABLE):
        likeliest = mixed.candidate.activations if _clearly_better(mixed, best, _ACTIVATION_RATIO) else names
        raise ActivationNeededError(
            _as_option([name if name in MEASURABLE else "relu" for name in likeliest])
        )
