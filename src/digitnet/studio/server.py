"""Serving the studio on this computer alone."""

import asyncio
import contextlib
import html
import os
import socket
import threading
import webbrowser
from collections.abc import Collection

import uvicorn

from digitnet.api.model import Model
from digitnet.errors import DigitnetError
from digitnet.files import PathLike
from digitnet.language import msg, translate
from digitnet.shell import tell
from digitnet.studio.app import create_app
from digitnet.studio.connections import OwnUserProtocol
from digitnet.studio.workspace import Workspace

HOST = "127.0.0.1"
USUAL_PORT = 8765  # the same on every computer, so that an address can be shared


class Studio:
    """A studio that is running, on a thread of its own."""

    def __init__(self, workspace: Workspace, listener: socket.socket, hosts: Collection[str]) -> None:
        self.port: int = listener.getsockname()[1]
        self.address = f"http://{HOST}:{self.port}/"
        self._workspace, self._is_proxied = workspace, bool(hosts)
        config = uvicorn.Config(
            create_app(workspace, hosts),
            http=OwnUserProtocol,
            log_level="warning",
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=5,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        while self._thread.is_alive():
            self._thread.join(0.5)  # Windows delivers no Ctrl-C during an endless wait

    def stop(self) -> None:
        """End it. A run in training keeps its model as it stands."""
        self._server.should_exit = True
        self._thread.join()
        self._workspace.close()

    def __repr__(self) -> str:
        return f"Studio({self.address})"

    def _repr_html_(self) -> str:
        prefix = os.environ.get("JUPYTERHUB_SERVICE_PREFIX", "/")
        address = f"{prefix}proxy/{self.port}/" if self._is_proxied else self.address
        text = translate(msg("Open the studio"))
        return f'<a href="{html.escape(address)}" target="_blank">{text}</a>'


def serve(
    model: Model | PathLike | None = None,
    *,
    data: str = "mnist",
    digits: PathLike = "my-digits",
    work: PathLike | None = None,
    port: int | None = None,
    hosts: str | Collection[str] = (),
    browser: bool = True,
) -> Studio:
    """Run the studio until Ctrl-C, as `digitnet studio` does. In a notebook, start it and return at once.

    `work` is the folder for runs and readings. `hosts` names the proxies through which it may be reached.
    """
    with contextlib.ExitStack() as on_error:
        listener = on_error.enter_context(_listen(port))
        if model is None:
            tell(msg("Training the quick recipe, to have a model to draw for."))
        workspace = Workspace(model, data, digits, work)
        studio = Studio(workspace, listener, [hosts] if isinstance(hosts, str) else hosts)
        on_error.pop_all()
    for note in (*workspace.dataset.notes, *workspace.folder.notes):
        tell(note)
    if browser and not hosts:  # some browsers keep the caller waiting until they are closed
        threading.Thread(target=webbrowser.open, args=(studio.address,), daemon=True).start()
    if _in_event_loop():
        return studio
    try:
        with contextlib.suppress(KeyboardInterrupt):
            tell(msg("The studio is at {address} until you press Ctrl-C.", address=studio.address))
            studio.wait()
    finally:
        studio.stop()
    return studio


def _in_event_loop() -> bool:
    """A notebook's cell runs in one, and must not be kept waiting."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _listen(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        raise DigitnetError(
            msg("Port {port} is in use or not allowed. Choose another with --port.", port=port)
        ) from error
    # Connections inherit this. Without it, each answer waits 40 ms for the browser's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
