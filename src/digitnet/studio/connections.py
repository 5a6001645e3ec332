"""Keeping out the other users of a shared Linux computer, who can reach 127.0.0.1 too."""

import asyncio
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from uvicorn.protocols.http.h11_impl import H11Protocol

from digitnet.language import msg, translate

_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))
_ROOT = 0  # who can read the work folder anyway, and who carries a Windows browser's requests into WSL


class OwnUserProtocol(H11Protocol):
    """HTTP for the user who started the studio."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        ports = (end[1] if end else None for end in (self.client, self.server))
        if any(user not in (os.getuid(), _ROOT) for user in users_of(*ports)):
            text = translate(msg("This studio belongs to another user of this computer. Start your own."))
            head = "HTTP/1.1 403 Forbidden\r\ncontent-type: text/plain; charset=utf-8\r\nconnection: close"
            transport.write(f"{head}\r\ncontent-length: {len(text.encode())}\r\n\r\n{text}".encode())
            transport.close()


def users_of(client_port: int | None, server_port: int | None) -> Iterator[int | None]:
    """Who holds the client's end of a connection: None if it has been let go. Only Linux gives any."""
    ports = [f"{port or 0:04X}" for port in (client_port, server_port)]
    for table in _TABLES:
        with contextlib.suppress(OSError):
            for line in table.read_text("ascii").splitlines()[1:]:
                _, own_end, other_end, _, _, _, _, user, _, inode, *_ = line.split()
                if [own_end[-4:], other_end[-4:]] == ports:
                    yield int(user) if int(inode) else None
