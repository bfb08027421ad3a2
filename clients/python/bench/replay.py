"""Time Pollard recording and replaying runs on RemoteStore and on its own SQLite store.

usage: replay.py CHAT_FILE [RUNS [ROUNDS]]

The calls come from ingesting the chat file. ropectl must be on PATH, and Pollard importable.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

from pollard import Budget, Runtime, SQLiteStore

from hashrope_client import Client, Record, RemoteStore


@contextmanager
def server(store: Path) -> Iterator[str]:
    with subprocess.Popen(
        ["ropectl", "serve", "--store", store], stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()


def load(chat_file: str, count: int, scratch: Path) -> list[list[Record]]:
    subprocess.run(
        ["ropectl", "ingest", "--store", scratch, chat_file], check=True, stdout=subprocess.DEVNULL
    )
    with server(scratch) as address, Client(address) as client:
        return [[n for n in client.walk(root) if n.kind.endswith("_call")] for root in client.roots()[:count]]


def answering(result: Any) -> Callable[[object], Any]:
    return lambda _: result


def play(store: Any, mode: str, label: str, calls: list[Record]) -> float:
    start = time.perf_counter()
    run = Runtime(store, mode=mode).run(label, budget=Budget(steps=len(calls) + 1))
    for call in calls:
        payload, result = json.loads(call.payload), json.loads(call.result or "{}")
        if call.kind == "model_call":
            got = run.model_call(payload, fn=answering(result))
        else:
            got = run.tool_call(payload["tool"], payload["args"], fn=answering(result))
        assert got.result == result
    return time.perf_counter() - start


def measure(runs: list[list[Record]], scratch: Path) -> dict[tuple[str, str], float]:
    """The stores take turns, run by run. They are opened anew to replay, so nothing is cached."""
    seconds = defaultdict[tuple[str, str], float](float)
    with server(scratch / "store") as address:
        for mode in ("record", "replay"):
            with SQLiteStore(scratch / "pollard.db") as local, RemoteStore(address) as remote:
                for (number, calls), store in product(enumerate(runs), (local, remote)):
                    seconds[type(store).__name__, mode] += play(store, mode, f"run {number}", calls)
    return seconds


def main(chat_file: str, count: str = "20", rounds: str = "3") -> None:
    warnings.filterwarnings("ignore", "pollard token meter")  # transcripts have no usage
    with tempfile.TemporaryDirectory() as scratch:
        runs = load(chat_file, int(count), Path(scratch) / "source")
        results = [measure(runs, Path(tempfile.mkdtemp(dir=scratch))) for _ in range(int(rounds))]
    print(f"{len(runs)} runs, {sum(map(len, runs))} calls, best of {rounds}")
    for key in results[0]:
        print(*key, f"{min(result[key] for result in results):.2f} s", sep="\t")


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
