"""Gather the two sides of a comparison from a store."""

from dataclasses import asdict, replace

from loopsight.comparison import Sample, cause_change, compare_samples
from loopsight.errors import NotFoundError
from loopsight.model import Cause
from loopsight.queries.results import CauseChange, Comparison, RunFilter, Scope, Totals
from loopsight.queries.stored.causes import ranked_causes
from loopsight.queries.stored.lists import totals
from loopsight.queries.stored.reports import versions
from loopsight.stores import Store
from loopsight.stores.rows import select
from loopsight.stores.terms import label

_CAUSES_A_SIDE = 50
_MEASURES = (
    "wasted_iterations",
    "tokens",
    "cost_known",
    "cost_nanousd",
    "wasted_cost_nanousd",
    "duration_known",
    "duration_us",
)


def compare(store: Store, before: Scope, after: Scope) -> Comparison:
    _check_version(store, before)
    _check_version(store, after)
    before, after = RunFilter(**asdict(before)), RunFilter(**asdict(after))
    old, new = _sample(store, before), _sample(store, after)
    return compare_samples(old, new, _cause_changes(store, before, after, old.totals, new.totals))


def _check_version(store: Store, scope: Scope) -> None:
    if scope.version is None:
        return
    known = list(dict.fromkeys(v.version for v in versions(store, Scope(agent=scope.agent))))
    if label(scope.version) not in known:
        whose = "" if scope.agent is None else f" of agent {scope.agent!r}"
        others = f": the latest are {', '.join(map(repr, known[-5:]))}" if known else ""
        raise NotFoundError(f"no run{whose} has version {scope.version!r}{others}")


def _sample(store: Store, side: RunFilter) -> Sample:
    """A run still under way has not had its chance to waste. One that broke off has failed."""
    sample = Sample(totals=totals(store, side))
    for status in ("ok", "error", "incomplete"):
        rows = store.runs.amounts(select(replace(side, status=status)), _MEASURES)
        sample.failures += [float(status != "ok")] * len(rows)
        for wasted, tokens, priced, cost, wasted_cost, timed, duration in rows:
            sample.wasted_iterations.append(wasted)
            sample.tokens.append(tokens)
            if priced:
                sample.cost_usd.append(cost / 1e9)
                sample.wasted_cost_usd.append(wasted_cost / 1e9)
            if timed:
                sample.ms.append(duration / 1e3)
    return sample


def _cause_changes(
    store: Store, before: RunFilter, after: RunFilter, old: Totals, new: Totals
) -> list[CauseChange]:
    causes: dict[str, Cause] = {}
    for side in (before, after):
        for cause in ranked_causes(store, side, _CAUSES_A_SIDE):
            if cause.triage != "not_waste":
                causes.setdefault(cause.id, cause)
    changes = []
    for cause in sorted(causes.values(), key=lambda cause: not cause.counted):
        was, now = (_runs_with(store, cause.id, side) for side in (before, after))
        if was or now:
            change = cause_change(was, old.runs, now, new.runs)
            changes.append(CauseChange(cause=cause, change=change, runs_before=was, runs_after=now))
    return changes


def _runs_with(store: Store, cause_id: str, side: RunFilter) -> int:
    if side.since or side.until:
        return totals(store, replace(side, cause_id=cause_id)).runs
    return sum(int(t.amounts["runs"]) for t in store.runs.tallies("cause", side, name=cause_id))
