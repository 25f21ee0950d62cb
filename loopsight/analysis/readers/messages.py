"""Chat messages in any common shape, as `Message`s.

The shapes do not clash, and dialects mix them freely, so one reader takes them all: the GenAI
conventions, OpenAI's chat and Responses APIs, Anthropic, Bedrock, Gemini, Vercel and LangChain.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from loopsight.analysis.readers.facts import first, mapping, objects, read_name
from loopsight.analysis.readers.parts import (
    is_attachment,
    is_bare_block,
    is_cache_marker,
    text_of,
    thought_length,
)
from loopsight.analysis.readers.provider_tools import BUILT_IN_CALLS, is_provider_run
from loopsight.analysis.readers.react import split_react
from loopsight.model import Message, RequestedCall
from loopsight.text import as_text, canonical_json, parse_json, structured

Role = Literal["system", "user", "assistant", "tool"]

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "ai": "assistant",
    "aimessagechunk": "assistant",
    "model": "assistant",
    "tool-call": "assistant",
    "user": "user",
    "human": "user",
    "tool": "tool",
    "function": "tool",
    "tool-response": "tool",
}
_CALL_TYPES = {
    "tool_call",
    "tool-call",
    "tool_use",
    "function_call",
    "custom_tool_call",
    *BUILT_IN_CALLS,
}
_RESULT_TYPES = {
    "tool_call_response",
    "tool-result",
    "tool_result",
    "function_call_output",
    "custom_tool_call_output",
    *(kind + "_output" for kind in BUILT_IN_CALLS),
}
_OUTPUT_TYPES = ("text", "json", "content", "error-text", "error-json")
_CALL_KEYS = ("toolUse", "function_call", "functionCall")
_RESULT_KEYS = ("toolResult", "function_response", "functionResponse")
_ID_KEYS = ("call_id", "tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
_STANDARD_MESSAGE = {"role", "parts", "finish_reason"}
_STANDARD_CALL = {"type", "id", "name", "arguments"}
_STANDARD_RESULT = {"type", "id", "response"}
_SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systemInstruction")
_LIST_KEYS = ("messages", "choices", "generations", "candidates", "contents", "output", "input")


def read_messages(value: Any, role: Role = "user") -> list[Message]:
    """`role` is for a message that names none."""
    if isinstance(value, str):
        return split_react(Message(role=role, text=value))
    if isinstance(value, list):
        if len(value) == 2 and isinstance(value[0], str) and value[0] in _ROLES:
            return _read_message({"content": value[1]}, _ROLES[value[0]])
        if all(map(_is_plain, value)):
            return [message for item in value for message in _read_message(item, role)]
        return [message for _, messages in read_items(value, role) for message in messages]
    if not isinstance(value, dict):
        return []
    if "lc" in value or "data" in value:
        value = unwrap_langchain(value)
    if value.get("role") is not None:
        return _read_message(value, role)
    if isinstance(inner := first(value, "message", "kwargs", "data", "content"), dict):
        return read_messages(inner, role)
    kind = str(value.get("type"))
    if kind in _CALL_TYPES or kind in _RESULT_TYPES:
        return _read_message({"parts": [value]}, "assistant")
    if thought_length(value, kind) is not None or is_provider_run(value, kind):
        return []
    if (inner := first(value, *_LIST_KEYS)) is not None:
        system = system_of(value) if role == "user" else None
        return read_system(system) + read_messages(inner, role)
    return _read_message(value, role)


def known_role(name: Any) -> Role | None:
    return _ROLES.get(text := str(name)) or _ROLES.get(text.strip().lower())


def unwrap_langchain(value: dict[str, Any]) -> dict[str, Any]:
    """The fields of a message from `dumpd` or `messages_to_dict`, or any other value as it is."""
    fields, path = first(value, "kwargs", "data"), value.get("id")
    named = path[-1] if "lc" in value and isinstance(path, list) and path else value.get("type")
    role = known_role(str(named).removesuffix("Chunk").removesuffix("Message"))
    return {"type": role} | fields if role and isinstance(fields, dict) else value


def with_parsed_blocks(message: Any) -> Any:
    """Span events hold no structures, so a list of content blocks comes as its JSON."""
    text = mapping(message).get("content")
    if isinstance(text, str) and text.startswith("[{"):
        return message | {"content": structured(text)}
    return message


def system_of(request: dict[str, Any]) -> Any:
    """The instructions that a raw request gives beside its messages."""
    return first(request, *_SYSTEM_KEYS) or first(mapping(request.get("config")), *_SYSTEM_KEYS)


def read_system(value: Any) -> list[Message]:
    value = mapping(value).get("parts", value)
    return _read_message({"content": value}, "system") if value else []


def as_reply(messages: list[Message]) -> Message | None:
    """One reply, though an API may give it as several items."""
    items = [message for message in messages if message.role == "assistant"]
    if len(items) < 2:
        return items[0] if items else None
    return Message(
        role="assistant",
        text="\n".join(item.text for item in items if item.text),
        calls=sum((item.calls for item in items), ()),
        attachments=sum(item.attachments for item in items),
        reasoning_characters=sum(item.reasoning_characters for item in items),
    )


def read_arguments(value: Any) -> str | None:
    if not isinstance(value, str):
        return None if value is None else canonical_json(value)
    parsed = structured(parse_json(value))  # some clients encode twice
    return "{}" if parsed == "" else as_text(parsed)


def read_result(value: Any) -> Message:
    """A tool's result, out of the wrapper that a framework put around it."""
    if isinstance(value, str):
        if not value.startswith(("{", "[")) or not _may_be_wrapped(value):
            return Message(role="tool", text=value)
        parsed = parse_json(value)
        result = read_result(parsed) if not isinstance(parsed, str) else None
        unwrapped = result and (result.failed or result.text != as_text(parsed))
        return result if result and unwrapped else Message(role="tool", text=value)
    blocks = [value] if _is_lone_block(value) else value
    if isinstance(blocks, list) and blocks and all(map(is_bare_block, blocks)):
        text, attachments = "\n".join(map(text_of, blocks)), sum(map(is_attachment, blocks))
        return Message(role="tool", text=text, attachments=attachments)
    if isinstance(value, dict):
        for key in ("output", "kwargs", "data"):
            if _is_tool_message(inner := value.get(key)):
                return read_result(inner)
        if _is_tool_message(value) and "content" in value and not value.get("structuredContent"):
            result = read_result(value["content"])
            result.call_id = read_name(value, "tool_call_id")
            result.failed |= _is_marked_failed(value)
            return result
        if value.keys() == {"type", "value"} and value["type"] in _OUTPUT_TYPES:
            failed = str(value["type"]).startswith("error")
            return Message(role="tool", text=as_text(value["value"]), failed=failed)
    return Message(role="tool", text="" if value is None else as_text(value))


def read_items(items: list[Any], role: Role) -> Iterator[tuple[Any, list[Message]]]:
    """Each item with its messages. The Responses API lists a reply's thoughts as items too."""
    thoughts, provider_run = 0, set()
    for item in items:
        if isinstance(item, dict) and "type" in item and not item.get("role"):
            kind, call_id = str(item["type"]), read_name(item, "call_id")
            if (length := thought_length(item, kind)) is not None:
                thoughts += length
                continue
            if is_provider_run(item, kind) or (call_id and call_id in provider_run):
                provider_run.add(call_id)
                continue
        read = read_messages(item, role)
        if thoughts and read and read[0].role == "assistant":
            read[0].reasoning_characters += thoughts
            thoughts = 0
        yield item, read


@dataclass(slots=True)
class _Content:
    texts: list[str] = field(default_factory=list)
    calls: list[RequestedCall] = field(default_factory=list)
    results: list[Message] = field(default_factory=list)
    attachments: int = 0
    thoughts: int = 0
    markers: int = 0
    provider_run: tuple[str | None, ...] = ()

    def add(self, part: dict[str, Any]) -> None:
        kind = str(part.get("type"))
        if is_cache_marker(part, kind):
            self.markers += 1
        elif kind == "text" and "thought" not in part:
            self.texts.append(text_of(part))
        elif is_provider_run(part, kind):
            self.provider_run += (read_name(part, *_ID_KEYS),)
        elif kind in _CALL_TYPES:
            self.calls.append(_read_call(part))
        elif kind in _RESULT_TYPES:
            if (result := _read_result_part(part)).call_id not in self.provider_run:
                self.results.append(result)
        elif isinstance(call := first(part, *_CALL_KEYS), dict):
            self.calls.append(_read_call(call))
        elif isinstance(answer := first(part, *_RESULT_KEYS), dict):
            self.results.append(_read_result_part(answer))
        elif (length := thought_length(part, kind)) is not None:
            self.thoughts += length
        else:
            self.texts.append(text_of(part))
            self.attachments += is_attachment(part)


def _is_plain(item: Any) -> bool:
    return type(item) is dict and bool(item.get("role")) and not ("lc" in item or "data" in item)


def _read_message(source: dict[str, Any], default_role: Role) -> list[Message]:
    role = known_role(source.get("role") or source.get("type")) or default_role
    parts = first(source, "parts", "content", "text")
    if isinstance(parts, str) and role != "assistant":  # most messages, so they take a short way
        if role == "tool":
            return [_read_result_part(source | {"content": parts})]
        return split_react(Message(role=role, text=parts))
    if standard := _read_standard(source, role):
        return standard
    content = _Content()
    for part in parts if isinstance(parts, list) else [parts]:
        if isinstance(part, dict):
            content.add(part)
        elif part is not None:
            content.texts.append(as_text(part))
    text, calls, results = "\n".join(content.texts), content.calls, content.results
    if role == "tool":
        if parts is None or results:
            return results
        result = _read_result_part(source | {"content": text})
        result.attachments += content.attachments
        return [result]
    message = Message(role=role, text=text, attachments=content.attachments)
    if role == "assistant":
        # LangChain repeats calls as content, where a stream leaves their arguments empty.
        listed = _listed_calls(source)
        calls = listed if len(listed) >= len(calls) else calls
        thoughts = first(source, "reasoning_content", "reasoning")
        beside = len(thoughts) if isinstance(thoughts, str) else 0
        message.reasoning_characters = content.thoughts or beside
    if calls:
        message.role, message.calls = "assistant", tuple(calls)
        return [*results, message]
    if (results or content.markers) and not text:
        return results
    return results + split_react(message)


def _read_standard(source: dict[str, Any], role: Role) -> list[Message] | None:
    """A short way for the commonest message of the GenAI conventions: one call or one result."""
    parts = source.get("parts")
    if type(parts) is not list or len(parts) != 1 or not source.keys() <= _STANDARD_MESSAGE:
        return None
    part = mapping(parts[0])
    kind = part.get("type")
    if kind == "tool_call" and role == "assistant" and part.keys() == _STANDARD_CALL:
        call = RequestedCall(
            id=read_name(part, "id"),
            tool=read_name(part, "name") or "unnamed",
            arguments=read_arguments(part["arguments"]),
        )
        return [Message(role=role, calls=(call,))]
    if kind == "tool_call_response" and role == "tool" and part.keys() == _STANDARD_RESULT:
        result = read_result(part["response"])
        result.call_id = read_name(part, "id")
        return [result]
    return None


def _listed_calls(source: dict[str, Any]) -> list[RequestedCall]:
    calls = objects(structured(source.get("tool_calls")))
    if invalid := source.get("invalid_tool_calls"):
        calls += objects(invalid)
    if not calls and ("function_call" in source or "additional_kwargs" in source):
        older = mapping(source.get("additional_kwargs"))
        only = source.get("function_call") or older.get("function_call")
        calls = objects(older.get("tool_calls") or [only])
    return [_read_call(call) for call in calls if call.get("providerExecuted") is not True]


def _read_call(source: dict[str, Any]) -> RequestedCall:
    if (kind := str(source.get("type"))) in BUILT_IN_CALLS:
        given = first(source, "action", "actions", "operation")
        function = {"name": kind.removesuffix("_call"), "arguments": given}
    else:
        function = mapping(source.get("function")) or source
    return RequestedCall(
        id=read_name(source, *_ID_KEYS),
        tool=read_name(function, "name", "toolName") or "unnamed",
        arguments=read_arguments(first(function, "arguments", "input", "args")),
    )


def _read_result_part(source: dict[str, Any]) -> Message:
    result = read_result(first(source, "response", "result", "output", "content"))
    result.call_id = read_name(source, *_ID_KEYS)
    result.tool = read_name(source, "name", "toolName")
    result.failed |= _is_marked_failed(source)
    return result


def _is_marked_failed(source: dict[str, Any]) -> bool:
    is_flagged = first(source, "is_error", "isError") is True
    return is_flagged or source.get("status") in ("error", "failed")


def _may_be_wrapped(text: str) -> bool:
    return '"type"' in text or '"tool_call_id"' in text or text.startswith(('[{"text"', '[{"json"'))


def _is_lone_block(value: Any) -> bool:
    """MCP's one text or image block, or a screenshot, given without the usual list."""
    if not isinstance(value, dict):
        return False
    if value.get("type") in ("text", "input_text"):
        return isinstance(value.get("text"), str)
    return value.get("type") == "computer_screenshot" or {"data", "mimeType"} <= value.keys()


def _is_tool_message(value: Any) -> bool:
    """LangChain's `ToolMessage`, plain or serialised, or MCP's `CallToolResult`."""
    if not isinstance(value, dict):
        return False
    return "tool_call_id" in value or "isError" in value or ("lc" in value and "kwargs" in value)
