"""Serves a tool and an agent over MCP, on standard input and output. See mcp_client.py."""

from agent_runtime import MCPServer, OpenMeteoTool, RequirementAgent, instrument

if __name__ == "__main__":
    instrument("mcp-server")
    packer = RequirementAgent(
        "ollama:granite4.1:8b", name="packer", description="Says what to pack for some weather."
    )
    MCPServer().register_many([OpenMeteoTool(), packer]).serve()
