"""Gather the two sides of a comparison. Each may be in a store of its own, as two files are."""

from dataclasses import replace

from loopsight.comparison.causes import cause_trend
from loopsight.comparison.sample import Sample, Trial
from loopsight.comparison.verdict import compare_samples
from loopsight.config import Outcome
from loopsight.errors import NotFoundError
from loopsight.model import Cause, CauseChange, Comparison, Scope, Totals
from loopsight.model.cause_totals import rank_causes
from loopsight.queries.stored import unused_tools
from loopsight.queries.stored.reports import versions
from loopsight.queries.stored.services import Pairing, pair_services
from loopsight.queries.stored.side import Side
from loopsight.queries.stored.spend import spend_change
from loopsight.queries.stored.sums import total
from loopsight.stores.measures import read_figures
from loopsight.stores.terms import bounded_name

MOST_RUNS = 2_000
"""A side with more is judged by a random sample of so many."""
_CAUSES_A_SIDE = 50


def compare(before: Side, after: Side, score: str | None, configured: Outcome) -> Comparison:
    _check_version(before)
    _check_version(after)
    pair = Pairing(before.where, after.where)
    if before.store is after.store:
        pair = pair_services(before.store, before.where, after.where)
    before, after = replace(before, where=pair.before), replace(after, where=pair.after)
    causes = _causes(before, after)  # first, as the totals can then share its visits
    old, new = _sample(before), _sample(after)
    changes = _cause_changes(causes, before, after, old, new)
    comparison = compare_samples(old, new, changes, score, configured)
    if pair.is_like_with_like:
        comparison.spend = spend_change(before, after, comparison)
    if pair.service:
        comparison.service = pair.service
        comparison.notes.append(
            f"Only the service `{pair.service}` is compared, as no other ran on both sides."
        )
    return comparison if pair.is_like_with_like else _without_claims(comparison)


def _without_claims(comparison: Comparison) -> Comparison:
    """Each side's own figures still hold, but not what their difference would mean."""
    for change in comparison.all_changes():
        change.difference = None
    return replace(
        comparison,
        verdict="inconclusive",
        reason="different_services",
        explanation="The runs before and after are of different services.",
        p_value=None,
        more_runs_needed=None,
        pairs=None,
        causes=[
            replace(cause, change="unchanged", doubt="different_services")
            for cause in comparison.causes
        ],
    )


def _check_version(side: Side) -> None:
    agent, version = side.where.agent, side.where.version
    if version is None:
        return
    known = list(dict.fromkeys(v.version for v in versions(side.store, Scope(agent=agent))))
    if bounded_name(version) not in known:
        whose = "" if agent is None else f" of agent {agent!r}"
        others = f": the latest are {', '.join(map(repr, known[-5:]))}" if known else ""
        raise NotFoundError(f"no run{whose} has version {version!r}{others}")


def _sample(side: Side) -> Sample:
    """A run still under way has not had its chance to waste. One that broke off has failed."""
    amounts = total(side.store, side.where)
    whole = Totals(**read_figures(amounts, Totals))
    trials = [Trial.of(run) for run in side.runs(MOST_RUNS, amounts) if run.status != "running"]
    scale = max(whole.runs / MOST_RUNS, 1)
    return Sample(totals=whole, trials=trials, finished=round(len(trials) * scale))


def _causes(before: Side, after: Side) -> list[Cause]:
    causes: dict[str, Cause] = {}
    for side in (before, after):
        for cause in side.causes.ranked(side.where, _CAUSES_A_SIDE):
            if cause.triage != "not_waste":
                causes.setdefault(cause.id, cause)
    return rank_causes(causes.values())


def _cause_changes(
    causes: list[Cause], before: Side, after: Side, old: Sample, new: Sample
) -> list[CauseChange]:
    runs_before, runs_after = (side.runs_with(causes) for side in (before, after))
    changes = []
    for cause in causes:
        was, now = runs_before[cause.id], runs_after[cause.id]
        if was or now:
            change, doubt = cause_trend(old, was, new, now)
            has_few_runs = min(old.totals.runs, new.totals.runs) < unused_tools.FEWEST_RUNS
            if unused_tools.KIND in cause.kinds and has_few_runs:
                change, doubt = "unchanged", "too_few_runs"
            changes.append(
                CauseChange(
                    cause=cause, change=change, doubt=doubt, runs_before=was, runs_after=now
                )
            )
    return changes
