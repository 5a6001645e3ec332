"""The numbers of a column, or of a row, are mostly of one form, such as `d.dd`. Let that decide near ties."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import replace

from digitnet.reading.tables.entries import Entry

_CLEAR = 0.95  # a reading as likely as this is never changed, though it may be doubted
_UNSEEN = 0.25  # how many neighbours a form that none of them has is counted as
_FEWEST = 4  # neighbours that must agree before another form is doubted


def weigh_by_neighbours(entries: list[Entry]) -> list[Entry]:
    lines: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
    for entry in entries:
        for line in enumerate(entry.cell):
            lines[line][_form(entry.rivals[0].text)] += 1
    return [_weighed(entry, [lines[line] for line in enumerate(entry.cell)]) for entry in entries]


def _form(text: str) -> str:
    return re.sub("[0-9]", "d", text.lstrip("+-").replace(",", "."))


def _weighed(entry: Entry, lines: list[Counter[str]]) -> Entry:
    """`lines` count the forms in its row and its column. The more uniform of the two is its guide."""
    rivals = entry.rivals
    others = [line - Counter([_form(rivals[0].text)]) for line in lines]
    forms = max(others, key=lambda line: max(line.values(), default=0) / (line.total() + 2))
    if not forms:
        return entry
    if len(rivals) > 1 and rivals[0].probability < _CLEAR:
        weights = [rival.probability * (forms[_form(rival.text)] + _UNSEEN) ** 0.75 for rival in rivals]
        scale = sum(rival.probability for rival in rivals) / sum(weights)
        rivals = [
            replace(rival, probability=weight * scale) for rival, weight in zip(rivals, weights, strict=True)
        ]
        rivals.sort(key=lambda rival: -rival.probability)
    own, (usual, count) = _form(rivals[0].text), forms.most_common(1)[0]
    # A point that is missing or extra changes a value tenfold, and a speck is enough for that.
    is_odd = own.count(".") != usual.count(".") and own.count("d") == usual.count("d")
    doubted = is_odd and count >= _FEWEST and forms[own] < 0.2 * count
    return replace(
        entry, rivals=rivals, doubted=entry.doubted or doubted or rivals[0].text != entry.rivals[0].text
    )
