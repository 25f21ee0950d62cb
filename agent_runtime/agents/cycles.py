"""Noticing that a model asks for the same call again and again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from agent_runtime.messages import ToolCall
from agent_runtime.tools.final_answer import FINAL_ANSWER


@dataclass(frozen=True)
class ToolCallCheckerConfig:
    """By default A, A and A, B, A are cycles, and A, B, C, A is not."""

    max_strike_length: int = 1
    """How often a call may occur in close succession."""
    max_total_occurrences: int = 5
    """How often it may occur among the last `window_size` calls."""
    window_size: int = 10

    def __post_init__(self) -> None:
        if min(self.max_strike_length, self.max_total_occurrences, self.window_size) < 1:
            raise ValueError(f"Each limit must be at least 1: {self}")


class CycleDetector:
    def __init__(self, config: ToolCallCheckerConfig | None) -> None:
        self._config = config
        self._recent: list[tuple[str, str]] = []
        self._caught: set[tuple[str, str]] = set()

    def find(self, calls: Sequence[ToolCall]) -> ToolCall | None:
        """The first of `calls` that would close a cycle.

        Finding one starts the count afresh, but that very call is found until `forgive`.
        """
        if not (config := self._config):
            return None
        recent = list(self._recent)
        # A call that one reply makes twice has not run yet. `is_surplus` deals with its twin.
        for call in {c.fingerprint: c for c in calls if c.name != FINAL_ANSWER}.values():
            strike = recent[-config.max_strike_length - 1 :].count(call.fingerprint)
            recent.append(call.fingerprint)
            total = recent[-config.window_size :].count(call.fingerprint)
            too_often = strike >= config.max_strike_length or total > config.max_total_occurrences
            if too_often or call.fingerprint in self._caught:
                self._recent.clear()
                self._caught.add(call.fingerprint)
                return call
        return None

    def is_surplus(self, call: ToolCall, earlier: Iterable[ToolCall]) -> bool:
        """Whether the same reply has asked for this very call often enough already."""
        copies = sum(each.fingerprint == call.fingerprint for each in earlier)
        return self._config is not None and copies >= self._config.max_strike_length

    def forgive(self) -> None:
        self._caught.clear()

    def record(self, call: ToolCall) -> None:
        if config := self._config:
            self._recent.append(call.fingerprint)
            del self._recent[: -max(config.window_size, config.max_strike_length + 1)]
