"""Nodes as text, and their form on the wire."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

MIN_SHARED = 256
"""About what it costs to describe a delta, in bytes."""


def compact(value: object) -> str:
    """Return JSON text that is canonical if the value has no floats."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False)


def meta_text(meta: object) -> str:
    """Return metadata as JSON text. Unlike a payload, it may hold lone surrogates."""
    return json.dumps(meta, separators=(",", ":"), allow_nan=False)


class Record(NamedTuple):
    """A node, with its content as the JSON text that is hashed and stored."""

    id: str
    parent: str | None
    kind: str
    attempt: int
    payload: bytes
    result: str | None = None
    result_digest: str | None = None
    meta: str = "{}"

    @classmethod
    def new(
        cls, kind: str, parent: str | None, payload: object, *, result: str | None = None, attempt: int = 0
    ) -> Record:
        """Make a node of a payload and, optionally, the JSON text of a result."""
        identity = compact({"a": attempt, "k": kind, "p": parent or "", "pl": payload})
        digest = None if result is None else _hash("pollard/v1:result\n" + result)
        node_id = _hash("pollard/v1\n" + identity)
        return cls(node_id, parent, kind, attempt, compact(payload).encode(), result, digest)

    @property
    def size(self) -> int:
        """About the bytes that the record holds."""
        return len(self.payload) + len(self.result or "") + len(self.meta)


def is_as_stored(record: Record) -> bool:
    """Say whether a record that the server has accepted is what it would send back.

    It also takes a payload that is not canonical, and a result without its digest.
    """
    head = f'pollard/v1\n{{"a":{record.attempt},"k":"{record.kind}","p":"{record.parent or ""}","pl":'
    node_id = hashlib.sha256(head.encode() + record.payload + b"}").hexdigest()
    return node_id == record.id and (record.result is None) == (record.result_digest is None)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def encode(record: Record, bases: Iterable[Record] = ()) -> dict[str, Any]:
    """Return a node for the wire, with its payload as a delta if one of the bases makes it shorter."""
    sent = {key: value for key, value in record._asdict().items() if value is not None}
    text, start, end = record.payload, 0, 0
    for base in bases:
        prefix, suffix = _shared_ends(base.payload, text)
        if prefix + suffix >= max(MIN_SHARED, start + end):
            start, end = prefix, suffix
            sent.update(base=base.id, prefix=prefix, suffix=suffix)
    sent["payload"] = text[start : len(text) - end].decode()
    return sent


def _shared_ends(old: bytes, new: bytes) -> tuple[int, int]:
    """Return how many bytes of whole characters two texts share at the start, and then at the end."""
    view, most = memoryview(old), min(len(old), len(new))
    prefix = _longest(most, lambda n: new.startswith(view[:n]))
    suffix = _longest(most - prefix, lambda n: new.endswith(view[len(old) - n :]))
    while prefix < len(new) and new[prefix] & 0xC0 == 0x80:
        prefix -= 1
    while suffix > 0 and new[-suffix] & 0xC0 == 0x80:
        suffix -= 1
    return prefix, suffix


def _longest(most: int, holds: Callable[[int], bool]) -> int:
    """Bisect, since one comparison of many bytes is far cheaper here than a loop over them."""
    least = 0
    while least < most:
        middle = (least + most + 1) // 2
        if holds(middle):
            least = middle
        else:
            most = middle - 1
    return least


def decode(nodes: Iterable[dict[str, Any]]) -> Iterator[Record]:
    """Yield the nodes of one reply, in which a base is the latest earlier node of its kind."""
    latest: dict[str, Record] = {}
    for sent in nodes:
        payload = sent["payload"].encode()
        if "base" in sent:
            old = {base.id: base.payload for base in latest.values()}[sent["base"]]
            payload = old[: sent["prefix"]] + payload + old[len(old) - sent["suffix"] :]
        record = latest[sent["kind"]] = Record(
            sent["id"],
            sent.get("parent"),
            sent["kind"],
            sent["attempt"],
            payload,
            sent.get("result"),
            sent.get("result_digest"),
            sent.get("meta", "{}"),
        )
        yield record
