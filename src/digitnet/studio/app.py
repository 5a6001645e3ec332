"""The web application: the page, its files, and each tab's requests."""

import mimetypes
import secrets
from collections.abc import Collection
from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from digitnet.draw import words
from digitnet.errors import DigitnetError
from digitnet.language import current_language, translate
from digitnet.shell import printable
from digitnet.studio.guard import Guard
from digitnet.studio.lessons import LESSONS
from digitnet.studio.limits import MAX_PICTURE_BYTES
from digitnet.studio.routes import draw, read, train
from digitnet.studio.routes.common import explain
from digitnet.studio.workspace import Workspace

HOME = Path(__file__).parent
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def create_app(workspace: Workspace, proxies: Collection[str] = ()) -> FastAPI:
    # Windows's registry may name others, which browsers refuse.
    for suffix, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app, identity = FastAPI(openapi_url=None), secrets.token_hex(8)
    app.state.workspace = workspace
    app.add_middleware(Guard, identity=identity, proxies=proxies)
    app.add_exception_handler(DigitnetError, explain)
    app.add_exception_handler(RequestValidationError, explain)

    @app.get("/")
    def page() -> Response:
        dataset = workspace.dataset
        facts = workspace.planner.form() | {
            "identity": identity,
            "words": words.script_words(current_language(), HOME),
            "data": {
                "name": printable(dataset.name),
                "shape": dataset.shape,
                "classes": len(dataset.classes),
            },
            "lessons": {name: translate(lesson.note) for name, lesson in LESSONS.items()},
            "maxPictureBytes": MAX_PICTURE_BYTES,
        }
        html = words.templates(HOME / "templates").get_template("index.html")
        return HTMLResponse(
            html.render(
                facts=facts,
                lessons=LESSONS,
                notes=dataset.notes,
                model=printable(workspace.first_name),
                **workspace.folder_names,
            )
        )

    for tab in (draw, train, read):
        app.include_router(tab.router, prefix="/api")
    app.mount("/draw", StaticFiles(directory=words.HOME / "static"))
    app.mount("/studio", StaticFiles(directory=HOME / "static"))
    return app
