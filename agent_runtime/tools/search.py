"""Web search through the `ddgs` package."""

import asyncio
from importlib.util import find_spec
from typing import Literal

from pydantic import BaseModel, Field

from agent_runtime.errors import ToolError, missing_extra
from agent_runtime.events.run import RunContext
from agent_runtime.tools.tool import READ_ONLY, Tool


class SearchQuery(BaseModel):
    query: str = Field(min_length=1, description="What to search for.")


class DuckDuckGoSearchTool(Tool):
    name = "DuckDuckGo"
    description = "Search the web for news, events and facts."
    input_schema = SearchQuery
    annotations = READ_ONLY

    def __init__(
        self, *, max_results: int = 10, safe_search: Literal["on", "moderate", "off"] = "moderate"
    ) -> None:
        if not find_spec("ddgs"):
            raise missing_extra("DuckDuckGoSearchTool", "search")
        self.max_results = max_results
        self.safe_search = safe_search

    async def _run(self, input: SearchQuery, context: RunContext) -> list[dict[str, str]]:
        return await asyncio.to_thread(self._search, input.query)

    def _search(self, query: str) -> list[dict[str, str]]:
        from ddgs import DDGS
        from ddgs.exceptions import DDGSException

        try:
            hits = DDGS().text(
                query,
                backend="duckduckgo",
                max_results=self.max_results,
                safesearch=self.safe_search,
            )
        except DDGSException as error:
            if "No results" in str(error):
                return []
            raise ToolError(f"The search is unavailable: {error}", passing=True) from error
        return [
            {"title": hit["title"], "description": hit["body"], "url": hit["href"]} for hit in hits
        ]
