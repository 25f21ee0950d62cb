"""What all agents have in common, local or remote."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from agent_runtime.agents.budget import Limits
from agent_runtime.agents.state import AgentOutput
from agent_runtime.events.run import Run, Runnable
from agent_runtime.events.signal import AbortSignal
from agent_runtime.memory import Memory, UnconstrainedMemory
from agent_runtime.messages import Message, UserMessage
from agent_runtime.models.chat_model import ParallelCalls

AgentInput = str | Message | Sequence[Message]


@dataclass(frozen=True)
class Task:
    """The input of an agent's run. A remote agent's has only the messages."""

    messages: Sequence[Message]
    limits: Limits | None = field(default=None, repr=False)
    parallel_tool_calls: ParallelCalls | None = field(default=None, repr=False)


class Agent(Runnable, ABC):
    """Anything that can be handed a task: by a user, a handoff, a workflow or a server."""

    def __init__(self, name: str | None, description: str | None, memory: Memory | None) -> None:
        self.name = name or type(self).__name__
        self.description = description or ""
        self.memory = UnconstrainedMemory() if memory is None else memory

    @property
    def is_named(self) -> bool:
        return self.name != type(self).__name__

    @abstractmethod
    def run(self, input: AgentInput, *, signal: AbortSignal | None = None) -> Run[AgentOutput]: ...

    async def clone(self) -> Self:
        """A copy with its own memory. It shares the model, the tools and the listeners."""
        twin = copy.copy(self)
        twin.emitter = self.emitter
        twin.memory = await self.memory.clone()
        return twin


def as_messages(input: AgentInput) -> list[Message]:
    if isinstance(input, str):
        input = [UserMessage(input)] if input.strip() else []
    messages = [input] if isinstance(input, Message) else list(input)
    if not messages or not all(isinstance(message, Message) for message in messages):
        raise ValueError(f"An agent needs a task, as text or as messages, not {input!r}.")
    return messages
