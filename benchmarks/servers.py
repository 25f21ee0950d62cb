"""Loopsight and a lean MLflow, behind the same few verbs."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import httpx
import psutil
from pymongo import MongoClient

from benchmarks.load import Sent, send
from benchmarks.processes import free_port, listening, mongod, program, wait_until
from benchmarks.workloads import Batch, build_runs, in_order

_WARM_UP_RUNS = 50
_MOST_RUNS_A_SECOND = 1500
_LEAN_MLFLOW = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


class Server(Protocol):
    http: httpx.Client
    processes: list[psutil.Process]
    ready_seconds: float
    spans: int

    def ingest(self, batches: Sequence[Batch], connections: int = 1) -> float:
        """Seconds until every span is in, checked by counting them."""

    def list_runs(self) -> None: ...

    def open_run(self, trace_id: str) -> None: ...

    def disk_bytes(self) -> int:
        """With indexes and derived data, after a checkpoint."""


@dataclass
class Loopsight:
    http: httpx.Client
    store: str
    processes: list[psutil.Process]
    ready_seconds: float
    spans: int = field(default=0, init=False)

    def get(self, path: str, **parameters: str | int) -> Any:
        return self.http.get(f"/api/v1/{path}", params=parameters).raise_for_status().json()

    def ingest(self, batches: Sequence[Batch], connections: int = 1) -> float:
        started = time.monotonic()
        self.send(batches, connections)
        self.wait_until_analysed()
        return time.monotonic() - started

    def send(self, batches: Sequence[Batch], connections: int = 1) -> Sent:
        sent = _send_all(self.http, batches, {}, connections)
        self.spans += sent.spans
        return sent

    def wait_until_analysed(self) -> None:
        # Asking costs CPU that the workers need, so ask again when they could be done at best.
        while pending := self.get("stats")["pending"]:
            time.sleep(min(0.02 + pending / _MOST_RUNS_A_SECOND, 1))
        _check_count(self.get("stats")["spans"], self.spans)

    def list_runs(self) -> None:
        self.http.get("/api/v1/runs?limit=50").raise_for_status()

    def open_run(self, trace_id: str) -> None:
        self.http.get(f"/api/v1/runs/{trace_id}").raise_for_status()

    def disk_bytes(self) -> int:
        if not self.store.startswith("mongodb://"):
            return _sqlite_bytes(Path(self.store))
        with MongoClient[Any](self.store) as client:
            client.admin.command("fsync")
        return int(self.get("status")["store_bytes"])


@dataclass
class Mlflow:
    http: httpx.Client
    file: Path
    processes: list[psutil.Process]
    ready_seconds: float
    spans: int = field(default=0, init=False)

    def ingest(self, batches: Sequence[Batch], connections: int = 1) -> float:
        sent = _send_all(self.http, batches, {"x-mlflow-experiment-id": "0"}, connections)
        self.spans += sent.spans
        with closing(sqlite3.connect(self.file)) as database:
            _check_count(database.execute("SELECT count(*) FROM spans").fetchone()[0], self.spans)
        return sent.seconds

    def list_runs(self) -> None:
        where = {"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": {"experiment_id": "0"}}
        search = {"locations": [where], "max_results": 50}
        self.http.post("/api/3.0/mlflow/traces/search", json=search).raise_for_status()

    def open_run(self, trace_id: str) -> None:
        self.http.get(f"/api/3.0/mlflow/traces/get?trace_id=tr-{trace_id}").raise_for_status()

    def disk_bytes(self) -> int:
        return _sqlite_bytes(self.file)


def warm_up(server: Server) -> float:
    """Send enough runs to reach each worker, which loads some things on first use."""
    return server.ingest(in_order(build_runs(_WARM_UP_RUNS, seed=0), size=64), connections=4)


@contextmanager
def loopsight(folder: Path, store: str | None = None, *flags: object) -> Iterator[Loopsight]:
    store = store or str(folder / "loopsight.db")
    port, started = free_port(), time.monotonic()
    command = [program("loopsight"), "serve", "--store", store, "--port", port, *flags]
    with listening(command, port, folder) as process, _client(port, "/healthz") as http:
        yield Loopsight(http, store, [process], time.monotonic() - started)


@contextmanager
def loopsight_on_mongodb(folder: Path) -> Iterator[Loopsight]:
    with (
        mongod(folder / "mongod") as (port, process),
        loopsight(folder, f"mongodb://127.0.0.1:{port}/loopsight") as server,
    ):
        server.processes.append(process)
        yield server


@contextmanager
def mlflow(folder: Path) -> Iterator[Mlflow]:
    port, started = free_port(), time.monotonic()
    command = [program("mlflow"), "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    command.append("--backend-store-uri=sqlite:///mlflow.db")
    with (
        listening(command, port, folder, _LEAN_MLFLOW) as process,
        _client(port, "/health") as http,
    ):
        yield Mlflow(http, folder / "mlflow.db", [process], time.monotonic() - started)


@contextmanager
def _client(port: int, health: str) -> Iterator[httpx.Client]:
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False) as http:
        wait_until(lambda: http.get(health).is_success)
        yield http


def _send_all(
    http: httpx.Client, batches: Sequence[Batch], headers: dict[str, str], connections: int
) -> Sent:
    sent = send(str(http.base_url.join("/v1/traces")), batches, headers, connections)
    if sent.acknowledged != sent.spans:
        raise SystemExit(f"not every span was acknowledged: {sent}")
    return sent


def _check_count(found: int, sent: int) -> None:
    if found != sent:
        raise SystemExit(f"{sent:,} spans were acknowledged, but the server has {found:,}")


def _sqlite_bytes(file: Path) -> int:
    with closing(sqlite3.connect(file, timeout=60)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return file.stat().st_size
