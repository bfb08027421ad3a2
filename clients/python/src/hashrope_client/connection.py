"""HTTP/1.1 on one socket.

http.client is not used. It takes a header that was cut short for a whole reply, and parses
headers as mail, which costs more than the server's work on a read.
"""

from __future__ import annotations

import os
import selectors
import socket
from typing import NamedTuple

_MAX_LINE, _MAX_HEADERS = 8192, 100
_WRITE_BYTES = 1 << 20  # a socket's timeout covers a whole write
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)  # those that need no descriptor


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]  # by lowercase name
    body: bytes


class Connection:
    """Carries one request at a time."""

    def __init__(self, connected: socket.socket) -> None:
        self._socket = connected
        self._reader = connected.makefile("rb", 64 << 10)
        self.owner = os.getpid()

    def close(self) -> None:
        self._reader.close()
        self._socket.close()

    def has_ended(self) -> bool:
        """Say whether the server has hung up since the last reply."""
        with _Selector() as selector:
            selector.register(self._socket, selectors.EVENT_READ)
            return bool(selector.select(0))

    def exchange(self, method: str, path: str, headers: dict[str, str], body: bytes) -> Reply:
        """Return a whole reply, or raise OSError or ValueError. The caller vouches for path and headers."""
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        request = f"{method} {path} HTTP/1.1\r\n{head}Content-Length: {len(body)}\r\n\r\n".encode("ascii")
        self._socket.sendall(request + body[:_WRITE_BYTES])
        for start in range(_WRITE_BYTES, len(body), _WRITE_BYTES):
            self._socket.sendall(body[start : start + _WRITE_BYTES])

        version, status, *_ = self._line().split(None, 2)
        if not version.startswith("HTTP/1."):
            raise ValueError("the reply is not HTTP/1")
        fields = self._fields()
        if fields.get("transfer-encoding") == "chunked":
            return Reply(int(status), fields, self._chunks())
        if "content-length" not in fields:
            raise ValueError("the reply has no length, so a cut would go unnoticed")
        return Reply(int(status), fields, self._exactly(int(fields["content-length"])))

    def _line(self) -> str:
        line = self._reader.readline(_MAX_LINE)
        if not line.endswith(b"\r\n"):
            raise ConnectionError("the connection ended before the reply did")
        return line[:-2].decode("ascii")

    def _fields(self) -> dict[str, str]:
        fields: dict[str, str] = {}
        for _ in range(_MAX_HEADERS):
            name, _colon, value = self._line().partition(":")
            if not name:
                return fields
            fields[name.lower()] = value.strip()
        raise ValueError("the reply has too many headers")

    def _exactly(self, size: int) -> bytes:
        data: bytes = self._reader.read(max(size, 0))
        if len(data) != size:
            raise ConnectionError("the connection ended before the reply did")
        return data

    def _chunks(self) -> bytes:
        chunks = []
        while size := int(self._line().partition(";")[0], 16):
            chunks.append(self._exactly(size))
            self._line()
        self._fields()
        return b"".join(chunks)
