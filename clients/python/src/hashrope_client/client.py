"""The server's store, in terms of JSON text."""

from __future__ import annotations

import os
import re
import ssl
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import urlencode

from .cache import Cache
from .errors import OutcomeUnknownError, ServerError
from .pool import Pool, parse_address
from .record import Record, compact, decode, encode, is_as_stored, meta_text
from .session import Session

_ID = re.compile("[0-9a-f]{64}")
_PAGE_NODES, _PAGE_BYTES = 1024, 8 << 20


class Client:
    """A connection to a HashRope server. Safe across threads.

    ``address`` is ``unix:SOCKET``, ``https://HOST:PORT`` or, on loopback, ``http://HOST:PORT``.
    ``token`` defaults to ``HASHROPE_TOKEN``. ``timeout`` is how many seconds the server may stay
    silent, and ``retry_for`` how long a call is tried again after its first failure.

    A node that is not stored raises ``KeyError``.
    """

    def __init__(
        self,
        address: str,
        *,
        token: str | None = None,
        tls: ssl.SSLContext | None = None,
        timeout: float = 60,
        retry_for: float = 15,
        cache_bytes: int = 64 << 20,
    ) -> None:
        self._pool = Pool(parse_address(address), timeout, tls)
        token = os.environ.get("HASHROPE_TOKEN", "") if token is None else token
        self._session = Session(self._pool, token, retry_for)
        self._cache = Cache(cache_bytes)
        try:
            self._session.greet(must_be_up=True)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Let go of the connections and the cache. Calls in progress get their answers."""
        self._pool.closed = True
        self._pool.disconnect()
        self._cache.clear()

    def reconnect(self) -> None:
        """Start afresh, after ``close`` too. A lost connection is replaced without this."""
        self._pool.disconnect()
        self._pool.closed = False
        self._session.greet(must_be_up=False)

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def apply(self, ops: Iterable[Mapping[str, Any]], *, repeatable: bool = False) -> dict[str, Any]:
        """Commit the API's operations, all or none, and return the receipt.

        After a lost reply the first answer is fetched. If the server has restarted since, that is
        an ``OutcomeUnknownError``, unless the batch is ``repeatable``: applying it twice does no harm.
        """
        body = "".join(compact(op) + "\n" for op in ops).encode()
        try:
            return self._session.commit(body)
        except OutcomeUnknownError as doubt:
            cause = doubt.__cause__
            if not (repeatable and isinstance(cause, ServerError) and "forgotten" in cause.codes):
                raise
            try:
                return self._session.commit(body)
            except ConnectionError:
                raise doubt from cause

    def put(self, record: Record) -> None:
        """Store a node, sending only what is new in its payload. The first result for an id wins."""
        sent = encode(record, self._cache.bases(record))
        try:
            try:
                self.apply([{"put": sent}], repeatable=True)
            except ServerError as error:
                if "no_base" not in error.codes:
                    raise
                self.apply([{"put": encode(record)}], repeatable=True)
        except ServerError as error:
            raise _or_missing(error, record.parent) from None
        if is_as_stored(record):
            self._cache.add(record)

    def patch_meta(self, node_id: str, patch: Mapping[str, object]) -> None:
        """Replace the top-level keys of a node's metadata that the patch names."""
        try:
            self.apply([{"patch_meta": {"node": _checked(node_id), "patch": meta_text(dict(patch))}}])
        except ServerError as error:
            raise _or_missing(error, node_id) from None

    def get(self, node_id: str) -> Record:
        """Return a node with its current metadata."""
        if node_id in self._cache and (record := self._cache.complete(self._ask(node_id, "?content=false"))):
            return record
        (record,) = decode([self._ask(node_id, "")])
        self._cache.add(record)
        return record

    def exists(self, node_id: str) -> bool:
        return _is_id(node_id) and bool(self._ask(node_id, "/exists"))

    def children(self, node_id: str) -> list[str]:
        """List a node's children by kind, then id. One that is not stored has none."""
        return list(self._ask(node_id, "/children")) if _is_id(node_id) else []

    def walk(self, top: str) -> Iterator[Record]:
        """Yield a subtree depth first. Only content that is not in the cache is fetched."""
        for heads in _pages(self._ask(top, "/walk?content=false")):
            records = {head["id"]: self._cache.complete(head) for head in heads}
            if missing := [node_id for node_id, record in records.items() if record is None]:
                for record in decode(self._session.call("POST", "fetch", missing)):
                    records[record.id] = record
                    self._cache.add(record)
            yield from filter(None, records.values())  # less any that was dropped meanwhile

    def roots(self) -> list[str]:
        """List the root of every run, by label, then id."""
        return list(self._session.call("GET", "roots"))

    def seal(self, top: str) -> str:
        """Return the run seal of a subtree, as the server maintains it."""
        return str(self._ask(top, "/seal"))

    def ref(self, name: str) -> str:
        """Return the node that a ref points to, or raise ``KeyError``."""
        return str(self._find(name, "ref?" + urlencode({"name": name})))

    def budgets(self) -> dict[str, Any]:
        """List the ``accounts`` and the live ``reservations``."""
        return dict(self._session.call("GET", "budgets"))

    def compact(self) -> int:
        """Erase what has been dropped, recompress the rest, and return the bytes freed."""
        self._cache.clear()
        return int(self._session.call("POST", "compact")[0])

    def _ask(self, node_id: str, what: str) -> Any:
        return self._find(node_id, f"nodes/{_checked(node_id)}{what}")

    def _find(self, key: str, path: str) -> Any:
        try:
            return self._session.call("GET", path)
        except ServerError as error:
            raise _or_missing(error, key) from None


def _is_id(text: object) -> bool:
    return isinstance(text, str) and _ID.fullmatch(text) is not None


def _checked(node_id: str) -> str:
    if not _is_id(node_id):
        raise KeyError(node_id)
    return node_id


def _or_missing(error: ServerError, key: str | None) -> Exception:
    return KeyError(key) if "not_found" in error.codes and "corrupt" not in error.codes else error


def _pages(heads: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    start, size = 0, 0
    for end, head in enumerate(heads, 1):
        size += head["size"]
        if size >= _PAGE_BYTES or end - start == _PAGE_NODES or end == len(heads):
            yield heads[start:end]
            start, size = end, 0
