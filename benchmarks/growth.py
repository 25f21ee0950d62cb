"""Does a store slow down as it fills? 100,000 spans, then a million, then 100,000 runs."""

import random
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from math import ceil
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from benchmarks import servers
from benchmarks.report import at_most, median_ms, print_table
from benchmarks.workloads import build_runs, in_order, renew

_BURST_RUNS = 500
_BURSTS_TIMED = 5
_QUERIES = 15
_OVERVIEW = "stats status facets totals timeline causes versions blind-spots runs"


def run(scale: float) -> None:
    stores = {"SQLite": servers.loopsight, "MongoDB": servers.loopsight_on_mongodb}
    for name, launch in stores.items():
        with TemporaryDirectory() as folder, launch(Path(folder)) as server:
            _grow(name, server, scale)


def _grow(name: str, server: servers.Loopsight, scale: float) -> None:
    rng = random.Random(0)
    runs, short_runs = build_runs(_BURST_RUNS, seed=1), build_runs(5000, seed=2, steps=0)
    known_run = runs[0][0].trace_id.hex()
    servers.warm_up(server)
    server.ingest(in_order(runs))

    def add(template: Sequence[Sequence[Span]]) -> None:
        renew(template, rng)
        server.send(in_order(template, version="2"), connections=2)

    def ingest_ms() -> float:
        renew(runs, rng)
        return server.ingest(in_order(runs)) * 1000

    stages, sizes = [], []
    for spans in (100_000 * scale, 1_000_000 * scale):
        while server.spans < spans:
            add(runs)
        server.wait_until_analysed()
        sizes.append(f"{server.spans:,} spans")
        timings = _time_queries(server, known_run)
        ingest = median(ingest_ms() for _ in range(_BURSTS_TIMED))
        stages.append({f"Ingest and analyse {_BURST_RUNS} runs": ingest, **timings})
    for _ in range(ceil((100_000 * scale - server.get("stats")["runs"]) / len(short_runs))):
        add(short_runs)
    server.wait_until_analysed()
    most_runs = _time_queries(server, known_run)

    header = ["Measure", *sizes, "Ratio", "Target", "", f"{server.get('stats')['runs']:,} runs"]
    rows: list[list[str | float]] = []
    for measure in stages[0]:
        small, large = (stage[measure] for stage in stages)
        rows.append([measure, small, large, *at_most(large / small, 2), most_runs.get(measure, "")])
    print_table(f"Growth on {name}, ms", header, rows)


def _time_queries(server: servers.Loopsight, known_run: str) -> dict[str, float]:
    def overview() -> None:
        for path in _OVERVIEW.split():
            server.get(path)
        sides = {"before": {"version": "1"}, "after": {"version": "2"}}
        server.http.post("/api/v1/compare", json=sides).raise_for_status()

    cause = server.get("causes")["causes"][0]["id"]
    recently = (datetime.now(UTC) - timedelta(minutes=30)).isoformat()
    runs = partial(server.get, "runs", limit=50)
    queries: dict[str, Callable[[], object]] = {
        "List the newest 50 runs": runs,
        "List the 50 most wasteful": partial(runs, order="wasted_cost_usd"),
        "List 50 with a cause": partial(runs, cause_id=cause),
        "Search for two common words": partial(runs, search="lisbon museum"),
        "Search for a rare word": partial(runs, search=known_run),
        "The overview's ten queries": overview,
        "Totals of the last 30 minutes": partial(server.get, "totals", since=recently),
        "Totals of a search": partial(server.get, "totals", search="lisbon museum"),
    }
    return {name: median_ms([query] * _QUERIES) for name, query in queries.items()}
