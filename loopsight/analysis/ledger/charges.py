"""What each piece paid over all the prompts that carried it, in one pass over each stretch."""

from bisect import bisect_right
from collections.abc import Callable
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from loopsight.analysis.ledger.layout import Layout, Prompt
from loopsight.analysis.prices import Rates
from loopsight.model import Iteration


class PromptRates(NamedTuple):
    """How one prompt is charged: its first tokens at one rate, and the rest at another."""

    fresh_rate: float
    cached_tokens: float = 0
    cached_rate: float = 0.0


def rates_paid(iteration: Iteration, rates: Rates) -> PromptRates:
    """Which of the uncached tokens were written to the cache is not told, so they share a rate."""
    cached = min(iteration.cached_tokens or 0, iteration.input_tokens)
    if not (fresh := iteration.input_tokens - cached):
        return PromptRates(rates.input, cached, rates.input_cost(iteration) / cached)
    fresh_cost = rates.input_cost(iteration) - cached * rates.cache_read
    return PromptRates(fresh_cost / fresh, cached, rates.cache_read)


def charges(layout: Layout, rates_of: Callable[[Prompt], PromptRates | None]) -> list[float]:
    """By the piece's index. A prompt with no rates is left out."""
    charged = [0.0] * len(layout.pieces)
    for stretch, prompts in groupby(layout.prompts, attrgetter("stretch")):
        pieces, ends = stretch.pieces, stretch.ends
        # A rate that is noted at a position is owed by every piece up to that one.
        owed = [0.0] * len(pieces)
        for prompt in prompts:
            if not (charged_at := rates_of(prompt)):
                continue
            owed[prompt.length - 1] += charged_at.fresh_rate * prompt.scale
            if charged_at.cached_tokens:
                discount = (charged_at.fresh_rate - charged_at.cached_rate) * prompt.scale
                boundary = charged_at.cached_tokens / prompt.scale
                whole = bisect_right(ends, boundary, hi=prompt.length)
                if whole:
                    owed[whole - 1] -= discount
                if whole < prompt.length:
                    part = boundary - (ends[whole - 1] if whole else 0.0)
                    charged[pieces[whole].index] -= discount * part
        rate = 0.0
        for piece, more in zip(reversed(pieces), reversed(owed), strict=True):
            rate += more
            charged[piece.index] += rate * piece.tokens
    return [amount if amount > 0 else 0.0 for amount in charged]
