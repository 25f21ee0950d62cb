"""Every provider that LiteLLM knows."""

import asyncio
import importlib
import os
import re
from collections.abc import Collection
from functools import cache
from typing import Any

from agent_runtime.backoff import parse_retry_after
from agent_runtime.errors import ChatModelError
from agent_runtime.events.run import RunContext
from agent_runtime.messages import (
    AssistantMessage,
    JsonObject,
    Message,
    ToolCall,
    ToolMessage,
    new_call_id,
)
from agent_runtime.models.chat_model import (
    ChatModel,
    ChatModelOutput,
    ChatRequest,
    NewTokenEvent,
    ToolChoiceKind,
    Usage,
)
from agent_runtime.models.providers import route
from agent_runtime.tools.tool import Tool


class LiteLLMChatModel(ChatModel):
    def __init__(
        self,
        name: str,
        *,
        stream: bool = False,
        tool_choice_support: Collection[ToolChoiceKind] | None = None,
        allow_parallel_tool_calls: bool = False,
        ignore_parallel_tool_calls: bool = False,
        **options: Any,
    ) -> None:
        self._has_own_address = bool(options.keys() & {"base_url", "api_base"})
        self._route = route(name, options)
        if tool_choice_support is None:
            tool_choice_support = self._route.tool_choice_support
        super().__init__(
            self._route.provider,
            self._route.model,
            stream=stream,
            tool_choice_support=tool_choice_support,
            allow_parallel_tool_calls=allow_parallel_tool_calls,
            ignore_parallel_tool_calls=ignore_parallel_tool_calls,
        )

    async def _prepare(self, context: RunContext) -> None:
        if not _litellm.cache_info().currsize:
            await asyncio.to_thread(_litellm)

    async def _create(self, request: ChatRequest, context: RunContext) -> ChatModelOutput:
        from openai import OpenAIError  # The base of LiteLLM's errors too.

        # LiteLLM's own retries would be requests that no budget counts and no trace shows.
        arguments = {"drop_params": True, **self._route.arguments, "max_retries": 0}
        try:
            response = await _litellm().acompletion(**arguments | _payload(request))
            if request.stream:
                response = await _gather(response, request, context)
        except OpenAIError as error:
            raise _failure(self.name, error) from error
        if not response or not response.choices:
            raise ChatModelError(f"{self.name} sent an empty response.", passing=True)
        if response.choices[0].finish_reason == "content_filter":
            raise ChatModelError(f"{self.name} withheld its reply: its content filter stopped it.")
        usage = _usage(response.usage)
        return ChatModelOutput(
            _reply(response.choices[0].message),
            usage,
            self._cost(usage, response),
            response.choices[0].finish_reason,
            response.id,
            response.model,
        )

    def _cost(self, usage: Usage | None, response: Any) -> float | None:
        if self._route.is_free:
            return 0.0
        if cost := response._hidden_params.get("response_cost"):
            return float(cost)
        if usage is None:
            return None
        try:  # A streamed response has no cost yet.
            model = self._route.arguments["model"]
            return float(_litellm().completion_cost(response, model=model)) or None
        except Exception:  # noqa: BLE001 - this is the class it raises for a model with no price
            return None


@cache
def _litellm() -> Any:
    """LiteLLM takes seconds to import, and would fetch its price list while doing so."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    litellm: Any = importlib.import_module("litellm")
    litellm.suppress_debug_info = True  # Or each error prints to stdout, where MCP may be speaking.
    return litellm


def _payload(request: ChatRequest) -> JsonObject:
    payload: JsonObject = {
        "messages": [_message(message, request.result_prefix) for message in request.messages]
    }
    if request.tools:
        payload["tools"] = [_tool(tool) for tool in request.tools]
        choice = request.tool_choice
        payload["tool_choice"] = (
            {"type": "function", "function": {"name": choice.name}}
            if isinstance(choice, Tool)
            else choice
        )
    if request.response_schema:
        schema = {"name": "tool_call", "schema": request.response_schema}
        payload["response_format"] = {"type": "json_schema", "json_schema": schema}
    if request.stop:
        payload["stop"] = list(request.stop)
    if request.stream:
        payload |= {"stream": True, "stream_options": {"include_usage": True}}
    return payload


def _tool(tool: Tool) -> JsonObject:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def _message(message: Message, result_prefix: str | None) -> JsonObject:
    text = message.text.encode(errors="replace").decode()  # a file's name may hold a surrogate
    match message:
        case ToolMessage() if result_prefix is not None:
            return {"role": "user", "content": result_prefix + text}
        case ToolMessage():
            return {"role": "tool", "tool_call_id": message.call_id, "content": text}
        case AssistantMessage() if message.tool_calls and result_prefix is None:
            calls = [_call(call) for call in message.tool_calls]
            return {"role": "assistant", "content": text or None, "tool_calls": calls}
        case _:
            return {"role": message.role, "content": text}


def _call(call: ToolCall) -> JsonObject:
    # Several providers refuse a whole request whose history holds broken JSON.
    function = {"name": call.name, "arguments": "{}" if call.input is None else call.arguments}
    return {"id": call.id, "type": "function", "function": function}


async def _gather(stream: Any, request: ChatRequest, context: RunContext) -> Any:
    """Announce each piece of a streamed reply, and return the whole."""
    chunks = []
    tools: dict[int, str] = {}
    try:
        async for chunk in stream:
            chunks.append(chunk)
            for delta in (choice.delta for choice in chunk.choices):
                if delta.content:
                    await context.emit("new_token", NewTokenEvent(delta.content))
                for call in delta.tool_calls or ():
                    tool = tools.setdefault(call.index, call.function.name or "")
                    if call.function.arguments:
                        await context.emit(
                            "new_token", NewTokenEvent(call.function.arguments, tool)
                        )
    finally:
        await stream.aclose()
    return _litellm().stream_chunk_builder(chunks, messages=_payload(request)["messages"])


def _reply(message: Any) -> AssistantMessage:
    calls: dict[str, ToolCall] = {}
    for call in message.tool_calls or ():
        # Some servers give every call of a reply the same id, or none.
        call_id = call.id if call.id and call.id not in calls else new_call_id()
        arguments = (call.function.arguments or "").strip() or "{}"
        calls[call_id] = ToolCall(call.function.name or "", arguments, call_id)
    return AssistantMessage(message.content or "", tuple(calls.values()))


def _usage(usage: Any) -> Usage | None:
    if not usage or not usage.total_tokens:
        return None
    cached = getattr(usage.prompt_tokens_details, "cached_tokens", None)
    return Usage(usage.prompt_tokens, usage.completion_tokens, cached or 0)


def _failure(model: str, error: Exception) -> ChatModelError:
    status = getattr(error, "status_code", None) or 0
    headers = getattr(error, "litellm_response_headers", None) or getattr(
        getattr(error, "response", None), "headers", {}
    )
    # LiteLLM reports a key that was never set as a server error.
    lacks_key = re.search(r"credentials|api_?key", str(error), re.IGNORECASE)
    return ChatModelError(
        f"{model}: {error}",
        passing=status in (408, 409, 429) or (status >= 500 and not lacks_key),
        retry_after=parse_retry_after(headers.get("retry-after", "")),
        error_type=type(error).__name__,
    )
