"""Run the benchmarks and print their tables. docs/performance.md explains each."""

import argparse
import os
import platform
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

from benchmarks import growth, long_runs, versus
from benchmarks.workloads import real_prose


def main() -> None:
    parts = {
        "versus": lambda: versus.run(real_prose(args.text), args.scale),
        "growth": lambda: growth.run(args.scale),
        "long-runs": lambda: long_runs.run(args.scale),
        "runtime": lambda: subprocess.run([sys.executable, "-m", "benchmarks.runtime"], check=True),
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--text", type=Path, metavar="FILE", help="your own real text, in UTF-8")
    parser.add_argument("--scale", type=float, default=1.0, help="0.1 gives a tenth of each load")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()!r}")

    started = time.monotonic()
    print(
        f"# Loopsight {version('loopsight')} and MLflow {version('mlflow')}, Python "
        f"{platform.python_version()}, {os.cpu_count()} cores, {platform.machine()}",
        flush=True,
    )
    for name in args.parts or parts:
        parts[name]()
    print(f"\nThat took {(time.monotonic() - started) / 60:.1f} minutes.")


if __name__ == "__main__":
    main()
