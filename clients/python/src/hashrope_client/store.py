"""Pollard's store protocol, over a Client."""

from __future__ import annotations

import dataclasses
import json
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

from pollard.arbiter import BudgetReservation, ReservationCheck, WindowReservation
from pollard.errors import IntegrityError, ReservationUncertain, SettlementUncertain
from pollard.tree import Node

from .client import Client
from .errors import OutcomeUnknownError, ServerError, UnavailableError
from .record import Record, compact, meta_text

_log = logging.getLogger("hashrope_client")

_NODE_FIELDS = {field.name for field in dataclasses.fields(Node)}
_INTEGRITY = frozenset({"wrong_hash", "corrupt", "reservation_conflict", "unknown_reservation"})


@contextmanager
def _pollard_errors() -> Iterator[None]:
    try:
        yield
    except ServerError as error:
        if error.codes & _INTEGRITY:
            raise IntegrityError(str(error)) from error
        raise


class RemoteStore:
    """A Pollard store in a HashRope server: ``Runtime(RemoteStore(address))``.

    It is safe across threads, and all who use one server share its budgets. The address
    defaults to ``HASHROPE_STORE``, and the options are those of ``Client``.
    """

    def __init__(self, address: str | None = None, **options: Any) -> None:
        self.client = Client(os.environ.get("HASHROPE_STORE", "") if address is None else address, **options)

    def close(self) -> None:
        self.client.close()

    def reconnect(self) -> None:
        self.client.reconnect()

    def __enter__(self) -> RemoteStore:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def put(self, node: Node) -> None:
        payload, meta = compact(node.payload).encode(), meta_text(node.meta)
        record = Record(
            node.id, node.parent, node.kind, node.attempt, payload, node.result_text, node.result_digest, meta
        )
        with _pollard_errors():
            self.client.put(record)

    def get(self, node_id: str) -> Node:
        with _pollard_errors():
            return _node(self.client.get(node_id))

    def exists(self, node_id: str) -> bool:
        with _pollard_errors():
            return self.client.exists(node_id)

    def children(self, node_id: str) -> list[str]:
        with _pollard_errors():
            return self.client.children(node_id)

    def update_meta(self, node_id: str, patch: dict[str, object]) -> None:
        with _pollard_errors():
            self.client.patch_meta(node_id, patch)

    def walk(self, root_id: str) -> Iterator[Node]:
        with _pollard_errors():
            yield from map(_node, self.client.walk(root_id))

    def roots(self) -> list[str]:
        with _pollard_errors():
            return self.client.roots()

    def _pollard_reserve(
        self,
        reservation_id: str,
        budgets: list[BudgetReservation],
        windows: list[WindowReservation],
        lease_seconds: float,
    ) -> ReservationCheck:
        try:
            self._account(
                "reserve",
                reservation_id,
                budgets=[_budget(budget) for budget in budgets],
                windows=[_window(window) for window in windows],
                lease_ns=_nanoseconds(lease_seconds),
            )
        except ServerError as error:
            if "refused" not in error.codes:
                raise
            return _refusal(error.details["refused"], windows)
        return ReservationCheck(ok=True)

    def _pollard_settle(self, reservation_id: str, charges: dict[str, Decimal]) -> None:
        if self._account("settle", reservation_id, charges=_amounts(charges)).get("late"):
            _log.warning("reservation %s was settled late, so its limits may be exceeded", reservation_id)

    def _pollard_release(self, reservation_id: str) -> None:
        self._account("release", reservation_id)

    def _pollard_renew(self, reservation_id: str, lease_seconds: float) -> bool:
        return bool(
            self._account("renew", reservation_id, lease_ns=_nanoseconds(lease_seconds)).get("renewed")
        )

    def _account(self, op: str, reservation_id: str, **fields: object) -> dict[str, int]:
        """Apply an operation of the ledger, which its reservation's id makes safe to repeat."""
        try:
            with _pollard_errors():
                return dict(
                    self.client.apply([{op: {"id": reservation_id, **fields}}], repeatable=True)["ledger"]
                )
        except (OutcomeUnknownError, UnavailableError) as error:
            uncertain = SettlementUncertain if op == "settle" else ReservationUncertain
            raise uncertain(f"{op} {reservation_id}: {error}", reservation_id) from error

    def _pollard_drop_nodes(self, node_ids: set[str]) -> None:
        with _pollard_errors():
            self.client.apply({"drop": {"top": node_id}} for node_id in sorted(node_ids))

    def _pollard_compact(self) -> int:
        """Erase what was dropped. Pollard asks for a count of blobs, and this store has none."""
        try:
            with _pollard_errors():
                self.client.compact()
        except ServerError as error:
            if "unsupported" not in error.codes:  # such a store removes content with its node
                raise
        return 0


def _node(record: Record) -> Node:
    """Build a Node that is its caller's own.

    The constructor encodes the payload again to check it, as the server has done already, and
    Pollard reads each ancestor at every step. So it is passed over if the fields are those known here.
    """
    values: dict[str, Any] = {
        "id": record.id,
        "parent": record.parent,
        "kind": record.kind,
        "attempt": record.attempt,
        "payload": json.loads(record.payload.decode()),
        "result": None if record.result is None else json.loads(record.result),
        "result_digest": record.result_digest,
        "meta": json.loads(record.meta),
        "_result_text": record.result,
    }
    if values.keys() != _NODE_FIELDS:
        return Node(**values)
    node = object.__new__(Node)
    for name, value in values.items():
        object.__setattr__(node, name, value)
    return node


def _nanoseconds(seconds: float) -> int:
    return round(seconds * 1e9)


def _amounts(amounts: Mapping[str, Decimal]) -> dict[str, str]:
    return {meter: str(amount) for meter, amount in amounts.items()}


def _budget(budget: BudgetReservation) -> dict[str, object]:
    return {
        "scope": budget.scope_id,
        "limits": _amounts(budget.limits),
        "estimates": _amounts(budget.estimates),
        "baseline": _amounts(budget.baseline),
    }


def _window(window: WindowReservation) -> dict[str, object]:
    return {
        "key": window.ledger_key,
        "meter": window.meter,
        "limit": str(window.limit),
        "amount": str(window.amount),
        "length_ns": _nanoseconds(window.window_seconds),
    }


def _refusal(refused: dict[str, Any], windows: list[WindowReservation]) -> ReservationCheck:
    lengths = {window.ledger_key: window.window_seconds for window in windows}
    in_window = "window_ns" in refused
    return ReservationCheck(
        ok=False,
        reason="window" if in_window else "budget",
        meter=refused["meter"],
        requested=Decimal(refused["requested"]),
        remaining=Decimal(refused["remaining"]) - Decimal(refused.get("over", 0)),
        window_seconds=lengths[refused["scope"]] if in_window else None,
    )
