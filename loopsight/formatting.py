"""Figures as people read them, the same in the terminal, on pages and in alerts."""

import math
import re
from collections.abc import Sequence

_CONTROL = re.compile(
    r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)


def money(usd: float | None) -> str:
    """Two significant digits below a dollar, so that a fraction of a cent stays readable."""
    if usd is None:
        return "unpriced"
    if usd == 0:
        return "$0"
    rounded = float(f"{abs(usd):.2g}")  # it may round up to the next power of ten
    decimals = min(max(2, 1 - math.floor(math.log10(rounded))), 8)
    return f"{'-' if usd < 0 else ''}${abs(usd):,.{decimals}f}"


def duration(ms: float | None) -> str:
    if ms is None:
        return "untimed"
    seconds = ms / 1000
    if abs(ms) < 999.5:
        return f"{ms:.1f} ms" if 0 < abs(ms) < 9.95 else f"{ms:.0f} ms"
    if abs(seconds) < 120:
        return f"{seconds:.1f} s" if abs(seconds) < 9.95 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if abs(seconds) < 7200 else f"{seconds / 3600:,.1f} h"


def count(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun[:-1]}ies" if noun.endswith("ry") else f"{number:,} {noun}s"


def listed(names: Sequence[str], most: int | None = None) -> str:
    """Names in backticks, as part of a sentence."""
    quoted = [f"`{name}`" for name in names[:most]]
    *others, last = quoted + [f"{len(names) - len(quoted):,} more"] * (len(names) > len(quoted))
    return f"{', '.join(others)} and {last}" if others else last


def share(part: float, whole: float) -> str:
    ratio = part / whole if whole else 0.0
    if 0 < ratio < 0.001:
        return "<0.1%"
    if 0.999 < ratio < 1 and not math.isclose(ratio, 1):
        return ">99.9%"
    return f"{ratio:.1%}" if 0 < ratio < 0.0995 or 0.99 < ratio <= 0.999 else f"{ratio:.0%}"


def printable(text: str) -> str:
    """Text from a trace, without the control codes that a terminal would obey."""
    return _CONTROL.sub("", text)
