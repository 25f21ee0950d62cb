"""Sums of runs by any dimensions, under any filter.

Tallies answer what they can: whole hours, then whole minutes. Only the ends that are left, and the
filters and dimensions that tallies do not know, read runs.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

from loopsight.model import Scope
from loopsight.model.breakdowns import PART_DIMENSIONS
from loopsight.queries.stored import visits
from loopsight.stores import Store
from loopsight.stores.measures import Amounts
from loopsight.stores.records import Grouping, GroupKey
from loopsight.stores.rows import is_tallied, select
from loopsight.stores.tallies import (
    HOUR,
    MINUTE,
    SCOPE_FIELDS,
    Tally,
    TallyField,
    TallyKind,
    TallySum,
)
from loopsight.stores.terms import SEPARATOR
from loopsight.stores.times import whole_steps

_TALLIED = ("time", *SCOPE_FIELDS, *PART_DIMENSIONS)

_Steps = Sequence[tuple[TallyKind, int]]


def sums(store: Store, where: Scope, grouping: Grouping) -> dict[GroupKey, Tally]:
    """There may be more groups than the limit."""
    if not (steps := _usable_tallies(grouping)):
        return store.runs.sum(select(where), grouping)
    if not is_tallied(where):
        steps = ()
    found: dict[GroupKey, Tally] = defaultdict(Tally)
    for key, tally in _cover(store, where, replace(grouping, limit=None), steps):
        found[key].add(tally)
    return found


def total(store: Store, where: Scope) -> Amounts:
    return sums(store, where, Grouping()).get((), Tally()).amounts


def tallies(
    store: Store,
    kind: TallyKind,
    where: Scope,
    by: Sequence[TallyField] = (),
    name: str | None = None,
) -> list[TallySum]:
    """As the store's own, but only the ends of a long period have their runs visited."""
    whole, ends = whole_steps(where, HOUR) if is_tallied(where) else (None, [where])
    parts = store.runs.tallies(kind, whole, by, name) if whole else []
    for end in ends:
        parts += visits.visited_tallies(store, kind, end, by, name)
    found: dict[GroupKey, TallySum] = {}
    for tally in parts:
        first = found.setdefault(tuple(getattr(tally, field) for field in by), tally)
        if first is not tally:
            first.add(tally)
    return list(found.values())


def _usable_tallies(grouping: Grouping) -> _Steps:
    if not all(name in _TALLIED for name in grouping.by):
        return ()
    steps: _Steps = (("runs", HOUR), ("minute", MINUTE))
    if grouping.splits_runs:
        # A run is in the tally of each of its parts, so adding two would count it twice.
        merges_parts = not {*grouping.by, *grouping.parts}.issuperset(PART_DIMENSIONS)
        steps = () if grouping.counts_runs and merges_parts else (("ledger", HOUR),)
    return [
        (kind, step)
        for kind, step in steps
        if "time" not in grouping.by or not grouping.step % step
    ]


def _cover(
    store: Store, where: Scope, grouping: Grouping, steps: _Steps
) -> Iterator[tuple[GroupKey, Tally]]:
    if not steps:
        yield from _of_runs(store, where, grouping)
        return
    (kind, step), *finer = steps
    whole, ends = whole_steps(where, step)
    if whole:
        yield from _regrouped(partial(store.runs.tallies, kind, whole), grouping)
    for end in ends:
        yield from _cover(store, end, grouping, finer)


def _of_runs(store: Store, where: Scope, grouping: Grouping) -> Iterator[tuple[GroupKey, Tally]]:
    """A store sums whole runs far faster than they are visited. Parts are worth a shared visit."""
    kind: TallyKind = "ledger" if grouping.splits_runs else "runs"
    is_at_hand = visits.are_shared() if kind == "ledger" else visits.has_visited(store, kind, where)
    if is_at_hand and "time" not in grouping.by:
        return _regrouped(partial(visits.visited_tallies, store, kind, where), grouping)
    return iter(store.runs.sum(select(where), grouping).items())


def _regrouped(
    tallies_by: Callable[[Sequence[TallyField]], list[TallySum]], grouping: Grouping
) -> Iterator[tuple[GroupKey, Tally]]:
    fields = cast(list[TallyField], [name for name in grouping.by if name not in PART_DIMENSIONS])
    for tally in tallies_by([*fields, "name"]):
        values: dict[str, str | int | None] = {
            name: getattr(tally, name) or None for name in SCOPE_FIELDS
        }
        values["time"] = tally.time // grouping.step * grouping.step
        if grouping.splits_runs:
            part = dict(zip(PART_DIMENSIONS, tally.name.split(SEPARATOR), strict=True))
            if not grouping.parts.items() <= part.items():
                continue
            values |= {**part, "name": part["name"] or None}
            tally.amounts["runs"] = tally.amounts["traces"]
        yield tuple(values[name] for name in grouping.by), tally
