"""Think first, check the weather, and only then search."""

import asyncio

import agent_runtime as ar


async def main() -> None:
    ar.instrument("activity-planner")
    agent = ar.RequirementAgent(
        llm=ar.ChatModel.from_name("ollama:granite4.1:8b"),
        tools=[ar.ThinkTool(), ar.OpenMeteoTool(), ar.DuckDuckGoSearchTool()],
        instructions="Plan activities for a given destination based on current weather and events.",
        requirements=[
            ar.ConditionalRequirement(ar.ThinkTool, force_at_step=1),
            ar.ConditionalRequirement(
                ar.DuckDuckGoSearchTool, only_after=[ar.OpenMeteoTool], min_invocations=1
            ),
            ar.ConditionalRequirement(
                ar.OpenMeteoTool, consecutive_allowed=False, min_invocations=1
            ),
        ],
    )
    response = await agent.run("What to do in Boston?").middleware(ar.GlobalTrajectoryMiddleware())
    print(f"Final Answer: {response.answer.text}")


if __name__ == "__main__":
    asyncio.run(main())
