"""Times the client's calls on a server, for bench/features: calls.py ADDRESS ROOT_ID."""

import statistics
import sys
import time
from collections.abc import Callable

from hashrope_client import Client, Record

CALLS = 100


def timed(feature: str, call: Callable[[int], object]) -> None:
    times = []
    for i in range(CALLS):
        start = time.perf_counter()
        call(i)
        times.append(time.perf_counter() - start)
    print(f"{feature}\t{statistics.median(times)}")


def main(address: str, root: str) -> None:
    run = [Record.new("root", None, {"run": "python"})]
    messages: list[dict[str, str]] = []
    for i in range(CALLS):
        messages.append({"role": "user", "content": f"question {i} " * 80})
        run.append(Record.new("model_call", run[-1].id, {"messages": messages}))
    with Client(address) as client:
        client.put(run[0])
        timed("Put", lambda i: client.put(run[i + 1]))
        ids = [record.id for record in client.walk(root)]
        timed("Get", lambda i: client.get(ids[i % len(ids)]))
        timed("Walk a run", lambda _: list(client.walk(root)))
        timed("Seal a run", lambda _: client.seal(root))
        timed("Patch metadata", lambda i: client.patch_meta(run[i].id, {"score": i}))


if __name__ == "__main__":
    main(*sys.argv[1:])
