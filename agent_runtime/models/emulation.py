"""Forcing a tool call with a JSON response schema, for providers that ignore `tool_choice`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from agent_runtime.messages import (
    AssistantMessage,
    JsonObject,
    SystemMessage,
    ToolCall,
    parse_object,
    without_code_fence,
)
from agent_runtime.tools.tool import Tool

if TYPE_CHECKING:
    from agent_runtime.models.chat_model import ChatRequest

_FORMAT = 'Reply with one JSON object, {"name": TOOL, "parameters": {...}}, that calls one of:'


def as_schema_request(request: ChatRequest) -> ChatRequest:
    """A request whose only possible replies are calls of its tools."""
    # A schema constrains the sampler, but most providers do not show it to the model.
    tools = [f"- {t.name}: {t.description} {json.dumps(t.parameters)}" for t in request.tools]
    guide = "\n".join([_FORMAT, *tools])
    messages = list(request.messages)
    if messages and isinstance(messages[0], SystemMessage):
        guide = f"{messages.pop(0).text}\n\n{guide}"
    return replace(
        request,
        messages=[SystemMessage(guide), *messages],
        tools=(),
        tool_choice="auto",
        response_schema=_union_of_calls(request.tools),
    )


def as_tool_call(message: AssistantMessage) -> AssistantMessage:
    """The call that a reply spells out. Any other reply stays as it is."""
    match parse_object(without_code_fence(message.text)):
        case {"name": str(name), "parameters": parameters}:
            call = ToolCall(name, json.dumps(parameters, ensure_ascii=False))
            return AssistantMessage(tool_calls=(call,))
        case _:
            return message


def _union_of_calls(tools: Sequence[Tool]) -> JsonObject:
    calls = []
    definitions = {}
    for tool in tools:
        # References resolve from the root, where two tools' definitions could share a name.
        text = json.dumps(tool.parameters).replace('"#/$defs/', f'"#/$defs/{tool.name}-')
        parameters = json.loads(text)
        for name, definition in parameters.pop("$defs", {}).items():
            definitions[f"{tool.name}-{name}"] = definition
        calls.append(
            {
                "type": "object",
                "properties": {
                    "name": {"type": "string", "enum": [tool.name]},
                    "parameters": parameters,
                },
                "required": ["name", "parameters"],
                "additionalProperties": False,
            }
        )
    union = calls[0] if len(calls) == 1 else {"type": "object", "anyOf": calls}
    return union | ({"$defs": definitions} if definitions else {})
