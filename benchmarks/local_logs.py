"""`loopsight local` on many logs: bounded memory, all cores, and a second call that is cheap."""

import argparse
import json
import os
import random
import shutil
import subprocess
import time
import timeit
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from uuid import UUID

import psutil

from benchmarks.processes import memory_samples, program
from benchmarks.report import at_most, print_table
from benchmarks.workloads import Prose, real_prose

_MEGABYTES = 1000
_PROJECTS = 20


class Call(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def run(scale: float, logs: Path | None = None) -> None:
    with TemporaryDirectory() as scratch:
        if logs is None:
            logs = Path(scratch, "claude")
            _write_logs(logs, _MEGABYTES * scale)
        # Read once beforehand, or the first program would wait for the disk and the second not.
        size = sum(len(file.read_bytes()) for file in logs.rglob("*.jsonl")) / 1e6
        store = Path(scratch, "local.db")
        first, second = _call(logs, store), min(_call(logs, store) for _ in range(3))
        stored = store.stat().st_size / 1e6
        peer = _ccusage_seconds(logs, scratch)
    print_table(
        f"`loopsight local` on {size:,.0f} MB of logs, which make a store of {stored:,.0f} MB",
        ["Measure", "First call", "Second call", "Ratio", "Target", ""],
        [
            [
                "Seconds",
                first.seconds,
                second.seconds,
                *at_most(second.seconds / first.seconds, 0.05),
            ],
            [
                "CPU, s",
                first.cpu_seconds,
                second.cpu_seconds,
                second.cpu_seconds / first.cpu_seconds,
            ],
            ["Cores in use", *(call.cpu_seconds / call.seconds for call in (first, second))],
            ["Peak memory of all processes (PSS), MB", first.megabytes, second.megabytes],
        ],
    )
    if peer is None:
        print("\nPut `ccusage` on the PATH to compare with it.")
        return
    print_table(
        "The same logs, against ccusage",
        ["Seconds", "Loopsight", "ccusage", "Ratio", "Target", ""],
        [
            [name, call.seconds, peer, *at_most(call.seconds / peer, target)]
            for name, call, target in (("First call", first, 15), ("Second call", second, 1))
        ],
    )


def _ccusage_seconds(logs: Path, home: str) -> float | None:
    """The best of three. It is given an empty home, so that it reads only these logs."""
    if not (ccusage := shutil.which("ccusage")):
        return None
    command = [ccusage, "claude", "daily", "--json", "--offline"]
    environment = {"PATH": os.environ["PATH"], "HOME": home, "CLAUDE_CONFIG_DIR": str(logs)}
    call = partial(subprocess.run, command, env=environment, check=True, capture_output=True)
    return min(timeit.repeat(call, number=1, repeat=3))


def _call(logs: Path, store: Path) -> Call:
    command = [program("loopsight"), "local", str(logs), "--store", str(store)]
    started = time.perf_counter()
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    with memory_samples([process]) as memory:
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    if status:
        raise SystemExit(f"loopsight local failed on {logs}")
    return Call(seconds, usage.ru_utime + usage.ru_stime, max(memory, default=0) / 1e6)


def _write_logs(home: Path, megabytes: float) -> None:
    rng, prose, written = random.Random(0), real_prose(), 0
    while written < megabytes * 1e6:
        session = str(UUID(int=rng.getrandbits(128), version=4))
        project = f"/code/{rng.randrange(_PROJECTS)}"
        file = home / "projects" / project.replace("/", "-") / f"{session}.jsonl"
        file.parent.mkdir(parents=True, exist_ok=True)
        now = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=rng.uniform(0, 90))
        common = {"sessionId": session, "cwd": project, "version": "2.1.0", "isSidechain": False}
        with file.open("w") as log:
            for number, line in enumerate(_lines(rng, prose, session)):
                now += timedelta(seconds=rng.uniform(0.1, 9))
                ids = {"uuid": f"{session}-{number}", "parentUuid": f"{session}-{number - 1}"}
                written += log.write(
                    json.dumps(common | ids | line | {"timestamp": str(now)}) + "\n"
                )


def _lines(rng: random.Random, prose: Prose, session: str) -> Iterator[dict[str, object]]:
    """A session of Claude Code, which writes a line for each block and each result twice."""
    yield {"type": "user", "message": {"role": "user", "content": prose(rng, 40)}}
    for step in range(rng.randrange(5, 60)):
        call_id, text = f"toolu_{session}_{step}", prose(rng, rng.randrange(20, 1000))
        usage = {"cache_read_input_tokens": 15_000 + 900 * step, "output_tokens": 150}
        usage |= {"input_tokens": 5, "cache_creation_input_tokens": 900}
        reply = {"id": f"msg_{session}_{step}", "model": "claude-sonnet-4-5", "usage": usage}
        read = {"id": call_id, "name": "Read", "input": {"file_path": f"{rng.randrange(99)}.py"}}
        for block in ({"type": "text", "text": prose(rng, 30)}, {"type": "tool_use", **read}):
            yield {"type": "assistant", "message": reply | {"content": [block]}}
        result = {"type": "tool_result", "tool_use_id": call_id, "content": text}
        yield {"type": "user", "message": {"content": [result]}, "toolUseResult": {"file": text}}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.local_logs", description=__doc__)
    parser.add_argument("logs", nargs="?", type=Path, help="a folder of logs; made up by default")
    parser.add_argument("--scale", type=float, default=1.0, help="1 makes up a gigabyte")
    arguments = parser.parse_args()
    run(arguments.scale, arguments.logs)
