"""Tallies: the running totals that reports are summed from.

Each trace keeps the contribution that it last added. When it is analysed again or deleted, that is
taken away and the new one added, so a report need not visit the runs.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import chain
from math import inf
from typing import Literal, NamedTuple

import orjson

from loopsight.model import Scope
from loopsight.stores.measures import (
    CAUSE_MEASURES,
    LEDGER_MEASURES,
    RUN_MEASURES,
    USAGE_MEASURES,
    Amounts,
)
from loopsight.stores.packing import compress, decompress
from loopsight.stores.terms import bounded_name, name_part
from loopsight.stores.times import to_seconds

MINUTE = 60
HOUR = 3600
_NO_VALUE = "\x1e"

TallyKind = Literal[
    "analyzer",  # by the analyser's version, outside time and scope
    "runs",
    "minute",  # the same by the minute, for short timelines; all other kinds are by the hour
    "agent",
    "cause",
    "tool",
    "invalid_field",
    "model",
    "requirement",
    "blind_spot",
    "ledger",  # by part of the bill
]
TallyField = Literal["time", "agent", "version", "service", "environment", "name"]
SCOPE_FIELDS = ("agent", "version", "service", "environment")

_MEASURES: dict[TallyKind, tuple[str, ...]] = {
    "analyzer": ("spans", "runs", "runless"),
    "runs": RUN_MEASURES,
    "minute": RUN_MEASURES,
    "agent": (),
    "cause": CAUSE_MEASURES,
    "tool": USAGE_MEASURES,
    "invalid_field": ("calls",),
    "model": USAGE_MEASURES,
    "requirement": ("calls",),
    "blind_spot": (),
    "ledger": LEDGER_MEASURES,
}
MEASURES_OF = {kind: ("traces", *measures) for kind, measures in _MEASURES.items()}
"""Every tally also counts the traces that have a part in it, and ends with the last."""

TALLY_MEASURES = tuple(dict.fromkeys(chain.from_iterable(MEASURES_OF.values())))


class TallyKey(NamedTuple):
    kind: TallyKind
    time: int
    agent: str
    """The lead agent, joined to its sub-agents. Any of them selects it; it groups by the lead."""
    version: str
    service: str
    environment: str
    name: str


@dataclass(slots=True)
class Tally:
    """Amounts, with the times of the earliest and latest runs that were ever added."""

    amounts: Amounts = field(default_factory=lambda: defaultdict(float))
    earliest: float = inf
    latest: float = -inf

    def add(self, other: "Tally") -> None:
        for measure, amount in other.amounts.items():
            self.amounts[measure] += amount
        self.earliest = min(self.earliest, other.earliest)
        self.latest = max(self.latest, other.latest)


@dataclass(slots=True)
class TallySum(Tally):
    time: int = 0
    agent: str = ""
    version: str = ""
    service: str = ""
    environment: str = ""
    name: str = ""


def pack_contribution(time: float, entries: Iterable[tuple[TallyKey, Amounts]]) -> bytes:
    return compress(orjson.dumps([time, [(*key, amounts) for key, amounts in entries]]))


def net_changes(swaps: Iterable[tuple[bytes | None, bytes | None]]) -> dict[TallyKey, Tally]:
    """What to add to each tally when old contributions give way to new ones."""
    changes: dict[tuple[object, ...], Tally] = defaultdict(Tally)
    for old, new in swaps:
        for contribution, sign in ((old, -1), (new, 1)):
            if contribution is None or old == new:
                continue
            time, entries = orjson.loads(decompress(contribution))
            for entry in entries:
                amounts = entry.pop()
                change = changes[tuple(entry)]
                total = change.amounts
                total["traces"] += sign
                for measure, amount in amounts.items():
                    total[measure] += sign * amount
                if sign > 0:
                    change.earliest = min(change.earliest, time)
                    change.latest = max(change.latest, time)
    return {TallyKey._make(key): change for key, change in changes.items()}


def sum_contributions(
    contributions: Iterable[bytes], kinds: Collection[TallyKind]
) -> dict[TallyKey, Tally]:
    """Their tallies of some kinds. All are at time 0, so that a long period does not make more."""
    sums: dict[tuple[object, ...], Tally] = defaultdict(Tally)
    for contribution in contributions:
        time, entries = orjson.loads(decompress(contribution))
        for entry in entries:
            if entry[0] in kinds:
                amounts, entry[1] = entry.pop(), 0
                tally = sums[tuple(entry)]
                total = tally.amounts
                total["traces"] += 1
                for measure in amounts:
                    total[measure] += amounts[measure]
                # `min` and `max` would make this loop a fifth slower.
                if time < tally.earliest:
                    tally.earliest = time
                if time > tally.latest:
                    tally.latest = time
    return {TallyKey._make(key): tally for key, tally in sums.items()}


def time_bounds(scope: Scope) -> tuple[float, float]:
    """From and before which `time` the tallies of a scope lie."""
    since = to_seconds(scope.since) if scope.since else -inf
    return since, to_seconds(scope.until) if scope.until else inf


def fixed_fields(kind: TallyKind, scope: Scope, name: str | None) -> dict[str, str]:
    """The values that the tallies of a scope have in common."""
    given = {key: getattr(scope, key) for key in SCOPE_FIELDS}
    fixed = {key: name_part(value) for key, value in given.items() if value is not None}
    fixed |= {"kind": kind} if name is None else {"kind": kind, "name": bounded_name(name)}
    # A tally holds "" for what its runs lack, and an empty name selects no run.
    return {key: value or _NO_VALUE for key, value in fixed.items()}
