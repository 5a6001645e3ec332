"""The numbers of a column, or of a row, are mostly of one form, such as `d.dd`. Let that decide near ties."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import replace
from statistics import mode

import numpy as np

from digitnet.reading.tables.drafts import Draft, DraftNumber

_CLEAR = 0.95  # a reading as likely as this is never changed, though it may be doubted
_UNCLEAR = 0.5  # a reading less likely than this may well be a word
_UNSEEN = 0.25  # how many neighbours a form that none of them has is counted as
_FEWEST = 4  # neighbours that must agree before another form is doubted
_RARE = 0.2  # and a form is rare if it has fewer than this fraction of their count
# Powers of the neighbours' counts. A whole number may well have a digit more, so its decimals count most.
_PULL_OF_DECIMALS, _PULL_OF_FORM = 0.55, 0.2
_LABELS, _AMONG_WORDS = 0.7, 0.5  # the fraction of a column's or a header's cells that are words
_HEADER_ROWS = 2


def weigh_by_neighbours(draft: Draft) -> Draft:
    draft = _without_misread_words(draft)
    lines: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
    for entry in draft.entries:
        for line in enumerate(entry.cell):
            lines[line][_form(entry.best.text)] += 1
    entries = [_weighed(entry, [lines[line] for line in enumerate(entry.cell)]) for entry in draft.entries]
    return replace(draft, entries=_with_one_decimal_mark(entries))


def _without_misread_words(draft: Draft) -> Draft:
    """In a header or a column of words, an S is more likely than a 5. Such a cell shows its picture."""
    cells = [list(row) for row in draft.table.cells]
    inked = np.array([[cell.kind == "other" for cell in row] for row in cells])
    is_word = inked.copy()
    for entry in draft.entries:
        is_word[entry.cell] = False
    is_label = is_word & (is_word.sum(axis=0) > np.maximum(2, _LABELS * inked.sum(axis=0)))
    for row, column in np.argwhere(is_label):
        cells[row][column] = replace(cells[row][column], unsure=False)  # a column of labels needs no checking
    entries = []
    for entry in draft.entries:
        row, column = entry.cell
        lines = [np.s_[:, column : column + 1], np.s_[row : row + 1, :]][: 2 if row < _HEADER_ROWS else 1]
        among_words = any(
            is_word[line].sum() > max(1, _AMONG_WORDS * (inked[line].sum() - 1)) for line in lines
        )
        if among_words and entry.best.probability < _UNCLEAR:
            cells[row][column] = replace(cells[row][column], unsure=True)
        else:
            entries.append(replace(entry, doubted=True) if among_words else entry)
    return Draft(replace(draft.table, cells=tuple(map(tuple, cells))), entries)


def _with_one_decimal_mark(entries: list[DraftNumber]) -> list[DraftNumber]:
    """A point and a comma are hard to tell apart, but a writer keeps to one for as many decimals."""
    alike = defaultdict(list)
    for index, entry in enumerate(entries):
        parts = re.split("([.,])", entry.best.text)  # every second one is a mark
        decimals = len(parts[-1])  # before three, another column's mark may be for thousands
        if len(parts) > 1:
            alike[len(parts), decimals, entry.cell[1] if decimals == 3 else None].append((index, parts))
    entries = list(entries)
    for members in alike.values():
        usual = mode(tuple(parts[1::2]) for _, parts in members)
        for index, parts in members:
            (best, *others), parts[1::2] = entries[index].rivals, usual
            entries[index] = replace(entries[index], rivals=[replace(best, text="".join(parts)), *others])
    return entries


def _form(text: str) -> str:
    return re.sub("[0-9]", "d", text.lstrip("+-").replace(",", "."))


def _decimals(form: str) -> str:
    return form.lstrip("d")


def _weighed(entry: DraftNumber, lines: list[Counter[str]]) -> DraftNumber:
    """`lines` count the forms in its row and its column. The more uniform of the two is its guide."""
    rivals = entry.rivals
    others = [line - Counter([_form(rivals[0].text)]) for line in lines]
    forms = max(others, key=lambda line: max(line.values(), default=0) / (line.total() + 2))
    if not forms:
        return entry
    if len(rivals) > 1 and rivals[0].probability < _CLEAR:
        decimals = Counter(_decimals(form) for form in forms.elements())
        weights = [
            rival.probability
            * (decimals[_decimals(form)] + _UNSEEN) ** _PULL_OF_DECIMALS
            * (forms[form] + _UNSEEN) ** _PULL_OF_FORM
            for rival in rivals
            for form in [_form(rival.text)]
        ]
        scale = sum(rival.probability for rival in rivals) / sum(weights)
        rivals = [
            replace(rival, probability=weight * scale) for rival, weight in zip(rivals, weights, strict=True)
        ]
        rivals.sort(key=lambda rival: -rival.probability)
    own, (usual, count) = _form(rivals[0].text), forms.most_common(1)[0]
    # A point that is missing or extra changes a value tenfold, and a speck is enough for that.
    is_odd = own.count(".") != usual.count(".") and own.count("d") == usual.count("d")
    doubted = is_odd and count >= _FEWEST and forms[own] < _RARE * count
    return replace(
        entry, rivals=rivals, doubted=entry.doubted or doubted or rivals[0].text != entry.best.text
    )
