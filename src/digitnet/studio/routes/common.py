"""What the handlers are given."""

from typing import Annotated

from fastapi import Depends, Request

from digitnet.studio.workspace import Workspace


async def _workspace(request: Request) -> Workspace:
    workspace: Workspace = request.app.state.workspace
    return workspace


async def _body(request: Request) -> bytes:
    return await request.body()


Studio = Annotated[Workspace, Depends(_workspace)]
Upload = Annotated[bytes, Depends(_body)]
