"""RemoteStore under Pollard's runtime. Skipped unless Pollard can be imported."""

import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Any

import pytest
from conftest import Proxy, Server

pytest.importorskip("pollard")

import pollard
from pollard.arbiter import BudgetReservation, WindowReservation

from hashrope_client import RemoteStore

ONE = {"steps": Decimal(1)}
LIMIT_OF_ONE = [BudgetReservation("scope", limits=ONE, baseline={}, estimates=ONE)]


def answer(_: object) -> dict[str, Any]:
    return {"text": "yes", "score": 0.5, "usage": {"input_tokens": 1, "output_tokens": 1}}


@pytest.fixture
def store(server: Server) -> Iterator[RemoteStore]:
    with RemoteStore(server.address) as remote:
        yield remote


def test_a_run_replays_elsewhere_with_the_seal_that_the_server_keeps(
    server: Server, store: RemoteStore
) -> None:
    requests: list[dict[str, Any]] = [{"messages": ["hello " * 100] * length} for length in (1, 2, 3)]
    run = pollard.Runtime(store).run("r", budget=pollard.Budget(steps=3))
    recorded = [run.model_call(request, fn=answer) for request in requests]
    with pytest.raises(pollard.BudgetExceeded):
        run.model_call({}, fn=answer)
    assert pollard.seal(store, run.root_id).digest == store.client.seal(run.root_id)
    with RemoteStore(server.address) as other:
        replay = pollard.Runtime(other, mode="replay").run("r")
        assert [replay.model_call(request, fn=lambda _: {}) for request in requests] == recorded


def test_a_node_belongs_to_its_reader(store: RemoteStore) -> None:
    def make() -> pollard.Node:
        return pollard.Node.make(kind="root", parent=None, payload={"a": [1]}, result=[1], meta={"a": [1]})

    store.put(make())
    for node in (store.get(make().id), store.get(make().id), *store.walk(make().id)):
        assert node == make()
        for part in (node.payload["a"], node.result, node.meta["a"]):
            part.append(2)


def test_errors_have_pollards_types(store: RemoteStore) -> None:
    root = pollard.Node.make(kind="root", parent=None, payload={"run": "r"}, result=1)
    with pytest.raises(KeyError):
        store.get(root.id)
    for forged in (replace(root, attempt=1), replace(root, result_digest="1" * 64)):
        with pytest.raises(pollard.IntegrityError):
            store.put(forged)
    with pytest.raises(pollard.IntegrityError):
        store._pollard_settle("never reserved", ONE)


WORKER = """
import sys, pollard
from hashrope_client import RemoteStore

run = pollard.Runtime(RemoteStore(sys.argv[1])).run("shared", budget=pollard.Budget(steps=15))
try:
    while True:
        run.model_call({"worker": sys.argv[2]}, fn=lambda _: print("call") or {})
except pollard.BudgetExceeded:
    pass
"""


def test_processes_share_a_budget(server: Server) -> None:
    command = [sys.executable, "-W", "ignore", "-c", WORKER, server.address]
    workers = [subprocess.Popen([*command, name], stdout=subprocess.PIPE, text=True) for name in "abcd"]
    assert sum(worker.communicate()[0].count("call") for worker in workers) == 15
    assert [worker.returncode for worker in workers] == [0] * 4


def test_a_window_refuses_as_pollard_expects(store: RemoteStore) -> None:
    window = [WindowReservation("key", "requests", Decimal("0.3"), Decimal("0.2"), 600.5)]
    assert store._pollard_reserve("a", [], window, 600).ok
    refusal = store._pollard_reserve("b", [], window, 600)
    assert (refusal.ok, refusal.reason, refusal.window_seconds) == (False, "window", 600.5)
    assert (refusal.meter, refusal.requested, refusal.remaining) == (
        "requests",
        Decimal("0.2"),
        Decimal("0.1"),
    )
    assert store._pollard_renew("a", 600)
    store._pollard_release("a")
    assert not store._pollard_renew("a", 600)
    assert store._pollard_reserve("b", [], window, 600).ok


def test_a_late_settlement_counts_and_is_logged(store: RemoteStore, caplog: pytest.LogCaptureFixture) -> None:
    assert store._pollard_reserve("slow", LIMIT_OF_ONE, [], 0.001).ok
    while not store._pollard_reserve("next", LIMIT_OF_ONE, [], 600).ok:
        time.sleep(0.001)
    store._pollard_settle("slow", ONE)
    assert "slow was settled late" in caplog.text
    assert store._pollard_reserve("last", LIMIT_OF_ONE, [], 600).remaining == -1


def test_the_ledger_counts_once_across_restarts_or_says_it_is_unsure(server: Server, proxy: Proxy) -> None:
    with RemoteStore(proxy.address, retry_for=0.02) as store:
        proxy.lose_next_reply(then=server.restart)
        assert store._pollard_reserve("a", LIMIT_OF_ONE, [], 600).ok
        proxy.lose_next_reply(then=server.restart)
        store._pollard_settle("a", ONE)
        (account,) = store.client.budgets()["accounts"]
        assert (account["settled"], account["reserved"]) == ("1", "0")
        server.kill()
        with pytest.raises(pollard.SettlementUncertain):
            store._pollard_settle("a", ONE)
        with pytest.raises(pollard.ReservationUncertain):
            store._pollard_reserve("b", LIMIT_OF_ONE, [], 600)


def test_gc_drops_pruned_nodes_only_when_asked_to(store: RemoteStore) -> None:
    run = pollard.Runtime(store).run("r")
    kept, pruned = run.note({"keep": True}), run.note({"keep": False})
    run.prune()
    below = run.note({"below": True})
    pollard.gc(store, mode="compact")
    assert store.exists(below.id)
    assert set(pollard.gc(store).removed_nodes) == {pruned.id, below.id}
    assert [node.id for node in store.walk(run.root_id)] == [run.root_id, kept.id]
