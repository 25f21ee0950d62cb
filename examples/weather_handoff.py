"""A lead agent asks a specialist. Both show in one trace, each with its share of the cost."""

import asyncio

from agent_runtime import ChatModel, HandoffTool, OpenMeteoTool, RequirementAgent, instrument


async def main() -> None:
    instrument("weather-handoff")
    llm = ChatModel.from_name("ollama:granite4.1:8b")
    weather = RequirementAgent(
        llm=llm,
        tools=[OpenMeteoTool()],
        role="Weather Specialist",
        instructions="Give short forecasts for a named city.",
    )
    lookup = HandoffTool(weather, name="WeatherLookup", description="Ask the weather specialist.")
    lead = RequirementAgent(name="Lead", llm=llm, tools=[lookup])
    result = await lead.run("Should I pack an umbrella for Rome this weekend?")
    print(result.last_message.text)


if __name__ == "__main__":
    asyncio.run(main())
