"""The agent under study. Its versions differ in one line: whether `start_date` has a default."""

from datetime import date

from pydantic import BaseModel, Field

from agent_runtime import (
    ChatModel,
    ConditionalRequirement,
    HandoffTool,
    OpenMeteoTool,
    RequirementAgent,
    ThinkTool,
    tool,
)
from agent_runtime.tools.open_meteo import WeatherQuery

SIGHTS = {
    "Rome": ["the Pantheon", "the Colosseum", "Trastevere"],
    "Lisbon": ["Alfama", "the Jerónimos Monastery", "tram 28"],
    "Kyoto": ["Fushimi Inari", "Kinkaku-ji", "the Nishiki market"],
    "Oslo": ["the Opera House", "Vigeland Park", "the Fram Museum"],
    "Boston": ["the Freedom Trail", "Fenway Park", "the Public Garden"],
    "Marrakesh": ["Jemaa el-Fnaa", "the Majorelle Garden", "the Bahia Palace"],
    "Vienna": ["Schönbrunn", "the Belvedere", "the Naschmarkt"],
    "Cape Town": ["Table Mountain", "Kirstenbosch", "Bo-Kaap"],
}


class DatedQuery(WeatherQuery):
    start_date: date = Field(description="YYYY-MM-DD")


WEATHER_INPUT_BY_VERSION: dict[str, type[BaseModel]] = {"1": DatedQuery, "2": WeatherQuery}


@tool(annotations={"readOnlyHint": True})
def find_sights(city: str) -> list[str]:
    """The best-known sights of a city."""
    return SIGHTS.get(city, [])


@tool(annotations={"readOnlyHint": True})
def search_hotels(city: str) -> list[dict[str, object]]:
    """Hotels with free rooms in a city, and their prices in euros."""
    return [
        {"name": f"{city} Garden Inn", "price": 80 + 3 * len(city)},
        {"name": f"Grand Hotel {city}", "price": 190 + 7 * len(city)},
    ]


def travel_agent(version: str, llm: ChatModel, weather_url: str) -> RequirementAgent:
    weather = OpenMeteoTool(base_url=weather_url, geocoding_url=weather_url)
    weather.name = "get_weather"
    weather.input_schema = WEATHER_INPUT_BY_VERSION[version]
    concierge = RequirementAgent(
        llm,
        [search_hotels],
        [ConditionalRequirement(search_hotels, force_at_step=1, name="search before advising")],
        name="concierge",
        role="You find places to stay.",
    )
    return RequirementAgent(
        llm,
        [
            ThinkTool(),
            weather,
            find_sights,
            HandoffTool(concierge, "ask_concierge", "Ask the concierge where to stay."),
        ],
        [
            ConditionalRequirement(ThinkTool, force_at_step=1, name="think first"),
            ConditionalRequirement(weather, min_invocations=1, name="check the weather"),
            ConditionalRequirement(find_sights, only_after=weather, name="weather before sights"),
        ],
        name="travel",
        role="You are a travel agent.",
        instructions="Advise the traveller. Base your advice on the weather at the destination.",
        tool_call_checker=False,  # It would stop the repeated failure that the demo is about.
    )
