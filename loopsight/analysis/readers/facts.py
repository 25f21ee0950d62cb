"""What one span says, in words that no dialect owns."""

from dataclasses import dataclass
from typing import Any, Literal

from loopsight.analysis.readers.resource import Resource
from loopsight.analysis.readers.usage import Usage
from loopsight.model import Decision, Message, Rejection, Retry, ToolDefinition
from loopsight.otlp import Span

Kind = Literal["model", "tool", "agent", "workflow", "embedding", "other"]

_NO_RESOURCE = Resource()
_OF_ONE_SPAN = ("exception_type", "exception_message")


@dataclass(slots=True, eq=False)
class Facts:
    """Dialects fill only what is still empty, so their order is their precedence."""

    span: Span
    kind: Kind | None = None
    agent: str | None = None
    agent_version: str | None = None
    may_be_step: bool = False
    """An agent span by the instrumentation's guess, which may be one node of a graph."""
    is_outermost: bool = False
    """The top of what was traced, though its parent is in another tracer's hands."""
    session_id: str | None = None
    user: str | None = None
    exhausted_budget: str | None = None
    blind_spots: tuple[str, ...] = ()
    resource: Resource = _NO_RESOURCE
    labels: dict[str, str] | None = None
    exception_type: str | None = None
    exception_message: str | None = None

    model: str | None = None
    provider: str | None = None
    response_id: str | None = None
    usage: Usage | None = None
    cost_usd: float | None = None
    """What the span says that it cost, with or without tokens."""
    position: int = 0
    """Orders model calls whose times are equal or missing."""
    prompt: list[Message] | None = None
    continues: bool = False
    """Whether `prompt` holds only what follows the previous call's prompt and reply."""
    reply: Message | None = None
    trailing_messages: list[Message] | None = None
    """What followed the last reply of a transcript, and so is in no prompt."""
    tools: dict[str, ToolDefinition] | None = None
    settings: dict[str, str] | None = None
    compacted: bool = False
    decisions: list[Decision] | None = None
    retries: list[Retry] | None = None
    rejection: Rejection | None = None

    tool: str | None = None
    call_id: str | None = None
    arguments: str | None = None
    result: Message | None = None
    definition: ToolDefinition | None = None
    error_type: str | None = None
    error_is_passing: bool = False
    skipped_by: str | None = None
    exit_code: int | None = None

    def fill_from(self, duplicate: "Facts") -> None:
        """Take what another span of the same call knows and this one does not."""
        kept: tuple[str, ...] = _OF_ONE_SPAN
        if self.usage and duplicate.usage:
            if self.usage.agrees_with(duplicate.usage):
                self.usage.fill_from(duplicate.usage)
            else:
                kept += ("cost_usd",)  # a wrapper's charges may be for other work too
        for name in self.__slots__:
            if not getattr(self, name) and name not in kept:
                setattr(self, name, getattr(duplicate, name))


def first(values: dict[str, Any], *keys: str) -> Any:
    """The value of the first key that has one."""
    for key in keys:
        if key in values and (value := values[key]) is not None:
            return value
    return None


def read_name(values: dict[str, Any], *keys: str) -> str | None:
    """A name or an id. These are indexed and listed, so their length is bounded."""
    for key in keys:
        if key in values:
            if isinstance(value := values[key], str):
                if value:
                    return value[:256]
            elif isinstance(value, int):
                return str(value)[:256]
    return None


def read_model(values: dict[str, Any], served: str, requested: str) -> str | None:
    """Bedrock's reply names Claude without the region, on which the price depends."""
    is_profile = ".anthropic." in str(values.get(requested))
    return read_name(values, requested) if is_profile else read_name(values, served, requested)


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
