"""A ReAct agent that reports each step. It uses watsonx if `WATSONX_MODEL` is set."""

import asyncio
import os

from agent_runtime import Emitter, OpenMeteoTool, ReActAgent, instrument, tool

QUESTION = "What is the best vacation city in Europe, and how warm is it there now?"


@tool(annotations={"readOnlyHint": True})
def suggest_cities(question: str) -> list[dict[str, str]]:
    """Cities for a vacation, best first, with a reason to go."""
    return [
        {"city": "Rome", "country": "Italy", "reason": "History, art and food"},
        {"city": "Lisbon", "country": "Portugal", "reason": "Hills, tiles and the ocean"},
    ]


def report(emitter: Emitter) -> None:
    emitter.on("start", lambda event, _: print(f"Iteration {event.state.iteration}"))
    emitter.on("update", lambda event, _: print(f"  {event.key}: {event.value}"))
    emitter.on("error", lambda event, _: print(f"  error: {event.error}"))
    emitter.on("retry", lambda event, _: print(f"  retry {event.attempt}"))


async def main() -> None:
    instrument("travel-agent")
    model = "watsonx" if os.getenv("WATSONX_MODEL") else "ollama:granite4.1:8b"
    agent = ReActAgent(model, [suggest_cities, OpenMeteoTool()])
    run = agent.run(QUESTION, max_iterations=20, max_retries_per_step=3, total_max_retries=10)
    print((await run.observe(report)).last_message.text)


if __name__ == "__main__":
    asyncio.run(main())
