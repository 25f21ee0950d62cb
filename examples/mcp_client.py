"""An agent whose tools come from an MCP server, which it starts. Both show in one trace."""

import asyncio
import os
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

from agent_runtime import MCPTool, RequirementAgent, instrument


async def main() -> None:
    instrument("mcp-client")
    script = str(Path(__file__).with_name("mcp_server.py"))
    server = StdioServerParameters(command=sys.executable, args=[script], env=dict(os.environ))
    async with Client(server) as client:
        agent = RequirementAgent("ollama:granite4.1:8b", await MCPTool.from_client(client))
        result = await agent.run("What should I pack for Rome today?")
    print(result.last_message.text)


if __name__ == "__main__":
    asyncio.run(main())
