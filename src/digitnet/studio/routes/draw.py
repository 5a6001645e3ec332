"""The Draw tab's requests. The tab computes in the browser, so it needs only a model."""

from fastapi import APIRouter, Response

from digitnet.api.drawings import count_drawings, save_drawing
from digitnet.draw.description import describe
from digitnet.network.modelfile import model_bytes
from digitnet.shell import printable
from digitnet.studio.limits import gone
from digitnet.studio.routes.common import Content, Work, reply

router = APIRouter()


@router.get("/models/{number}")
def describe_model(work: Work, number: int) -> Response:
    model = work.model(number)
    return reply(describe(model.trained, work.examples_for(model)))


@router.get("/models/{number}/file")
def download_model(work: Work, number: int) -> Response:
    return Response(model_bytes(work.model(number).trained), media_type="application/octet-stream")


@router.post("/models/{number}/drawings")
def keep_drawing(work: Work, picture: Content, number: int, label: int) -> Response:
    """`label` is a position in the model's classes, so the browser names no part of the path."""
    classes = work.model(number).classes
    if not 0 <= label < len(classes):
        raise gone()
    path = save_drawing(picture, classes[label], work.digits)
    work.drawings.append(path)
    name = printable(str(path.relative_to(work.digits.parent)))
    return reply({"drawing": work.drawings.index(path), "path": name, "count": count_drawings(work.digits)})


@router.delete("/drawings/{drawing}")
def undo_drawing(work: Work, drawing: int) -> Response:
    if not (0 <= drawing < len(work.drawings) and (path := work.drawings[drawing])):
        raise gone()
    work.drawings[drawing] = None
    path.unlink(missing_ok=True)
    if path.parent.is_dir() and not any(path.parent.iterdir()):
        path.parent.rmdir()
    return reply()
