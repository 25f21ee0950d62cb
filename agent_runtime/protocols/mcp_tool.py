"""The tools of an MCP server, as an agent's tools."""

from collections.abc import Sequence
from typing import Self

from jsonschema import Draft202012Validator
from jsonschema.validators import validator_for
from mcp import Client, ClientSession, types
from referencing import Registry

from agent_runtime.errors import ToolError
from agent_runtime.events.run import RunContext
from agent_runtime.messages import JsonObject, ToolCall
from agent_runtime.tools.tool import Tool, ToolOutput, tool_name

Connection = Client | ClientSession


class MCPTool(Tool):
    """The SDK carries the trace context to the server, in each request's `_meta`."""

    def __init__(self, connection: Connection, definition: types.Tool) -> None:
        self._connection = connection
        self._remote_name = definition.name
        self.name = tool_name(definition.name)
        self.description = definition.description or definition.title or definition.name
        self.parameters = definition.input_schema
        if definition.annotations:
            self.annotations = definition.annotations.model_dump(by_alias=True, exclude_none=True)
        validator = validator_for(self.parameters, default=Draft202012Validator)
        # With an empty registry, a `$ref` in the server's schema cannot make us fetch a URL.
        self._validator = validator(self.parameters, registry=Registry())

    @classmethod
    async def from_client(cls, client: Connection) -> Sequence[Self]:
        """All tools of a server. They work for as long as the `mcp.Client` or session is open."""
        if not isinstance(client, Client | ClientSession):
            raise ValueError(
                "Open the connection first: `async with mcp.Client(url_or_transport) as client`."
            )
        tools: list[Self] = []
        cursors: list[str | None] = [None]
        while True:
            page = await _list_tools(client, cursors[-1])
            tools += [cls(client, definition) for definition in page.tools]
            if page.next_cursor in cursors:
                return tools
            cursors.append(page.next_cursor)

    def validate(self, call: ToolCall) -> JsonObject:
        if call.input is None:
            raise self._invalid("the arguments must be a JSON object")
        faults = [
            f"'{'.'.join(map(str, fault.path))}': {fault.message}" if fault.path else fault.message
            for fault in self._validator.iter_errors(call.input)
        ]
        if faults:
            raise self._invalid("; ".join(faults))
        return call.input

    async def _run(self, input: JsonObject, context: RunContext) -> ToolOutput:
        result = await self._connection.call_tool(self._remote_name, input)
        assert isinstance(result, types.CallToolResult)
        text = "\n".join(map(_as_text, result.content))
        if result.is_error:
            raise ToolError(text or "The server gave no reason.")
        match result.structured_content:
            case None:
                return ToolOutput.of(text)
            case {"result": value, **rest} if not rest:  # How the SDK wraps what is no object.
                return ToolOutput.of(value)
            case value:
                return ToolOutput.of(value)


async def _list_tools(client: Connection, cursor: str | None) -> types.ListToolsResult:
    if isinstance(client, Client):
        return await client.list_tools(cursor=cursor)
    return await client.list_tools(params=types.PaginatedRequestParams(cursor=cursor))


def _as_text(content: types.ContentBlock) -> str:
    match content:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink(uri=uri):
            return str(uri)
        case _:
            return f"[{content.type} content, which cannot be shown as text]"
