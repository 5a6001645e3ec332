"""The web application: the page's files, each tab's requests, and how errors reach the page."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from digitnet.errors import DigitnetError
from digitnet.studio.guard import Guard
from digitnet.studio.lessons import LESSONS
from digitnet.studio.limits import MAX_PICTURE_BYTES, Refusal
from digitnet.studio.routes import draw, read, train
from digitnet.studio.workspace import Workspace

STATIC = Path(__file__).with_name("static")


def create_app(workspace: Workspace) -> FastAPI:
    mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain, which browsers will not run
    app = FastAPI(openapi_url=None)
    app.state.workspace = workspace
    app.add_middleware(Guard)
    app.add_exception_handler(DigitnetError, _explain)
    app.add_exception_handler(RequestValidationError, _explain)

    @app.get("/api/studio")
    def describe() -> Response:
        dataset = workspace.dataset
        facts = {
            "model": workspace.first_name,
            "data": {"name": dataset.name, "shape": dataset.shape, "classes": len(dataset.classes)},
            "digits": str(workspace.digits),
            "lessons": list(LESSONS),
            "max_picture_bytes": MAX_PICTURE_BYTES,
        }
        return JSONResponse(facts | workspace.planner.form())

    for tab in (draw, train, read):
        app.include_router(tab.router, prefix="/api")
    app.mount("/", StaticFiles(directory=STATIC, html=True))
    return app


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, Refusal):
        return JSONResponse(error.to_json(), error.status)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return JSONResponse({"error": f"{first['loc'][-1]}: {first['msg']}."}, 400)
    return JSONResponse({"error": str(error)}, 400)
