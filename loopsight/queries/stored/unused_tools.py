"""Tools that a version of an agent offers and never calls.

No single run can know that, so this cause is found from totals and not by a detector. Whether a
tool is unused is judged on all of a version's runs, and its cost is that within the scope.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from loopsight.formatting import count, listed, money
from loopsight.model import CauseTotals, Evidence, Finding, Scope
from loopsight.model.blind_spots import HIDING_WASTE
from loopsight.queries.stored.sums import sums
from loopsight.stores import Store
from loopsight.stores.measures import Amounts, read_figure
from loopsight.stores.records import Grouping
from loopsight.stores.rows import read_summary, select
from loopsight.text import digest

KIND = "unused_tools"
FEWEST_RUNS = 10

_NAMED = 20
_RUN_BY_THE_PROVIDER = ("web_search", "web_fetch", "code_execution", "file_search", "tool_search")
"""Their use is no tool call, so it cannot be seen."""
_DEFINITIONS = Grouping(
    by=["agent", "version", "part_agent", "name", "model"],
    parts={"source": "tool_definitions"},
    counts_runs=True,
)


@dataclass(slots=True)
class Unused:
    """What one agent offered in vain, in the runs of one version of the agent that led them."""

    agent: str
    lead: str
    version: str
    judged_runs: int
    runs: int = 0
    tokens: Counter[str] = field(default_factory=Counter)
    """By tool. So are the dollars."""
    cost_usd: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    cost_once_mended: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """What they would still cost with the runs' own findings mended."""

    @property
    def cause_id(self) -> str:
        return digest(self.agent, None, KIND)


def find_unused(store: Store, where: Scope) -> list[Unused]:
    offered = _offered(store, where)
    if not offered:
        return []
    ever = Scope(agent=where.agent, version=where.version)
    runs_offered = _runs_by_tool(
        offered if select(where) == select(ever) else _offered(store, ever)
    )
    runs_in_scope = _runs_by_tool(offered)
    by_version = store.runs.tallies("tool", ever, by=["agent", "version", "name"])
    called = {(tally.agent, tally.version, tally.name) for tally in by_version}
    blind = store.runs.tallies("blind_spot", ever, by=["agent", "version", "name"])
    unknowable = {(t.agent, t.version) for t in blind if t.name in HIDING_WASTE}
    unknowable -= {(lead, version) for lead, version, _ in called}

    found: dict[tuple[str, str, str], Unused] = {}
    for (lead, version, agent, tool, _), amounts in offered.items():
        key = lead, version, agent, tool
        if (
            runs_offered[key] < FEWEST_RUNS
            or (lead, version, tool) in called
            or (lead, version) in unknowable
            or tool.startswith(_RUN_BY_THE_PROVIDER)
        ):
            continue
        unused = found.setdefault(key[:3], Unused(agent, lead, version, runs_offered[key]))
        unused.runs = max(unused.runs, runs_in_scope[key])
        unused.tokens[tool] += read_figure(amounts, "tokens")
        if (cost := read_figure(amounts, "cost_usd")) is not None:
            unused.cost_usd[tool] += cost
            unused.cost_once_mended[tool] += cost - (read_figure(amounts, "avoidable_usd") or 0.0)
    return list(found.values())


def totals_of(versions: list[Unused]) -> CauseTotals:
    runs = sum(each.runs for each in versions)
    costs = [cost for each in versions for cost in each.cost_usd.values()]
    return CauseTotals(
        runs=runs,
        findings=runs,
        hint_tokens=sum(each.tokens.total() for each in versions),
        hint_cost_usd=sum(costs) if costs else None,
    )


def examples_of(store: Store, scope: Scope, versions: list[Unused]) -> list[Finding]:
    """A finding for each version, on its newest run. The newest version is first."""
    newest = []
    for each in versions:
        runs = select(replace(scope, agent=each.lead, version=each.version))
        newest += [(listed_run, each) for listed_run in store.runs.page(runs, limit=1)]
    newest.sort(key=lambda pair: pair[0].cursor, reverse=True)
    examples = []
    for listed_run, each in newest:
        run, totals = read_summary(listed_run), totals_of([each])
        finding = Finding(
            id=digest(run.id, each.cause_id),
            run_id=run.id,
            kind=KIND,
            counted=False,
            agent=each.agent,
            tool=None,
            iteration=None,
            tool_call=None,
            message=_message(each),
            cause_id=each.cause_id,
            problem=KIND,
            started_at=run.started_at,
            tokens=totals.hint_tokens // each.runs,
            cost_usd=totals.hint_cost_usd and totals.hint_cost_usd / each.runs,
            evidence=_evidence(each),
        )
        examples.append(finding)
    return examples


def _message(unused: Unused) -> str:
    def with_cost(tool: str, tokens: int) -> str:
        cost = money(unused.cost_usd[tool]) if tool in unused.cost_usd else count(tokens, "token")
        return f"`{tool}` ({cost})"

    costliest = [with_cost(*each) for each in unused.tokens.most_common(3)]
    return (
        f"In {count(unused.judged_runs, 'run')}, version `{unused.version}` never called "
        f"{len(unused.tokens):,} of its tools. The costliest: {', '.join(costliest)}."
    )


def _evidence(unused: Unused) -> Evidence:
    names = [tool for tool, _ in unused.tokens.most_common()]
    is_one = len(names) == 1
    return Evidence(
        title=f"{count(len(names), 'tool')} {'is' if is_one else 'are'} sent with every prompt "
        "and never used",
        fix=f"Remove what the agent does not need, or let it search for rare tools. Unused, "
        f"costliest first: {listed(names, _NAMED)}.",
    )


def _offered(store: Store, where: Scope) -> dict[tuple[str, ...], Amounts]:
    found = sums(store, where, _DEFINITIONS)
    return {tuple(str(value or "") for value in key): each.amounts for key, each in found.items()}


def _runs_by_tool(offered: dict[tuple[str, ...], Amounts]) -> Counter[tuple[str, ...]]:
    """A run that used two models is under both, so the larger count is the safe one."""
    runs: Counter[tuple[str, ...]] = Counter()
    for key, amounts in offered.items():
        runs[key[:4]] = max(runs[key[:4]], int(amounts["runs"]))
    return runs
