"""A regressor's answers for some samples."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from digitnet.arrays import Array
from digitnet.files import PathLike, csv_of_columns, protecting_inputs, write_atomically
from digitnet.network.input_format import InputFormat


class Unlabelled(NamedTuple):
    """What loading is told of a regressor: a column of targets in the data is no column of classes."""

    input_format: InputFormat
    classes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Estimates:
    targets: tuple[str, ...]  # their names
    values: Array  # (n, targets)
    rows: range  # the samples' numbers in the source
    ids: tuple[str, ...] | None  # of all the source's samples
    notes: tuple[str, ...]
    inputs: tuple[PathLike, ...]  # the files that were read

    def columns(self) -> dict[str, list[Any]]:
        table: dict[str, list[Any]] = {"row": list(self.rows)}
        if self.ids:
            table["id"] = [self.ids[row] for row in self.rows]
        columns = zip(self.targets, self.values.T.tolist(), strict=True)
        return table | {f"predicted_{name}": column for name, column in columns}

    def save(self, path: PathLike) -> Path:
        table = self.columns()
        with protecting_inputs(*self.inputs):
            return write_atomically(path, csv_of_columns(list(table), table.values()))
