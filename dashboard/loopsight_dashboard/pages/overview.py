"""The first page: what wastes most, why, and whether the last change helped."""

from collections.abc import Sequence
from dataclasses import asdict

from dash import html

from loopsight import figures
from loopsight.formatting import count
from loopsight.model import Cause
from loopsight.queries.results import RunFilter, Scope, Totals, Version
from loopsight.text import clip
from loopsight_dashboard.address import link
from loopsight_dashboard.page import Node, Page, Visit
from loopsight_dashboard.pages.compare.versions import latest_pairs
from loopsight_dashboard.pages.connect import connect_page
from loopsight_dashboard.parts.causes import blind_spot_list, cause_list, is_waste
from loopsight_dashboard.parts.controls import scope_controls
from loopsight_dashboard.parts.layout import button, card, chart, columns, heading, notice
from loopsight_dashboard.parts.runs import runs_table, totals_strip
from loopsight_dashboard.parts.tables import row_link

_FIRST_CAUSES = 5
_FIRST_HINTS = 3
_MOST_CAUSES = 200
_LATEST_RUNS = 8
_LATEST_CHANGES = 3


def overview_page(visit: Visit) -> Page:
    queries, address = visit.queries, visit.address
    if not queries.stats().runs:
        return connect_page(visit)
    scope = address.scope()
    where = RunFilter(**asdict(scope))
    totals = queries.totals(where)
    content: list[Node] = [heading("Overview", *scope_controls(visit, queries.facets()))]
    if totals.runs:
        latest = runs_table(visit, queries.runs(where, limit=_LATEST_RUNS).runs)
        side = [_latest_changes(queries.versions(scope)), *_trends(visit, scope, totals)]
        content += [
            totals_strip(totals),
            columns([*_causes(visit, scope, totals), _not_analysed(visit, scope)], side),
            card("Latest runs", latest, aside=html.A("All runs", href=address.scoped("/runs"))),
        ]
    else:
        way_out = button("Clear the filters", "/")
        content.append(notice("No runs match", "Try a longer time, or another agent.", way_out))
    return Page(title="Overview", content=content, live=True)


def _causes(visit: Visit, scope: Scope, totals: Totals) -> list[Node]:
    causes = visit.queries.causes(scope, limit=_MOST_CAUSES)
    waste = [cause for cause in causes if is_waste(cause)]
    dismissed = [cause for cause in causes if cause.triage == "not_waste"]
    hints = [cause for cause in causes if not cause.counted and cause.triage != "not_waste"]
    cards = [
        _cause_card(visit, "causes", "Costliest causes", waste, _FIRST_CAUSES),
        _cause_card(visit, "hints", "Hints, not counted as waste", hints, _FIRST_HINTS),
        _cause_card(visit, "dismissed", "Marked as not waste", dismissed, _FIRST_HINTS),
    ]
    if not waste:
        looked = f"The rules looked at {count(totals.model_calls, 'iteration')}."
        unseen = " Some runs hide what the rules need: see below." if totals.blind_runs else ""
        cards[0] = card("Costliest causes", notice("No waste found", looked + unseen))
    return cards


def _cause_card(visit: Visit, name: str, title: str, causes: Sequence[Cause], first: int) -> Node:
    """The first few causes, or all of them if the address names this card."""
    address = visit.address
    if not causes:
        return None
    if len(causes) <= first:
        return card(title, cause_list(address, causes))
    if address.get("all") == name:
        fewer = html.A("Show fewer", href=address.changed(all=None))
        return card(title, cause_list(address, causes), aside=fewer)
    more = html.A(f"Show {len(causes) - first} more", href=address.changed(all=name))
    return card(title, cause_list(address, causes[:first]), aside=more)


def _latest_changes(versions: Sequence[Version]) -> Node:
    rows = [_change(before, after) for before, after in latest_pairs(versions)[:_LATEST_CHANGES]]
    if not rows:
        return None
    return card(
        "Did the fix work?", html.Ul(rows, className="changes"), aside="wasted iterations per run"
    )


def _change(before: Version, after: Version) -> html.Li:
    href = link("/compare", agent=after.agent, before=before.version, after=after.version)
    words = f"Compare version {clip(before.version, 12)} with {clip(after.version, 12)}"
    rates = [f"{side.wasted_iterations / side.runs:.2f}" for side in (before, after)]
    what = html.Div([row_link(words, href), html.Div(after.agent, className="second")])
    return html.Li([what, html.B(" → ".join(rates))])


def _trends(visit: Visit, scope: Scope, totals: Totals) -> list[Node]:
    timeline = visit.queries.timeline(scope)
    untimed = None if totals.duration_ms else "by time of import"
    title = "Tokens over time" if totals.cost_usd is None else "Spend over time"
    spend = figures.spend_over_time(timeline, zone=visit.zone)
    wasted = figures.waste_over_time(timeline, zone=visit.zone)
    return [
        card(
            title,
            chart(spend, "Useful and wasted spend over time", timeline="spend"),
            aside=untimed,
        ),
        card(
            "Share of iterations wasted",
            chart(wasted, "Wasted share over time", height=150, timeline="share"),
        ),
    ]


def _not_analysed(visit: Visit, scope: Scope) -> Node:
    spots, status = visit.queries.blind_spots(scope), visit.queries.status()
    traces = {
        "could not be analysed.": status.failed_analyses,
        "had no model call or tool call, and so made no run.": status.traces_without_run,
    }
    notes = [
        html.Li([html.B(count(number, "trace")), html.Span(what)])
        for what, number in traces.items()
        if number
    ]
    if not (spots or notes):
        return None
    return card(
        "What could not be analysed",
        blind_spot_list(spots),
        html.Ul(notes, className="notes"),
        aside=html.A("Status", href="/status"),
    )
