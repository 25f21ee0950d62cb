"""Sessions: the runs of one conversation, in order."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import accumulate

from dash import html

from loopsight.errors import NotFoundError
from loopsight.formatting import count, duration
from loopsight.model import RunFilter, RunSummary, Session
from loopsight.queries.paging import every_run
from loopsight.stores.rows import tallied_part
from loopsight.text import clip
from loopsight_dashboard.address import BOUNDS, Address, Exact, link, run_path
from loopsight_dashboard.page import Content, Node, Page, Visit
from loopsight_dashboard.parts.filters import filter_bar
from loopsight_dashboard.parts.layout import badge, button, heading, notice
from loopsight_dashboard.parts.runs import (
    avoidable_stat,
    run_title,
    status_badge,
    totals_strip,
    waste_strip,
)
from loopsight_dashboard.parts.sources import context_card
from loopsight_dashboard.parts.tables import Column, cursor_pager, pager, row_link, table, two_lines
from loopsight_dashboard.parts.text import joined, muted, price, prose, with_code

_PAGE_SIZE = 50
_MOST_CALLS = 1500
"""In the chart of a session. Each of its runs is opened to draw it."""


def sessions_page(visit: Visit) -> Page:
    # The id is a parameter because it is the user's text, and ".." is no part of a path.
    session_id = visit.address.get("id")
    return _one_session(visit, session_id) if session_id else _all_sessions(visit)


def _all_sessions(visit: Visit) -> Page:
    address = visit.address
    page = address.number("page") or 1
    newest = visit.queries.sessions(visit.where, limit=page * _PAGE_SIZE + 1)
    sessions = newest[(page - 1) * _PAGE_SIZE :][:_PAGE_SIZE]
    content: list[Node] = [
        heading("Sessions"),
        filter_bar(visit, at_hand=["q"]),
    ]
    columns: list[Column[Session]] = [
        Column("First question and session", _opening, "wide"),
        Column("Agent", lambda s: two_lines(clip(s.agent, 40), clip(s.user or "", 40)), "text"),
        Column("Runs", lambda session: f"{session.runs:,}"),
        Column("Wasted", _waste),
        Column("Cost", lambda session: price(session.cost_usd, session.tokens)),
        Column("Last active", lambda session: muted(visit.time(session.last_seen))),
    ]
    if not sessions:
        how = (
            "Runs form a session when their spans share a `gen_ai.conversation.id` or `session.id`."
        )
        content.append(
            notice("No sessions match" if address.filters else "No sessions", with_code(how))
        )
    else:
        newer = address.changed(page=page - 1) if page > 1 else None
        older = address.changed(page=page + 1) if len(newest) > page * _PAGE_SIZE else None
        links = pager(f"Page {page}", ("Newer", newer), ("Older", older))
        listing = [table(columns, sessions), links if newer or older else None]
        content.append(html.Section(listing, className="card"))
    return Page(title="Sessions", content=content, live=True)


def _opening(session: Session) -> Content:
    title = clip(session.question or session.session_id, 200)
    href = link("/sessions", id=session.session_id)
    return two_lines(row_link(title, href), clip(session.session_id, 200))


def _waste(session: Session) -> Content:
    if not session.wasteful_runs:
        return muted("none seen" if session.blind_runs else "none")
    amount = html.B(price(session.wasted_cost_usd, session.wasted_tokens), className="waste")
    return two_lines(amount, count(session.wasted_iterations, "iteration"))


def _one_session(visit: Visit, session_id: str) -> Page:
    """As in the list, only the filters that say when and where bound it. The others mark runs."""
    queries, address = visit.queries, visit.address
    all_runs = queries.totals(RunFilter(session_id=session_id)).runs
    if not all_runs:
        raise NotFoundError(f"no session has the id {session_id!r}")
    bounds = {name: address.get(name) for name in BOUNDS}
    its_bill = Exact(link("/bill", **bounds, session=session_id))
    where = RunFilter(**asdict(tallied_part(visit.where)), session_id=session_id)
    found = queries.runs(where, descending=False, limit=_PAGE_SIZE, cursor=address.get("cursor"))
    totals = queries.totals(where)
    content: list[Node] = [
        heading(
            clip(session_id, 200),
            button("Bill of this session", its_bill),
            above=[html.A("Sessions", href="/sessions"), html.Span("Session")],
            below=joined(found.runs[0].agent, found.runs[0].user) if found.runs else None,
        ),
        filter_bar(visit) if address.filters else None,
        _left_out(address, all_runs - totals.runs) if totals.runs < all_runs else None,
    ]
    if found.runs:
        bill, matches = queries.bill(where), _matches(visit, where)
        turns = [_turn(visit, n, run, run.id in matches) for n, run in enumerate(found.runs, 1)]
        summary = f"{len(found.runs):,} of {count(totals.runs, 'run')}"
        content += [
            totals_strip(totals, avoidable_stat(bill.avoidable_usd, bill.cost_usd)),
            _context(visit, found.runs, totals.runs),
            html.Ol(turns, className="turns"),
            cursor_pager(address, summary, previous=found.previous_cursor, next=found.next_cursor),
        ]
    return Page(title=f"Session {session_id}", content=content, live=True)


def _left_out(address: Address, runs: int) -> html.P:
    whole = html.A("Show the whole session", href=address.unfiltered())
    return html.P([f"The filters leave out {count(runs, 'run')}. ", whole], className="muted")


def _matches(visit: Visit, shown: RunFilter) -> set[str]:
    """The runs that a search or another filter found, if one is in force."""
    sought = replace(visit.where, session_id=shown.session_id)
    if sought == shown:
        return set()
    return {run.id for run in every_run(visit.queries, sought, findings=False)}


def _context(visit: Visit, runs: Sequence[RunSummary], all_runs: int) -> Node:
    calls_before = accumulate((run.model_calls for run in runs), initial=0)
    drawn = [run for run, calls in zip(runs, calls_before, strict=False) if calls < _MOST_CALLS]
    covers = f"runs 1 to {len(drawn):,} of this page" if len(drawn) < all_runs else None
    return context_card([visit.queries.run(run.id) for run in drawn], covers)


def _turn(visit: Visit, number: int, run: RunSummary, is_match: bool) -> html.Li:
    wasted = None
    if run.wasted_tokens or run.wasted_iterations:
        wasted = badge(f"Wasted {price(run.wasted_cost_usd, run.wasted_tokens)}", "waste")
    facts = joined(
        count(run.model_calls, "iteration"),
        price(run.cost_usd, run.input_tokens + run.output_tokens),
        duration(run.duration_ms),
    )
    exchange = [
        html.H3(
            [
                row_link(run_title(run), run_path(run.id)),
                badge("Match", "info") if is_match else None,
            ]
        ),
        prose(run.error or run.answer or "No answer was recorded."),
        html.Div([waste_strip(run), facts, wasted, status_badge(run.status)], className="facts"),
    ]
    when = html.Div(two_lines(html.B(f"Run {number}"), visit.time(run.started_at)))
    return html.Li([when, html.Div(exchange, className="card")])
