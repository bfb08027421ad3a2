"""A real server for each test, and a proxy that breaks connections to it."""

from __future__ import annotations

import contextlib
import os
import selectors
import socket
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from hashrope_client import Client


class Server:
    """A ropectl process, found by ROPECTL or on PATH."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.socket = directory / "socket"
        self.address = ""
        self._process: subprocess.Popen[str] | None = None

    def start(self, *flags: str, token: str = "") -> None:
        command = [os.environ.get("ROPECTL", "ropectl"), "serve", "--store", str(self.directory / "store")]
        if "--listen" not in flags:
            command += ["--listen", f"unix:{self.socket}"]
        self._process = subprocess.Popen(
            [*command, *flags],
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"HASHROPE_TOKEN": token},
        )
        assert self._process.stdout
        self.address = self._process.stdout.readline().split()[-1]

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None

    def restart(self, *flags: str, token: str = "") -> None:
        self.kill()
        self.start(*flags, token=token)


class Proxy:
    """Forwards one connection at a time, and counts the bytes."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.sent = self.received = 0
        self._cut: tuple[int, Callable[[], None]] | None = None
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def lose_next_reply(self, *, after: int = 0, then: Callable[[], None] = lambda: None) -> None:
        """Pass on only so many bytes of it, and call a function before hanging up."""
        self._cut = (after, then)

    @property
    def armed(self) -> bool:
        return self._cut is not None

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()

    def _run(self) -> None:
        while True:
            try:
                client, _ = self._listener.accept()
            except OSError:
                return
            with client, socket.socket(socket.AF_UNIX) as server, contextlib.suppress(OSError):
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                server.connect(str(self._server.socket))
                self._forward(client, server)

    def _forward(self, client: socket.socket, server: socket.socket) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(client, selectors.EVENT_READ, client)
            selector.register(server, selectors.EVENT_READ, server)
            while data := (source := selector.select()[0][0].data).recv(1 << 16):
                if source is client:
                    self.sent += len(data)
                    server.sendall(data)
                elif self._cut:
                    (after, then), self._cut = self._cut, None
                    client.sendall(data[:after])
                    then()
                    return
                else:
                    self.received += len(data)
                    client.sendall(data)


@pytest.fixture
def server(monkeypatch: pytest.MonkeyPatch) -> Iterator[Server]:
    monkeypatch.delenv("HASHROPE_TOKEN", raising=False)
    with tempfile.TemporaryDirectory() as directory:  # tmp_path can be too long for a socket
        running = Server(Path(directory))
        try:
            running.start()
            yield running
        finally:
            running.kill()


@pytest.fixture
def client(server: Server) -> Iterator[Client]:
    with Client(server.address) as connected:
        yield connected


@pytest.fixture
def proxy(server: Server) -> Iterator[Proxy]:
    with contextlib.closing(Proxy(server)) as running:
        yield running
