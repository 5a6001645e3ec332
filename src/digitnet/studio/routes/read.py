"""The Read tab's requests."""

import io
import threading

import numpy as np
from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from digitnet.api.read import read
from digitnet.data.mnist import load_mnist
from digitnet.errors import DigitnetError
from digitnet.files import csv_bytes
from digitnet.imaging.pictures import MAX_PIXELS, open_picture
from digitnet.reading.result import CSV_COLUMNS, Box, Number, Reading
from digitnet.studio.examples import example_sheet
from digitnet.studio.limits import Refusal
from digitnet.studio.routes.common import Upload
from digitnet.studio.views import preview

router = APIRouter()
_one_picture_at_a_time = threading.Lock()  # a decoded photo may take hundreds of megabytes


class CheckedNumber(BaseModel):
    file: str
    text: str
    box: Box
    line: int
    confidence: float
    unsure: bool


@router.post("/read")
def read_picture(picture: Upload) -> Response:
    with _one_picture_at_a_time:
        try:
            pixels = open_picture(picture)
        except DigitnetError as error:
            raise Refusal(str(error), "picture", limit=MAX_PIXELS // 10**6) from error
        return JSONResponse(read(pixels).to_json(images=True) | {"preview": preview(pixels)})


@router.post("/csv")
def numbers_as_csv(numbers: list[CheckedNumber]) -> Response:
    """The table of `digitnet read --csv`, with the user's corrections."""
    rows = []
    for n in numbers:
        number = Number(n.text, n.box, n.line, n.confidence, n.unsure, digits=())
        rows += Reading((number,), width=0, height=0).csv_rows(n.file)
    return Response(csv_bytes(CSV_COLUMNS, rows), media_type="text/csv")


@router.get("/example-sheet")
def example_picture() -> Response:
    digits, png = load_mnist(train=False).test, io.BytesIO()
    assert digits is not None
    example_sheet(digits, np.random.default_rng())[0].save(png, "PNG", compress_level=1)
    return Response(png.getvalue(), media_type="image/png")
