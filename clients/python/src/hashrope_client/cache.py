"""The content that a client has seen, so that it crosses the wire once."""

import os
from collections import OrderedDict
from threading import Lock
from typing import Any
from weakref import WeakSet

from .record import MIN_SHARED, Record

_OVERHEAD = 600  # bytes for a record's objects and its entry
_ANCESTORS = 64  # how far back to look for a base


class Cache:
    """The most recently used records, within a budget of bytes. Safe across threads.

    It is never the word on what is stored. An id stands for a payload and a digest for a
    result, so content cannot go stale, and the rest is asked of the server each time.
    """

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._start()
        _caches.add(self)

    def _start(self) -> None:
        self._lock = Lock()
        self._records: OrderedDict[str, Record] = OrderedDict()
        self._latest: dict[str, str] = {}  # the id of each kind that was added last
        self._used = 0

    def __contains__(self, node_id: str) -> bool:
        return node_id in self._records

    def add(self, record: Record) -> None:
        if record.size + _OVERHEAD > self._budget:
            return
        with self._lock:
            if old := self._records.pop(record.id, None):
                self._used -= old.size + _OVERHEAD
            self._records[record.id] = record
            self._latest[record.kind] = record.id
            self._used += record.size + _OVERHEAD
            while self._used > self._budget:
                self._used -= self._records.popitem(last=False)[1].size + _OVERHEAD

    def complete(self, head: dict[str, Any]) -> Record | None:
        """Return the node that the server has described, if its content is here."""
        with self._lock:
            record = self._records.get(head["id"])
            if record is None or record.result_digest != head.get("result_digest"):
                return None
            self._records.move_to_end(record.id)
        meta = head.get("meta", "{}")
        return record if meta == record.meta else record._replace(meta=meta)

    def bases(self, record: Record) -> list[Record]:
        """Return the nearest ancestor of each kind, or for a kind with none the latest of any run."""
        if len(record.payload) < MIN_SHARED:
            return []
        with self._lock:
            found: dict[str, Record] = {}
            parent = record.parent
            for _ in range(_ANCESTORS):
                if record.kind in found or not (above := self._records.get(parent or "")):
                    break
                found.setdefault(above.kind, above)
                parent = above.parent
            if other := self._records.get(self._latest.get(record.kind, "")):
                found.setdefault(record.kind, other)
        return [base for base in found.values() if len(base.payload) >= MIN_SHARED]

    def clear(self) -> None:
        with self._lock:
            self._records.clear()
            self._used = 0


_caches = WeakSet[Cache]()


def _after_fork() -> None:
    """Start afresh where a thread that the child lacks was in the middle of a change."""
    for cache in _caches:
        if cache._lock.locked():
            cache._start()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
