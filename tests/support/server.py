"""Run the real `loopsight serve`."""

import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.support.programs import free_port, listening, wait_until

LOOPSIGHT = str(Path(sys.executable).with_name("loopsight"))


@dataclass
class Server:
    url: str
    process: subprocess.Popen
    log: Path
    http: httpx.Client
    """Takes paths, and carries the key that the server was started with."""

    def get(self, path, **parameters):
        """The JSON of a query, such as `get("runs", limit=5)`."""
        given = {name: value for name, value in parameters.items() if value is not None}
        response = self.http.get(f"/api/v1/{path}", params=given)
        assert response.status_code == 200, response.text
        return response.json()

    def wait_until_analysed(self):
        """Give the stats, once nothing is pending."""
        wait_until(lambda: self.get("stats")["pending"] == 0)
        return self.get("stats")

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    def workers(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def wait_until_delivered(self, topic):
        """Give the state of an outbox, once nothing is pending or waiting."""

        def state():
            status = self.get("status")
            [delivery] = [each for each in status["deliveries"] if each["topic"] == topic]
            return not status["stats"]["pending"] and not delivery["waiting"] and delivery

        return wait_until(state)


@contextmanager
def running_server(folder, *flags, env=None, **popen_options):
    """Serve from `folder`, which holds the log and, without `--store`, the store."""
    flags = [str(flag) for flag in flags]
    env = {**os.environ, "LOOPSIGHT_WORKERS": "1", **(env or {})}
    if "--port" not in flags:
        flags += ["--port", str(free_port())]
    port = int(_value_of("--port", flags))
    key = _value_of("--api-key", flags) or env.get("LOOPSIGHT_API_KEY")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    url, log = f"http://127.0.0.1:{port}", Path(folder, f"serve-{port}.log")
    command = [LOOPSIGHT, "serve", *flags]
    with (
        listening(command, port, log, cwd=folder, env=env, **popen_options) as process,
        httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as http,
    ):
        try:
            http.get("/healthz")  # the port opens early, and answers once the server is ready
        except httpx.TransportError as error:
            raise AssertionError(log.read_text()) from error
        yield Server(url, process, log, http)


def have_ended(processes):
    """An orphan stays a zombie where nothing reaps it, as in many containers."""

    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(has_ended, processes))


def _value_of(flag, flags):
    return flags[flags.index(flag) + 1] if flag in flags else None
