"""OpenInference, which flattens messages and tools into numbered attributes."""

import re
from typing import Any

from loopsight.analysis.readers.content import ContentReader
from loopsight.analysis.readers.definitions import define, read_definitions
from loopsight.analysis.readers.facts import Facts, Kind, first, mapping, read_name
from loopsight.analysis.readers.flattened import unflatten
from loopsight.analysis.readers.messages import read_result
from loopsight.analysis.readers.reply_usage import add_reply_usage
from loopsight.analysis.readers.tool_input import read_tool_input
from loopsight.analysis.readers.usage import CountNames, settle_usage
from loopsight.otlp.spans import Attributes
from loopsight.text import structured

_KINDS: dict[str, Kind] = {
    "LLM": "model",
    "TOOL": "tool",
    "AGENT": "agent",
    "EMBEDDING": "embedding",
}
_HIDDEN = "__REDACTED__"
_COUNTS = CountNames(
    input="llm.token_count.prompt",
    output="llm.token_count.completion",
    total="llm.token_count.total",
    cache_read="llm.token_count.prompt_details.cache_read metadata.usage.cached_prompt_tokens",
    cache_write="llm.token_count.prompt_details.cache_write metadata.usage.cached_creation_tokens",
    reasoning="llm.token_count.completion_details.reasoning",
    input_audio="llm.token_count.prompt_details.audio",
    output_audio="llm.token_count.completion_details.audio",
)
_CACHED_IN_PRINTED_REPLY = re.compile(r"PromptTokensDetails\([^()]{0,200}\bcached_tokens=(\d{1,9})")
_NOT_FLATTENED = ('shell_call"', '"apply_patch_call"', '"computer_call"')
"""Items of the Responses API that only the raw request and reply hold."""


def read(facts: Facts, content: ContentReader) -> None:
    attributes = facts.span.attributes
    if "openinference.span.kind" not in attributes:
        return
    stated = facts.kind
    facts.kind = stated or _KINDS.get(str(attributes["openinference.span.kind"]).upper(), "other")
    if facts.kind == "tool":
        _read_tool(facts, attributes)
    elif facts.kind == "model":
        _read_model(facts, attributes, content)
    elif facts.kind == "agent":
        named = read_name(attributes, "agent.name", "graph.node.id")
        facts.may_be_step = not stated and not named
        facts.agent = facts.agent or named or facts.span.name.removesuffix(".run")[:256]
        facts.model = facts.model or read_name(attributes, "llm.model_name")
        _read_usage(facts, attributes)
    elif facts.kind == "embedding":
        _read_names(facts, attributes)
        _read_usage(facts, attributes)


def _read_tool(facts: Facts, attributes: Attributes) -> None:
    facts.tool = facts.tool or read_name(attributes, "tool.name", "tool_call.function.name")
    facts.call_id = facts.call_id or read_name(attributes, "tool_call.id", "tool.id")
    if not facts.arguments and (given := attributes.get("input.value")) != _HIDDEN:
        facts.arguments = read_tool_input(given)
    if not facts.result and (result := attributes.get("output.value")) not in (None, _HIDDEN):
        facts.result = read_result(result)
    if facts.tool and (schema := first(attributes, "tool.json_schema", "tool.parameters")):
        facts.definition = define(facts.tool, attributes.get("tool.description"), schema)


def _read_model(facts: Facts, attributes: Attributes, content: ContentReader) -> None:
    _read_names(facts, attributes)
    _read_usage(facts, attributes)
    if not facts.usage and "._" in facts.span.name:
        facts.kind = "other"  # a private method of the model's class, which only prepares a call
        return
    if facts.prompt and facts.reply:
        return
    if not facts.tools:
        tools = unflatten(attributes, "llm.tools")
        facts.tools = read_definitions([_at(tool, "tool", "json_schema") for tool in tools])
    facts.prompt = facts.prompt or content.prompt(_messages(attributes, "input"))
    facts.reply = facts.reply or content.reply(_messages(attributes, "output"))


def _read_names(facts: Facts, attributes: Attributes) -> None:
    facts.provider = facts.provider or read_name(attributes, "llm.provider", "llm.system")
    facts.model = facts.model or read_name(attributes, "llm.model_name", "embedding.model_name")
    if not facts.model:
        given = first(attributes, "llm.invocation_parameters", "embedding.invocation_parameters")
        facts.model = read_name(mapping(structured(given)), "model", "modelId")


def _messages(attributes: Attributes, side: str) -> Any:
    whole = attributes.get(f"{side}.value")
    if isinstance(whole, str) and '"call_id"' in whole and any(i in whole for i in _NOT_FLATTENED):
        return whole
    if flattened := unflatten(attributes, f"llm.{side}_messages"):
        return [_as_openai(mapping(_at(item, "message"))) for item in flattened]
    return whole if whole and whole != _HIDDEN else None


def _as_openai(message: dict[str, Any]) -> dict[str, Any]:
    contents, calls = _listed(message.get("contents")), _listed(message.get("tool_calls"))
    if contents:
        blocks = [mapping(_at(item, "message_content")) for item in contents]
        message["content"] = [block for block in blocks if block.get("type") != "tool_use"]
        message.setdefault("tool_call_id", _at(contents[0], "message", "tool_call_id"))
    message["tool_calls"] = [_at(call, "tool_call") for call in calls] or None
    if name := message.get("function_call_name"):
        arguments = message.get("function_call_arguments_json")
        message["function_call"] = {"name": name, "arguments": arguments}
    return message


def _read_usage(facts: Facts, attributes: Attributes) -> None:
    counts, reply = _COUNTS.read(attributes), attributes.get("output.value")
    if not counts and reply is None:
        return
    if "cache_read" not in counts and (printed := _CACHED_IN_PRINTED_REPLY.search(str(reply))):
        counts["cache_read"] = int(printed[1])
    facts.usage = facts.usage or settle_usage(counts, facts.model)
    if facts.kind == "model" or (facts.kind == "embedding" and not facts.usage):
        add_reply_usage(facts, structured(reply))


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = mapping(value).get(key)
    return value


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
