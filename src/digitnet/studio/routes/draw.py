"""The Draw tab's requests. A drawing comes as the grey bytes of a square, so that nothing is encoded."""

import math

import numpy as np
from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from PIL import Image

from digitnet.api.drawings import count_drawings, save_drawing
from digitnet.api.trace import trace
from digitnet.errors import DigitnetError
from digitnet.network.modelfile import model_bytes
from digitnet.studio.routes.common import Studio, Upload
from digitnet.studio.views import model_json, shades, trace_json

router = APIRouter()


@router.get("/models/{number}")
def describe_model(studio: Studio, number: int) -> Response:
    return JSONResponse(model_json(studio.model(number)))


@router.get("/models/{number}/file")
def download_model(studio: Studio, number: int) -> Response:
    return Response(model_bytes(studio.model(number).trained), media_type="application/octet-stream")


@router.post("/models/{number}/trace")
def trace_drawing(studio: Studio, drawing: Upload, number: int, layer: int = 0, unit: int = 0) -> Response:
    studio.runs.give_way()
    traced = trace(studio.model(number), _picture(drawing))
    return JSONResponse(trace_json(traced, (layer, unit) if layer else None))


@router.post("/models/{number}/drawings")
def keep_drawing(studio: Studio, drawing: Upload, number: int, label: int) -> Response:
    """`label` is a position in the model's classes, so the browser names no part of the path."""
    classes = studio.model(number).classes
    if not 0 <= label < len(classes):
        raise DigitnetError(f"The model has no class number {label}.")
    path = save_drawing(_picture(drawing), classes[label], studio.digits)
    return JSONResponse({"path": str(path), "count": count_drawings(studio.digits)})


@router.get("/example")
def example_image(studio: Studio, label: str | None = None) -> Response:
    """A random image of the test split: of the class `label`, if it has any."""
    dataset = studio.dataset
    split = dataset.test or dataset.train
    assert split is not None
    rows = np.flatnonzero(split.labels == dataset.classes.index(label)) if label in dataset.classes else ()
    row = np.random.default_rng().choice(rows if len(rows) else len(split))
    return JSONResponse({"shape": dataset.shape, "pixels": shades(split.images[row], 255)})


def _picture(drawing: bytes) -> Image.Image:
    side = math.isqrt(len(drawing))
    if not side or side * side != len(drawing):
        raise DigitnetError(f"A drawing is a square of grey bytes; got {len(drawing):,} bytes.")
    return Image.frombytes("L", (side, side), drawing)
