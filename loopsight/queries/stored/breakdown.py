"""The general query: measures by dimensions, under a filter."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, fields, replace

from loopsight.errors import InputError
from loopsight.model import Breakdown, BreakdownRow, PartFilter, RunFilter, Totals
from loopsight.model.breakdowns import (
    COST_MEASURES,
    LABEL,
    PART_DIMENSIONS,
    RUN_DIMENSIONS,
    TIME_DIMENSIONS,
)
from loopsight.queries.stored.sums import sums, total
from loopsight.stores import Store
from loopsight.stores.measures import Amounts, read_figure
from loopsight.stores.records import Grouping, GroupKey
from loopsight.stores.terms import name_part
from loopsight.stores.times import to_datetime
from loopsight.text import clip

_DIMENSIONS = (*RUN_DIMENSIONS, *TIME_DIMENSIONS, *PART_DIMENSIONS, f"{LABEL}KEY")
_PART_MEASURES = ("runs", *COST_MEASURES)
_RUN_MEASURES = tuple(dict.fromkeys([*_PART_MEASURES, *(field.name for field in fields(Totals))]))


def breakdown(
    store: Store,
    where: RunFilter,
    by: Sequence[str],
    measures: Sequence[str],
    parts: PartFilter,
    limit: int,
) -> Breakdown:
    by = list(dict.fromkeys(by))
    grouping = replace(_grouping(by, parts), limit=limit + 1, counts_runs="runs" in measures)
    if grouping.splits_runs:
        _check("a measure of a part of the bill", measures, _PART_MEASURES)
    else:
        _check("a measure", measures, _RUN_MEASURES)

    found = sums(store, where, grouping)
    keys = sorted(found, key=lambda key: _rank(key, found[key].amounts))[:limit]
    if "time" in grouping.by:
        keys.sort(key=lambda key: key[grouping.by.index("time")] or 0)
    rows = [
        BreakdownRow(
            group={name: _shown(value) for name, value in zip(by, key, strict=True)},
            figures={name: read_figure(found[key].amounts, name) for name in measures},
        )
        for key in keys
    ]
    everything = total(store, where)
    without_ledger = everything.get("runs", 0) - everything.get("ledger_runs", 0)
    return Breakdown(rows=rows, more=len(found) > limit, runs_without_ledger=int(without_ledger))


def _grouping(by: Sequence[str], parts: PartFilter) -> Grouping:
    _check("a dimension", [name for name in by if not name.startswith(LABEL)], _DIMENSIONS)
    steps = [TIME_DIMENSIONS[name] for name in by if name in TIME_DIMENSIONS]
    if len(steps) > 1:
        raise InputError("a breakdown is by hour or by day, not by both")
    return Grouping(
        by=["time" if name in TIME_DIMENSIONS else name for name in by],
        step=steps[0] if steps else 1,
        parts={
            name: name_part(value) for name, value in asdict(parts).items() if value is not None
        },
    )


def _check(kind: str, names: Sequence[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"{clip(name, 80)!r} is not {kind}; there are: {', '.join(known)}")


def _rank(key: GroupKey, amounts: Amounts) -> tuple[float, float, list[str]]:
    names = ["" if value is None else str(value) for value in key]
    return -amounts.get("cost_nanousd", 0), -amounts.get("tokens", 0), names


def _shown(value: str | int | None) -> str | None:
    return to_datetime(value).isoformat() if isinstance(value, int) else value
