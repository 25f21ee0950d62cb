"""A 200 means stored, and a transient fault means 503."""

import itertools
import random
import resource
import signal
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress

import httpx
import pymongo
import pytest
import requests
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

from loopsight.analysis.analyzer import Analyzer
from loopsight.pipeline import drain
from loopsight.stores import open_store
from tests.support.exports import agent_run, agent_runs, export_with, post, run_id, send
from tests.support.flaky_link import flaky_link
from tests.support.programs import free_port, mongod, wait_until
from tests.support.server import have_ended, running_server

pytestmark = pytest.mark.integration

KILLS = 6
OUT_OF_DISK_SPACE = 14031


def test_kill_9_under_load_loses_no_acknowledged_span(tmp_path, store_location):
    numbers, rng, acknowledged = itertools.count(step=5), random.Random(9), []

    def send_five(server):
        first = next(numbers)
        if is_taken := post(server, agent_runs(range(first, first + 5), failures=2)).is_success:
            acknowledged.extend(range(first, first + 5))
        return is_taken

    def load(server):
        with suppress(httpx.TransportError):
            while True:
                send_five(server)

    for _ in range(KILLS):
        with running_server(tmp_path, "--store", store_location, "--workers", 2) as server:
            # The load waits for the workers, or the backlog would grow with how slowly they start.
            before = server.get("stats")["runs"]
            wait_until(lambda s=server: send_five(s))
            wait_until(lambda s=server, n=before: s.get("stats")["runs"] > n)
            workers, before, taken = (
                server.workers(),
                server.get("stats")["runs"],
                len(acknowledged),
            )
            with ThreadPoolExecutor(3) as pool:
                try:
                    senders = [pool.submit(load, server) for _ in range(3)]
                    wait_until(lambda n=taken: len(acknowledged) > n)
                    wait_until(lambda s=server, n=before: s.get("stats")["runs"] > n)
                    time.sleep(rng.random() / 5)
                finally:
                    server.process.kill()
                if rng.random() < 0.5:
                    workers[0].kill()
            assert [sender.result() for sender in senders] == [None] * 3
            wait_until(lambda w=workers: have_ended(w))

    with running_server(tmp_path, "--store", store_location) as server:
        assert_each_is_counted_once(server, acknowledged)
    assert len(acknowledged) >= 10 * KILLS


def test_a_link_to_mongodb_that_is_cut_and_stalled_under_load(tmp_path, mongod_port, mongodb_url):
    numbers, acknowledged, statuses = itertools.count(step=5), [], []
    enough = threading.Event()

    def load(server):
        while not enough.wait(0.05):
            first = next(numbers)
            status = post(server, agent_runs(range(first, first + 5), failures=2)).status_code
            acknowledged.extend(range(first, first + 5) if status == 200 else ())
            statuses.append(status)

    def wait_for(status):
        seen = len(statuses)
        wait_until(lambda: status in statuses[seen:])

    def lose_replies():
        link.stall("replies")
        time.sleep(0.3)
        link.cut()

    def stall_until_senders_are_put_off():
        link.stall("requests", "replies")

    with flaky_link(mongod_port) as link, ThreadPoolExecutor(3) as pool:
        store = mongodb_url.replace(f":{mongod_port}/", f":{link.port}/")
        with running_server(tmp_path, "--store", store, "--workers", 2) as server:
            senders = [pool.submit(load, server) for _ in range(3)]
            try:
                for fault in (link.cut, lose_replies, stall_until_senders_are_put_off):
                    analysed = server.get("stats")["runs"]
                    wait_until(lambda n=analysed: server.get("stats")["runs"] > n)
                    fault()
                    wait_for(503)
                    link.mend()
                    wait_for(200)
                    wait_until(lambda: server.http.get("/healthz").is_success)
            finally:
                enough.set()
            assert [sender.result() for sender in senders] == [None] * 3
            assert_each_is_counted_once(server, acknowledged)
            assert server.metric("loopsight_worker_restarts_total") == 0
    assert set(statuses) == {200, 503}
    assert "Traceback" not in server.log.read_text()


def assert_each_is_counted_once(server, acknowledged):
    stats = server.wait_until_analysed()
    runs, page = {}, {"next_cursor": None}
    while not runs or page["next_cursor"]:
        page = server.get("runs", limit=1000, cursor=page["next_cursor"])
        runs |= {run["id"]: run for run in page["runs"]}
    [cause] = [cause for cause in server.get("causes")["causes"] if cause["counted"]]

    assert {run_id(agent_run(number)) for number in acknowledged} <= runs.keys()
    assert all(run["wasted_iterations"] == [0, 1] for run in runs.values())
    assert (stats["spans"], stats["runs"]) == (8 * len(runs), len(runs))
    assert (cause["runs"], cause["wasted_iterations"]) == (len(runs), 2 * len(runs))


def assert_a_retry_succeeds_after(fault, server, location):
    """While the fault lasts the answer is 503, and an exporter that meets it gets through later."""
    replies, mended = [], threading.Event()

    def hold_up(reply, **_):
        """So that the exporter's few tries are not spent while a slow machine mends the fault."""
        replies.append(reply)
        mended.wait(120)

    with requests.Session() as session, ThreadPoolExecutor() as pool:
        session.hooks["response"].append(hold_up)
        exporter = OTLPSpanExporter(f"{server.url}/v1/traces", timeout=200, session=session)
        with fault:
            export = pool.submit(export_with, exporter)
            wait_until(lambda: replies)
        mended.set()

    assert (replies[0].status_code, replies[0].headers["Retry-After"]) == (503, "2")
    succeeded, run = export.result()
    assert succeeded
    with closing(open_store(location)) as store:
        assert run in store.traces.load([run])
    assert "deferred a request" in server.log.read_text()
    assert "Traceback" not in server.log.read_text()


def test_a_locked_sqlite_file(tmp_path):
    @contextmanager
    def locked():
        with closing(sqlite3.connect(tmp_path / "loopsight.db", timeout=60)) as other:
            other.execute("BEGIN EXCLUSIVE")
            yield

    with running_server(tmp_path) as server:
        assert_a_retry_succeeds_after(locked(), server, str(tmp_path / "loopsight.db"))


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
        fault = no_room([server.process, *server.workers()])
        assert_a_retry_succeeds_after(fault, server, str(tmp_path / "loopsight.db"))
        assert server.wait_until_analysed()["runs"] == 2


def test_a_mongodb_that_is_full_or_frozen_or_stopped(tmp_path):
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
    def frozen(process):
        process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)

    @contextmanager
    def stopped(database, server):
        database.close()
        yield
        assert server.http.get("/healthz").json()["checks"]["store"] is False
        assert server.http.get("/api/v1/runs").status_code == 503
        database.enter_context(start_database())

    store = f"mongodb://127.0.0.1:{port}/test?serverSelectionTimeoutMS=1500"
    with ExitStack() as database:
        process = database.enter_context(start_database())
        with running_server(tmp_path, "--store", store) as server:
            assert_a_retry_succeeds_after(no_room(), server, store)
            assert_a_retry_succeeds_after(frozen(process), server, store)
            assert_a_retry_succeeds_after(stopped(database, server), server, store)
            assert server.wait_until_analysed()["runs"] == 3


def test_a_full_backlog(tmp_path, store_location):
    @contextmanager
    def backlog_of_three(server):
        send(server, agent_runs(range(3)))
        wait_until(lambda: post(server, []).status_code == 503)
        yield
        with closing(open_store(store_location)) as store:
            drain(store, Analyzer())

    flags = ["--store", store_location, "--roles", "ingest", "--max-backlog", 3]
    with running_server(tmp_path, *flags) as server:
        assert_a_retry_succeeds_after(backlog_of_three(server), server, store_location)
