"""A 200 means stored, and a passing fault means 503."""

import itertools
import random
import resource
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import httpx
import pymongo
import pytest
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

from tests.support.exports import agent_run, agent_runs, export_with, post, run_id, send
from tests.support.programs import free_port, mongod, wait_until
from tests.support.server import have_ended, running_server

pytestmark = pytest.mark.integration

KILLS = 6
OUT_OF_DISK_SPACE = 14031


def test_kill_9_under_load_loses_no_acknowledged_span(tmp_path, store_location):
    numbers, rng, acknowledged = itertools.count(step=5), random.Random(9), []

    def load(server):
        while True:
            first = next(numbers)
            try:
                response = post(server, agent_runs(range(first, first + 5), failures=2))
            except httpx.TransportError:
                return
            if response.status_code == 200:
                acknowledged.extend(range(first, first + 5))

    for _ in range(KILLS):
        with running_server(tmp_path, "--store", store_location, "--workers", 2) as server:
            workers, before = server.workers(), server.get("stats")["runs"]
            with ThreadPoolExecutor(3) as pool:
                try:
                    senders = [pool.submit(load, server) for _ in range(3)]
                    wait_until(lambda s=server, n=before: s.get("stats")["runs"] > n)
                    time.sleep(rng.random() / 5)
                finally:
                    server.process.kill()
                if rng.random() < 0.5:
                    workers[0].kill()
            assert [sender.result() for sender in senders] == [None] * 3
            wait_until(lambda w=workers: have_ended(w))

    with running_server(tmp_path, "--store", store_location) as server:
        stats = server.wait_until_analysed()
        runs, page = {}, {"next_cursor": None}
        while not runs or page["next_cursor"]:
            page = server.get("runs", limit=1000, cursor=page["next_cursor"])
            runs |= {run["id"]: run for run in page["runs"]}
        [cause] = [cause for cause in server.get("causes")["causes"] if cause["counted"]]

    assert len(acknowledged) >= 5 * KILLS
    assert {run_id(agent_run(number)) for number in acknowledged} <= runs.keys()
    assert all(run["wasted_iterations"] == [0, 1] for run in runs.values())
    assert (stats["spans"], stats["runs"]) == (8 * len(runs), len(runs))
    assert (cause["runs"], cause["wasted_iterations"]) == (len(runs), 2 * len(runs))


def assert_a_retry_succeeds_after(fault, server):
    """While the fault lasts the answer is 503, and an exporter that meets it gets through later."""

    def deferred():
        return server.metric("loopsight_ingest_requests_total", outcome="deferred")

    with ThreadPoolExecutor() as pool, fault:
        before = deferred()
        exporter = OTLPSpanExporter(f"{server.url}/v1/traces", timeout=200)
        export = pool.submit(export_with, exporter)
        response = post(server, agent_run(100))
        assert (response.status_code, response.headers["Retry-After"]) == (503, "1")
        wait_until(lambda: deferred() >= before + 2)
        assert not export.done()

    succeeded, run = export.result()
    assert succeeded
    wait_until(lambda: server.http.get(f"/api/v1/runs/{run}").status_code == 200)
    assert "deferred a request" in server.log.read_text()
    assert "Traceback" not in server.log.read_text()


def test_a_locked_sqlite_file(tmp_path):
    @contextmanager
    def locked():
        with closing(sqlite3.connect(tmp_path / "loopsight.db", timeout=60)) as other:
            other.execute("BEGIN EXCLUSIVE")
            yield

    with running_server(tmp_path) as server:
        assert_a_retry_succeeds_after(locked(), server)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_under_sqlite(tmp_path):
    @contextmanager
    def no_room(processes):
        """Every write past a file's first page fails, as on a disk with no block left."""
        soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
        for process in processes:
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (4096, hard))
        yield
        for process in processes:
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (soft, hard))

    with running_server(tmp_path) as server:
        send(server, agent_run(1))
        server.wait_until_analysed()
        assert_a_retry_succeeds_after(no_room([server.process, *server.workers()]), server)
        assert server.wait_until_analysed()["runs"] == 2


def test_a_full_disk_under_mongodb_and_then_a_stopped_mongodb(tmp_path):
    port = free_port()

    def start_database():
        return mongod(tmp_path / "mongod", port, "--setParameter", "enableTestCommands=1")

    @contextmanager
    def no_room():
        writes = ["insert", "update", "delete", "findAndModify", "bulkWrite"]
        fault = {"failCommands": writes, "errorCode": OUT_OF_DISK_SPACE}
        with pymongo.MongoClient("127.0.0.1", port) as client:
            client.admin.command("configureFailPoint", "failCommand", mode="alwaysOn", data=fault)
            yield
            client.admin.command("configureFailPoint", "failCommand", mode="off")

    @contextmanager
    def stopped(database, server):
        database.close()
        yield
        assert server.http.get("/healthz").json()["checks"]["store"] is False
        assert server.http.get("/api/v1/runs").status_code == 503
        database.enter_context(start_database())

    store = f"mongodb://127.0.0.1:{port}/test?serverSelectionTimeoutMS=500"
    with ExitStack() as database:
        database.enter_context(start_database())
        with running_server(tmp_path, "--store", store) as server:
            assert_a_retry_succeeds_after(no_room(), server)
        with running_server(tmp_path, "--store", store) as server:
            assert_a_retry_succeeds_after(stopped(database, server), server)


def test_a_full_backlog(tmp_path, store_location):
    @contextmanager
    def no_worker(server):
        send(server, agent_runs(range(3)))
        wait_until(lambda: post(server, []).status_code == 503)
        yield
        stack.enter_context(running_server(tmp_path, *store, "--roles", "analysis"))

    store = ["--store", store_location]
    flags = ["--roles", "ingest,query", "--max-backlog", 3]
    with ExitStack() as stack:
        server = stack.enter_context(running_server(tmp_path, *store, *flags))
        assert_a_retry_succeeds_after(no_worker(server), server)
