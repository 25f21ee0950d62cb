"""A tool that does nothing, so that reasoning can be required like any other step."""

from pydantic import BaseModel, Field

from agent_runtime.events.run import RunContext
from agent_runtime.tools.tool import READ_ONLY, Tool


class Thought(BaseModel):
    thoughts: str = Field(description="What you know so far, and what is still missing.")
    next_step: list[str] = Field(default=[], description="What you will do next.")


class ThinkTool(Tool):
    name = "think"
    description = "Reason about the task and plan your next steps. It fetches and changes nothing."
    input_schema = Thought
    annotations = READ_ONLY

    async def _run(self, input: Thought, context: RunContext) -> str:
        return "Noted. Go on with your plan."
