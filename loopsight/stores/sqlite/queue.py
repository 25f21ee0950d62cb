"""Claiming traces, and saving what was found in them."""

import secrets
from collections.abc import Callable, Collection, Sequence
from dataclasses import fields
from sqlite3 import Connection
from typing import Any

from loopsight.model import FailedAnalysis
from loopsight.stores.records import Claim, Outcome, QueueState
from loopsight.stores.schedule import (
    BATCH_TRACES,
    REBUILT_AT_ONCE,
    RECENT_FAILURES,
    WHEN_IDLE,
    Candidate,
    choose_batch,
    due_again,
    joined_run_arrivals,
    lease_seconds,
)
from loopsight.stores.sqlite.database import AMONG, Database, listed
from loopsight.stores.sqlite.fingerprints import record_fingerprints, release_fingerprints
from loopsight.stores.sqlite.outbox import post_entries
from loopsight.stores.sqlite.runs import insert_runs, remove_runs, swap_contributions
from loopsight.stores.sqlite.traces import insert_chunks, record_arrivals

_CLAIM_FIELDS = [field.name for field in fields(Claim)]
_CLAIM_COLUMNS = ", ".join(_CLAIM_FIELDS).replace("joined_run_id", "thread_id")

_END_LEASE = """
    lease = NULL, leased_until = 0, attempts = 0,
    pending_since = iif(generation = :generation, NULL, coalesce(pending_since, :now)),
    due = iif(generation = :generation, :revisit_at, min(due, :now))
    WHERE trace_id = :trace_id AND lease = :lease
"""
_REQUEUE = f"""
    UPDATE traces SET generation = generation + 1, pending_since = coalesce(pending_since, ?),
        due = iif(pending_since IS NULL, {WHEN_IDLE}, due)
"""
_REQUEUE_AMONG = f"{_REQUEUE} WHERE trace_id {AMONG} AND (error IS NULL OR rule_failed)"


class SqliteQueue:
    def __init__(self, database: Database, clock: Callable[[], float]) -> None:
        self._database = database
        self._clock = clock

    def backlog(self) -> int:
        sql = "SELECT count(pending_since) FROM traces WHERE due < ?"
        return int(self._database.scalar(sql, [WHEN_IDLE]))

    def state(self) -> QueueState:
        [(pending, oldest_pending, last_received, failed)] = self._database.rows(
            """
            SELECT count(pending_since), min(pending_since),
                (SELECT max(last_received) FROM traces),
                (SELECT count(*) FROM traces WHERE error IS NOT NULL)
            FROM traces WHERE due IS NOT NULL
            """
        )
        return QueueState(
            pending=pending,
            oldest_pending=oldest_pending,
            last_received=last_received,
            failed=failed,
        )

    def failures(self, since: float = 0.0) -> list[FailedAnalysis]:
        rows = self._database.rows(
            "SELECT trace_id, error FROM traces WHERE error IS NOT NULL AND last_received >= ?"
            " ORDER BY last_received DESC LIMIT ?",
            [since, RECENT_FAILURES],
        )
        return [FailedAnalysis(trace_id=trace_id, error=error) for trace_id, error in rows]

    def claim(self) -> list[Claim]:
        now = self._clock()
        due = self._claim(
            "due <= ? AND rest_until <= ? AND (complete OR gather_until <= ?)", now, now, now
        )
        return due or self._claim("due = ?", WHEN_IDLE)

    def claim_pending(self, since: float, among: Collection[str] | None = None) -> list[Claim]:
        if among is None:
            return self._claim("due IS NOT NULL AND pending_since <= ?", since)
        return self._claim(f"trace_id {AMONG} AND pending_since <= ?", listed(among), since)

    def _claim(self, condition: str, *parameters: Any) -> list[Claim]:
        now = self._clock()
        free = (
            f"SELECT trace_id, size, attempts FROM traces WHERE {condition} AND leased_until <= ?"
            " ORDER BY due LIMIT ?"
        )
        if not self._database.rows(free, [*parameters, now, 1]):
            return []  # without taking the lock that ingest needs
        with self._database.transaction(durable=False) as connection:
            found = connection.execute(free, [*parameters, now, BATCH_TRACES])
            if not (candidates := list(map(Candidate._make, found))):
                return []
            batch, seconds = choose_batch(candidates)
            rows = connection.execute(
                "UPDATE traces SET lease = ?, leased_until = ?, due = ?, serial = serial + 1,"
                f" attempts = attempts + 1, complete = 0 WHERE trace_id {AMONG}"
                f" RETURNING {_CLAIM_COLUMNS}",
                [secrets.randbits(63), now + seconds, now + seconds, listed(batch)],
            ).fetchall()
        return [Claim(**dict(zip(_CLAIM_FIELDS, row, strict=True))) for row in rows]

    def renew(self, claim: Claim) -> None:
        self._database.change(
            "UPDATE traces SET leased_until = max(leased_until, ?)"
            " WHERE trace_id = ? AND lease = ?",
            [self._clock() + lease_seconds(claim.size), claim.trace_id, claim.lease],
        )

    def release(self, claims: Sequence[Claim]) -> None:
        now = self._clock()
        # One statement: a thread that shares its interpreter waits for its turn after each.
        self._database.change(
            "UPDATE traces SET leased_until = 0, attempts = 0, complete = 1,"
            " due = iif(generation = json_extract(value, '$[2]'), json_extract(value, '$[3]'), ?)"
            " FROM json_each(?)"
            " WHERE trace_id = json_extract(value, '$[0]') AND lease = json_extract(value, '$[1]')",
            [now, listed([(c.trace_id, c.lease, c.generation, due_again(c, now)) for c in claims])],
        )

    def originals(self, outcomes: Sequence[Outcome]) -> dict[str, str]:
        with self._database.transaction(durable=False) as connection:
            return record_fingerprints(connection, outcomes)

    def finish(self, outcomes: Sequence[Outcome]) -> None:
        with self._database.transaction(durable=False) as connection:
            now = self._clock()
            held = [outcome for outcome in outcomes if _end_lease(connection, outcome, now)]
            record_arrivals(connection, joined_run_arrivals(held, now))
            if orphans := release_fingerprints(connection, held):
                connection.execute(_REQUEUE_AMONG, [now, listed(orphans)])

            by_trace = {outcome.claim.trace_id: outcome for outcome in held}
            remove_runs(connection, by_trace)
            insert_runs(connection, {id_: new.run for id_, new in by_trace.items() if new.run})
            swap_contributions(connection, {id_: new.contribution for id_, new in by_trace.items()})
            post_entries(connection, held, now)

            replaced = [key for outcome in held for key in outcome.replaced]
            connection.execute(f"DELETE FROM chunks WHERE id {AMONG}", [listed(replaced)])
            insert_chunks(connection, [chunk for outcome in held for chunk in outcome.merged])

    def fail(self, claim: Claim, error: str, version: str) -> None:
        self._database.change(
            "UPDATE traces SET error = :error, rule_failed = 0, version = :version,"
            f" dated = last_received, {_END_LEASE}",
            _lease_parameters(claim, self._clock(), revisit_at=None, error=error, version=version),
        )

    def reanalyze(self, *, among: Collection[str] | None = None) -> int:
        if among is None:
            return self._database.change(_REQUEUE, [self._clock()])
        return self._database.change(_REQUEUE_AMONG, [self._clock(), listed(among)])

    def expire(self, trace_ids: Sequence[str]) -> None:
        for start in range(0, len(trace_ids), REBUILT_AT_ONCE):
            some = listed(trace_ids[start : start + REBUILT_AT_ONCE])
            sql = f"{_REQUEUE}, expired = 1 WHERE trace_id {AMONG}"
            self._database.change(sql, [self._clock(), some])

    def queue_stale(self, version: str, received_by: float) -> float | None:
        stale = "version IS NOT ? AND pending_since IS NULL"
        rows = self._database.rows(
            f"SELECT trace_id, last_received FROM traces WHERE last_received <= ? AND {stale}"
            " ORDER BY last_received DESC LIMIT ?",
            [received_by, version, REBUILT_AT_ONCE],
        )
        if not rows:
            return None
        self._database.change(
            f"{_REQUEUE} WHERE trace_id {AMONG} AND {stale}",
            [self._clock(), listed([trace_id for trace_id, _ in rows]), version],
        )
        return float(rows[-1][1])


def _end_lease(connection: Connection, outcome: Outcome, now: float) -> bool:
    cursor = connection.execute(
        "UPDATE traces SET version = :version, thread_id = :thread_id,"
        " error = :error, rule_failed = :error IS NOT NULL,"
        " dated = :dated, rest_until = :rest_until, gather_until = :gather_until,"
        f" announced = :announced, "
        f" over = iif(generation = :generation, :over, over), {_END_LEASE}",
        _lease_parameters(
            outcome.claim,
            now,
            revisit_at=outcome.revisit_at,
            version=outcome.version,
            error=outcome.rule_error,
            thread_id=outcome.joined_run_id,
            dated=outcome.dated,
            rest_until=outcome.rest_until,
            gather_until=outcome.gather_until,
            announced=outcome.announced,
            over=outcome.over,
        ),
    )
    return cursor.rowcount == 1


def _lease_parameters(claim: Claim, now: float, **others: Any) -> dict[str, Any]:
    lease = {"trace_id": claim.trace_id, "lease": claim.lease, "generation": claim.generation}
    return {**lease, "now": now, **others}
