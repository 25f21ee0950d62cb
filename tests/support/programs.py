"""Find and run the real programs that integration tests need."""

import os
import random
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools" / "bin"

# Below the ports that systems hand out, and shared out among pytest-xdist's processes.
_PROCESS = int(os.getenv("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_OWN_PORTS = range(12_000 + _PROCESS, 27_000, int(os.getenv("PYTEST_XDIST_WORKER_COUNT", "1")))
_dice = random.Random()
_given_ports = set()


def find_program(*names):
    """The first of these programs that is installed. Skips the test if there is none."""
    search_path = os.pathsep.join([os.environ["PATH"], str(TOOLS)])
    for name in names:
        if found := shutil.which(name, path=search_path):
            return found
    pytest.skip(f"{names[0]} is not installed: see 'Test programs' in docs/development.md")


def free_port():
    """One that stays free until its server has started, which one picked by the system may not."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port := _dice.choice(_OWN_PORTS)))
            if port not in _given_ports:
                _given_ports.add(port)
                return port


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, seconds=90):
    """Return the first truthy value of `condition()`. The limit only ends a test that hangs."""
    started = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, f"still false after {seconds} s: {condition}"
        time.sleep(min(0.03 + waited / 10, 0.3))  # asking often would slow down what is awaited
    return value


@contextmanager
def listening(command, port, log, **options):
    """Run a server until the block ends. Its output goes to the file `log`."""
    with log.open("ab") as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, **options)
    try:
        wait_until(lambda: process.poll() is not None or is_listening(port), seconds=180)
        assert process.poll() is None, log.read_text()
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def mongod(folder, port, *options):
    folder.mkdir(exist_ok=True)
    command = [find_program("mongod"), "--dbpath", folder, "--port", str(port)]
    command += ["--bind_ip", "127.0.0.1", "--nounixsocket", "--wiredTigerCacheSizeGB", "0.25"]
    command += ["--setParameter", "diagnosticDataCollectionEnabled=false"]
    return listening([*command, *options], port, folder / "mongod.log")
