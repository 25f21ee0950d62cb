"""Start programs on loopback, and read what they use."""

import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_TOOLS = Path(__file__).parents[1] / ".tools" / "bin"
_SAMPLE_SECONDS = 0.5


def program(name: str) -> str:
    folders = [str(Path(sys.executable).parent), str(_TOOLS), os.environ["PATH"]]
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return found
    raise SystemExit(f"{name} is not installed: see 'Test programs' in docs/development.md")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition: Callable[[], object], seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {seconds} s: {condition}")
        time.sleep(0.02)


@contextmanager
def listening(
    command: Sequence[object], port: int, folder: Path, variables: Mapping[str, str] | None = None
) -> Iterator[psutil.Popen]:
    """Run a server in `folder`, with default settings, until the block ends."""
    folder.mkdir(parents=True, exist_ok=True)
    log = folder / "output.log"
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("LOOPSIGHT_", "OTEL_"))}
    with log.open("ab") as output:
        process = psutil.Popen(
            list(map(str, command)),
            cwd=folder,
            env={**inherited, **(variables or {})},
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        wait_until(lambda: process.poll() is not None or is_listening(port))
        if process.poll() is not None:
            raise SystemExit(f"{command[0]} did not start:\n{log.read_text()}")
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
        try:
            process.wait(30)
        except psutil.TimeoutExpired:
            kill(process)


@contextmanager
def mongod(folder: Path, *options: object) -> Iterator[tuple[int, psutil.Popen]]:
    port = free_port()
    command = [program("mongod"), "--dbpath", ".", "--port", port, "--bind_ip", "127.0.0.1"]
    with listening([*command, "--nounixsocket", *options], port, folder) as process:
        yield port, process


def kill(process: psutil.Popen) -> None:
    with suppress(psutil.NoSuchProcess):
        process.kill()


def family(parents: Sequence[psutil.Process]) -> list[psutil.Process]:
    return [each for parent in parents for each in (parent, *parent.children(recursive=True))]


def cpu_seconds(processes: Sequence[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


@contextmanager
def memory_samples(parents: Sequence[psutil.Process]) -> Iterator[list[int]]:
    """Bytes of all the processes, with shared pages counted once (PSS, or else USS)."""
    samples: list[int] = []
    done = threading.Event()

    def sample() -> None:
        with suppress(psutil.NoSuchProcess):
            sizes = [process.memory_full_info() for process in family(parents)]
            samples.append(sum(getattr(size, "pss", size.uss) for size in sizes))

    def watch() -> None:
        while not done.wait(_SAMPLE_SECONDS):
            sample()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield samples
    finally:
        done.set()
        watcher.join()
        sample()
