"""Hands a question to the agent of a2a_server.py. Both processes show in one trace."""

import asyncio
import sys

from agent_runtime import A2AAgent, HandoffTool, RequirementAgent, instrument


async def main(url: str) -> None:
    instrument("a2a-client")
    remote = A2AAgent(url, name="remote_forecaster", description="Ask about the weather.")
    await remote.check_agent_exists()
    lead = RequirementAgent("ollama:granite4.1:8b", [HandoffTool(remote)])
    print((await lead.run("Do I need an umbrella in Rome?")).last_message.text)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if sys.argv[1:] else "http://127.0.0.1:9999"))
