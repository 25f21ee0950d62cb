"""Walk a list of runs of any length."""

from collections.abc import Iterator

from loopsight.model import RunSummary
from loopsight.queries.interface import Queries
from loopsight.queries.results import RunFilter


def every_run(queries: Queries, where: RunFilter) -> Iterator[RunSummary]:
    """Oldest first, each with its findings."""
    cursor = None
    while True:
        page = queries.runs(where, descending=False, limit=200, cursor=cursor, findings=True)
        yield from page.runs
        if not (cursor := page.next_cursor):
            return
