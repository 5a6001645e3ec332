"""Turn a number's weighed readings into a result: its digits' boxes, confidences and runners-up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from digitnet.imaging.digit import centre_ink
from digitnet.imaging.ink import Ink
from digitnet.imaging.pictures import Pixels
from digitnet.reading.hypotheses import SURE, Hypothesis
from digitnet.reading.networks import seen_at
from digitnet.reading.result import Box, Digit, Number
from digitnet.reading.strip import SYMBOLS, Floats

_UNRANKED = 1 / 3  # a digit that made no reading of its own ranks by its step's probability, lowered so
_DIGIT_MARGINS = np.array([-0.08, -0.2, 0.08, 0.2])  # heights; narrow at the sides, where neighbours are


@dataclass(frozen=True)
class Classifier:
    """Someone's own model of single digits."""

    shape: tuple[int, int]
    classes: Sequence[str]
    probabilities: Callable[[Pixels], Floats]  # (n, height, width) images -> (n, classes)


def choose_by_length(numbers: list[list[Hypothesis]], length: int) -> list[Hypothesis] | None:
    """Return the likeliest reading of each number such that they hold `length` digits in all."""
    best: dict[int, tuple[float, list[Hypothesis]]] = {0: (0.0, [])}
    for rivals in numbers:
        likeliest = {len(rival.digits): rival for rival in reversed(rivals)}
        following: dict[int, tuple[float, list[Hypothesis]]] = {}
        for count, (score, chosen) in best.items():
            for more, rival in likeliest.items():
                total = score + float(np.log(rival.probability + 1e-30))
                if count + more <= length and total > following.get(count + more, (-np.inf,))[0]:
                    following[count + more] = total, [*chosen, rival]
        best = following
    return best[length][1] if length in best else None


def describe(
    chosen: Hypothesis, rivals: list[Hypothesis], line: int, place: Callable[[Floats], Box]
) -> Number:
    """`rivals` are all the readings, `chosen` among them; `place` maps a box into the picture."""
    sweep, steps = chosen.sweep, chosen.digit_steps
    votes = _votes(chosen, rivals)
    digits = []
    for text, step, vote in zip(chosen.digits, steps, votes, strict=True):
        alone = dict(zip(SYMBOLS, sweep.probabilities[step].tolist(), strict=True))
        others = {other: vote.get(other, _UNRANKED * alone[other]) for other in "0123456789" if other != text}
        runner_up = max(others, key=others.__getitem__)
        confidence = min(vote[text], 1.0)
        second = min(others[runner_up], 1 - confidence)
        digits.append(
            Digit(text, place(sweep.boxes[step]), confidence, runner_up, second, seen_at(sweep, step))
        )
    box = Box.around(place(sweep.boxes[step]) for step in chosen.steps)
    return Number(chosen.text, box, line, chosen.probability, chosen.probability < SURE, tuple(digits))


def _votes(chosen: Hypothesis, rivals: list[Hypothesis]) -> list[dict[str, float]]:
    """For each digit, the probability that the readings give to each digit in its place."""
    columns = chosen.sweep.columns[chosen.digit_steps]
    votes: list[dict[str, float]] = [defaultdict(float) for _ in columns]
    for rival in rivals:
        if len(rival.digits) == len(columns):
            placed = dict(enumerate(rival.digits))
        else:
            distances = abs(rival.sweep.columns[rival.digit_steps][:, None] - columns)
            order = np.argsort(-distances.min(axis=1))  # where two claim a place, the nearer comes last
            placed = {int(distances[index].argmin()): rival.digits[index] for index in order}
        for index, digit in placed.items():
            votes[index][digit] += rival.probability
    return votes


def reread(number: Number, chosen: Hypothesis, ink: Ink, classifier: Classifier) -> Number:
    """Let another model name the digits, each cut out and prepared as MNIST's were."""
    images = []
    for box in chosen.sweep.boxes[chosen.digit_steps]:
        margins = _DIGIT_MARGINS * (box[3] - box[1])
        left, top, right, bottom = (
            np.clip(box + margins, 0, np.tile(ink.shape[::-1], 2) - 1).round().astype(int)
        )
        piece = ink[top : max(top, bottom) + 1, left : max(left, right) + 1]
        images.append(centre_ink(np.pad(piece, len(piece) // 2), classifier.shape))
    digits = []
    for digit, image, chances in zip(
        number.digits, images, classifier.probabilities(np.stack(images)), strict=True
    ):
        first, second = np.argsort(-chances)[:2]
        names = classifier.classes
        digits.append(
            Digit(
                names[first], digit.box, float(chances[first]), names[second], float(chances[second]), image
            )
        )
    texts = (digit.text for digit in digits)
    confidence = number.confidence * float(np.prod([digit.confidence for digit in digits]))
    return replace(
        number,
        text="".join(next(texts) if symbol.isdigit() else symbol for symbol in number.text),
        confidence=confidence,
        unsure=confidence < SURE,
        digits=tuple(digits),
    )
