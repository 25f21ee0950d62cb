"""What a span of real text costs on MongoDB, and so what 100 million a day would."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pymongo import MongoClient

from benchmarks import servers
from benchmarks.processes import cpu_seconds, family
from benchmarks.report import print_table
from benchmarks.workloads import Batch, Prose, build_runs, in_order, interleaved

_SPANS_A_DAY = 100_000_000
_DAY = 86_400


def run(real_text: Prose, scale: float) -> None:
    runs = build_runs(max(int(1500 * scale), 10), seed=1, prose=real_text)
    large, small = _costs(in_order(runs)), _costs(interleaved(runs[: len(runs) // 2]))
    rows: list[list[str | float]] = []
    for name in large:
        unit, a_day = ("µs", 1e-6 / _DAY) if name.startswith("CPU") else ("bytes", 1e-9)
        costs = [large[name], small[name]]
        rows.append([f"{name}, {unit}", *costs, *(cost * _SPANS_A_DAY * a_day for cost in costs)])
    print_table(
        "A span on MongoDB (measured), and cores or GB for 100 million a day (calculated)",
        ["Measure", "Batches of 512", "Of 16", "A day, of 512", "A day, of 16"],
        rows,
    )


def _costs(batches: list[Batch]) -> dict[str, float]:
    with TemporaryDirectory() as folder, servers.loopsight_on_mongodb(Path(folder)) as server:
        servers.warm_up(server)
        collector, mongod = server.processes
        roles = {"collector": [collector], "workers": family([collector])[1:], "mongod": [mongod]}
        before = {role: cpu_seconds(processes) for role, processes in roles.items()}
        server.ingest(batches, connections=4)
        spans = sum(batch.spans for batch in batches)
        costs = {
            f"CPU of the {role}": 1e6 * (cpu_seconds(processes) - before[role]) / spans
            for role, processes in roles.items()
        }
        costs["On disk"] = server.disk_bytes() / server.spans
        with MongoClient[Any](server.store) as client:
            stats = client.get_default_database().command("dbStats")
        return {**costs, "Of which indexes": stats["indexSize"] / server.spans}
