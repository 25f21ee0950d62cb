"""A run as a row that can be listed, filtered and summed, and a filter as a selection of rows."""

from dataclasses import replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from loopsight.errors import InputError
from loopsight.model import Finding, Run, RunFilter, RunOrder, RunSummary, Scope
from loopsight.model.breakdowns import LABEL
from loopsight.stores.blind_spots import blind_spot_code, blind_spot_text
from loopsight.stores.ledger import ledger_rows
from loopsight.stores.measures import Amounts, storage_of, to_amounts
from loopsight.stores.packing import compress, decompress
from loopsight.stores.records import Bound, ListedRun, RunRow, Selection
from loopsight.stores.sampling import sampling_terms
from loopsight.stores.scores import score_condition, score_tag
from loopsight.stores.search import searchable_terms, sought_terms
from loopsight.stores.tallies import SCOPE_FIELDS
from loopsight.stores.terms import name_part, tag
from loopsight.stores.times import LATEST_TIME, to_seconds
from loopsight.text import clip

IN_A_SESSION = tag("in_a_session")

_MAX_ROW_BYTES = 12_000_000
_MAX_LABELS = 32
_TAGGED_FIELDS = ("session_id", "user", *SCOPE_FIELDS, "status")


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def run_row(run: Run, received: float) -> RunRow:
    time = to_seconds(run.started_at) if run.started_at else received
    coded = run
    if run.blind_spots:
        coded = replace(run, blind_spots=[blind_spot_code(text) for text in run.blind_spots])
    summary = compress(_adapter(RunSummary).dump_json(coded, exclude={"findings"}))
    findings = compress(_adapter(list[Finding]).dump_json(run.findings)) if run.findings else None
    if len(summary) + len(findings or b"") > _MAX_ROW_BYTES:
        raise InputError(f"the run's summary and findings pass {_MAX_ROW_BYTES:,} bytes")
    return RunRow(
        time=min(time, LATEST_TIME),
        terms=sorted(_tags(run) | searchable_terms(run)),
        dimensions=_dimensions(run),
        labels={tag(LABEL + key): name_part(value) for key, value in run.labels.items()},
        scores={score_tag(name): value for name, value in run.scores.items()},
        amounts=_amounts(run),
        ledger=ledger_rows(run.ledger),
        summary=summary,
        findings=findings,
    )


def read_summary(listed: ListedRun, *, findings: bool = False) -> RunSummary:
    summary: RunSummary = _adapter(RunSummary).validate_json(decompress(listed.summary))
    summary.blind_spots = [blind_spot_text(stored) for stored in summary.blind_spots]
    if findings:
        summary.findings = read_findings(listed)
    return summary


def read_findings(listed: ListedRun) -> list[Finding]:
    if listed.findings is None:
        return []
    return list(_adapter(list[Finding]).validate_json(decompress(listed.findings)))


def select(where: Scope, *terms: str) -> Selection:
    """The rows that a filter, or a scope taken exactly, stands for."""
    wanted = [*terms, *_label_and_model_terms(where)]
    bounds: tuple[Bound, ...] = ()
    if isinstance(where, RunFilter):
        wanted += sought_terms(where.search or "")
        if where.scored is not None:
            scored, bounds = score_condition(where.scored)
            wanted.append(scored)
        if where.cause_id is not None:
            wanted.append(tag("cause", where.cause_id))
        if where.tool is not None:
            wanted.append(tag("tool", where.tool))
        if where.wasteful is not None:
            wanted.append(tag("wasteful", str(where.wasteful)))
    for field in _TAGGED_FIELDS:
        if (value := getattr(where, field, None)) is not None:
            wanted.append(tag(field, value))
    since, until = (to_seconds(time) if time else None for time in (where.since, where.until))
    return Selection(wanted, since, until, bounds)


def tallied_part(where: Scope) -> Scope:
    """As much of a filter as tallies are kept by."""
    return Scope(**{field: getattr(where, field) for field in ("since", "until", *SCOPE_FIELDS)})


def is_tallied(where: Scope) -> bool:
    return select(where) == select(tallied_part(where))


def _label_and_model_terms(scope: Scope) -> list[str]:
    if len(scope.label) > _MAX_LABELS:
        raise InputError(f"a filter takes up to {_MAX_LABELS} labels, not {len(scope.label):,}")
    for label in scope.label:
        if "=" not in label:
            raise InputError(f"a label is given as KEY=VALUE, not as {clip(label, 80)!r}")
    terms = [tag("label", label) for label in scope.label]
    return terms if scope.model is None else [*terms, tag("model", scope.model)]


def order_measure(order: RunOrder) -> str | None:
    """None for the order of time."""
    return None if order == "started_at" else storage_of(order)[0]


def sub_agents(run: Run) -> list[str]:
    return sorted({invocation.agent for invocation in run.invocations} - {run.agent})


def _is_wasteful(run: Run) -> bool:
    return any(finding.counted for finding in run.findings)


def _dimensions(run: Run) -> dict[str, str | None]:
    values = {field: getattr(run, field) for field in SCOPE_FIELDS}
    values |= {"session": run.session_id, "user": run.user}
    return {name: name_part(value) if value else None for name, value in values.items()}


def _tags(run: Run) -> set[str]:
    tags = {tag(field, value) for field in _TAGGED_FIELDS if (value := getattr(run, field))}
    tags.add(tag("wasteful", str(_is_wasteful(run))))
    for agent in sub_agents(run):
        tags.update((tag("agent", agent), tag("sub_agent", agent)))
    tags.update(tag("tool", tool) for tool in {call.tool for call in run.calls()})
    tags.update(tag("model", model) for model in run.models)
    tags.update(tag("label", f"{key}={value}") for key, value in run.labels.items())
    tags.update(map(score_tag, run.scores), sampling_terms(run.id))
    for finding in run.findings:
        tags.add(tag("cause", finding.cause_id))
        tags.add(tag("dismissed" if finding.dismissed else "standing", finding.cause_id))
        tags.add(tag("counted" if finding.counted else "uncounted", finding.cause_id))
    if run.session_id:
        tags.add(IN_A_SESSION)
    return tags


def _amounts(run: Run) -> Amounts:
    return to_amounts(
        runs=1,
        failed_runs=run.status == "error",
        wasteful_runs=_is_wasteful(run),
        unpriced_runs=run.cost_usd is None or run.unpriced_calls > 0,
        blind_runs=bool(run.blind_spots),
        model_calls=run.model_calls,
        tool_calls=run.tool_calls,
        failed_tool_calls=run.failed_tool_calls,
        tokens=run.input_tokens + run.output_tokens,
        duration_ms=run.duration_ms,
        cost_usd=run.cost_usd,
        wasted_iterations=len(run.wasted_iterations),
        wasted_tokens=run.wasted_tokens,
        wasted_ms=run.wasted_ms,
        wasted_cost_usd=run.wasted_cost_usd,
        ledger_runs=1,
        uncached_cost_usd=_known_sum([entry.uncached_cost_usd for entry in run.ledger]),
        avoidable_usd=_known_sum([entry.avoidable_usd for entry in run.ledger]),
    )


def _known_sum(amounts: list[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if known else None
