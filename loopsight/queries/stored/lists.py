"""Lists of sessions, and the totals that follow a filter."""

from collections.abc import Iterator
from dataclasses import asdict

from loopsight.errors import InputError
from loopsight.model import RunFilter, RunSummary, Session, Totals
from loopsight.queries.stored.sums import total
from loopsight.stores import Store
from loopsight.stores.measures import read_figures
from loopsight.stores.records import Selection
from loopsight.stores.rows import IN_A_SESSION, read_summary, select, tallied_part

MAX_LIMIT = 10_000

_SCANNED_AT_ONCE = 500


def checked_limit(limit: int) -> int:
    if not 1 <= limit <= MAX_LIMIT:
        raise InputError(f"a limit is from 1 to {MAX_LIMIT:,}, not {limit}")
    return limit


def totals(store: Store, where: RunFilter) -> Totals:
    return Totals(**read_figures(total(store, where), Totals))


def sessions(store: Store, where: RunFilter, limit: int) -> list[Session]:
    checked_limit(limit)
    latest: dict[str, RunSummary] = {}
    for run in _newest_first(store, select(where, IN_A_SESSION)):
        latest.setdefault(run.session_id or "", run)
        if len(latest) == limit or where.session_id:
            break
    bounds = asdict(tallied_part(where))
    return [
        _session(store, RunFilter(**bounds, session_id=id_), run) for id_, run in latest.items()
    ]


def _newest_first(store: Store, selection: Selection) -> Iterator[RunSummary]:
    after = None
    while listed := store.runs.page(selection, limit=_SCANNED_AT_ONCE, after=after):
        yield from map(read_summary, listed)
        after = listed[-1].cursor


def _session(store: Store, where: RunFilter, found_by: RunSummary) -> Session:
    ends = (store.runs.page(select(where), limit=1, descending=down) for down in (False, True))
    first, last = (read_summary(end[0]) if end else found_by for end in ends)
    return Session(
        **read_figures(total(store, where), Totals),
        session_id=where.session_id or "",
        agent=first.agent,
        user=first.user or last.user,
        question=first.question,
        first_seen=first.started_at,
        last_seen=last.started_at,
    )
