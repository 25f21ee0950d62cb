"""Outbox entries: the runs that wait to be sent somewhere."""

import secrets
from collections.abc import Callable, Collection, Sequence

from pymongo import UpdateOne

from loopsight.model import Delivery
from loopsight.stores import spaces
from loopsight.stores.mongodb.database import faults, write_all
from loopsight.stores.mongodb.schema import Database, Document
from loopsight.stores.records import OutboxEntry, Outcome
from loopsight.stores.schedule import retry_seconds
from loopsight.stores.terms import bounded_name

_AFRESH = {"state": "waiting", "attempts": 0, "strikes": 0}
_NO_FAILURE = {"error": "", "failed_at": ""}
_ENTRY_FIELDS = ("topic", "run_id", "revision", "attempts")
_SAVING_SECONDS = 0.2


class MongoOutbox:
    def __init__(self, database: Database, clock: Callable[[], float]) -> None:
        self._entries = database.parcels
        self._traces = database.traces
        self._clock = clock

    @faults()
    def take(self, topic: str, limit: int, lease_seconds: float = 60) -> list[OutboxEntry]:
        now, lease = self._clock(), secrets.randbits(63)
        due = {
            "topic": topic,
            "state": "waiting",
            "due": {"$lte": now},
            "leased_until": {"$lte": now},
        }
        ids = [found["_id"] for found in self._entries.find(due, ["_id"]).sort("due").limit(limit)]
        if not ids:
            return []
        leasing = {"$set": {"lease": lease, "leased_until": now + lease_seconds}}
        self._entries.update_many({"_id": {"$in": ids}, **due}, leasing)
        won = list(self._entries.find({"_id": {"$in": ids}, "lease": lease}).sort("due"))
        return [
            OutboxEntry(
                **{name: found[name] for name in _ENTRY_FIELDS},
                rejections=found["strikes"],
                purge="purge" in found,
            )
            for found in self._without_unsaved(won, now)
        ]

    def _without_unsaved(self, won: list[Document], now: float) -> list[Document]:
        """Hand back the runs that are still being saved. An entry is posted before its run is in
        the totals, and an alert that looked there so early would find no cause.
        """
        saving = {"$or": [{"leased_until": {"$gt": now}}, {"unbooked": True}]}
        run_ids = [found["run_id"] for found in won]
        unsaved = self._traces.distinct("_id", {"_id": {"$in": run_ids}, **saving})
        if early := [found["_id"] for found in won if found["run_id"] in unsaved]:
            later = {"leased_until": 0, "due": now + _SAVING_SECONDS}
            self._entries.update_many({"_id": {"$in": early}}, {"$set": later})
        return [found for found in won if found["run_id"] not in unsaved]

    def done(self, entry: OutboxEntry, receipt: str | None = None) -> None:
        delivered = {"state": "delivered", "receipt": receipt}
        self._answer(entry, {"$set": delivered, "$unset": _NO_FAILURE})

    @faults()
    def let_go(self, run_ids: Collection[str]) -> None:
        delivered = {"receipt": {"$ne": None}, "purge": None}
        self._entries.delete_many({"run_id": {"$in": list(run_ids)}, **delivered})

    @faults()
    def drop(self, entry: OutboxEntry) -> None:
        unchanged = {**_key(entry.topic, entry.run_id), "revision": entry.revision}
        if not self._entries.delete_one(unchanged).deleted_count:
            self.done(entry)  # which, for an entry that has changed, only ends the lease

    def retry(self, entry: OutboxEntry, error: str, *, rejected: bool = False) -> None:
        now = self._clock()
        changes = {
            "due": now + retry_seconds(entry.attempts),
            "attempts": entry.attempts + 1,
            "strikes": entry.rejections + rejected,
            "error": bounded_name(error),
            "failed_at": now,
        }
        self._answer(entry, {"$set": changes})

    def dead_letter(self, entry: OutboxEntry, error: str) -> None:
        changes = {"state": "parked", "error": bounded_name(error), "failed_at": self._clock()}
        self._answer(entry, {"$set": changes})

    @faults()
    def _answer(self, entry: OutboxEntry, update: Document) -> None:
        key = _key(entry.topic, entry.run_id)
        self._entries.bulk_write(
            [
                UpdateOne({**key, "revision": entry.revision}, update),
                UpdateOne(key, {"$set": {"leased_until": 0}}),
            ]
        )

    @faults()
    def revive_dead_letters(self, topic: str) -> None:
        self._entries.update_many(
            {"topic": topic, "state": "parked"},
            _again(self._clock()),
        )

    @faults()
    def receipt(self, topic: str, run_id: str) -> str | None:
        return (self._entries.find_one(_key(topic, run_id)) or {}).get("receipt")

    @faults()
    def state(self, topic: str) -> Delivery:
        failed = {"topic": topic, "failed_at": {"$gte": 0}}
        latest = self._entries.find_one(failed, sort=[("failed_at", -1)]) or {}
        return Delivery(
            topic=topic,
            waiting=self._entries.count_documents({"topic": topic, "state": "waiting"}),
            failed=self._entries.count_documents({"topic": topic, "state": "parked"}),
            last_error=latest.get("error"),
        )


def post_entries(database: Database, outcomes: Sequence[Outcome], now: float) -> None:
    withdraw_entries(database, [new.claim.trace_id for new in outcomes if new.is_withdrawn], now)
    write_all(
        database.parcels,
        [_posting(topic, new.claim.trace_id, now) for new in outcomes for topic in new.topics],
    )


def post_purges(database: Database, trace_ids: Collection[str], now: float) -> None:
    write_all(
        database.parcels, [_posting(spaces.MLFLOW, id_, now, purge=True) for id_ in trace_ids]
    )


def withdraw_entries(database: Database, run_ids: Collection[str], now: float) -> None:
    """An entry keeps its lease, so that a withdrawal waits for a delivery that is under way."""
    if not run_ids:
        return
    named = {"run_id": {"$in": list(run_ids)}}
    untouched = {**_AFRESH, "revision": 1, "leased_until": 0, "purge": None}
    database.parcels.delete_many({**named, "$or": [{"topic": {"$ne": spaces.MLFLOW}}, untouched]})
    database.parcels.update_many(named, _again(now, receipt=None))


def _posting(topic: str, run_id: str, now: float, **others: object) -> UpdateOne:
    new = {"$setOnInsert": {"topic": topic, "run_id": run_id, "leased_until": 0}}
    return UpdateOne(_key(topic, run_id), new | _again(now, **others), upsert=True)


def _again(now: float, **others: object) -> Document:
    changes = {**_AFRESH, "due": now, **others}
    return {"$set": changes, "$unset": _NO_FAILURE, "$inc": {"revision": 1}}


def _key(topic: str, run_id: str) -> Document:
    return {"_id": f"{topic} {run_id}"}
