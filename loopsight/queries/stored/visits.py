"""Tallies for a filter that they are not kept by, such as a label or a part of an hour.

A visit sums the matching runs' own contributions, so its figures are those that the tallies would
hold if the store had no other runs. That takes time for each run, so the questions that make one
answer or one page share a visit.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from loopsight.model import Scope
from loopsight.stores import Store
from loopsight.stores.records import Selection
from loopsight.stores.rows import select
from loopsight.stores.tallies import (
    SCOPE_FIELDS,
    Tally,
    TallyField,
    TallyKey,
    TallyKind,
    TallySum,
    fixed_fields,
    sum_contributions,
)
from loopsight.stores.terms import SEPARATOR, tag

_OF_SPEND: frozenset[TallyKind] = frozenset({"runs", "agent", "cause", "blind_spot", "ledger"})
_OF_USAGE: frozenset[TallyKind] = frozenset({"tool", "invalid_field", "model", "requirement"})
"""Few pages ask for these, so they are not summed in advance."""


@dataclass(frozen=True, slots=True)
class _Visit:
    store: Store
    selection: Selection
    kinds: Collection[TallyKind]
    sums: dict[TallyKey, Tally]


_shared: ContextVar[list[_Visit] | None] = ContextVar("visits", default=None)


@contextmanager
def sharing_visits() -> Iterator[None]:
    """The questions within visit the same runs once, and so may miss what is stored meanwhile."""
    outer = _shared.get()
    token = _shared.set([] if outer is None else outer)
    try:
        yield
    finally:
        _shared.reset(token)


def are_shared() -> bool:
    return _shared.get() is not None


def has_visited(store: Store, kind: TallyKind, where: Scope) -> bool:
    return _earlier(store, kind, where, None) is not None


def visited_tallies(
    store: Store, kind: TallyKind, where: Scope, by: Sequence[TallyField], name: str | None = None
) -> list[TallySum]:
    """As the store's own, but not by time."""
    visit = _earlier(store, kind, where, name) or _visit(store, kind, _runs(kind, where, name))
    fixed = fixed_fields(kind, where, name)
    agent = fixed.pop("agent", None)
    found: dict[tuple[object, ...], TallySum] = {}
    for key, tally in visit.sums.items():
        if key.kind != kind:
            continue
        values, team = key._asdict(), key.agent.split(SEPARATOR)
        if fixed.items() <= values.items() and (agent is None or agent in team):
            group: dict[str, Any] = {
                field: team[0] if field == "agent" else values[field] for field in by
            }
            found.setdefault(tuple(group.values()), TallySum(**group)).add(tally)
    return list(found.values())


def _runs(kind: TallyKind, where: Scope, name: str | None) -> Selection:
    return select(where, *([tag("cause", name)] if kind == "cause" and name is not None else []))


def _visit(store: Store, kind: TallyKind, selection: Selection) -> _Visit:
    shared, kinds = _shared.get(), frozenset({kind})
    if shared is not None:
        kinds = _OF_SPEND if kind in _OF_SPEND else _OF_SPEND | _OF_USAGE
    sums = sum_contributions(store.runs.contributions(selection), kinds)
    visit = _Visit(store, selection, kinds, sums)
    if shared is not None:
        shared.append(visit)
    return visit


def _earlier(store: Store, kind: TallyKind, where: Scope, name: str | None) -> _Visit | None:
    """A visit of the same runs, or of more that the keys of the tallies tell from them."""
    narrowest = _runs(kind, where, name)
    unscoped: dict[str, Any] = dict.fromkeys(SCOPE_FIELDS)
    widest = select(replace(where, **unscoped))
    for visit in _shared.get() or ():
        if (
            visit.store is store
            and kind in visit.kinds
            and set(widest.terms) <= set(visit.selection.terms) <= set(narrowest.terms)
            and replace(visit.selection, terms=narrowest.terms) == narrowest
        ):
            return visit
    return None
