"""What is known of a page before each number's reading is chosen."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from digitnet.imaging.ink import Ink
from digitnet.reading.hypotheses import Hypothesis
from digitnet.reading.region import Region
from digitnet.reading.result import Box, Number, Table
from digitnet.reading.strip import Floats


@dataclass(frozen=True)
class DraftNumber:
    """A number's readings, best first, and where it is."""

    region: Region
    ink: Ink  # the region's, perhaps at another scale
    rivals: list[Hypothesis]
    cell: tuple[int, int] = (0, 0)  # its row and column, if it is in a table
    doubted: bool = False  # whatever its probability

    @property
    def best(self) -> Hypothesis:
        return self.rivals[0]

    def place(self, box: Floats, shape: tuple[int, ...]) -> Box:
        """Return the picture's box for a box in the ink."""
        return place(self.region, self.ink, box, shape)


def place(region: Region, ink: Ink, box: Floats, shape: tuple[int, ...]) -> Box:
    scale = np.array([region.width / ink.shape[1], region.height / len(ink)] * 2, np.float32)
    return region.box(box * scale, shape)


@dataclass(frozen=True)
class Draft:
    """A table whose cells with ink are all still "other", and the entries that may make them numbers."""

    table: Table
    entries: list[DraftNumber]  # row by row

    def filled(self, numbers: list[Number]) -> Table:
        cells = [list(row) for row in self.table.cells]
        for number in numbers:
            assert number.cell
            _, row, column = number.cell
            cells[row][column] = replace(
                cells[row][column],
                text=number.text,
                kind="number",
                confidence=number.confidence,
                unsure=number.unsure,
            )
        return replace(self.table, cells=tuple(map(tuple, cells)))
