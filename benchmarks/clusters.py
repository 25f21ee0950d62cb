"""Two trials of MongoDB beyond one server, on loopback. Each stops at the first wrong count.

Run them with `python -m benchmarks.clusters [sharded | failover]`.
"""

import argparse
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from pymongo import MongoClient

from benchmarks import servers
from benchmarks.load import send
from benchmarks.processes import free_port, kill, listening, mongod, program, wait_until
from benchmarks.report import print_table
from benchmarks.workloads import Batch, build_runs, in_order

_RUNS = 2000
_BATCH_SPANS = 64
"""Small, so that most runs straddle two requests, and so two collectors."""


def sharded(folder: Path, stack: ExitStack) -> None:
    """Two collectors, each with its workers, on a cluster of two shards."""
    [config] = _replica_set(stack, folder, "config", 1, "--configsvr")
    port = free_port()
    router = [program("mongos"), "--configdb", f"config/{config}", "--nounixsocket"]
    router += ["--bind_ip", "127.0.0.1", "--port", str(port)]
    stack.enter_context(listening(router, port, folder / "mongos"))
    url = f"mongodb://127.0.0.1:{port}/loopsight"
    client = stack.enter_context(MongoClient[Any](url))
    for name in ("a", "b"):
        [shard] = _replica_set(stack, folder, name, 1, "--shardsvr")
        client.admin.command("addShard", f"{name}/{shard}", name=name)

    pair = [stack.enter_context(servers.loopsight(folder / name, url)) for name in ("one", "two")]
    batches = in_order(build_runs(_RUNS, seed=1), _BATCH_SPANS)
    with ThreadPoolExecutor() as pool:
        list(pool.map(servers.Loopsight.send, pair, [batches[::2], batches[1::2]]))
    rows = _check(pair[0], batches)

    database = client.get_default_database()
    for collection in ("chunks", "traces", "runs"):
        counts = database[collection].aggregate([{"$collStats": {"count": {}}}])
        spread = sorted((each["shard"], each["count"]) for each in counts)
        rows.append([f"`{collection}` by shard", ", ".join(f"{s}: {n:,}" for s, n in spread)])
    run_id = pair[1].get("runs", limit=1)["runs"][0]["id"]
    plan = database.chunks.find({"trace_id": run_id}).explain()["queryPlanner"]["winningPlan"]
    rows.append(["Shards asked for one run's chunks", len(plan["shards"])])
    pair[1].http.delete(f"/api/v1/runs/{run_id}").raise_for_status()
    rows.append(["Runs after deleting one", _expect(pair[0].get("totals")["runs"], _RUNS - 1)])
    print_table("A cluster of two shards", ["Measure", "Result"], rows)


def failover(folder: Path, stack: ExitStack) -> None:
    """A replica set of three, whose primary gets SIGKILL a third of the way through the load."""
    members = _replica_set(stack, folder, "set", 3)
    url = f"mongodb://{','.join(members)}/loopsight?replicaSet=set"
    client = stack.enter_context(MongoClient[Any](url))
    server = stack.enter_context(servers.loopsight(folder / "server", url))
    batches = in_order(build_runs(_RUNS, seed=1), _BATCH_SPANS)

    with ThreadPoolExecutor() as pool:
        sending = pool.submit(send, str(server.http.base_url.join("/v1/traces")), batches, {}, 4)
        wait_until(lambda: client.loopsight.traces.estimated_document_count() > _RUNS / 3)
        kill(members[client.admin.command("hello")["primary"]])
        killed = time.monotonic()
        client.trial.probe.insert_one({})
        outage = time.monotonic() - killed
    sent = sending.result()
    rows: list[list[str | float]] = [
        ["Seconds without a primary", outage],
        ["Requests answered 503, then sent again", sent.throttled],
        ["Other errors", _expect(len(sent.errors), 0)],
        ["Spans acknowledged", _expect(sent.acknowledged, sent.spans)],
    ]
    rows += _check(server, batches)
    print_table("A replica set that loses its primary", ["Measure", "Result"], rows)


def _replica_set(
    stack: ExitStack, folder: Path, name: str, size: int, *flags: str
) -> dict[str, psutil.Popen]:
    options = ["--replSet", name, "--wiredTigerCacheSizeGB", "0.5", *flags]
    started = [stack.enter_context(mongod(folder / f"{name}-{n}", *options)) for n in range(size)]
    members = {f"127.0.0.1:{port}": process for port, process in started}
    for process in members.values():
        stack.callback(kill, process)  # a member that is asked to stop lingers for its clients
    hosts = [{"_id": number, "host": host} for number, host in enumerate(members)]
    with MongoClient[Any](next(iter(members)), directConnection=True) as client:
        client.admin.command("replSetInitiate", {"_id": name, "members": hosts})
        wait_until(lambda: "primary" in client.admin.command("hello"))
    return members


def _check(server: servers.Loopsight, batches: Sequence[Batch]) -> list[list[str | float]]:
    wait_until(lambda: not server.get("stats")["pending"])
    spans, [cause] = sum(batch.spans for batch in batches), server.get("causes")["causes"]
    listed = server.get("runs", limit=1000, wasteful="true")["runs"]
    return [
        ["Spans analysed", _expect(server.get("stats")["spans"], spans)],
        ["Runs", _expect(server.get("totals")["runs"], _RUNS)],
        ["Wasteful runs listed", _expect(len(listed), _RUNS // 5)],
        ["Wasted iterations of the one cause", _expect(cause["wasted_iterations"], _RUNS // 5 * 3)],
    ]


def _expect(found: int, expected: int) -> str:
    if found != expected:
        raise SystemExit(f"found {found:,} where {expected:,} was expected")
    return f"{found:,}, as expected"


def main() -> None:
    trials = {"sharded": sharded, "failover": failover}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.clusters")
    parser.add_argument("trial", nargs="?", choices=trials, help="both by default")
    chosen = parser.parse_args().trial
    for name in [chosen] if chosen else trials:
        with TemporaryDirectory() as folder, ExitStack() as stack:
            trials[name](Path(folder), stack)


if __name__ == "__main__":
    main()
