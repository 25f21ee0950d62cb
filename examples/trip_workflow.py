"""A workflow that loops over cities, and runs a nested workflow of two agents for each."""

import asyncio

from pydantic import BaseModel

from agent_runtime import AgentWorkflow, OpenMeteoTool, Workflow, instrument

MODEL = "ollama:granite4.1:8b"

team = AgentWorkflow("city team")
team.add_agent(
    name="forecaster", role="You report the weather.", llm=MODEL, tools=[OpenMeteoTool()]
)
team.add_agent(name="packer", role="You say what to pack.", llm=MODEL)


class Trip(BaseModel):
    cities: list[str]
    advice: list[str] = []
    letter: str = ""


async def visit(trip: Trip) -> str:
    city = trip.cities[len(trip.advice)]
    output = await team.run([f"What is the weather in {city}?", "What should I pack for that?"])
    trip.advice.append(f"{city}: {output.result.final_answer}")
    return Workflow.SELF if len(trip.advice) < len(trip.cities) else Workflow.NEXT


def write(trip: Trip) -> str:
    trip.letter = "\n".join(trip.advice)
    return Workflow.END


async def main() -> None:
    instrument("trip-workflow")
    workflow = Workflow(Trip, "trip").add_step("visit", visit).add_step("write", write)
    output = await workflow.run(Trip(cities=["Rome", "Oslo"]))
    print(output.state.letter)


if __name__ == "__main__":
    asyncio.run(main())
