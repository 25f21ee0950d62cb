"""Claiming traces, and saving what was found in them."""

import secrets
from collections.abc import Callable, Collection, Sequence
from dataclasses import fields
from typing import Any

from pymongo import DeleteMany, UpdateOne

from loopsight.queries.results import FailedAnalysis
from loopsight.stores.mongodb.database import PROMPT_SECONDS, faults, write_all
from loopsight.stores.mongodb.eraser import Eraser
from loopsight.stores.mongodb.ledger import book_shares, offer_share
from loopsight.stores.mongodb.outbox import post_parcels
from loopsight.stores.mongodb.runs import write_runs
from loopsight.stores.mongodb.schema import Database, Document
from loopsight.stores.mongodb.traces import insert_chunks, record_arrivals
from loopsight.stores.records import Claim, Outcome, QueueState
from loopsight.stores.schedule import (
    BATCH_TRACES,
    GATHER_SECONDS,
    RECENT_FAILURES,
    WHEN_IDLE,
    Candidate,
    choose_batch,
    thread_arrivals,
)

_CLAIM_FIELDS = [field.name for field in fields(Claim) if field.name != "trace_id"]
_NO_LEASE = {"lease": None, "leased_until": 0, "attempts": 0}
_MARKED_AT_ONCE = 5000


class MongoQueue:
    def __init__(self, database: Database, clock: Callable[[], float], eraser: Eraser) -> None:
        self._database = database
        self._traces = database.traces
        self._clock = clock
        self._eraser = eraser

    @faults(PROMPT_SECONDS)
    def backlog(self) -> int:
        return self._traces.count_documents(
            {"due": {"$lt": WHEN_IDLE}, "pending_since": {"$gt": 0}}
        )

    @faults()
    def state(self) -> QueueState:
        pending = {"due": {"$gte": 0}, "pending_since": {"$gt": 0}}
        summing = {"_id": None, "count": {"$sum": 1}, "oldest": {"$min": "$pending_since"}}
        waiting = next(self._traces.aggregate([{"$match": pending}, {"$group": summing}]), {})
        unbooked = self._traces.count_documents({"unbooked": True, "pending_since": None})
        latest = self._traces.find_one({}, ["last_received"], sort=[("last_received", -1)]) or {}
        failed = {"failed_at": {"$gte": 0}}
        failures = self._traces.find(failed, ["error"]).sort("failed_at", -1).limit(RECENT_FAILURES)
        recent = [FailedAnalysis(trace_id=trace["_id"], error=trace["error"]) for trace in failures]
        return QueueState(
            pending=waiting.get("count", 0) + unbooked,
            oldest_pending=waiting.get("oldest"),
            last_received=latest.get("last_received"),
            failed=self._traces.count_documents(failed) if recent else 0,
            recent_failures=recent,
        )

    def claim(self) -> list[Claim]:
        now = self._clock()
        due = self._claim({"due": {"$lte": now}, "rest_until": {"$lte": now}})
        return due or self._claim({"due": WHEN_IDLE})

    def claim_pending(self, since: float, among: Collection[str] | None = None) -> list[Claim]:
        pending = {"due": {"$gte": 0}, "pending_since": {"$lte": since}}
        return self._claim(pending if among is None else {"_id": {"$in": list(among)}, **pending})

    @faults()
    def _claim(self, condition: Document) -> list[Claim]:
        now, lease = self._clock(), secrets.randbits(63)
        free = {**condition, "leased_until": {"$lte": now}, "erasing": None}
        found = self._traces.find(free, ["size", "attempts"], batch_size=BATCH_TRACES)
        candidates = [
            Candidate(trace["_id"], trace["size"], trace.get("attempts", 0))
            for trace in found.sort("due").limit(BATCH_TRACES)
        ]
        if not candidates:
            return []
        batch, seconds = choose_batch(candidates)
        self._traces.update_many(
            {**free, "_id": {"$in": batch}},
            {
                "$set": {"lease": lease, "leased_until": now + seconds, "due": now + seconds},
                "$inc": {"serial": 1, "attempts": 1},
            },
        )
        won = self._traces.find({"_id": {"$in": batch}, "lease": lease}, _CLAIM_FIELDS)
        return [
            Claim(trace_id=trace.pop("_id"), **(dict.fromkeys(_CLAIM_FIELDS) | trace))
            for trace in won.batch_size(BATCH_TRACES)
        ]

    @faults()
    def finish(self, outcomes: Sequence[Outcome]) -> None:
        if not outcomes:
            return
        database, now = self._database, self._clock()
        still_held = self._held([outcome.claim for outcome in outcomes])
        held = [outcome for outcome in outcomes if outcome.claim.trace_id in still_held]
        write_runs(database, held)
        post_parcels(database, held, now)
        self._merge(held, now)
        self._link(held, now)
        ended = self._end_leases([(outcome.claim, _results(outcome)) for outcome in held], now)
        if ended < len(outcomes):
            self._undo([outcome.claim for outcome in outcomes], written=still_held)
        book_shares(database)

    @faults()
    def fail(self, claim: Claim, error: str) -> None:
        now = self._clock()
        results = {"error": error, "failed_at": now, "dated": claim.last_received}
        if not self._end_leases([(claim, results)], now):
            self._undo([claim], written=())

    def _held(self, claims: Sequence[Claim]) -> set[str]:
        return set(self._traces.distinct("_id", {**_leases(claims), "erasing": None}))

    def _merge(self, outcomes: Sequence[Outcome], now: float) -> None:
        insert_chunks(self._database, [chunk for new in outcomes for chunk in new.merged], now)
        deletions = [
            DeleteMany({"trace_id": new.claim.trace_id, "$or": [{"_id": keys}, {"chunk": keys}]})
            for new in outcomes
            if new.replaced
            for keys in [{"$in": list(new.replaced)}]
        ]
        write_all(self._database.chunks, deletions)

    def _link(self, outcomes: Sequence[Outcome], now: float) -> None:
        """A thread is queued after its links change, so that it is analysed with them.

        It is queued before as well: a link that is gone would not say which thread to queue.
        """
        moved = [new for new in outcomes if new.thread_id != new.claim.thread_id]
        leaving = [new for new in moved if new.claim.thread_id]
        record_arrivals(self._database, thread_arrivals(leaving, now))
        links = [
            UpdateOne(_lease(new.claim), {"$set": {"thread_id": new.thread_id}}) for new in moved
        ]
        write_all(self._traces, links)
        record_arrivals(self._database, thread_arrivals(outcomes, now))

    def _end_leases(self, results: Sequence[tuple[Claim, Document]], now: float) -> int:
        """First of the traces that nothing has come for, then of any others."""
        done = [
            UpdateOne(
                {**_lease(claim), "generation": claim.generation},
                _update({"due": None, **changes, **_NO_LEASE, "pending_since": None}),
            )
            for claim, changes in results
        ]
        ended = write_all(self._traces, done)
        if ended == len(results):
            return ended
        still_held = self._held([claim for claim, _ in results])
        soon = {"$min": {"due": now + GATHER_SECONDS, "pending_since": now}}
        overtaken = [
            UpdateOne(_lease(claim), _update({**kept, **_NO_LEASE, "over": False}) | soon)
            for claim, changes in results
            if claim.trace_id in still_held
            for kept in [{name: value for name, value in changes.items() if name != "due"}]
        ]
        return ended + write_all(self._traces, overtaken)

    def _undo(self, claims: Sequence[Claim], written: Collection[str]) -> None:
        """Some of these traces were deleted, or passed to another worker, while they were held."""
        ids = {"$in": [claim.trace_id for claim in claims]}
        self._traces.update_many(
            {**_leases(claims), "erasing": {"$exists": True}}, _update(_NO_LEASE)
        )
        found = {
            trace["_id"]: trace for trace in self._traces.find({"_id": ids}, ["erasing", "serial"])
        }
        deleted, overwritten = [], []
        for claim in claims:
            trace = found.get(claim.trace_id)
            if "erasing" in trace if trace else claim.trace_id in written:
                deleted.append(claim.trace_id)
            elif trace and trace.get("serial") != claim.serial and claim.trace_id in written:
                overwritten.append(claim.trace_id)
        if deleted:
            self._eraser.erase(deleted)
        self.reanalyze(among=overwritten)

    @faults()
    def reanalyze(
        self, *, unless_version: str | None = None, among: Collection[str] | None = None
    ) -> int:
        wanted: Document = {"erasing": None}
        if unless_version is not None:
            wanted["$or"] = [{"version": {"$ne": unless_version}}, {"failed_at": {"$exists": True}}]
        if among is None:
            among = [trace["_id"] for trace in self._traces.find(wanted, ["_id"])]
        else:
            wanted["failed_at"] = None
        marking = {
            "generation": {"$add": ["$generation", 1]},
            "due": {"$cond": ["$pending_since", "$due", WHEN_IDLE]},
            "pending_since": {"$ifNull": ["$pending_since", self._clock()]},
        }
        ids = list(among)
        return sum(
            self._traces.update_many(
                {"_id": {"$in": ids[start : start + _MARKED_AT_ONCE]}, **wanted},
                [{"$set": marking}],
            ).matched_count
            for start in range(0, len(ids), _MARKED_AT_ONCE)
        )


def _lease(claim: Claim) -> Document:
    return {"_id": claim.trace_id, "lease": claim.lease, "erasing": None}


def _leases(claims: Sequence[Claim]) -> Document:
    return {
        "_id": {"$in": [claim.trace_id for claim in claims]},
        "lease": {"$in": list({claim.lease for claim in claims})},
    }


def _results(outcome: Outcome) -> Document:
    return {
        **offer_share(outcome.share),
        "version": outcome.version,
        "thread_id": outcome.thread_id,
        "over": outcome.over,
        "dated": outcome.dated,
        "rest_until": outcome.rest_until,
        "due": outcome.revisit_at,
        "announced": outcome.announced,
        "error": None,
        "failed_at": None,
    }


def _update(changes: dict[str, Any]) -> Document:
    """None removes a field, which takes the trace out of that field's partial index."""
    return {
        "$set": {name: value for name, value in changes.items() if value is not None},
        "$unset": {name: "" for name, value in changes.items() if value is None},
    }
