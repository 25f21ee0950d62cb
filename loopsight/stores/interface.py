"""What every store does. The comments are the contract, and one test suite holds all to it.

Any thread may call any method, and any number of processes may share a store. A write is durable
when it returns. A process killed at any moment leaves nothing that the next one cannot finish.
A locked file, a full disk or a server out of reach raises `UnavailableError` within seconds.
Times are seconds since the epoch.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Protocol

from loopsight.model import Delivery, FailedAnalysis, RunOrder, Scope
from loopsight.otlp import Chunk
from loopsight.stores.packing import DatedChunk, StoredChunk
from loopsight.stores.records import (
    Claim,
    Cursor,
    Grouping,
    GroupKey,
    ListedRun,
    OutboxEntry,
    Outcome,
    QueueState,
    Selection,
)
from loopsight.stores.tallies import Tally, TallyField, TallyKind, TallySum


class Traces(Protocol):
    """What was received. Everything else but `Values` can be rebuilt from it."""

    def append(self, chunks: Sequence[Chunk], *, over: bool = False) -> None:
        """Keep chunks of any size, raise their traces' generations and queue them for analysis.

        Repeating a call is harmless: readers drop duplicate spans. `over` says that no more is
        expected, as at the end of a file. A trace that is live in the store stays live.
        """

    def load(self, trace_ids: Collection[str]) -> dict[str, list[StoredChunk]]:
        """Each trace's chunks, with those of the traces joined to it. Unknown ids are left out."""

    def scan(self) -> Iterator[list[DatedChunk]]:
        """Every trace's own chunks, a trace at a time, in bounded memory."""

    def ids(self, at_once: int) -> Iterator[list[str]]:
        """Every id that `load` knows, in batches. Also those of writes that were cut short."""

    def with_content(self, before: float) -> list[str]:
        """Traces dated before this time that `Queue.expire` has not been given."""

    def older_than(self, time: float, limit: int) -> list[str]:
        """Analysed traces dated before this time. Joined traces go with their run."""

    def delete(self, trace_ids: Collection[str], *, purge: bool = False) -> None:
        """Remove traces, their copies and those joined to them, with all that is derived from them.

        A worker that is analysing one of them does not bring it back. A run that may have
        reached MLflow waits in that outbox again, to be withdrawn. With `purge` every trace does.
        """


class Queue(Protocol):
    """The traces that await analysis."""

    def backlog(self) -> int:
        """How many traces have new data waiting. Cheap, and blind to `reanalyze`."""

    def state(self) -> QueueState: ...

    def failures(self, since: float = 0.0) -> list[FailedAnalysis]:
        """The latest few, of traces that got data since this time. A rule that raised is one."""

    def claim(self) -> list[Claim]:
        """Lease a batch of due traces; if none is due, of those marked by `reanalyze`.

        A lease that runs out passes to the next caller, who gets that trace alone, so that a
        trace that kills its worker takes no other with it.
        """

    def claim_pending(self, since: float, among: Collection[str] | None = None) -> list[Claim]:
        """As `claim`, for traces that have been pending since this time or longer, due or not."""

    def renew(self, claim: Claim) -> None:
        """Keep a lease from running out for some seconds more."""

    def release(self, claims: Sequence[Claim]) -> None:
        """Offer leased traces to the next caller, with no attempt held against them.

        Until another caller takes one, its outcome can still be saved.
        """

    def originals(self, outcomes: Sequence[Outcome]) -> dict[str, str]:
        """Record the outcomes' fingerprints, and give the trace that first showed each.

        A trace stays the original until it is deleted or no longer holds a run. In the second case
        its copies are queued, and one of them takes over.
        """

    def finish(self, outcomes: Sequence[Outcome]) -> None:
        """Save what analysis found, and end the leases.

        A trace stays pending if its generation rose after the claim. An outcome whose lease has
        passed on is dropped. A change of link queues the joined runs on both sides.
        """

    def fail(self, claim: Claim, error: str, version: str) -> None:
        """Give up on this generation of a trace. An earlier analysis of it stays in place."""

    def reanalyze(self, *, among: Collection[str] | None = None) -> int:
        """Queue all traces, or the named ones that did not fail, behind new data. Counts them."""

    def expire(self, trace_ids: Sequence[str]) -> None:
        """Queue traces as `reanalyze` does. Every later claim of them is marked as expired."""

    def queue_stale(self, version: str, received_by: float) -> float | None:
        """As `reanalyze`, for a bounded batch of the newest traces that another version analysed.

        Gives the time to go on from, or None if there were none.
        """


class Runs(Protocol):
    """What analysis wrote. No method here opens a chunk."""

    def get(self, run_id: str) -> ListedRun | None: ...

    def among(self, run_ids: Collection[str]) -> list[ListedRun]:
        """Those that exist, newest first."""

    def page(
        self,
        selection: Selection,
        *,
        limit: int,
        order: RunOrder = "started_at",
        descending: bool = True,
        after: Cursor | None = None,
    ) -> list[ListedRun]:
        """Runs in a total order, in which a missing value counts as zero."""

    def ids(self, selection: Selection) -> list[str]:
        """Newest first."""

    def sum(self, selection: Selection, grouping: Grouping) -> dict[GroupKey, Tally]:
        """Sums for each group that has runs: of their measures or, if they are split, of their
        ledgers'.
        """

    def tallies(
        self, kind: TallyKind, scope: Scope, by: Sequence[TallyField] = (), name: str | None = None
    ) -> list[TallySum]:
        """Sums of the tallies of one kind whose time is in the scope, in no order.

        The scope is one that tallies are kept by, and its times are whole steps of the kind.
        """

    def contributions(self, selection: Selection) -> Iterable[bytes]:
        """What each run adds to the tallies, in no order."""


class Outbox(Protocol):
    """Runs that wait to be sent somewhere, by topic.

    A run enters each topic that is switched on (see `Store.values`) once it is over, and again
    whenever it changes. An answer about an entry that has changed since only ends its lease.
    """

    def take(self, topic: str, limit: int, lease_seconds: float = 60) -> list[OutboxEntry]:
        """Lease the entries that have been due longest."""

    def done(self, entry: OutboxEntry, receipt: str | None = None) -> None:
        """It was delivered. The receipt is kept for as long as the run is."""

    def let_go(self, run_ids: Collection[str]) -> None:
        """Forget that these runs were delivered, so that deleting them leaves their copies."""

    def drop(self, entry: OutboxEntry) -> None:
        """Its run is gone, here and at the receiver."""

    def retry(self, entry: OutboxEntry, error: str, *, rejected: bool = False) -> None:
        """Offer it again after a wait that doubles up to a minute.

        `rejected` says that the entry was at fault, not the receiver.
        """

    def dead_letter(self, entry: OutboxEntry, error: str) -> None:
        """Stop offering it until its run changes or `revive_dead_letters` is called."""

    def revive_dead_letters(self, topic: str) -> None: ...

    def receipt(self, topic: str, run_id: str) -> str | None: ...

    def state(self, topic: str) -> Delivery: ...


class Values(Protocol):
    """Short texts by space and key, apart from the traces. Spaces in use are in `spaces.py`."""

    def get(self, space: str, key: str) -> str | None: ...

    def items(self, space: str) -> dict[str, str]: ...

    def last(self, space: str, limit: int, before: str | None = None) -> list[tuple[str, str]]:
        """The items with the greatest keys, or the greatest below `before`, greatest first."""

    def put(self, space: str, key: str, value: str) -> None: ...

    def put_if_absent(self, space: str, key: str, value: str) -> bool:
        """True for exactly one of all callers that race for a key."""

    def remove(self, space: str, key: str) -> None: ...


class Store(Protocol):
    traces: Traces
    queue: Queue
    runs: Runs
    outbox: Outbox
    values: Values
    clock: Callable[[], float]
    name: str
    """The kind of store and where it is, without credentials."""

    def size(self) -> int:
        """Bytes on disk, with indexes."""

    def recover(self) -> None:
        """Finish what a killed process left half done. Cheap when there is nothing."""

    def scrub(self) -> bool:
        """Clear away what is left of deleted traces, as far as the database allows.

        False if a reader was in the way, so that it must be done again.
        """

    def rewrite(self) -> None:
        """Clear away the fragments that `scrub` misses. It may hold up every write for long."""

    def close(self) -> None: ...
