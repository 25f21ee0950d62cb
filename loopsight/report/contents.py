"""What a report holds."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta

from loopsight.errors import InputError, NotFoundError
from loopsight.model import (
    Bill,
    Breakdown,
    Cause,
    Comparison,
    Run,
    RunFilter,
    RunSummary,
    Scope,
    Version,
)
from loopsight.queries.coverage import Coverage, coverage
from loopsight.queries.interface import Queries
from loopsight.queries.stored.visits import sharing_visits

_MOST_CAUSES = 12
_COSTLIEST_RUNS = 5
_MOST_ROWS = 10_000
_BY_THE_HOUR = timedelta(days=3)


@dataclass(frozen=True, slots=True, kw_only=True)
class VersionChange:
    agent: str
    before: str
    after: str
    comparison: Comparison


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    scope: Scope
    coverage: Coverage
    first_seen: datetime | None
    last_seen: datetime | None
    bill: Bill
    """Its groups are the agents."""
    over_time: Breakdown
    causes: list[Cause]
    more_causes: bool
    change: VersionChange | None
    costliest: list[RunSummary]
    costliest_in_full: Run | None
    has_content: bool = True


@sharing_visits()
def gather(queries: Queries, scope: Scope) -> Report:
    where = RunFilter(**asdict(scope))
    causes = queries.causes(scope, limit=_MOST_CAUSES + 1)
    causes = [cause for cause in causes if cause.triage != "not_waste"]
    covered = coverage(queries, scope)
    is_priced = covered.analysed.cost_usd is not None
    costliest = queries.runs(
        where, order="cost_usd" if is_priced else "model_calls", limit=_COSTLIEST_RUNS
    ).runs
    versions = queries.versions(scope)
    first = min((each.first_seen for each in versions if each.first_seen), default=None)
    last = max((each.last_seen for each in versions if each.last_seen), default=None)
    unit = "hour" if first and last and last - first <= _BY_THE_HOUR else "day"
    return Report(
        scope=scope,
        coverage=covered,
        first_seen=first,
        last_seen=last,
        bill=queries.bill(where, "agent"),
        over_time=queries.breakdown(where, [unit, "source"], limit=_MOST_ROWS),
        causes=causes[:_MOST_CAUSES],
        more_causes=len(causes) > _MOST_CAUSES,
        change=_latest_change(queries, scope, versions),
        costliest=costliest,
        costliest_in_full=queries.run(costliest[0].id) if costliest else None,
    )


def _latest_change(queries: Queries, scope: Scope, versions: list[Version]) -> VersionChange | None:
    """The last two versions of the agent that spent most."""
    spent: dict[str, float] = defaultdict(float)
    for each in versions:
        spent[each.agent] += each.cost_usd or 0
    agent = max(spent, key=spent.__getitem__, default="")
    own = [each.version for each in versions if each.agent == agent]
    if len(own) < 2:
        return None
    with suppress(InputError, NotFoundError):  # as when they ran in different services
        comparison = queries.compare(*(replace(scope, agent=agent, version=v) for v in own[-2:]))
        if comparison.spend:
            return VersionChange(agent=agent, before=own[-2], after=own[-1], comparison=comparison)
    return None
