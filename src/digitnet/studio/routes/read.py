"""The Read tab's requests."""

import io
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Body, Query, Response

from digitnet.data.mnist import load_mnist
from digitnet.files import csv_bytes
from digitnet.reading.result import CSV_COLUMNS, Reading
from digitnet.reading.workbook import workbook_bytes
from digitnet.studio.examples import example_sheet
from digitnet.studio.limits import gone
from digitnet.studio.routes.common import Content, Work, reply
from digitnet.studio.sheets import Sheet, clipboard

router = APIRouter()


@router.get("/readings")
def list_pages(work: Work) -> Response:
    return reply(work.readings.to_json())


@router.post("/readings")
def add_file(work: Work, content: Content, name: Annotated[str, Query(max_length=1000)]) -> Response:
    """`name` is only ever shown: it is no part of any path."""
    return reply(work.readings.add(name, content))


@router.patch("/readings/{file}")
def remove_or_restore(work: Work, file: int, removed: Annotated[bool, Body(embed=True)]) -> Response:
    work.readings.set_removed(file, removed)
    return reply()


@router.get("/readings/{file}/{page}")
def one_page(work: Work, file: int, page: int) -> Response:
    return reply({"sheet": work.readings.sheet(file, page), "seen": work.readings.seen(file, page)})


@router.put("/readings/{file}/{page}")
def correct_page(work: Work, file: int, page: int, sheet: Sheet) -> Response:
    return reply(work.readings.correct(file, page, sheet))


@router.get("/readings/{file}/{page}/picture")
def page_picture(work: Work, file: int, page: int) -> Response:
    if not (path := work.readings.path(file, page, "jpg")).exists():
        raise gone()
    return Response(path.read_bytes(), media_type="image/jpeg")


@router.get("/readings/{file}/{page}/clipboard")
def copy_block(work: Work, file: int, page: int, block: int) -> Response:
    return reply(clipboard(work.readings.sheet(file, page).blocks[block : block + 1]))


@router.get("/export/clipboard")
def copy_all(work: Work) -> Response:
    sheets = (work.readings.sheet(upload.number, page) for upload, page in work.readings.finished_pages())
    return reply(clipboard(block for sheet in sheets for block in sheet.blocks))


@router.get("/export/xlsx")
def workbook(work: Work) -> Response:
    readings = work.readings
    pages = (
        (upload.name, readings.sheet(upload.number, page).reading(page, readings.seen(upload.number, page)))
        for upload, page in readings.finished_pages()
    )
    return Response(workbook_bytes(pages), media_type="application/octet-stream")


@router.get("/export/csv")
def numbers_as_csv(work: Work) -> Response:
    """The table of `digitnet read --csv`, with the user's corrections."""
    rows = []
    for upload, page in work.readings.finished_pages():
        sheet = work.readings.sheet(upload.number, page)
        rows += Reading(tuple(sheet.numbers()), sheet.width, sheet.height).csv_rows(upload.label(page))
    return Response(csv_bytes(CSV_COLUMNS, rows), media_type="text/csv")


@router.get("/example-sheet")
def example_picture() -> Response:
    digits, png = load_mnist(train=False).test, io.BytesIO()
    assert digits is not None
    example_sheet(digits, np.random.default_rng())[0].save(png, "PNG", compress_level=1)
    return Response(png.getvalue(), media_type="image/png")
