"""From `provider:model` to LiteLLM's arguments. Most providers need nothing special."""

import os
from collections.abc import Collection
from dataclasses import dataclass

from agent_runtime.messages import JsonObject
from agent_runtime.models.chat_model import ToolChoiceKind


@dataclass(frozen=True)
class Route:
    provider: str
    model: str
    arguments: JsonObject
    tool_choice_support: Collection[ToolChoiceKind] | None = None
    is_free: bool = False


def route(name: str, options: JsonObject) -> Route:
    provider, _, model = name.strip().partition(":")
    model = model or os.getenv(f"{provider.upper()}_MODEL", "")
    if not provider or not model:
        raise ValueError(f"A model is named 'provider:model', as in 'openai:gpt-4o', not '{name}'.")
    arguments = {"model": f"{provider}/{model}", **options}
    if base_url := arguments.pop("base_url", None):
        arguments["api_base"] = base_url

    match provider:
        case "ollama":
            arguments = _ollama(model, arguments)
            return Route(provider, model, arguments, tool_choice_support=(), is_free=True)
        case "watsonx":
            # LiteLLM reads the other WATSONX_* variables, but not this one.
            arguments = {"api_base": os.getenv("WATSONX_BASE_URL"), **arguments}
    return Route(provider, model, arguments)


def _ollama(model: str, arguments: JsonObject) -> JsonObject:
    """Ollama's OpenAI-compatible API, which keeps the ids of tool calls."""
    base = arguments.get("api_base") or os.getenv("OLLAMA_API_BASE", "http://localhost:11434")
    return {
        "api_key": os.getenv("OLLAMA_API_KEY", "ollama"),  # Or OPENAI_API_KEY would be sent.
        **arguments,
        "model": f"openai/{model}",
        "api_base": base.rstrip("/").removesuffix("/v1") + "/v1",
    }
