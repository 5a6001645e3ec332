"""Keeping other sites, and oversized requests, away from the studio."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from digitnet.studio.limits import MAX_PICTURE_BYTES, MAX_REQUEST_BYTES, Refusal

_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]{1,5})?")  # any port, since SSH may forward it
_RESPONSE_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",  # another version may serve this address tomorrow
}


class Guard:
    """ASGI middleware. It judges a request by its headers, before any of the body is read."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        app = self._app
        if scope["type"] == "http" and (refusal := _judge(scope["path"], Request(scope).headers)):
            app = JSONResponse(refusal.to_json(), refusal.status)
        await app(scope, receive, send_with_headers)


def _judge(path: str, headers: Headers) -> Refusal | None:
    host = headers.get("host", "")
    own = _LOCAL_HOST.fullmatch(host) and headers.get("origin", f"http://{host}") == f"http://{host}"
    # A link on another site may open the page, and do nothing else.
    if not own or (path != "/" and headers.get("sec-fetch-site", "none") not in ("none", "same-origin")):
        return Refusal("The studio answers only its own page, at 127.0.0.1.", "foreign", 403)
    if "transfer-encoding" in headers:
        return Refusal("A request must state its length.", "length", 411)
    limit = MAX_PICTURE_BYTES if path == "/api/read" else MAX_REQUEST_BYTES
    if int(headers.get("content-length", 0)) > limit:  # the server has checked that it is a number
        megabytes = limit // 10**6
        return Refusal(
            f"The upload is over {megabytes} MB. Send a smaller one.", "upload", 413, limit=megabytes
        )
    return None
