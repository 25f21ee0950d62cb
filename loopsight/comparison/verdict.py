"""The verdict on two samples of runs, and the words for it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from loopsight.comparison.statistics import (
    SIGNIFICANCE,
    Estimates,
    means,
    more_runs_needed,
    permutation_test,
    rates,
)
from loopsight.formatting import count, share
from loopsight.queries.results import (
    CauseChange,
    CauseTrend,
    Change,
    Comparison,
    Measure,
    Totals,
    Verdict,
)

_VETO = 0.2
"""A rise in failures needs far less proof than a fall in waste to be believed."""


@dataclass(slots=True, kw_only=True)
class Sample:
    """One side's finished runs. An unpriced or untimed run has no value for money or time."""

    totals: Totals = field(default_factory=Totals)
    wasted_iterations: list[float] = field(default_factory=list)
    failures: list[float] = field(default_factory=list)
    tokens: list[float] = field(default_factory=list)
    wasted_cost_usd: list[float] = field(default_factory=list)
    cost_usd: list[float] = field(default_factory=list)
    ms: list[float] = field(default_factory=list)


class _Judgement(NamedTuple):
    verdict: Verdict
    explanation: str
    p_value: float | None = None
    more_runs_needed: int | None = None


def compare_samples(before: Sample, after: Sample, causes: list[CauseChange]) -> Comparison:
    judgement = _judge(before, after)
    return Comparison(
        before=before.totals,
        after=after.totals,
        **judgement._asdict(),
        changes=[
            _change("wasted_iterations", means(before.wasted_iterations, after.wasted_iterations)),
            _change("wasted_cost_usd", means(before.wasted_cost_usd, after.wasted_cost_usd)),
            _change("cost_usd", means(before.cost_usd, after.cost_usd)),
            _change("tokens", means(before.tokens, after.tokens)),
            _change("ms", means(before.ms, after.ms)),
            _change("failures", rates(before.failures, after.failures)),
        ],
        causes=causes,
    )


def cause_change(hit_before: int, before: int, hit_after: int, after: int) -> CauseTrend:
    """From the runs that had the cause, and all runs, on each side."""
    if not hit_before:
        return "new"
    if not hit_after:
        # Its absence says nothing until there are enough runs to expect it once.
        return "fixed" if hit_before * after >= before else "unchanged"
    tails = permutation_test(_ones(hit_before, before), _ones(hit_after, after))
    if tails.p_value >= SIGNIFICANCE:
        return "unchanged"
    return "rarer" if tails.low < tails.high else "commoner"


def _ones(ones: int, length: int) -> list[float]:
    return [1.0] * ones + [0.0] * (length - ones)


def _change(measure: Measure, estimates: Estimates) -> Change:
    before, after, difference = estimates
    return Change(measure=measure, before=before, after=after, difference=difference)


def _judge(before: Sample, after: Sample) -> _Judgement:
    old, new = before.wasted_iterations, after.wasted_iterations
    if not (old and new):
        side = "after" if old else "before"
        needed = more_runs_needed(old, new)
        return _Judgement("inconclusive", f"No run {side} has finished yet.", None, needed)

    tails = permutation_test(old, new)
    movement = _movement(sum(old) / len(old), sum(new) / len(new))
    if tails.p_value >= SIGNIFICANCE:
        needed = more_runs_needed(old, new)
        advice = f" Roughly {count(needed, 'more run')} would be needed to tell." if needed else ""
        doubt = ", which could be chance" if sum(old) * len(new) != sum(new) * len(old) else ""
        return _Judgement("inconclusive", f"{movement}{doubt}.{advice}", tails.p_value, needed)
    if tails.high < tails.low:
        return _Judgement("regressed", f"{movement}.", tails.p_value)

    failed = [share(sum(side.failures), len(side.failures)) for side in (before, after)]
    rise = f"failed runs rose from {failed[0]} to {failed[1]}"
    if sum(after.failures) * len(old) <= sum(before.failures) * len(new):
        return _Judgement("improved", f"{movement}.", tails.p_value)
    if permutation_test(before.failures, after.failures).high > _VETO:
        return _Judgement("improved", f"{movement}; {rise}, well within chance.", tails.p_value)
    explanation = f"{movement}, but {rise}, and a run that fails early wastes nothing."
    return _Judgement("inconclusive", explanation, tails.p_value)


def _movement(old: float, new: float) -> str:
    subject = "Wasted iterations per run"
    if old == new:
        return f"{subject} stayed at {_mean(old)}"
    amount = f" by {share(abs(new - old), old)}," if old else ""
    return f"{subject} {'fell' if new < old else 'rose'}{amount} from {_mean(old)} to {_mean(new)}"


def _mean(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:,.0f}"
