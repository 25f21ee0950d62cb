"""Our client against the SDK's servers, and the SDK's client against our server."""

import sys
from contextlib import asynccontextmanager

import pytest
from mcp import Client, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.server import mcpserver
from mcp.server.lowlevel import Server

from agent_runtime import MCPTool, RequirementAgent, ToolError, ToolInputValidationError
from tests.support.programs import ROOT, free_port, listening
from tests.support.scripted import Scripted, answer, call, traced


def official_server():
    server = mcpserver.MCPServer("official", log_level=None)

    @server.tool(name="atlas.locate", annotations=types.ToolAnnotations(read_only_hint=True))
    def locate(city: str) -> dict[str, float]:
        """Where a city is."""
        if city != "Rome":
            raise mcpserver.exceptions.ToolError("Unknown city.")
        return {"latitude": 41.9}

    @server.tool()
    def greet() -> str:
        """Greet."""
        return "Ciao."

    return server


async def test_an_agent_uses_the_tools_of_an_official_server():
    llm = Scripted(call("atlas_locate", city="Rome"), call("greet"), answer())
    async with Client(official_server()) as client:
        with traced() as spans:
            await RequirementAgent(llm, await MCPTool.from_client(client)).run("Go.")
    assert llm.results() == ['{"latitude": 41.9}', "Ciao."]
    assert '"readOnlyHint":true' in spans("chat")[0].attributes["gen_ai.tool.definitions"]


async def test_bad_input_and_the_servers_errors_are_tool_errors():
    async with Client(official_server()) as client:
        locate, _ = await MCPTool.from_client(client.session)
        with pytest.raises(ToolInputValidationError, match="'city' is a required property"):
            await locate.run({})
        with pytest.raises(ToolError, match="Unknown city"):
            await locate.run({"city": "Atlantis"})


async def test_every_page_of_tools_is_listed():
    async def list_tools(context, params):
        page = int(params.cursor or 0) if params else 0
        tool = types.Tool(name=f"tool_{page}", input_schema={"type": "object"})
        return types.ListToolsResult(tools=[tool], next_cursor=str(page + 1) if page < 2 else None)

    async with Client(Server("paged", on_list_tools=list_tools)) as client:
        tools = await MCPTool.from_client(client)
    assert [tool.name for tool in tools] == ["tool_0", "tool_1", "tool_2"]


PROGRAM = """
import sys
from mcp.server.mcpserver.prompts import Prompt
from mcp.server.mcpserver.resources import TextResource
from agent_runtime import MCPServer, MCPServerConfig, RequirementAgent
from tests.support.scripted import Scripted, answer, weather

counter = Scripted(lambda request: answer(f"{len(request.messages)} messages"))
MCPServer(MCPServerConfig(sys.argv[1], "ours", {"port": int(sys.argv[2])})).register_many([
    weather,
    RequirementAgent(counter, name="Message Counter"),
    Prompt.from_function(lambda city: f"Plan {city}.", name="plan"),
    TextResource(uri="notes://rome", name="rome", text="Eternal."),
]).serve()
"""


@asynccontextmanager
async def our_server(transport, folder):
    port = free_port()
    command = [sys.executable, "-c", PROGRAM, transport, str(port)]
    url = f"http://127.0.0.1:{port}"
    if transport == "stdio":
        yield StdioServerParameters(command=command[0], args=command[1:], cwd=ROOT)
        return
    with listening(command, port, folder / "server.log", cwd=ROOT):
        yield sse_client(f"{url}/sse") if transport == "sse" else f"{url}/mcp"


@pytest.mark.integration
@pytest.mark.parametrize("transport", ["stdio", "sse", "streamable-http"])
async def test_the_official_client_uses_our_server(transport, tmp_path):
    async with our_server(transport, tmp_path) as address, Client(address) as client:
        forecast, agent = (await client.list_tools()).tools
        assert forecast.input_schema["required"] == ["city", "start_date"]
        assert forecast.annotations.read_only_hint

        worked = await client.call_tool("weather", {"city": "Rome", "start_date": "today"})
        failed = await client.call_tool("weather", {"city": "Rome"})
        assert (worked.is_error, worked.content[0].text) == (False, "Sunny in Rome.")
        assert failed.is_error
        assert "start_date" in failed.content[0].text

        for _ in range(2):
            counted = await client.call_tool(agent.name, {"input": "Count."})
            assert counted.content[0].text == "2 messages"

        prompt = await client.get_prompt("plan", {"city": "Rome"})
        assert prompt.messages[0].content.text == "Plan Rome."
        assert (await client.read_resource("notes://rome")).contents[0].text == "Eternal."
