"""Connections to one server."""

from __future__ import annotations

import ipaddress
import os
import socket
import ssl
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from .connection import Connection, Reply

_MAX_IDLE = 16


class Target(NamedTuple):
    """Where a server is."""

    scheme: str
    host: str  # or the path of a socket
    port: int = 0
    authority: str = "localhost"
    prefix: str = ""


def parse_address(address: str) -> Target:
    """Read an address. No error repeats one that may hold a password."""
    if address.startswith("unix:") and address != "unix:":
        return Target("unix", os.path.abspath(address.removeprefix("unix:")))
    url = urlsplit(address)
    if url.scheme not in ("http", "https") or not url.hostname:
        raise ValueError(
            "the address of a server is unix:SOCKET, https://HOST:PORT or http://HOST:PORT; "
            '"ropectl serve" puts one in front of a directory or a database'
        )
    if any(mark in address for mark in "@?#"):
        raise ValueError("the address of a server has no user, password or query; the token is given apart")
    if url.scheme == "http" and not _is_loopback(url.hostname):
        raise ValueError(f"{address} would send the token in the clear; use https, except on loopback")
    port = url.port or (443 if url.scheme == "https" else 80)
    authority = url.netloc.encode("idna").decode()
    return Target(url.scheme, url.hostname, port, authority, quote(url.path.rstrip("/"), safe="/%"))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class NotSentError(Exception):
    """No connection was made, so it is certain that nothing was sent."""


class LostError(Exception):
    """A connection failed when the request may have arrived."""


class Pool:
    """Gives each request a connection to itself. Safe across threads, and across a fork.

    It uses no proxy and follows no redirect. The list of idle connections is changed only by
    single operations, and so needs no lock that a fork could leave held.
    """

    def __init__(self, target: Target, timeout: float, tls: ssl.SSLContext | None) -> None:
        self._target = target
        self._timeout = timeout
        self._tls = (tls or ssl.create_default_context()) if target.scheme == "https" else None
        self._idle: list[Connection] = []
        self.closed = False

    def exchange(self, method: str, path: str, body: bytes, headers: dict[str, str]) -> Reply:
        """Make one attempt, which can raise NotSentError or LostError."""
        connection = self._take(is_write=method != "GET")
        headers = {"Host": self._target.authority} | headers
        try:
            reply = connection.exchange(method, self._target.prefix + path, headers, body)
        except BaseException as error:
            connection.close()
            if isinstance(error, OSError | ValueError):
                raise LostError(str(error)) from error
            raise
        if reply.headers.get("connection") == "close" or len(self._idle) >= _MAX_IDLE:
            connection.close()
        else:
            self._idle.append(connection)
        if self.closed:
            self.disconnect()
        return reply

    def _take(self, *, is_write: bool) -> Connection:
        """A write sent where the server has hung up would be left in doubt. A read is just repeated."""
        while connection := self._pop():
            if connection.owner == os.getpid() and not (is_write and connection.has_ended()):
                return connection
            connection.close()
        try:
            return Connection(self._connect())
        except OSError as error:
            raise NotSentError(f"connect to {self._target.host}: {error}") from error

    def _connect(self) -> socket.socket:
        target = self._target
        if target.scheme == "unix":
            made = socket.socket(socket.AF_UNIX)
        else:
            made = socket.create_connection((target.host, target.port), self._timeout)
        try:
            if target.scheme == "unix":
                made.settimeout(self._timeout)
                made.connect(target.host)
            else:
                made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return self._tls.wrap_socket(made, server_hostname=target.host) if self._tls else made
        except BaseException:
            made.close()
            raise

    def _pop(self) -> Connection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def disconnect(self) -> None:
        """Close the connections that are not in use."""
        while connection := self._pop():
            connection.close()

    def __del__(self) -> None:
        self.disconnect()
