"""The data of an agent's own events."""

from dataclasses import dataclass
from typing import Literal

from agent_runtime.agents.state import AgentState
from agent_runtime.errors import AgentError, FrameworkError, ToolSkippedError
from agent_runtime.messages import AssistantMessage, ToolCall
from agent_runtime.models.chat_model import ChatRequest
from agent_runtime.requirements.decision import Decision
from agent_runtime.tools.tool import Tool

RejectionReason = Literal["unparsable", "forbidden_tool", "early_stop", "cycle"]
UpdateKey = Literal["thought", "tool_name", "tool_input", "tool_output", "final_answer"]


class RejectedReplyError(AgentError):
    """Why a reply was thrown away. The model reads the message."""

    def __init__(self, reason: RejectionReason, message: str, tool: str | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.tool = tool


@dataclass(frozen=True)
class IterationEvent:
    """`start` and `success`: an iteration begins, or has run its calls."""

    state: AgentState
    decision: Decision


@dataclass(frozen=True)
class ErrorEvent:
    """`error`: a request or a call failed, a reply was rejected, or the run is ending."""

    error: Exception


@dataclass(frozen=True)
class RetryEvent:
    """`retry`: the next request follows a failure, after `delay` seconds."""

    attempt: int
    error: FrameworkError
    delay: float = 0.0


@dataclass(frozen=True)
class RequestEvent:
    """`request`: the model is about to be asked."""

    request: ChatRequest
    iteration: int
    tools: tuple[Tool, ...]
    """All of the agent's tools, on offer or not."""
    decision: Decision | None
    """Only on the first request of an iteration."""
    retry: RetryEvent | None
    compacted: bool
    """Whether the memory gave up messages since the last request."""


@dataclass(frozen=True)
class ReplyEvent:
    """`reply`: the model's reply was read, and accepted unless there is a `rejection`."""

    message: AssistantMessage
    rejection: RejectedReplyError | None


@dataclass(frozen=True)
class SkipEvent:
    """`skip`: a call in an accepted reply was not run."""

    call: ToolCall
    error: ToolSkippedError


@dataclass(frozen=True)
class UpdateEvent:
    """`update`: one part of the agent's work is known."""

    key: UpdateKey
    value: str


@dataclass(frozen=True)
class FinalAnswerEvent:
    """`final_answer`: the answer grew by `delta`. After a `retry`, it starts again."""

    delta: str
    text: str
