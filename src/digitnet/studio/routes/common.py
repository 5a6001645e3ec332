"""What the handlers are given, and how they answer."""

from typing import Annotated

from fastapi import Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic_core import to_json

from digitnet.language import msg, translate
from digitnet.shell import printable
from digitnet.studio.limits import RequestError
from digitnet.studio.workspace import Workspace


async def _workspace(request: Request) -> Workspace:
    workspace: Workspace = request.app.state.workspace
    return workspace


async def _body(request: Request) -> bytes:
    return await request.body()


Work = Annotated[Workspace, Depends(_workspace)]
Content = Annotated[bytes, Depends(_body)]


def reply(content: object = None, status: int = 200) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, media_type="application/json")


def explain(request: Request, error: Exception) -> Response:
    """An error for the page to show, in the page's language."""
    status, field = (error.status, error.field) if isinstance(error, RequestError) else (400, None)
    text = str(error)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        text = translate(
            msg("The request has a wrong {part}: {reason}.", part=first["loc"][-1], reason=first["msg"])
        )
    return reply({"error": printable(text), "field": field}, status)
