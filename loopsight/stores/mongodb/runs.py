"""Runs and tallies.

A run's sort key, stored as `place`, is its time in microseconds and then a hash of its id. One
index on terms and sort key gives the newest matches of any filter without reading the others.
"""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from operator import itemgetter

from pymongo import DeleteOne, ReplaceOne

from loopsight.model import RunOrder, Scope
from loopsight.model.breakdowns import LABEL
from loopsight.stores.ledger import MONEY, LedgerRow
from loopsight.stores.measures import LEDGER_MEASURES, RUN_MEASURES
from loopsight.stores.mongodb.database import aggregate, faults, upsert_unless_newer
from loopsight.stores.mongodb.schema import Database, Document
from loopsight.stores.records import Cursor, Grouping, GroupKey, ListedRun, Outcome, Selection
from loopsight.stores.rows import order_measure
from loopsight.stores.tallies import (
    MEASURES_OF,
    Tally,
    TallyField,
    TallyKind,
    TallySum,
    fixed_fields,
    time_bounds,
)
from loopsight.stores.terms import SEPARATOR, tag

_TIME_BYTES = 8
_HASH_BYTES = 6
_VISITED_AT_ONCE = 10_000
_LISTED = ["place", "summary", "findings"]
_OPERATORS = {"<": "$lt", "<=": "$lte", "=": "$eq", ">=": "$gte", ">": "$gt"}
_AGENTS = {"$split": ["$agent", SEPARATOR]}
_TIMES = {"earliest": {"$min": "$place"}, "latest": {"$max": "$place"}}


class MongoRuns:
    def __init__(self, database: Database) -> None:
        self._runs = database.runs
        self._tallies = database.tallies
        self._traces = database.traces

    @faults()
    def get(self, run_id: str) -> ListedRun | None:
        found = self._runs.find_one({"_id": run_id}, _LISTED)
        return _listed(found, None) if found else None

    @faults()
    def among(self, run_ids: Collection[str]) -> list[ListedRun]:
        found = self._runs.find({"_id": {"$in": list(run_ids)}}, _LISTED)
        # Sorted here, or the server may walk the whole index of places.
        return [_listed(run, None) for run in sorted(found, key=itemgetter("place"), reverse=True)]

    @faults()
    def page(
        self,
        selection: Selection,
        *,
        limit: int,
        order: RunOrder = "started_at",
        descending: bool = True,
        after: Cursor | None = None,
    ) -> list[ListedRun]:
        measure, wanted = order_measure(order), _selected(selection)
        keys = [measure, "place"] if measure else ["place"]
        if after:
            beyond = "$lt" if descending else "$gt"
            sort_key = after.sort_key.to_bytes(_TIME_BYTES + _HASH_BYTES)
            later: Document = {"place": {f"{beyond}e" if after.inclusive else beyond: sort_key}}
            if measure:
                later = {"$or": [{measure: {beyond: after.value}}, {measure: after.value, **later}]}
            wanted = {"$and": [wanted, later]}
        found = self._runs.find(wanted, [*_LISTED, *keys], limit=limit, batch_size=limit)
        found.sort([(key, -1 if descending else 1) for key in keys])
        return [_listed(run, measure) for run in found]

    @faults()
    def ids(self, selection: Selection) -> list[str]:
        found = self._runs.find(_selected(selection), ["_id"], **_planning(selection))
        return [run["_id"] for run in found.sort("place", -1)]

    @faults()
    def sum(self, selection: Selection, grouping: Grouping) -> dict[GroupKey, Tally]:
        stages: list[Document] = [{"$match": _selected(selection)}]
        stages += _ledger_sums(grouping) if grouping.splits_runs else [_run_sums(grouping)]
        if grouping.limit:
            costliest = {"cost_nanousd": -1, "tokens": -1, "_id": 1}
            stages += [{"$sort": costliest}, {"$limit": grouping.limit}]
        found: dict[GroupKey, Tally] = {}
        for sums in aggregate(self._runs, stages, **_planning(selection)):
            key = tuple(sums.pop("_id").values())
            found[key] = Tally(sums, _time_of(sums.pop("earliest")), _time_of(sums.pop("latest")))
        return found

    @faults()
    def tallies(
        self, kind: TallyKind, scope: Scope, by: Sequence[TallyField] = (), name: str | None = None
    ) -> list[TallySum]:
        since, until = time_bounds(scope)
        fixed = fixed_fields(kind, scope, name)
        wanted: Document = {
            **fixed,
            "time": {"$gte": since, "$lt": until},
            "traces": {"$gt": 0},
        }
        if "agent" in fixed:
            agent = {"$literal": wanted.pop("agent")}
            wanted["$expr"] = {"$in": [agent, {"$ifNull": [_AGENTS, []]}]}
        summing = {
            "_id": {
                field: {"$first": _AGENTS} if field == "agent" else f"${field}" for field in by
            },
            "earliest": {"$min": "$earliest"},
            "latest": {"$max": "$latest"},
            **_sums(MEASURES_OF[kind]),
        }
        return [
            TallySum(sums, sums.pop("earliest"), sums.pop("latest"), **sums.pop("_id"))
            for sums in aggregate(self._tallies, [{"$match": wanted}, {"$group": summing}])
        ]

    def contributions(self, selection: Selection) -> Iterator[bytes]:
        run_ids = sorted(self.ids(selection))
        for start in range(0, len(run_ids), _VISITED_AT_ONCE):
            some = {"_id": {"$in": run_ids[start : start + _VISITED_AT_ONCE]}}
            with faults():
                found = list(self._traces.find(some, ["share"]))
            yield from filter(None, (trace.get("share") for trace in found))


def write_runs(database: Database, outcomes: Sequence[Outcome]) -> None:
    """The claim's serial number keeps a slow worker from replacing a later worker's run."""
    writes: list[ReplaceOne[Document] | DeleteOne] = []
    for outcome in outcomes:
        claim, run = outcome.claim, outcome.run
        not_newer = {"_id": claim.trace_id, "serial": {"$lte": claim.serial}}
        if run:
            unique = hashlib.blake2b(claim.trace_id.encode(), digest_size=_HASH_BYTES).digest()
            document = {
                "serial": claim.serial,
                "place": _sort_key(run.time, unique),
                "second": int(run.time),
                **dict.fromkeys(RUN_MEASURES, 0.0),
                **run.amounts,
                **{name: value for name, value in run.dimensions.items() if value is not None},
                **run.labels,
                **run.scores,
                "ledger": run.ledger,
                "terms": run.terms,
                "summary": run.summary,
                "findings": run.findings,
            }
            writes.append(ReplaceOne(not_newer, document, upsert=True))
        elif claim.serial > 1:
            writes.append(DeleteOne(not_newer))
    upsert_unless_newer(database.runs, writes)


def _sort_key(time: float, unique: bytes = bytes(_HASH_BYTES)) -> bytes:
    return round(time * 1e6).to_bytes(_TIME_BYTES) + unique


def _time_of(sort_key: bytes) -> float:
    return int.from_bytes(sort_key[:_TIME_BYTES]) / 1e6


def _run_sums(grouping: Grouping) -> Document:
    return {"$group": {"_id": _group_key(grouping), **_TIMES, **_sums(RUN_MEASURES)}}


def _ledger_sums(grouping: Grouping) -> list[Document]:
    sums: Document = {"tokens": {"$sum": _of_entry("tokens")}}
    for name in MONEY:
        sums[f"{name}_nanousd"] = {"$sum": _of_entry(name)}
        sums[f"{name}_known"] = {"$sum": {"$toInt": {"$isNumber": _of_entry(name)}}}
    wanted = {
        f"ledger.{LedgerRow._fields.index(name)}": value for name, value in grouping.parts.items()
    }
    entries: list[Document] = [{"$unwind": "$ledger"}, {"$match": wanted}]
    if not grouping.counts_runs:
        return [*entries, {"$group": {"_id": _group_key(grouping), **_TIMES, **sums}}]
    # First within each run, so that a run counts once in a group.
    in_run = {"_id": {"run": "$_id", "key": _group_key(grouping)}, "place": {"$first": "$place"}}
    return [
        *entries,
        {"$group": in_run | sums},
        {"$group": {"_id": "$_id.key", "runs": {"$sum": 1}, **_TIMES, **_sums(LEDGER_MEASURES)}},
    ]


def _of_entry(field: str) -> Document:
    """An entry is stored as an array, which spares the names of its fields."""
    return {"$arrayElemAt": ["$ledger", LedgerRow._fields.index(field)]}


def _group_key(grouping: Grouping) -> Document:
    special = {
        **{name: _of_entry(name) for name in LedgerRow._fields},
        "name": {"$cond": [{"$eq": [_of_entry("name"), ""]}, None, _of_entry("name")]},
        "time": {"$subtract": ["$second", {"$mod": ["$second", grouping.step]}]},
        "run": "$_id",
    }
    fields = [tag(name) if name.startswith(LABEL) else name for name in grouping.by]
    return {
        f"by{position}": special.get(name, {"$ifNull": [f"${name}", None]})
        for position, name in enumerate(fields)
    }


def _selected(selection: Selection) -> Document:
    wanted: Document = {"terms": {"$all": list(selection.terms)}} if selection.terms else {}
    for time, comparison in ((selection.since, "$gte"), (selection.until, "$lt")):
        if time is not None:
            wanted.setdefault("place", {})[comparison] = _sort_key(time)
    for number, comparison, value in selection.bounds:
        wanted.setdefault(number, {})[_OPERATORS[comparison]] = value
    return wanted


def _planning(selection: Selection) -> Document:
    """With a hint, the server tries the terms to find the rarest. Without one, it reuses the plan
    of an earlier query with as many terms, unless that proves ten times as slow.
    """
    return {"hint": {"terms": 1, "place": 1}} if len(selection.terms) > 1 else {}


def _listed(run: Document, measure: str | None) -> ListedRun:
    cursor = Cursor(run[measure] if measure else 0, int.from_bytes(run["place"]))
    return ListedRun(cursor, run["summary"], run["findings"])


def _sums(measures: Sequence[str]) -> Document:
    return {measure: {"$sum": f"${measure}"} for measure in measures}
