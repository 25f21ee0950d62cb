"""What a detector is given, and what it gives back."""

from bisect import bisect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, wraps
from math import inf
from typing import Any, TypeVar

from loopsight.analysis.coding_agents import CodingAgent
from loopsight.analysis.failures.refusals import Refusal
from loopsight.analysis.ledger.agent_ledger import AgentLedger
from loopsight.analysis.prices import Rates
from loopsight.analysis.roles.calls import effect_of, starts_a_job
from loopsight.analysis.roles.effect import Effect, file_name
from loopsight.model import Evidence, Invocation, Iteration, ToolCall, ToolDefinition


@dataclass(slots=True, kw_only=True)
class Flag:
    """A detector's verdict on one tool call, or on a whole iteration."""

    kind: str
    message: str
    call: ToolCall | None = None
    iteration: Iteration | None = None
    counted: bool = True
    """Counted flags are priced as waste. The others are hints."""
    problem: str | None = None
    """Flags with the same agent, tool and problem are one cause. By default a failed call's
    problem is its error, and any other's is the flag's kind."""
    title: str | None = None
    fix: str | None = None
    tool: str | None = None
    """The tool that a flag on an iteration is about."""
    repeats: ToolCall | None = None
    tokens: int = 0
    """With `cost_usd` and `duration_ms`, what a hint puts at stake."""
    cost_usd: float | None = None
    duration_ms: float = 0.0
    is_doubt: bool = False
    """Whether this hint is about a call that may be waste. It is then priced as if it were, and
    is dropped if an earlier rule has counted or doubted that call."""
    evidence: Evidence | None = None
    """What only the rule can show. The call's input and outcome are added to it."""


class AgentContext:
    """One invocation of one agent: all that it has seen, and nothing that it has not."""

    def __init__(
        self,
        invocation: Invocation,
        iterations: list[Iteration],
        calls: list[ToolCall],
        refusals: dict[int, Refusal],
        ledger: AgentLedger,
        writes: list[ToolCall],
        earlier_calls: list[tuple[ToolCall, int]],
        coding_agent: CodingAgent | None,
    ) -> None:
        self.invocation = invocation
        self.agent: str = invocation.agent
        self.tools: dict[str, ToolDefinition] = invocation.tools
        self.iterations = iterations
        self.calls = calls
        self.refusals = refusals
        """By index, the calls that their tool refused."""
        self.earlier_calls = [call for call, _ in earlier_calls]
        """Calls in the history that the agent was handed, if it goes on to repeat any."""
        self._earlier_turns = {call.index: turn for call, turn in earlier_calls}
        self.ledger = ledger
        self.coding_agent = coding_agent
        """Set if this is a coding agent, whose user can change only its instructions."""
        self._writes = writes
        self._effects: dict[int, Effect | None] = {}
        self._texts_written: dict[str, list[tuple[int, str]]] = {}
        self._worked_out: dict[object, list[Any]] = {}
        self._by_index = {iteration.index: iteration for iteration in iterations}

    def iteration_of(self, call: ToolCall) -> Iteration | None:
        """The model call that asked for this tool call."""
        return None if call.iteration is None else self._by_index.get(call.iteration)

    def is_own(self, call: ToolCall) -> bool:
        """False for one of `earlier_calls`."""
        return call.index not in self._earlier_turns

    def calls_between(self, earlier: ToolCall, later: ToolCall) -> list[ToolCall]:
        """The agent's own, and the writes of other agents."""
        start, end = (bisect(self.calls, c.index, key=lambda c: c.index) for c in (earlier, later))
        own = [call for call in self.calls[start:end] if call is not later]
        return own + self._writes_by_others(earlier, later)

    def effect_of(self, call: ToolCall) -> Effect | None:
        """What a shell, file or HTTP call reads, writes and runs. None for any other tool."""
        if call.index not in self._effects:
            self._effects[call.index] = effect_of(call)
        return self._effects[call.index]

    def _written_to(self, name: str) -> list[tuple[int, str]]:
        """All that the agent put in a file since it first wrote it, each with the call's index."""
        if name not in self._texts_written:
            texts = self._texts_written[name] = []
            for call in self.calls:
                effect = self.effect_of(call) if name in (call.arguments or "") else None
                for write in effect.writes if effect else ():
                    if file_name(write.path) == name and (texts or write.text is not None):
                        # The input of an edit holds whatever it adds.
                        texts.append((call.index, write.text or call.arguments or ""))
        return self._texts_written[name]

    def turn_of(self, call: ToolCall) -> int:
        """Rises each time the user speaks."""
        iteration = self.iteration_of(call)
        return iteration.turn if iteration else self._earlier_turns.get(call.index, 0)

    def rates_of(self, iteration: Iteration) -> Rates | None:
        return self.ledger.rates[iteration.index]

    def carrying_cost(self, iteration: Iteration, tokens: int) -> tuple[int, float | None]:
        """The tokens and dollars that later prompts spend on text that this iteration added."""
        prompts, usd_per_token = self._later_prompts[iteration.index]
        return tokens * prompts, tokens * usd_per_token if self.rates_of(iteration) else None

    def _writes_by_others(self, earlier: ToolCall, later: ToolCall) -> list[ToolCall]:
        """An agent has not seen what others found, but what they wrote changes its world too."""
        start, end = (
            bisect(self._writes, c.index, key=lambda w: w.index) for c in (earlier, later)
        )
        return [write for write in self._writes[start:end] if write.invocation != later.invocation]

    @cached_property
    def _first_background_job(self) -> float:
        """The index of the first call that leaves a command running."""
        return next((call.index for call in self.calls if starts_a_job(call)), inf)

    @cached_property
    def _later_prompts(self) -> dict[int, tuple[int, float]]:
        later = {}
        prompts, usd_per_token = 0, 0.0
        for iteration in reversed(self.iterations):
            later[iteration.index] = prompts, usd_per_token
            if iteration.compacted:
                prompts, usd_per_token = 0, 0.0
            elif iteration.input_tokens:
                prompts += 1
                if rates := self.rates_of(iteration):
                    usd_per_token += rates.input_cost(iteration) / iteration.input_tokens
        return later


Detector = Callable[[AgentContext], Iterable[Flag]]

_Found = TypeVar("_Found")


def worked_out_once(
    find: Callable[[AgentContext], Iterable[_Found]],
) -> Callable[[AgentContext], list[_Found]]:
    """For what several rules start from."""

    @wraps(find)
    def found(context: AgentContext) -> list[_Found]:
        if find not in context._worked_out:
            context._worked_out[find] = list(find(context))
        return context._worked_out[find]

    return found
