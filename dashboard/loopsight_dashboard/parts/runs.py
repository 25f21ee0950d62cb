"""Runs in a list, and what they add up to."""

from collections.abc import Sequence
from dataclasses import replace

from dash import html

from loopsight.formatting import count, duration, money, share
from loopsight.model import RunStatus, RunSummary
from loopsight.queries.results import RunOrder, Totals
from loopsight.text import clip
from loopsight_dashboard.address import Address, run_path
from loopsight_dashboard.page import Content, Node, Visit
from loopsight_dashboard.parts.layout import Tone, aria, badge, stat, stats
from loopsight_dashboard.parts.tables import Column, row_link, table, two_lines
from loopsight_dashboard.parts.text import compact, joined, muted, price, tokens

_STRIP_CELLS = 14
_STATUS: dict[RunStatus, tuple[str, Tone]] = {
    "ok": ("Finished", "plain"),
    "error": ("Failed", "bad"),
    "running": ("Running", "info"),
    "incomplete": ("Incomplete", "plain"),
}
STATUS_LABELS = {str(status): label for status, (label, _) in _STATUS.items()}


def status_badge(status: RunStatus) -> html.Span | None:
    return None if status == "ok" else badge(*_STATUS[status])


def run_title(run: RunSummary) -> str:
    return clip((run.question or "").strip() or run.name or run.id, 200)


def version_label(version: str) -> str | None:
    return f"version {version}" if version else None


def totals_strip(totals: Totals) -> html.Dl:
    priced = totals.cost_usd is not None
    part, whole = totals.wasted_tokens, totals.tokens
    wasted_share = (
        f"{share(totals.wasted_cost_usd or 0, totals.cost_usd or 0)} of spend"
        if priced
        else f"{share(part, whole)} of tokens"
    )
    unpriced = f"{count(totals.unpriced_runs, 'run')} unpriced" if totals.unpriced_runs else None
    tone: Tone = "waste" if totals.wasteful_runs else "plain"
    failed = f"{totals.failed_runs:,} failed" if totals.failed_runs else None
    return stats(
        stat("Wasted", price(totals.wasted_cost_usd, part), wasted_share, tone),
        stat(
            "Spend",
            price(totals.cost_usd, whole),
            joined(f"{compact(whole)} tokens" if priced else None, unpriced),
        ),
        stat(
            "Wasted iterations",
            f"{totals.wasted_iterations:,}",
            f"{share(totals.wasted_iterations, totals.model_calls)} of {totals.model_calls:,}",
        ),
        time_lost(totals.wasted_ms, totals.duration_ms),
        stat("Runs", f"{totals.runs:,}", joined(f"{totals.wasteful_runs:,} with waste", failed)),
    )


def time_lost(wasted_ms: float, whole_ms: float | None) -> html.Div:
    if not whole_ms:
        return stat("Time lost", "n/a", "no times recorded")
    return stat("Time lost", duration(wasted_ms), f"of {duration(whole_ms)}")


def waste_strip(run: RunSummary) -> html.Span:
    """A cell for each iteration, or for a few in a long run. Wasted ones stand taller."""
    cells = min(run.model_calls, _STRIP_CELLS)
    wasted = {index * cells // run.model_calls for index in run.wasted_iterations}
    # One element with a background layer per mark: a list of 50 runs would need 700 otherwise.
    marks = [f"var(--wasted-cell) {7 * cell}px 0 / 5px 100% no-repeat" for cell in sorted(wasted)]
    style = {"width": 7 * cells, "background": ", ".join([*marks, "var(--useful-cells)"])}
    return html.Span(className="strip", style=style, **aria(hidden="true"))


def waste_summary(run: RunSummary) -> Content:
    if not (run.wasted_iterations or run.wasted_tokens):
        return muted("none seen" if run.blind_spots else "none")
    amount = html.B(price(run.wasted_cost_usd, run.wasted_tokens), className="waste")
    if not run.wasted_iterations:
        return two_lines(amount, "part of an iteration")
    return two_lines(amount, f"{len(run.wasted_iterations):,} of {run.model_calls:,} iterations")


def runs_table(visit: Visit, runs: Sequence[RunSummary], *, sortable: bool = False) -> html.Div:
    ordered: dict[RunOrder, Column[RunSummary]] = {
        "model_calls": Column("Iterations", _iterations, "text"),
        "wasted_cost_usd": Column("Wasted", waste_summary),
        "cost_usd": Column("Cost", _cost),
        "duration_ms": Column("Duration", _duration),
        "started_at": Column("Started", lambda run: muted(visit.time(run.started_at))),
    }
    if all(run.cost_usd is None for run in runs):
        ordered = {
            "wasted_iterations" if order == "wasted_cost_usd" else order: column
            for order, column in ordered.items()
        }
    columns: list[Column[RunSummary]] = [
        Column("Question and answer", _exchange, "wide"),
        Column("Agent", _agent, "text"),
    ]
    for order, column in ordered.items():
        columns.append(_sortable(visit.address, column, order) if sortable else column)
    return table(columns, runs)


def _sortable(address: Address, column: Column[RunSummary], order: RunOrder) -> Column[RunSummary]:
    current, descending = address.run_order()
    ascend = order == current and descending
    href = address.changed(sort=order, dir="asc" if ascend else None, cursor=None)
    linked = replace(column, title=html.A(column.title, href=href))
    if order != current:
        return linked
    return replace(linked, sorted="descending" if descending else "ascending")


def _exchange(run: RunSummary) -> Content:
    outcome = clip(run.error or run.answer or "", 200)
    return two_lines(
        row_link(run_title(run), run_path(run.id)), [status_badge(run.status), outcome]
    )


def _agent(run: RunSummary) -> Content:
    return two_lines(clip(run.agent, 24), version_label(clip(run.version, 16)))


def _iterations(run: RunSummary) -> Content:
    failed = f"{run.failed_tool_calls:,} failed" if run.failed_tool_calls else None
    first = html.Div([waste_strip(run), f"{run.model_calls:,}"], className="strip-line")
    return two_lines(first, joined(count(run.tool_calls, "tool call"), failed))


def _cost(run: RunSummary) -> Content:
    amount: Node = muted("unpriced") if run.cost_usd is None else money(run.cost_usd)
    return two_lines(amount, tokens(run.input_tokens + run.output_tokens, run.tokens_estimated))


def _duration(run: RunSummary) -> Content:
    return muted("untimed") if run.duration_ms is None else duration(run.duration_ms)
