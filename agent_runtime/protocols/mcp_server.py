"""Tools, agents, prompts and resources, served over MCP."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from mcp import types
from mcp.server import mcpserver
from mcp.server.mcpserver.prompts import Prompt
from mcp.server.mcpserver.resources import Resource
from pydantic import BaseModel, Field

from agent_runtime.agents.agent import Agent
from agent_runtime.errors import ToolError
from agent_runtime.events.run import RunContext
from agent_runtime.messages import JsonObject, parse_object
from agent_runtime.tools.tool import Tool, tool_name

Servable = Tool | Agent | Prompt | Resource


@dataclass(frozen=True)
class MCPServerConfig:
    transport: Literal["stdio", "sse", "streamable-http"] = "stdio"
    name: str = "agent_runtime"
    settings: Mapping[str, Any] = field(default_factory=dict)
    """For the SDK's transport, such as `host` (127.0.0.1) and `port` (8000)."""


class MCPServer:
    def __init__(self, config: MCPServerConfig | None = None) -> None:
        self.config = config or MCPServerConfig()
        self._server = _SdkServer(self.config.name)

    def register(self, item: Servable) -> Self:
        """An agent becomes a tool that takes one `input` text, and remembers nothing."""
        match item:
            case Agent():
                return self.register(_AgentTool(item))
            case Tool() if item.name in self._server.tools:
                raise ValueError(f"The server already has a tool called '{item.name}'.")
            case Tool():
                self._server.tools[item.name] = item
            case Prompt():
                self._server.add_prompt(item)
            case Resource():
                self._server.add_resource(item)
            case _:
                raise ValueError(f"{item!r} is not a tool, an agent, a prompt or a resource.")
        return self

    def register_many(self, items: Iterable[Servable]) -> Self:
        for item in items:
            self.register(item)
        return self

    def serve(self) -> None:
        asyncio.run(self.aserve())

    async def aserve(self) -> None:
        match self.config.transport:
            case "stdio":
                await self._server.run_stdio_async()
            case "sse":
                await self._server.run_sse_async(**self.config.settings)
            case "streamable-http":
                await self._server.run_streamable_http_async(**self.config.settings)
            case unknown:
                raise ValueError(
                    f"The transport is stdio, sse or streamable-http, not '{unknown}'."
                )


class _SdkServer(mcpserver.MCPServer[Any]):
    """The SDK would derive a schema from a function. Our tools have their own."""

    def __init__(self, name: str) -> None:
        super().__init__(name, log_level="WARNING")
        self.tools: dict[str, Tool] = {}

    async def list_tools(self) -> list[types.Tool]:
        return [
            types.Tool(
                name=tool.name,
                description=tool.description,
                input_schema=tool.parameters,
                annotations=types.ToolAnnotations(**tool.annotations) if tool.annotations else None,
            )
            for tool in self.tools.values()
        ]

    async def call_tool(
        self, name: str, arguments: JsonObject, context: object = None
    ) -> types.CallToolResult:
        try:
            if name not in self.tools:
                raise ToolError(f"There is no tool called '{name}'.")
            output = await self.tools[name].run(arguments)
        except ToolError as error:
            return types.CallToolResult(content=[types.TextContent(text=error.text)], is_error=True)
        structured = None if isinstance(output.value, str) else parse_object(output.text)
        content: list[types.ContentBlock] = [types.TextContent(text=output.text)]
        return types.CallToolResult(content=content, structured_content=structured)


class _AgentInput(BaseModel):
    input: str = Field(min_length=1, description="The task, in full.")


class _AgentTool(Tool):
    input_schema = _AgentInput

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self.name = tool_name(agent.name)
        self.description = agent.description or f"Ask the agent {agent.name}."

    async def _run(self, input: _AgentInput, context: RunContext) -> str:
        agent = await self._agent.clone()
        return (await agent.run(input.input)).last_message.text
