"""An agent's ledger as entries that add up to its cost, each with the part that was avoidable.

Savings overlap: with the cache mended, a long result costs a tenth as much. So the avoidable part
is never their sum. It is the cost, less the cost of the same prompts with every finding mended.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from loopsight.analysis.ledger.agent_ledger import AgentLedger
from loopsight.analysis.ledger.charges import PromptRates, charges
from loopsight.analysis.ledger.layout import Prompt
from loopsight.model import CostSource, Finding, Iteration, LedgerEntry, Run
from loopsight.model.savings import CacheReason, cache_reason_of

_Key = tuple[CostSource, str | None]
_Part = tuple[_Key, float, float, float, float]
"""With its tokens, its cost, its cost with no cache, and its cost once mended."""
_DOLLARS = ("cost_usd", "uncached_cost_usd", "avoidable_usd")


class _Mending:
    """The same work without the flaws that were found, less those marked as not waste."""

    def __init__(self, ledger: AgentLedger, findings: list[Finding]) -> None:
        findings = [finding for finding in findings if not finding.dismissed]
        self._ledger = ledger
        self._misses = {miss.prompt: miss for miss in ledger.misses}
        self._reasons: set[CacheReason] = set(filter(None, map(cache_reason_of, findings)))
        self._wasted = {s.index: share for s in ledger.iterations if (share := _wasted_share(s))}
        self.removed: dict[int, float] = defaultdict(float)
        """By piece, the share of it that would be gone."""
        long_tools = {finding.tool for finding in findings if finding.kind == "oversized_result"}
        for piece, excess in ledger.oversized():
            if piece.name in long_tools:
                self.removed[piece.index] = excess
        for iteration in ledger.iterations if self._wasted else ():
            for call in iteration.tool_calls:
                for piece, share in ledger.exchange(call) if call.wasted else ():
                    self.removed[piece.index] = min(self.removed[piece.index] + share, 1.0)

    @property
    def changes_rates(self) -> bool:
        return bool(self._reasons or self._wasted)

    def needed_share(self, iteration: Iteration) -> float:
        return 1 - self._wasted.get(iteration.index, 0.0)

    def prompt_rates(self, prompt: Prompt) -> PromptRates | None:
        miss = self._misses.get(prompt)
        if not (
            charged_at := miss.prompt_rates(self._reasons)
            if miss
            else self._ledger.prompt_rates(prompt)
        ):
            return None
        needed = self.needed_share(prompt.iteration)
        return PromptRates(
            charged_at.fresh_rate * needed,
            charged_at.cached_tokens,
            charged_at.cached_rate * needed,
        )


def entries_of(agent: str, ledger: AgentLedger, findings: list[Finding]) -> Iterator[LedgerEntry]:
    mending = _Mending(ledger, findings)
    # One model's calls may be priced in part, where only some state their cost.
    groups: dict[tuple[str, bool], list[Iteration]] = defaultdict(list)
    for iteration in ledger.iterations:
        groups[iteration.model or "unknown", iteration.cost_usd is not None].append(iteration)
    for (model, is_priced), iterations in groups.items():
        sums: dict[_Key, list[float]] = defaultdict(lambda: [0.0] * 4)
        own = None if len(groups) == 1 else {iteration.index for iteration in iterations}
        parts = chain(_input(ledger, mending, own), _rest(ledger, mending, iterations))
        for key, tokens, cost, uncached, mended in parts:
            total = sums[key]
            total[0] += tokens
            total[1] += cost
            total[2] += uncached
            total[3] += mended
        rest = 0.0  # what rounding takes from one entry goes to the next, so that they add up
        for (source, name), (tokens, cost, uncached, mended) in sums.items():
            whole_tokens = max(round(tokens + rest), 0) if tokens else 0
            rest += tokens - whole_tokens
            if whole_tokens or cost:
                entry = LedgerEntry(agent=agent, model=model, source=source, name=name)
                entry.tokens = whole_tokens
                if is_priced:
                    entry.cost_usd, entry.uncached_cost_usd = cost, uncached
                    entry.avoidable_usd = min(max(cost - mended, 0.0), cost)
                yield entry


def embedding_entries(run: Run) -> Iterator[LedgerEntry]:
    for embedding in run.embeddings:
        model, cost = embedding.model or "unknown", embedding.cost_usd
        yield LedgerEntry(
            agent=run.invocations[embedding.invocation].agent,
            model=model,
            source="other",
            name=model,
            tokens=embedding.tokens,
            cost_usd=cost,
            uncached_cost_usd=cost,
            avoidable_usd=None if cost is None else 0.0,
        )


def merged(entries: Iterable[LedgerEntry]) -> list[LedgerEntry]:
    """One entry for each thing, however often an agent was invoked."""
    found: dict[tuple[object, ...], LedgerEntry] = {}
    for entry in entries:
        key = entry.agent, entry.model, entry.source, entry.name, entry.cost_usd is None
        if (total := found.setdefault(key, entry)) is not entry:
            total.tokens += entry.tokens
            for amount in _DOLLARS if entry.cost_usd is not None else ():
                setattr(total, amount, getattr(total, amount) + getattr(entry, amount))
    return list(found.values())


def _input(ledger: AgentLedger, mending: _Mending, own: set[int] | None) -> Iterator[_Part]:
    """Each piece, over the iterations that are `own`."""

    def over_own(rates_of: Callable[[Prompt], PromptRates | None]) -> list[float]:
        return charges(
            ledger.layout,
            lambda p: rates_of(p) if own is None or p.iteration.index in own else None,
        )

    def without_cache(prompt: Prompt) -> PromptRates | None:
        rates = ledger.rates[prompt.iteration.index]
        return PromptRates(rates.input) if rates else None

    tokens = ledger.tokens if own is None else over_own(lambda _: PromptRates(1.0))
    costs = ledger.costs if own is None else over_own(ledger.prompt_rates)
    mended = over_own(mending.prompt_rates) if mending.changes_rates else costs
    columns = zip(ledger.layout.pieces, tokens, costs, over_own(without_cache), mended, strict=True)
    for piece, count, cost, uncached, once_mended in columns:
        kept = 1 - mending.removed.get(piece.index, 0.0)
        yield (piece.source, piece.name), count, cost, uncached, once_mended * kept


def _rest(
    ledger: AgentLedger, mending: _Mending, iterations: Iterable[Iteration]
) -> Iterator[_Part]:
    """What the calls paid for besides their input."""
    for iteration in iterations:
        rates, needed = ledger.rates[iteration.index], mending.needed_share(iteration)
        rate = rates.output if rates else 0.0
        reasoning = min(iteration.reasoning_tokens, iteration.output_tokens)
        answer = iteration.output_tokens - reasoning
        parts: list[tuple[_Key, int, float]] = [(("output", None), answer, answer * rate)]
        if reasoning:
            parts.append((("output", "reasoning"), reasoning, reasoning * rate))
        if iteration.fees_usd:
            parts.append((_fee_key(iteration), 0, iteration.fees_usd))
        for key, tokens, cost in parts:
            yield key, tokens, cost, cost, cost * needed


def _fee_key(iteration: Iteration) -> _Key:
    if iteration.web_searches or iteration.file_searches:
        return "other", "web_search" if iteration.web_searches else "file_search"
    # A stated cost with no tokens says nothing of what it was for.
    return ("other", iteration.model) if iteration.input_tokens else ("unseen", None)


def _wasted_share(iteration: Iteration) -> float:
    if iteration.wasted or not iteration.tool_calls:
        return float(iteration.wasted)
    return sum([call.wasted for call in iteration.tool_calls]) / len(iteration.tool_calls)
