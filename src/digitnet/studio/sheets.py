"""A page that has been read, in the form in which the user corrects it, and the files that it becomes."""

import base64
import html
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Annotated, Any, Literal, Self

import numpy as np
from PIL import Image, ImageOps
from pydantic import BaseModel, Field, PositiveInt, RootModel, model_validator

from digitnet.files import never_a_formula
from digitnet.imaging.pictures import Pixels
from digitnet.reading.result import Box, Cell, Digit, Number, Reading, Table
from digitnet.reading.values import column_values
from digitnet.studio.storage import Translations

_PREVIEW_SIDE = 3000  # at most


class SheetEntry(BaseModel):
    """A table's cell, or a number outside the tables."""

    text: Annotated[str, Field(max_length=1000)]
    box: Box
    kind: Literal["number", "empty", "other"] = "number"
    confidence: Annotated[float, Field(ge=0, le=1)] = 1.0
    unsure: bool = False
    checked: bool = False  # by the user
    span: tuple[PositiveInt, PositiveInt] = (1, 1)
    seen: int | None = None  # its key in the page's `Seen`


class SheetBlock(BaseModel):
    """A table, or lines of numbers."""

    table: bool
    rows: list[list[SheetEntry]]

    @model_validator(mode="after")
    def _check_rows(self) -> Self:
        if self.table and (len(set(map(len, self.rows))) != 1 or not self.rows[0]):
            raise ValueError("a table's rows must be of one length")
        return self

    def texts(self) -> list[list[str]]:
        """An emptied number outside a table is left out."""
        rows = [[entry.text for entry in row if entry.text or self.table] for row in self.rows]
        return [row for row in rows if row]


class Sheet(BaseModel):
    revision: int = 0  # counts the saves, so that one window cannot undo another's corrections
    error: Translations = {}
    width: int = 0
    height: int = 0
    rotation: int = 0
    skipped: list[Box] = []
    blocks: list[SheetBlock] = []

    def summary(self) -> dict[str, Any]:
        entries = [entry for block in self.blocks for row in block.rows for entry in row]
        return {
            "revision": self.revision,
            "error": self.error,
            "numbers": sum(entry.kind == "number" for entry in entries),
            "doubts": sum(entry.unsure for entry in entries),
        }

    def numbers(self) -> Iterator[Number]:
        """Those in tables too, in reading order."""
        line, table = 0, -1
        for block in self.blocks:
            table += block.table
            for top, row in enumerate(block.rows):
                line += any(entry.text for entry in row)
                for left, entry in enumerate(row):
                    if entry.text:
                        cell = (table, top, left) if block.table else None
                        yield Number(entry.text, entry.box, line, entry.confidence, entry.unsure, (), cell)

    def reading(self, page: int, seen: "Seen") -> Reading:
        """With the corrections. A cell of words brings its picture, unless the user has typed them."""

        def cell(entry: SheetEntry) -> Cell:
            shown = entry.kind == "other" and entry.seen in seen.root
            image = seen.root[entry.seen or 0].get("image") if shown else None
            return Cell.from_json(entry.model_dump() | {"image": image})

        tables = tuple(
            Table(Box(0, 0, self.width, self.height), tuple(tuple(map(cell, row)) for row in block.rows))
            for block in self.blocks
            if block.table
        )
        return Reading(tuple(self.numbers()), self.width, self.height, tables=tables, page=page)


class Seen(RootModel[dict[int, dict[str, Any]]]):
    """What the reader saw of each entry: its `digits`, and a cell's `image`. Corrections never change it."""


def sheet_of(reading: Reading) -> tuple[Sheet, Seen]:
    seen = Seen({})

    def entry(found: dict[str, Any], numbers: Iterable[Number]) -> SheetEntry:
        digits = [_digit_json(digit) for number in numbers for digit in number.digits]
        seen.root[key := len(seen.root)] = {"digits": digits, "image": found.get("image")}
        return SheetEntry.model_validate(found | {"seen": key})

    in_cells: dict[tuple[int, int, int] | None, list[Number]] = {}
    for number in reading.numbers:
        in_cells.setdefault(number.cell, []).append(number)

    def table_block(position: int) -> SheetBlock:
        rows = [
            [
                entry(_on_white(cell).to_json(images=True), in_cells.get((position, top, left), ()))
                for left, cell in enumerate(row)
            ]
            for top, row in enumerate(reading.tables[position].cells)
        ]
        return SheetBlock(table=True, rows=rows)

    blocks, unplaced = list[SheetBlock](), list(range(len(reading.tables)))
    for (table, _), line in groupby(reading.numbers, lambda n: (n.cell and n.cell[0], n.line)):
        if table is None:
            if not blocks or blocks[-1].table:
                blocks.append(SheetBlock(table=False, rows=[]))
            blocks[-1].rows.append([entry(number.to_json(), [number]) for number in line])
        elif table in unplaced:
            unplaced.remove(table)
            blocks.append(table_block(table))
    blocks += map(table_block, unplaced)
    size = {"width": reading.width, "height": reading.height, "rotation": reading.rotation}
    return Sheet.model_validate(size | {"skipped": reading.skipped, "blocks": blocks}), seen


def preview(pixels: Pixels) -> bytes:
    """A JPEG, which any browser can show, whatever form the picture came in."""
    image, jpeg = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((_PREVIEW_SIDE, _PREVIEW_SIDE), Image.Resampling.BOX)
    image.save(jpeg, "JPEG", quality=85)
    return jpeg.getvalue()


def clipboard(blocks: Iterable[SheetBlock]) -> dict[str, str]:
    """By media type. Each pastes into a spreadsheet as a grid; only HTML can keep `14.800` as written."""
    grids = [rows for block in blocks if (rows := block.texts())]
    rows = [row for grid in grids for row in ([], *grid)][1:]
    markup = "".join(f"<tr>{''.join(map(_html_cell, row or ['']))}</tr>" for row in rows)
    return {
        "text/plain": "\n".join("\t".join(map(never_a_formula, row)) for row in rows),
        "text/html": f"<table>{markup}</table>",
    }


def _html_cell(text: str) -> str:
    """With formats for Excel and LibreOffice. `7,700` may mean two things, so it is text, as is `007`."""
    [value] = column_values([text])
    if value and not re.search(r",|\..*\.|^[-+]?0[0-9]", text):
        shown, number = value.format, f' x:num="{value.number}" sdval="{value.number}"'
    else:
        shown, number = "@", ""
    formats = f"""style="mso-number-format:'{shown}'" sdnum="1033;0;{shown}"{number}"""
    return f"<td {formats}>{html.escape(text)}</td>" if text else "<td></td>"


def _on_white(cell: Cell) -> Cell:
    """White paper and dark ink, whatever the light was."""
    if cell.image is None:
        return cell
    return replace(cell, image=np.asarray(ImageOps.autocontrast(Image.fromarray(cell.image), (0, 40))))


def _digit_json(digit: Digit) -> dict[str, Any]:
    png = io.BytesIO()
    Image.fromarray(digit.image).save(png, "PNG")
    return digit.to_json() | {"image": f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"}
