"""Reports that are summed from tallies."""

from collections import Counter, defaultdict
from functools import partial

from loopsight.model import (
    BlindSpot,
    Facets,
    Period,
    RequirementUsage,
    Scope,
    Timeline,
    Totals,
    Usage,
    Version,
)
from loopsight.queries.stored.sums import sums, tallies
from loopsight.stores import Store
from loopsight.stores.blind_spots import blind_spot_text
from loopsight.stores.contributions import UNKNOWN_MODEL
from loopsight.stores.measures import Amounts, read_figure, read_figures
from loopsight.stores.records import Grouping
from loopsight.stores.tallies import HOUR, MINUTE, SCOPE_FIELDS, TallyKind
from loopsight.stores.terms import SEPARATOR
from loopsight.stores.times import to_datetime, to_seconds

_DAY = 24 * HOUR
_STEPS = (
    *(1, 2, 5, 10, 15, 30),
    *(minutes * MINUTE for minutes in (1, 2, 5, 10, 15, 30)),
    *(hours * HOUR for hours in (1, 2, 3, 6, 12)),
    *(days * _DAY for days in (1, 2, 7, 30)),
)
_MAX_PERIODS = 90
_SECONDS_UP_TO = 15 * MINUTE
"""Steps under a minute are summed from runs, so they are kept to short timelines."""


def facets(store: Store) -> Facets:
    found = sums(store, Scope(), Grouping(SCOPE_FIELDS))
    keys = sorted(found, key=lambda key: (found[key].earliest, key[1] or ""))

    def values(field: str) -> list[str]:
        position = SCOPE_FIELDS.index(field)
        return list(dict.fromkeys(str(key[position]) for key in keys if key[position]))

    agents, models = (store.runs.tallies(kind, Scope(), by=["name"]) for kind in ("agent", "model"))
    return Facets(
        agents=sorted(tally.name for tally in agents if tally.name),
        versions=values("version"),
        services=sorted(values("service")),
        environments=sorted(values("environment")),
        models=sorted({tally.name for tally in models} - {UNKNOWN_MODEL}),
    )


def timeline(store: Store, scope: Scope) -> Timeline:
    step = _fitting_step(store, scope)
    found = sums(store, scope, Grouping(["time"], step))
    by_start = {int(start or 0): tally.amounts for (start,), tally in found.items()}
    starts = sorted(by_start)
    # Empty periods are filled in, unless one stray clock has stretched the line over decades.
    if starts and starts[-1] - starts[0] <= 2 * _MAX_PERIODS * step:
        starts = list(range(starts[0], starts[-1] + 1, step))
    periods = [
        Period(start=to_datetime(start), **read_figures(by_start.get(start, {}), Totals))
        for start in starts
    ]
    return Timeline(step_seconds=step, periods=periods)


def _fitting_step(store: Store, scope: Scope) -> int:
    for whole in sums(store, scope, Grouping()).values():
        first = max(whole.earliest, to_seconds(scope.since)) if scope.since else whole.earliest
        last = min(whole.latest, to_seconds(scope.until)) if scope.until else whole.latest
        shortest = max((last - first) / _MAX_PERIODS, MINUTE * (last - first > _SECONDS_UP_TO))
        return next((step for step in _STEPS if step >= shortest), _STEPS[-1])
    return HOUR


def versions(store: Store, scope: Scope) -> list[Version]:
    found = sums(store, scope, Grouping(["agent", "version"]))
    listed = [
        Version(
            **read_figures(tally.amounts, Totals),
            agent=str(agent or ""),
            version=str(version or ""),
            first_seen=to_datetime(tally.earliest),
            last_seen=to_datetime(tally.latest),
        )
        for (agent, version), tally in found.items()
    ]
    return sorted(listed, key=lambda each: (each.first_seen, each.version, each.agent))


def tools(store: Store, scope: Scope) -> list[Usage]:
    wrong: dict[str, Counter[str]] = defaultdict(Counter)
    for (_, tool, field), calls in _invalid_fields(store, scope):
        wrong[tool][field] += calls
    return _usage(store, "tool", scope, wrong)


def models(store: Store, scope: Scope) -> list[Usage]:
    wrong: dict[str, Counter[str]] = defaultdict(Counter)
    for (model, tool, field), calls in _invalid_fields(store, scope):
        wrong[model][f"{tool}.{field}"] += calls
    return _usage(store, "model", scope, wrong)


def _invalid_fields(store: Store, scope: Scope) -> list[tuple[list[str], int]]:
    found = _by_name(store, "invalid_field", scope)
    return [(name.split(SEPARATOR), int(amounts["calls"])) for name, amounts in found]


def _usage(
    store: Store, kind: TallyKind, scope: Scope, wrong: dict[str, Counter[str]]
) -> list[Usage]:
    """The most wasteful first, then the most used."""
    found = _by_name(store, kind, scope)
    usage = [_use(name, amounts, wrong[name]) for name, amounts in found]
    return sorted(usage, key=lambda use: (-(use.wasted_cost_usd or 0), -use.wasted_tokens))


def _use(name: str, amounts: Amounts, invalid_fields: Counter[str]) -> Usage:
    figure, timed = partial(read_figure, amounts), amounts["timed_calls"]
    return Usage(
        name=name,
        calls=figure("calls"),
        failures=figure("failures"),
        mean_ms=figure("duration_ms") / timed if timed else None,
        tokens=figure("tokens"),
        cost_usd=figure("cost_usd"),
        wasted_calls=figure("wasted_calls"),
        wasted_tokens=figure("wasted_tokens"),
        wasted_cost_usd=figure("wasted_cost_usd"),
        invalid_fields=dict(invalid_fields.most_common()),
    )


def requirements(store: Store, scope: Scope) -> list[RequirementUsage]:
    found = []
    for name, amounts in _by_name(store, "requirement", scope):
        agent, requirement, tool, effect = name.split(SEPARATOR)
        found.append(
            RequirementUsage(
                agent=agent,
                requirement=requirement,
                tool=tool,
                effect=effect,
                triggers=int(amounts["calls"]),
                runs=int(amounts["traces"]),
            )
        )
    return found


def blind_spots(store: Store, scope: Scope) -> list[BlindSpot]:
    runs: Counter[str] = Counter()
    for tally in tallies(store, "blind_spot", scope, by=["name"]):
        runs[blind_spot_text(tally.name)] += int(tally.amounts["traces"])
    ranked = sorted(runs, key=lambda text: (-runs[text], text))
    return [BlindSpot(text=text, runs=runs[text]) for text in ranked]


def _by_name(store: Store, kind: TallyKind, scope: Scope) -> list[tuple[str, Amounts]]:
    """The most called first."""
    found = tallies(store, kind, scope, by=["name"])
    found.sort(key=lambda tally: (-tally.amounts["calls"], tally.name))
    return [(tally.name, tally.amounts) for tally in found]
