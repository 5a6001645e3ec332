"""Serving the studio on this computer alone."""

import contextlib
import socket
import sys
import threading
import webbrowser

import uvicorn

from digitnet.api.model import Model
from digitnet.errors import DigitnetError
from digitnet.files import PathLike
from digitnet.studio.app import create_app
from digitnet.studio.workspace import Workspace

HOST = "127.0.0.1"
USUAL_PORT = 8765  # the same on every computer, so that an address can be shared


def serve(
    model: Model | PathLike | None = None,
    *,
    data: str = "mnist",
    digits: PathLike = "my-digits",
    port: int | None = None,
    browser: bool = True,
) -> None:
    """Run the studio until Ctrl-C, as `digitnet studio` does."""
    with _listen(port) as listener:
        if model is None:
            print("Training the quick recipe, to have a model to draw for.", file=sys.stderr)
        workspace = Workspace(model, data, digits)
        config = uvicorn.Config(create_app(workspace), log_level="warning", lifespan="off", ws="none")
        address = f"http://{HOST}:{listener.getsockname()[1]}/"
        for note in (*workspace.dataset.notes, f"The studio is at {address} until you press Ctrl-C."):
            print(note, file=sys.stderr, flush=True)
        if browser:  # some browsers keep the caller waiting until they are closed
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        try:
            with contextlib.suppress(KeyboardInterrupt):
                uvicorn.Server(config).run([listener])
        finally:
            workspace.runs.close()


def _listen(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        raise DigitnetError(f"Port {port} is taken or forbidden. Choose another with --port.") from error
    # Connections inherit this. Without it, each answer waits 40 ms for the browser's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
