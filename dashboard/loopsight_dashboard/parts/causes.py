"""Causes in a list, and blind spots."""

from collections.abc import Sequence

from dash import html

from loopsight.formatting import count, duration
from loopsight.model import Cause
from loopsight.queries.results import BlindSpot
from loopsight_dashboard.address import Address, cause_path
from loopsight_dashboard.page import Node
from loopsight_dashboard.parts.layout import Tone, badge
from loopsight_dashboard.parts.tables import row_link
from loopsight_dashboard.parts.text import joined, price, with_code

_TRIAGE: dict[str, tuple[str, Tone]] = {
    "resolved": ("Resolved", "good"),
    "regressed": ("Regressed", "bad"),
    "not_waste": ("Not waste", "plain"),
}


def is_waste(cause: Cause) -> bool:
    return cause.counted and cause.triage != "not_waste"


def cause_badge(cause: Cause) -> html.Span | None:
    if cause.triage in _TRIAGE:
        return badge(*_TRIAGE[cause.triage])
    return None if cause.counted else badge("Hint", "info")


def fix(cause: Cause) -> html.P:
    return html.P([html.B("Fix"), html.Span(with_code(cause.fix))], className="fix")


def cause_list(address: Address, causes: Sequence[Cause]) -> html.Ol:
    priced = any(cause.wasted_cost_usd for cause in causes)
    weights = [(c.wasted_cost_usd or 0) if priced else c.wasted_tokens for c in causes]
    heaviest = max(weights, default=0) or 1
    rows = [
        _cause_row(address, cause, weight / heaviest)
        for cause, weight in zip(causes, weights, strict=True)
    ]
    return html.Ol(rows, className="causes")


def _cause_row(address: Address, cause: Cause, weight: float) -> html.Li:
    facts = joined(
        cause.agent,
        f"{cause.runs:,} of {count(cause.agent_runs, 'run')}",
        count(cause.wasted_iterations, "iteration") if cause.wasted_iterations else None,
        f"{duration(cause.wasted_ms)} lost" if cause.wasted_ms else None,
    )
    title = row_link(with_code(cause.title), address.scoped(cause_path(cause.id)))
    description = [html.H3([title, cause_badge(cause)]), html.P(facts, className="second")]
    return html.Li([html.Div([*description, fix(cause)]), _amount(cause, weight)])


def _amount(cause: Cause, weight: float) -> Node:
    if is_waste(cause):
        amount = html.B(price(cause.wasted_cost_usd, cause.wasted_tokens), className="waste")
        return html.Div([amount, meter(weight)], className="amount")
    if cause.hint_tokens:
        estimate = f"~{price(cause.hint_cost_usd, cause.hint_tokens)}"
        return html.Div([estimate, html.Div("at stake", className="second")], className="amount")
    return None


def meter(fraction: float) -> html.Div:
    return html.Div(html.Div(style={"width": f"{fraction:.1%}"}), className="meter")


def blind_spot_list(spots: Sequence[BlindSpot]) -> html.Ul:
    rows = [html.Li([html.B(count(s.runs, "run")), html.Span(with_code(s.text))]) for s in spots]
    return html.Ul(rows, className="notes")
