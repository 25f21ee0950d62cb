import signal
import socket
import subprocess
import sys
from contextlib import ExitStack

import httpx
import pytest

from tests.support.exports import agent_run, agent_runs, post, run_id, send
from tests.support.programs import free_port, wait_until
from tests.support.server import LOOPSIGHT, have_ended, running_server

pytestmark = pytest.mark.integration

TROUBLED_RULE = """
import os, re

def detect(run, *_):
    if run.agent == "raises":
        raise RuntimeError("this rule is broken")
    if run.agent == "dies":
        os._exit(9)
    if run.agent == "hangs":
        re.match("(a+)+$", "a" * 99 + "b")
    return []
"""


def fail_to_serve(folder, *flags):
    """The one line with which the command gives up."""
    command = [LOOPSIGHT, "serve", "--port", "0", *map(str, flags)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (2, "")
    [line] = done.stderr.splitlines()
    return line


@pytest.mark.parametrize("flag", ["--port", "--grpc-port"])
def test_a_busy_port_is_one_line(tmp_path, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        line = fail_to_serve(tmp_path, flag, port)
    assert f"cannot listen on 127.0.0.1:{port}" in line
    assert flag in line


def test_a_file_that_is_no_store_is_one_line_and_left_alone(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("not a database\n" * 100)
    assert "notes.txt" in fail_to_serve(tmp_path, "--store", notes)
    assert notes.read_text() == "not a database\n" * 100


def test_a_bad_config_is_one_line(tmp_path):
    (tmp_path / "loopsight.toml").write_text("tols = 1")
    assert "loopsight.toml: tols: unknown key" in fail_to_serve(tmp_path)


def test_it_refuses_to_start_off_loopback_without_a_key(tmp_path):
    assert "--api-key" in fail_to_serve(tmp_path, "--host", "0.0.0.0")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_it_says_which_port_it_picked_and_stops_cleanly(tmp_path, stop):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [LOOPSIGHT, "serve", "--port", "0", "--workers", "1"]
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        try:
            url = process.stdout.readline().split()[-1]
            health = httpx.get(f"{url}/healthz", timeout=60).json()
        finally:
            process.send_signal(stop)
        _, errors = process.communicate(timeout=60)
    assert health == {"status": "ok", "checks": {"store": True, "analysis": True}}
    assert (process.returncode, errors) == (0, "")
    assert (tmp_path / "loopsight.db").exists()


def test_a_dead_worker_is_reported_and_replaced(tmp_path):
    (tmp_path / "httpx.py").write_text("raise SystemExit('a file of the user was imported')")
    with running_server(tmp_path) as server:
        [worker] = server.workers()
        worker.kill()
        wait_until(lambda: server.http.get("/healthz").status_code == 503)
        assert server.http.get("/healthz").json()["checks"] == {"store": True, "analysis": False}

        send(server, agent_run(1))
        assert server.wait_until_analysed()["runs"] == 1
        wait_until(lambda: server.http.get("/healthz").status_code == 200)
        assert server.metric("loopsight_worker_restarts_total") == 1
        workers = server.workers()
    assert have_ended(workers)


def test_a_trace_that_breaks_a_rule_or_the_worker_never_stops_analysis(tmp_path, store_location):
    (tmp_path / "rules.py").write_text(TROUBLED_RULE)
    (tmp_path / "loopsight.toml").write_text('detectors = ["rules.py:detect"]')
    with running_server(tmp_path, "--store", store_location, "--max-analysis-seconds", 4) as server:
        send(server, agent_run(1, agent="raises") + agent_run(2))
        server.wait_until_analysed()
        for restarts, trouble in enumerate(["dies", "hangs"], start=1):
            send(server, agent_run(10 + restarts, agent=trouble))
            wait_until(lambda n=restarts: server.metric("loopsight_worker_restarts_total") >= n)
            send(server, agent_run(20 + restarts))

        wait_until(lambda: server.get("totals", agent="travel")["runs"] == 3)
        assert "rules.py" in server.log.read_text()


def test_each_role_runs_alone(tmp_path, store_location):
    with ExitStack() as stack:

        def start(*flags):
            return stack.enter_context(running_server(tmp_path, "--store", store_location, *flags))

        collectors = [start("--roles", "ingest"), start("--roles", "ingest")]
        reader = start("--roles", "query")
        spans = agent_runs(range(20), failures=2)
        send(collectors[0], spans[::2])
        send(collectors[1], spans[1::2])
        assert reader.get("stats") == {"spans": 0, "runs": 0, "pending": 20}

        analyst = start("--roles", "analysis", "--workers", 2)
        assert reader.wait_until_analysed() == {"spans": len(spans), "runs": 20, "pending": 0}
        assert reader.get(f"runs/{run_id(spans)}")["wasted_iterations"] == [0, 1]

        assert [len(each.workers()) for each in (*collectors, reader, analyst)] == [0, 0, 0, 2]
        assert post(analyst, spans).status_code == 404
        assert post(reader, spans).status_code == 404
        assert collectors[0].http.get("/api/v1/runs").status_code == 404
        assert collectors[0].http.get("/").status_code == 404


def test_a_database_that_is_not_there_is_one_line_without_its_password(tmp_path):
    url = f"mongodb://me:hunter2@127.0.0.1:{free_port()}/x?serverSelectionTimeoutMS=200"
    line = fail_to_serve(tmp_path, "--store", url)
    assert "127.0.0.1" in line
    assert "hunter2" not in line


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("loopsight_collector.workers.__main__", {"fastapi", "uvicorn", "dash", "pandas", "numpy"}),
        ("loopsight_collector.ports", {"dash", "plotly", "pandas", "numpy", "grpc", "pymongo"}),
    ],
)
def test_a_process_loads_only_what_it_needs(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not unwanted.intersection(loaded)
