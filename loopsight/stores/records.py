"""What goes into and comes out of a store."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from loopsight.model.breakdowns import PART_DIMENSIONS
from loopsight.stores.ledger import LedgerRow
from loopsight.stores.measures import Amounts
from loopsight.stores.packing import StoredChunk


@dataclass(frozen=True, slots=True, kw_only=True)
class Claim:
    """A leased trace, as it stood when it was leased."""

    trace_id: str
    lease: int
    generation: int
    serial: int
    """How often the trace has been claimed."""
    attempts: int
    """How often since an analysis last came to an end, this time included."""
    size: int
    """Bytes received, before compression."""
    first_received: float
    last_received: float
    pending_since: float | None
    over: bool
    """Whether it was last analysed as over, and nothing has come since."""
    joined_run_id: str | None
    announced: str | None
    """The digest of the run as the outboxes last got it."""
    expired: bool
    """Whether only its figures are to be kept."""

    @property
    def has_new_data(self) -> bool:
        return self.pending_since is not None and self.pending_since <= self.last_received


@dataclass(frozen=True, slots=True, kw_only=True)
class RunRow:
    time: float
    """When the run started or, if it has no times, when it was received."""
    terms: list[str]
    dimensions: dict[str, str | None]
    """What it can be grouped by, besides its id and time."""
    labels: dict[str, str]
    """By the tag of each label's dimension, which is safe as a field's name."""
    scores: dict[str, float]
    """By the tag of each score's name."""
    amounts: Amounts
    ledger: list[LedgerRow]
    summary: bytes
    findings: bytes | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    """All that one analysis of a trace changes."""

    claim: Claim
    version: str
    rule_error: str | None
    spans: int
    fingerprint: str | None
    run: RunRow | None
    """None drops the trace's run."""
    contribution: bytes
    """What the trace adds to the tallies."""
    joined_run_id: str | None
    over: bool
    dated: float | None
    """The time that retention goes by."""
    rest_until: float
    """New data does not make the trace due before this."""
    gather_until: float
    """Nor before this, unless it has a root span."""
    revisit_at: float | None
    """When to claim it again even if nothing comes."""
    announced: str | None
    topics: Sequence[str]
    """The outboxes to put the run in."""
    merged: Sequence[StoredChunk]
    replaced: Sequence[Hashable]
    """The keys of the chunks that `merged` stands for."""

    @property
    def is_withdrawn(self) -> bool:
        """Whether the outboxes got a run that is now gone, or has lost its content."""
        return self.claim.announced is not None and self.announced is None


@dataclass(frozen=True, slots=True, kw_only=True)
class QueueState:
    pending: int
    """Traces whose latest data or rules are not yet in every run and total."""
    oldest_pending: float | None
    last_received: float | None
    failed: int


Comparison = Literal["<", "<=", "=", ">=", ">"]


class Bound(NamedTuple):
    """A test of one of a run's numbers. A run that lacks the number fails it."""

    number: str
    """A measure, or the tag of a score's name."""
    comparison: Comparison
    value: float


@dataclass(frozen=True, slots=True)
class Selection:
    """The runs that have all of the terms and are within the bounds and the times."""

    terms: Sequence[str] = ()
    """The rarest first, as far as the caller can tell."""
    since: float | None = None
    until: float | None = None
    bounds: tuple[Bound, ...] = ()


@dataclass(frozen=True, slots=True)
class Grouping:
    """How runs, or the parts of their cost, are summed."""

    by: Sequence[str] = ()
    """Dimensions of a run or of a part, and `time`."""
    step: int = 1
    """For `time`: how many seconds a group covers."""
    parts: Mapping[str, str] = field(default_factory=dict)
    """Only the parts that have these values."""
    limit: int | None = None
    """Only so many groups, the costliest."""
    counts_runs: bool = False
    """Whether sums of parts need a true `runs`, which is slow to find."""

    @property
    def splits_runs(self) -> bool:
        return any(name in PART_DIMENSIONS for name in (*self.by, *self.parts))


GroupKey = tuple[str | int | None, ...]
"""A value for each dimension: None if it is missing, and for a time the start of its step."""


class Cursor(NamedTuple):
    """A run's position in a list."""

    value: float
    sort_key: int
    """Unique to the run, and rising with its time."""
    inclusive: bool = False
    """Whether a page that goes on from here starts with this run."""


@dataclass(frozen=True, slots=True)
class ListedRun:
    cursor: Cursor
    summary: bytes
    findings: bytes | None


@dataclass(frozen=True, slots=True, kw_only=True)
class OutboxEntry:
    """A run that waits in an outbox."""

    topic: str
    run_id: str
    revision: int
    attempts: int
    """Failed deliveries since the run last changed."""
    rejections: int
    """Those of them that were the entry's own fault."""
    purge: bool = False
    """Whether the receiver is to lose the trace even if it got it from someone else."""
