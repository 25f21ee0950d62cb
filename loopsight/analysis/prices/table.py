"""Tariffs from the genai-prices table. Its own calculator would halve analysis speed."""

import re
from dataclasses import replace
from datetime import UTC, datetime, time
from functools import cache, lru_cache
from importlib.metadata import version
from typing import Any

from loopsight.analysis.prices.model_names import table_names
from loopsight.analysis.prices.rates import Tariff
from loopsight.model import Iteration

UNDATED = datetime(2026, 12, 15, 12, tzinfo=UTC)
"""A call without a time is priced as of this one. Move it when the table is upgraded."""

_COLUMNS = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
    "input_audio": "input_audio_mtok",
    "cached_audio": "cache_audio_read_mtok",
    "output_audio": "output_audio_mtok",
    "web_search": "web_searches_kcount",
    "file_search": "storage_searches_kcount",
    "request": "requests_kcount",
}
_BILLS_SEARCHES_ONCE = re.compile(r"gemini-[12]\.")

_BySize = list[tuple[int, Tariff | None]]
"""The tariff that holds above each prompt size, largest first."""


@cache
def price_table_version() -> str:
    """Changes whenever the table may give a call another price."""
    return f"{version('genai-prices')}@{UNDATED.date()}"


def find_tariff(call: Iteration) -> Tariff | None:
    model = _find_model(call.provider, call.model) if call.model else None
    if model is None:
        return None
    by_size = model.tariffs(call.started_at or UNDATED, call.service_tier)
    for start, tariff in by_size:
        if call.input_tokens > start:
            return tariff
    return None


class _ListedModel:
    def __init__(self, entry: Any) -> None:
        self._entry = entry
        self._tariffs: dict[tuple[object, ...], _BySize] = {}
        self._tiers: dict[str, list[Any]] = {}
        for variant in entry.price_variants or ():
            for tier in variant.when.values():
                self._tiers.setdefault(tier, []).append(variant)

    def tariffs(self, when: datetime, tier: str | None) -> _BySize:
        standard = self._entry.get_prices(when)
        variants = self._tiers.get(tier or "", [])
        key = (id(standard), tier, when.date()) if variants else (id(standard),)
        if key not in self._tariffs:
            prices = [standard, *(variant.prices for variant in variants)]
            columns = [column for price in prices for column in vars(price).values()]
            starts = {step.start for column in columns for step in getattr(column, "tiers", ())}
            self._tariffs[key] = [
                (start, self._tariff(when, variants, start))
                for start in [*sorted(starts, reverse=True), -1]
            ]
        return self._tariffs[key]

    def _tariff(self, when: datetime, variants: list[Any], size: int) -> Tariff | None:
        prices = self._prices(when, None, size)
        if "input" not in prices:
            return None
        if variants:
            # The table dates a tier from when it began to list it, and tiers are older than that.
            listed_on = max(when, min(_start(variant) or when for variant in variants))
            standard = self._prices(listed_on, None, size)
            for name, price in self._prices(listed_on, variants[0].when, size).items():
                then = standard.get(name)
                prices[name] = price * prices.get(name, then) / then if then else price
        once = bool(_BILLS_SEARCHES_ONCE.search(self._entry.id))
        return replace(Tariff.per_million(**prices), searches_billed_once=once)

    def _prices(self, when: datetime, context: Any, size: int) -> dict[str, float]:
        listed = vars(self._entry.get_prices(when, context))
        return {
            name: _above(size, listed[key]) * (1000 if key.endswith("kcount") else 1)
            for name, key in _COLUMNS.items()
            if listed.get(key) is not None
        }


@lru_cache(maxsize=1024)
def _find_model(provider: str | None, model: str) -> _ListedModel | None:
    from genai_prices import Usage, calc_price  # imported late: it takes a third of a second

    for provider_id, name in table_names(provider, model):
        try:
            return _ListedModel(calc_price(Usage(), name, provider_id=provider_id).model)
        except (LookupError, ValueError):
            continue
    return None


def _start(variant: Any) -> datetime | None:
    day = getattr(variant.constraint, "start_date", None)
    return datetime.combine(day, time(), UTC) if day else None


def _above(tokens: int, column: Any) -> float:
    reached = [step.price for step in getattr(column, "tiers", ()) if step.start <= tokens]
    return float(reached[-1] if reached else getattr(column, "base", column))
