"""Token counts, brought to one convention: input includes the cache, and output the reasoning."""

from dataclasses import dataclass
from typing import Any, Literal

from loopsight.model import Iteration

CacheCounted = Literal["inside", "apart", "likely_apart"]
"""Where a sender counts cache reads and writes: in its input, or beside it."""

Counts = dict[str, int]
"""As a sender states them, by field of `Usage`, and `total`."""

_LARGEST = 10**10
_DEAREST_CALL_USD = 1e6
COUNTED = (
    "input",
    "output",
    "cache_read",
    "cache_write",
    "cache_write_1h",
    "reasoning",
    "input_audio",
    "cached_audio",
    "output_audio",
    "web_searches",
    "file_searches",
)
"""The fields of `Usage` that add up over calls."""


@dataclass(slots=True)
class Usage:
    input: int
    output: int
    cache_read: int | None = None
    cache_write: int = 0
    estimated: bool = False
    cache_write_1h: int = 0
    """The part of the writes that lives for an hour."""
    reasoning: int = 0
    """A part of the output."""
    web_searches: int = 0
    service_tier: str | None = None
    cost_usd: float | None = None
    """What the trace says that the call cost."""
    file_searches: int = 0
    input_audio: int = 0
    cached_audio: int = 0
    output_audio: int = 0

    @property
    def cache(self) -> int:
        return (self.cache_read or 0) + self.cache_write

    def agrees_with(self, other: "Usage") -> bool:
        """Whether both may be of one call. Either may have missed the cache or the reasoning."""
        same_input = abs(self.input - other.input) <= max(self.cache, other.cache)
        return same_input and abs(self.output - other.output) in (
            0,
            self.reasoning,
            other.reasoning,
        )

    def fill_from(self, other: "Usage", *, is_surer: bool = False) -> None:
        """Take what another record of the same call adds. `is_surer`: it is the provider's own."""
        if other.cache > self.cache or (is_surer and other.cache == self.cache > 0):
            self.input, self.cache_write = other.input, other.cache_write
            self.cache_read = other.cache_read
        if other.output == self.output + other.reasoning:
            self.output = other.output
        for name in (*COUNTED, "service_tier", "cost_usd"):
            if not getattr(self, name) and (value := getattr(other, name)) is not None:
                setattr(self, name, value)

    def copy_to(self, iteration: Iteration) -> None:
        iteration.input_tokens, iteration.output_tokens = self.input, self.output
        iteration.cached_tokens = self.cache_read
        iteration.cache_write_tokens = self.cache_write
        iteration.cache_write_1h_tokens = min(self.cache_write_1h, self.cache_write)
        iteration.reasoning_tokens = min(self.reasoning, self.output)
        iteration.input_audio_tokens = self.input_audio
        iteration.cached_audio_tokens = self.cached_audio
        iteration.output_audio_tokens = self.output_audio
        iteration.web_searches, iteration.file_searches = self.web_searches, self.file_searches
        iteration.service_tier = self.service_tier
        iteration.tokens_estimated = self.estimated


class CountNames:
    """What one dialect calls each count. Of several names, the first that is there wins."""

    def __init__(self, prefix: str = "", **names: str) -> None:
        """Each argument is a field of `Usage`, or `total`, with its names between spaces."""
        pairs = [(prefix + name, field) for field, each in names.items() for name in each.split()]
        self._fields = {name: (rank, field) for rank, (name, field) in enumerate(pairs)}
        self._names = frozenset(self._fields)

    def read(self, values: dict[str, Any]) -> Counts:
        counts: Counts = {}
        if self._names.isdisjoint(values):
            return counts
        for name in sorted(self._names.intersection(values), key=self._fields.__getitem__):
            if (count := whole_number(values[name])) is not None:
                counts.setdefault(self._fields[name][1], count)
        return counts


def settle_usage(counts: Counts, model: str | None, cache: CacheCounted = "inside") -> Usage | None:
    """`cache` is the sender's habit. Counts that contradict it overrule it."""
    if not counts:
        return None
    usage = Usage(counts.get("input", 0), counts.get("output", 0), counts.get("cache_read"))
    for name in counts.keys() - {"total"}:
        setattr(usage, name, counts[name])
    usage.cache_write = max(usage.cache_write, usage.cache_write_1h)
    total, is_gemini = counts.get("total", 0), "gemini" in (model or "").lower()
    if not usage.input and "output" not in counts:
        usage.input = total  # all that some senders give for an embedding
    if not (usage.input or usage.output or usage.cache):
        return None
    if _leaves_out_cache(usage, 0 if is_gemini else total, cache):
        usage.input += usage.cache
    left_over = total - usage.input - usage.output
    if is_gemini and "reasoning" not in counts and left_over > 0:
        usage.reasoning = left_over
    explains_total = left_over == usage.reasoning or (is_gemini and left_over > usage.reasoning)
    if explains_total or (usage.reasoning > usage.output and (is_gemini or not total)):
        usage.output += usage.reasoning
    return usage


def counts_cache_apart(provider: str | None) -> bool:
    """Whether the provider's own input count leaves the cache out."""
    name = (provider or "").lower()
    return "anthropic" in name or "bedrock" in name


def _leaves_out_cache(usage: Usage, total: int, habit: CacheCounted) -> bool:
    cache = usage.cache
    if habit == "apart" or cache > usage.input or total == usage.input + usage.output + cache:
        return True
    # Input that only just exceeds the cache would be a coincidence if it did not hold it.
    return habit == "likely_apart" and cache < 0.8 * usage.input


def whole_number(value: Any) -> int | None:
    if value is None:
        return None
    try:
        number = value if type(value) is int else int(float(value))
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number <= _LARGEST else None


def dollars(value: Any) -> float | None:
    """A stated cost. Senders write zero for a model that they cannot price."""
    if value is None or isinstance(value, bool):
        return None
    try:
        amount = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return amount if 0 < amount < _DEAREST_CALL_USD else None
