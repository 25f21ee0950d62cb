"""Serves a weather agent over A2A, at the port given or 9999. See a2a_client.py."""

import sys

from agent_runtime import (
    A2AServer,
    A2AServerConfig,
    LRUMemoryManager,
    OpenMeteoTool,
    RequirementAgent,
    instrument,
)

if __name__ == "__main__":
    instrument("a2a-server")
    agent = RequirementAgent(
        "ollama:granite4.1:8b", [OpenMeteoTool()], name="forecaster", description="Forecasts."
    )
    config = A2AServerConfig(port=int(sys.argv[1]) if sys.argv[1:] else 9999)
    A2AServer(config, LRUMemoryManager(maxsize=100)).register(agent, send_trajectory=True).serve()
