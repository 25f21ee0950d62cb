"""`@tool`: a typed function as a tool."""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, get_type_hints, overload

from pydantic import BaseModel, ConfigDict, Field, create_model

from agent_runtime.events.run import RunContext, resolved
from agent_runtime.tools.tool import Tool

Function = Callable[..., Any]


class FunctionTool(Tool):
    def __init__(
        self,
        function: Function,
        name: str | None,
        description: str | None,
        annotations: Mapping[str, Any] | None,
        max_retries: int,
    ) -> None:
        self.function = function
        self.name = name or function.__name__
        self.description = description or inspect.getdoc(function) or ""
        if not self.description:
            raise ValueError(f"Tool '{self.name}' needs a docstring or a description.")
        self.input_schema = _input_schema(self.name, function)
        self.annotations = annotations or {}
        self.max_retries = max_retries

    async def _run(self, input: BaseModel, context: RunContext) -> object:
        arguments = {key.removeprefix(_FIELD_PREFIX): value for key, value in input}
        if inspect.iscoroutinefunction(self.function):
            return await self.function(**arguments)
        # In a thread, a blocking function holds up neither other runs nor cancellation.
        return await resolved(await asyncio.to_thread(self.function, **arguments))


@overload
def tool(function: Function, /) -> Tool: ...
@overload
def tool(
    *,
    name: str | None = None,
    description: str | None = None,
    annotations: Mapping[str, Any] | None = None,
    max_retries: int = 0,
) -> Callable[[Function], Tool]: ...
def tool(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    annotations: Mapping[str, Any] | None = None,
    max_retries: int = 0,
) -> Tool | Callable[[Function], Tool]:
    """Make a tool of a sync or async function. Its signature is the schema of the input."""

    def decorate(function: Function) -> Tool:
        return FunctionTool(function, name, description, annotations, max_retries)

    return decorate(function) if function else decorate


# Lets a parameter be called `json`, `schema` or anything else that `BaseModel` has.
_FIELD_PREFIX = "parameter_"


def _input_schema(name: str, function: Function) -> type[BaseModel]:
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {}
    for each in inspect.signature(function).parameters.values():
        if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            raise ValueError(f"Tool '{name}' must take named parameters only, not '{each}'.")
        annotation = Annotated[hints.get(each.name, Any), Field(alias=each.name)]  # type: ignore[valid-type]
        default = ... if each.default is each.empty else each.default
        fields[_FIELD_PREFIX + each.name] = (annotation, default)
    return create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
