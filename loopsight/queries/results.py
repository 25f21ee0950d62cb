"""What queries take and give."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from loopsight.model import Cause, Finding, RunStatus, RunSummary
from loopsight.queries.times import Time

RunOrder = Literal[
    "started_at", "duration_ms", "model_calls", "cost_usd", "wasted_cost_usd", "wasted_iterations"
]
TriageState = Literal["open", "resolved", "not_waste"]
Verdict = Literal["improved", "regressed", "inconclusive"]
Measure = Literal["wasted_iterations", "wasted_cost_usd", "cost_usd", "tokens", "ms", "failures"]
CauseTrend = Literal["fixed", "new", "unchanged", "rarer", "commoner"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Scope:
    """The runs that a report covers. Reports sum hourly totals, so times round outward."""

    since: Time = None
    until: Time = None
    agent: str | None = None
    version: str | None = None
    service: str | None = None
    environment: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class RunFilter(Scope):
    """The runs that a list holds. Times are exact here."""

    session_id: str | None = None
    user: str | None = None
    status: RunStatus | None = None
    cause_id: str | None = None
    tool: str | None = None
    wasteful: bool | None = None
    search: str | None = None
    """Words that all occur in the run's name, question, answer, tool names or errors."""


@dataclass(slots=True, kw_only=True)
class Stats:
    spans: int
    runs: int
    pending: int


@dataclass(slots=True, kw_only=True)
class RunPage:
    runs: list[RunSummary]
    next_cursor: str | None


@dataclass(slots=True, kw_only=True)
class Totals:
    runs: int = 0
    failed_runs: int = 0
    wasteful_runs: int = 0
    unpriced_runs: int = 0
    blind_runs: int = 0
    model_calls: int = 0
    tool_calls: int = 0
    failed_tool_calls: int = 0
    tokens: int = 0
    duration_ms: float = 0.0
    cost_usd: float | None = None
    wasted_iterations: int = 0
    wasted_tokens: int = 0
    wasted_ms: float = 0.0
    wasted_cost_usd: float | None = None


@dataclass(slots=True, kw_only=True)
class Period(Totals):
    start: datetime


@dataclass(slots=True, kw_only=True)
class Timeline:
    """Totals over the time that has data, in steps (a second to a month) that suit its length."""

    step_seconds: int
    periods: list[Period]


@dataclass(slots=True, kw_only=True)
class Version(Totals):
    agent: str
    version: str
    first_seen: datetime | None
    last_seen: datetime | None


@dataclass(slots=True, kw_only=True)
class Session(Totals):
    session_id: str
    agent: str
    user: str | None
    question: str | None
    first_seen: datetime | None
    last_seen: datetime | None


@dataclass(slots=True, kw_only=True)
class Facets:
    """The values that a scope can take."""

    agents: list[str]
    versions: list[str]
    services: list[str]
    environments: list[str]


@dataclass(slots=True, kw_only=True)
class Usage:
    """How one tool or one model was used."""

    name: str
    calls: int
    failures: int
    mean_ms: float | None
    tokens: int
    cost_usd: float | None
    wasted_calls: int
    wasted_tokens: int
    wasted_cost_usd: float | None
    invalid_fields: dict[str, int] = field(default_factory=dict)
    """How often each argument was wrong. For a model, arguments are named `tool.argument`."""


@dataclass(slots=True, kw_only=True)
class RequirementUsage:
    agent: str
    requirement: str
    tool: str
    effect: str
    triggers: int
    runs: int


@dataclass(slots=True, kw_only=True)
class BlindSpot:
    text: str
    runs: int


@dataclass(slots=True, kw_only=True)
class Triage:
    state: TriageState
    note: str
    at: datetime


@dataclass(slots=True, kw_only=True)
class CauseInVersion:
    version: str
    agent_runs: int
    runs: int
    wasted_iterations: int
    wasted_cost_usd: float | None
    run_agent: str = ""
    """The agent that scopes know these runs by. The cause's own may be one of its sub-agents."""


@dataclass(slots=True, kw_only=True)
class CauseDetail:
    cause: Cause
    versions: list[CauseInVersion]
    """Every version of the agent, oldest first, also those that are free of the cause."""
    examples: list[Finding]
    """Newest first."""
    triage: Triage | None


@dataclass(slots=True, kw_only=True)
class Estimate:
    """A value with its 99% interval."""

    value: float
    low: float
    high: float


@dataclass(slots=True, kw_only=True)
class Change:
    """One measure, per run, on both sides."""

    measure: Measure
    before: Estimate | None
    after: Estimate | None
    difference: Estimate | None


@dataclass(slots=True, kw_only=True)
class CauseChange:
    cause: Cause
    change: CauseTrend
    runs_before: int
    runs_after: int


@dataclass(slots=True, kw_only=True)
class Comparison:
    before: Totals
    after: Totals
    verdict: Verdict
    explanation: str
    p_value: float | None
    more_runs_needed: int | None
    changes: list[Change]
    causes: list[CauseChange]


@dataclass(slots=True, kw_only=True)
class RawSpan:
    trace_id: str
    span_id: str
    parent_id: str | None
    name: str
    started_at: datetime | None
    duration_ms: float
    failed: bool


@dataclass(slots=True, kw_only=True)
class RawSpanDetail(RawSpan):
    status_message: str
    attributes: dict[str, Any]
    resource: dict[str, Any]
    events: list[dict[str, Any]]
    """Span events and log records, each with a name, attributes and a body."""
    dropped_attributes: int


@dataclass(slots=True, kw_only=True)
class FailedAnalysis:
    trace_id: str
    error: str


@dataclass(slots=True, kw_only=True)
class Delivery:
    """The state of one outbox."""

    topic: str
    waiting: int
    failed: int
    last_error: str | None


@dataclass(slots=True, kw_only=True)
class Status:
    stats: Stats
    store: str
    """The kind of store and its name, without credentials."""
    store_bytes: int
    last_received_at: datetime | None
    oldest_pending_at: datetime | None
    worker_seen_at: datetime | None
    traces_without_run: int
    stale_runs: int
    """Analysed by other rules or settings than today's. `loopsight reanalyze` mends that."""
    failed_analyses: int
    recent_failures: list[FailedAnalysis]
    deliveries: list[Delivery]
