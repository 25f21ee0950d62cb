"""Timing, and tables in Markdown."""

import time
from collections.abc import Callable, Iterable, Sequence
from statistics import median


def median_ms(calls: Iterable[Callable[[], object]]) -> float:
    timings = []
    for call in calls:
        started = time.perf_counter()
        call()
        timings.append((time.perf_counter() - started) * 1000)
    return median(timings)


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def at_least(ratio: float, target: float) -> list[str]:
    return [figure(ratio), f"{target:g} or more", "met" if ratio >= target else "MISSED"]


def at_most(ratio: float, target: float) -> list[str]:
    return [figure(ratio), f"{target:.2g} or less", "met" if ratio <= target else "MISSED"]


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    lines = [list(header)]
    for row in rows:
        cells = [cell if isinstance(cell, str) else figure(cell) for cell in row]
        lines.append(cells + [""] * (len(header) - len(cells)))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n## {title}\n")
    for cells in lines:
        print("|", " | ".join(map(str.ljust, cells, widths)), "|", flush=True)
