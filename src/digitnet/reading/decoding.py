"""From each step's symbol probabilities to the likeliest texts: CTC prefix beam search."""

from __future__ import annotations

import re
from collections import defaultdict
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from digitnet.reading.strip import SYMBOLS, Floats

_NUMBER = re.compile(r"[-+]?[.,]?[0-9](?:.*[0-9])?")
_END_SLASH = re.compile(r"^/(?=[.,]?[0-9])|(?<=[0-9])/(?=[.,]?$)")
DOUBT = 0.7  # a factor on a probability, for what the networks cannot see; enough to make it unsure
_SLACK = 4  # a text is dropped only this many times under the floor, as later steps may add to it


class Decoded(NamedTuple):
    """A text, its probability over all alignments, and the step at which each symbol is clearest."""

    text: str
    probability: float
    steps: tuple[int, ...]


def likeliest_texts(probabilities: Floats, *, beam: int = 6, floor: float = 0.005) -> list[Decoded]:
    """Decode (steps, symbols), best first. What is less likely than `floor` is not followed up.

    A symbol repeated on neighbouring steps counts once; a blank between them makes two.
    """
    options: dict[int, list[tuple[str, float]]] = defaultdict(list)
    steps, indices = np.nonzero(probabilities[:, 1:] > floor)
    chances = probabilities[steps, indices + 1].tolist()
    for step, index, chance in zip(steps.tolist(), indices.tolist(), chances, strict=True):
        options[step].append((SYMBOLS[index + 1], chance))
    # For each text: its probability, and the part of that in which its last symbol is still going on.
    texts = [("", [1.0, 0.0])]
    places: dict[str, tuple[float, tuple[int, ...]]] = {"": (1.0, ())}
    for step, blank in enumerate(probabilities[:, 0].tolist()):
        following = {text: [total * blank, 0.0] for text, (total, _) in texts}
        least = texts[0][1][0] * floor
        for symbol, chance in options.get(step, ()):
            for text, (total, ongoing) in texts:
                if text.endswith(symbol):
                    following[text][0] += ongoing * chance
                    following[text][1] += ongoing * chance
                    total -= ongoing
                if (gain := total * chance) > least / _SLACK:
                    longer = text + symbol
                    sums = following.setdefault(longer, [0.0, 0.0])
                    sums[0] += gain
                    sums[1] += gain
                    if longer not in places or gain > places[longer][0]:
                        places[longer] = gain, (*places[text][1], step)
        texts = sorted(following.items(), key=itemgetter(1), reverse=True)[:beam]
        while texts[-1][1][0] < texts[0][1][0] * floor / _SLACK:
            texts.pop()
    return [Decoded(text, total, places[text][1]) for text, (total, _) in texts]


def tidy(decoded: Decoded) -> Decoded:
    """Keep a leading sign or point and marks between digits; drop full stops and closing dashes.

    No number begins or ends with a slash. That is a doubtful 1.
    """
    text, probability, steps = decoded
    if text.isdigit():
        return decoded
    if _END_SLASH.search(text):
        text, probability = _END_SLASH.sub("1", text), DOUBT * probability
    for mark in reversed(list(re.finditer(r"(?<=[.,])[.,]|(?<=-)-", text))):  # one mark, seen twice
        text, steps = text[: mark.start()] + text[mark.end() :], steps[: mark.start()] + steps[mark.end() :]
    found = _NUMBER.search(text)
    start, end = found.span() if found else (0, 0)
    return Decoded(text[start:end], probability, steps[start:end])
