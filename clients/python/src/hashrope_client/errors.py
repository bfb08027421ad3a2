"""What a call to the server can raise."""

from typing import Any


class HashRopeError(Exception):
    """The base of this package's errors."""


class ServerError(HashRopeError):
    """The server answered with an error. If it was to a batch, nothing changed."""

    def __init__(self, details: dict[str, Any]) -> None:
        super().__init__(details)
        self.details = details
        """The API's error object, with the facts of a refusal or a conflict."""
        self.codes = frozenset[str](details["codes"])
        """All that the error matches, such as ``not_found``."""

    def __str__(self) -> str:
        return str(self.details["message"])


class UnavailableError(HashRopeError, ConnectionError):
    """The server could not be reached, or kept turning the call away. Nothing changed."""


class OutcomeUnknownError(HashRopeError):
    """A batch may have been committed, or may yet be. It is whole or absent."""
