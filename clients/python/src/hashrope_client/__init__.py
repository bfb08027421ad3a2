"""A client of the HashRope server.

``RemoteStore`` is a store for Pollard. ``Client`` is the layer below it, and needs
only the standard library.
"""

from typing import TYPE_CHECKING

from .client import Client
from .errors import HashRopeError, OutcomeUnknownError, ServerError, UnavailableError
from .record import Record

if TYPE_CHECKING:
    from .store import RemoteStore

__all__ = [
    "Client",
    "HashRopeError",
    "OutcomeUnknownError",
    "Record",
    "RemoteStore",
    "ServerError",
    "UnavailableError",
]


def __getattr__(name: str) -> object:
    if name == "RemoteStore":  # imported late, for it imports Pollard
        from .store import RemoteStore

        return RemoteStore
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
