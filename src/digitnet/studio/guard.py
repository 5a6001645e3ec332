"""What every request passes: the choice of its language, and the checks of its sender and size."""

import re
from collections.abc import Collection

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from digitnet.language import Language, msg, speaking
from digitnet.studio.limits import MAX_PICTURE_BYTES, MAX_REQUEST_BYTES, RequestError
from digitnet.studio.routes.common import explain

_LOCAL_HOSTS = ("127.0.0.1", "localhost")
_RESPONSE_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; "
    "style-src-attr 'unsafe-inline'",  # of the cells that are copied for a spreadsheet
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",  # another version may serve this address tomorrow
}


def host_name(address: str) -> str:
    """Of `https://Name:port/path`, or of any part of it that holds the name."""
    return re.sub(r"^https?://|(:[0-9]+)?(/.*)?$", "", address.lower())


class Guard:
    """ASGI middleware. It judges a request by its headers, before any of the body is read."""

    def __init__(self, app: ASGIApp, identity: str, proxies: Collection[str]) -> None:
        self._app, self._identity, self._proxies = app, identity, {host_name(name) for name in proxies}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS | {"x-studio": self._identity})
            await send(message)

        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope)
        with speaking(_language(request)):
            error = self._judge(request)
            await (explain(request, error) if error else self._app)(scope, receive, send_with_headers)

    def _judge(self, request: Request) -> RequestError | None:
        path, headers = request.scope["path"], request.headers
        host, origin = headers.get("host", ""), headers.get("origin")
        if host_name(host) not in (*_LOCAL_HOSTS, *self._proxies):  # any port, since SSH may forward it
            return RequestError(
                msg(
                    "The studio answers only at 127.0.0.1. Behind a proxy that you trust, name its host: "
                    "--allow-host HOST, or serve(hosts=[HOST])."
                ),
                403,
            )
        is_own = origin in (None, f"http://{host}") or host_name(origin or "") in self._proxies
        # A link on another site may open the page, and do nothing else.
        if not is_own or (
            path != "/" and headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        ):
            return RequestError(msg("The studio answers only its own page."), 403)
        if "transfer-encoding" in headers:
            return RequestError(msg("A request must state its length."), 411)
        limit = MAX_PICTURE_BYTES if path == "/api/readings" else MAX_REQUEST_BYTES
        if int(headers.get("content-length", 0)) > limit:  # the server has checked that it is a number
            return RequestError(
                msg("The upload is over {limit} MB. Send a smaller one.", limit=limit // 10**6), 413
            )
        # A page from before a restart knows another model. Only its pictures and corrections still hold.
        is_stale = headers.get("x-studio", self._identity) != self._identity
        if is_stale and not path.startswith("/api/readings"):
            return RequestError(msg("The studio has started again. Reload the page."), 409)
        return None


def _language(request: Request) -> Language:
    """That of the address, of the page that asks, of the user's last choice, or of the browser."""
    wanted = (
        request.query_params.get("lang")
        or request.headers.get("x-language")
        or request.cookies.get("digitnet-language")
        or request.headers.get("accept-language", "")
    )
    return "zh" if wanted.lower().startswith("zh") else "en"
