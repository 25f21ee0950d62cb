"""Start a worker's process, and start it again whenever it dies."""

import logging
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from loopsight.config import Config
from loopsight_collector.settings import Role, Settings

_STEADY_SECONDS = 3
"""A restarted worker counts as healthy once it has lived this long."""
_LONGEST_PAUSE_SECONDS = 10
_PARTING_SECONDS = 5

logger = logging.getLogger(__name__)


class Worker:
    """The child reads its orders from a pipe, and exits when that closes, as it does on kill -9."""

    def __init__(self, name: str, role: Role, settings: Settings, config: Config) -> None:
        self.name = name
        self.restarts = 0
        self._role = role
        self._orders = pickle.dumps((settings, config))
        self._stopping = threading.Event()
        self._lock = threading.Lock()
        self._start()
        threading.Thread(target=self._supervise, name=name, daemon=True).start()

    def is_healthy(self) -> bool:
        is_steady = not self.restarts or time.monotonic() - self._started_at > _STEADY_SECONDS
        return is_steady and self._process.returncode is None

    def dismiss(self) -> None:
        with self._lock:
            self._stopping.set()
            self._close_pipe()

    def wait(self) -> None:
        try:
            self._process.wait(_PARTING_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _start(self) -> None:
        self._started_at = time.monotonic()
        self._process = subprocess.Popen(
            # -P: a module in the user's folder must not stand in for one that we import.
            [sys.executable, "-P", "-m", "loopsight_collector.workers", self._role],
            stdin=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the server, which then dismisses its workers
        )
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.write(self._orders)
            self._process.stdin.flush()

    def _close_pipe(self) -> None:
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.close()

    def _supervise(self) -> None:
        pause = 0.0
        while True:
            code = self._process.wait()
            died_young = time.monotonic() - self._started_at < _STEADY_SECONDS
            pause = min(2 * pause + 0.25, _LONGEST_PAUSE_SECONDS) if died_young else 0.0
            self._stopping.wait(pause)
            with self._lock:
                if self._stopping.is_set():
                    return
                logger.error("the %s worker exited with %d: starting another", self.name, code)
                self.restarts += 1
                self._close_pipe()
                self._start()


@contextmanager
def running_workers(settings: Settings, config: Config) -> Iterator[list[Worker]]:
    counts: dict[Role, int] = {"analysis": settings.workers, "mirror": 1, "alerts": 1}
    workers = [
        Worker(role if number == 1 else f"{role}-{number}", role, settings, config)
        for role in settings.active_roles
        for number in range(1, counts.get(role, 0) + 1)
    ]
    try:
        yield workers
    finally:
        for worker in workers:
            worker.dismiss()
        for worker in workers:
            worker.wait()
