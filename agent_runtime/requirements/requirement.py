"""What a requirement is: something that looks at the run so far and returns rules."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Self

from agent_runtime.agents.state import AgentState
from agent_runtime.events.run import RunContext
from agent_runtime.messages import ToolCall
from agent_runtime.tools.tool import Tool

ToolReference = str | Tool | type[Tool]
ToolReferences = ToolReference | Sequence[ToolReference] | None


@dataclass(frozen=True)
class Rule:
    """What one requirement says about the tool named `target`, for the next step."""

    target: str
    allowed: bool = True
    hidden: bool = False
    forced: bool = False
    prevent_stop: bool = False
    reason: str | None = None


Rules = Sequence[Rule] | Awaitable[Sequence[Rule]]


class Requirement(ABC):
    """Subclass it and write `run`. Each run of an agent works on its own shallow copy."""

    name: str = ""
    priority: int = 10
    enabled: bool = True

    def init(self, tools: Sequence[Tool], ctx: RunContext) -> Awaitable[None] | None:
        """Called once as a run starts. Sync or async."""
        return None

    @abstractmethod
    def run(self, state: AgentState) -> Rules:
        """The rules for the next step. Sync or async."""

    def clone(self) -> Self:
        """A copy for a clone of the agent, which may serve another user."""
        return copy.copy(self)

    def __str__(self) -> str:
        return self.name or type(self).__name__

    async def _refusal(self, tool: Tool, call: ToolCall) -> str | None:
        """Why this call must not run although the rules allow its tool."""
        return None

    def _depends_on(self, running: Sequence[str], tool: str, state: AgentState) -> bool:
        """Whether the outcome of the `running` calls could change what it says about `tool`."""
        return True


class FunctionRequirement(Requirement):
    def __init__(
        self,
        function: Callable[[AgentState, RunContext], Rules],
        name: str | None,
        targets: ToolReferences,
        priority: int,
    ) -> None:
        self.name = name or function.__name__
        self.priority = priority
        self._function = function
        self._targets = listed(targets)

    def init(self, tools: Sequence[Tool], ctx: RunContext) -> None:
        resolve(self._targets, tools, self)
        self._ctx = ctx

    def run(self, state: AgentState) -> Rules:
        return self._function(state, self._ctx)


def requirement(
    name: str | None = None, targets: ToolReferences = None, *, priority: int = 10
) -> Callable[[Callable[[AgentState, RunContext], Rules]], Requirement]:
    """Make a requirement of a `(state, context)` function. The agent must have the `targets`."""
    if callable(name):
        raise ValueError("Write @requirement() with its brackets.")
    return lambda function: FunctionRequirement(function, name, targets, priority)


def listed(references: ToolReferences) -> list[ToolReference]:
    if references is None:
        return []
    return [references] if isinstance(references, str | Tool | type) else list(references)


def label(reference: ToolReference) -> str:
    if isinstance(reference, type):
        return getattr(reference, "name", reference.__name__)
    return reference if isinstance(reference, str) else reference.name


def resolve(
    references: Sequence[ToolReference], tools: Sequence[Tool], owner: Requirement
) -> frozenset[str]:
    """The names of the tools that `references` stand for. Each must stand for at least one."""
    names: set[str] = set()
    for reference in references:
        if isinstance(reference, type):
            found = {tool.name for tool in tools if isinstance(tool, reference)}
        else:
            found = {tool.name for tool in tools if tool.name == label(reference)}
        if not found:
            raise ValueError(
                f"{owner} names '{label(reference)}', but the agent's tools are "
                f"{', '.join(tool.name for tool in tools)}."
            )
        names |= found
    return frozenset(names)
