"""What a run has done so far, and what it returns."""

from dataclasses import dataclass, field

from pydantic import BaseModel

from agent_runtime.errors import ToolError
from agent_runtime.memory import Memory
from agent_runtime.messages import AssistantMessage, JsonObject
from agent_runtime.models.chat_model import Usage
from agent_runtime.tools.tool import Tool, ToolOutput

# Keys of a run's context. Runs inside it inherit them.
SESSION_ID = "session_id"
USER_ID = "user_id"
CALLER_MEMORY = "agent_memory"


@dataclass(frozen=True)
class Step:
    """One tool call that ran. It has an `output` or an `error`."""

    tool: Tool
    input: JsonObject
    output: ToolOutput | None = None
    error: ToolError | None = None


@dataclass
class AgentState:
    memory: Memory
    """The conversation as the model sees it in this run."""
    steps: list[Step] = field(default_factory=list)
    iteration: int = 0
    usage: Usage = field(default_factory=Usage)
    """Of every request inside the run, handoffs and summaries included."""
    cost: float | None = 0.0
    """In US dollars, or None once a model with no known price was used."""


@dataclass(frozen=True)
class AgentOutput:
    last_message: AssistantMessage
    state: AgentState = field(repr=False)
    output_structured: BaseModel | None = None
    """The answer as an instance of `expected_output`, if that was a Pydantic class."""

    @property
    def answer(self) -> AssistantMessage:
        return self.last_message
