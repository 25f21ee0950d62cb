"""Work on several cores.

`multiprocessing` would run the caller's script again or fork its threads, which suits neither
notebooks nor scripts without a main guard. So each process here runs only this module.
"""

import atexit
import gc
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from queue import SimpleQueue
from typing import Any, TypeVar

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

_MOST_PROCESSES = 4
"""Each takes memory, and the one process that stores their results cannot keep up with more."""


def useful_processes() -> int:
    """Zero on one core."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, _MOST_PROCESSES) if cores > 1 and sys.executable else 0


class Processes:
    """The work, its task and its result must pickle."""

    def __init__(self, size: int) -> None:
        self._threads = ThreadPoolExecutor(size, thread_name_prefix="process")
        self._processes = [_start() for _ in range(size)]
        self._idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()
        for process in self._processes:
            self._idle.put(process)

    def submit(self, work: Callable[[_Task], _Result], task: _Task) -> Future[_Result]:
        """The future holds a `ChildProcessError` if the process has ended."""
        return self._threads.submit(self._ask, work, task)

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        self._threads.shutdown()
        for process in self._processes:
            with suppress(BrokenPipeError), process:
                pass

    def _ask(self, work: Callable[[_Task], _Result], task: _Task) -> _Result:
        process = self._idle.get()
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            process.stdin.write(pickle.dumps((work, task)))
            process.stdin.flush()
            result: _Result = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise ChildProcessError from error
        finally:
            self._idle.put(process)
        return result


def map_in_processes(work: Callable[[_Task], _Result], tasks: Iterable[_Task]) -> Iterator[_Result]:
    """In order, with only a few results in memory. If a process ends, its work is done here."""
    if not (size := useful_processes()):
        yield from map(work, tasks)
        return
    pending: deque[tuple[_Task, Future[_Result]]] = deque()

    def oldest_result() -> _Result:
        task, future = pending.popleft()
        return work(task) if future.exception() else future.result()

    with closing(Processes(size)) as processes:
        for task in tasks:
            pending.append((task, processes.submit(work, task)))
            if len(pending) > 2 * size:
                yield oldest_result()
        while pending:
            yield oldest_result()


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"import {__name__}; {__name__}.serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)},
        start_new_session=True,  # Ctrl-C is for the caller, which then ends them
    )


def tune_own_process() -> None:
    """Only for processes that run nothing but Loopsight, as it changes all of Python."""
    # A long run is many objects in no cycle, which Python's default would walk again and again,
    # for a quarter of the time that the analysis takes.
    gc.set_threshold(50_000)
    # Jupyter installs this, and jsonschema then spends two seconds on importing it, for a format
    # that no rule checks. None makes the import fail, which jsonschema expects.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]


def exit_without_collecting() -> None:
    """For a process that has closed all that it opened. Python would walk every object as it
    exits, which takes a server half a second.
    """
    atexit.register(gc.freeze)


def serve() -> None:
    """Until the input closes, as it does when the caller ends in any way."""
    tune_own_process()
    with suppress(EOFError, BrokenPipeError), os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # what a user's rule prints must not get among the results
        while True:
            work: Callable[[Any], object]
            work, task = pickle.load(sys.stdin.buffer)
            replies.write(pickle.dumps(work(task)))
            replies.flush()
