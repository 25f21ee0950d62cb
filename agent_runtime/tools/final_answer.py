"""The tool that ends a run. As a tool, stopping obeys the same rules as any other step."""

from dataclasses import dataclass
from functools import lru_cache

from pydantic import BaseModel, Field, create_model

from agent_runtime.events.run import RunContext
from agent_runtime.tools.tool import READ_ONLY, Tool, ToolOutput

FINAL_ANSWER = "final_answer"


@dataclass(frozen=True)
class Answer:
    text: str
    structured: BaseModel | None = None


class FinalAnswerTool(Tool):
    name = FINAL_ANSWER
    description = "Give the user your answer. This ends the task."
    annotations = READ_ONLY

    def __init__(self, structure: type[BaseModel] | None) -> None:
        self.structure = structure
        self.input_schema = structure or _TEXT_ANSWER

    async def _run(self, input: BaseModel, context: RunContext) -> ToolOutput:
        return ToolOutput("The user has your answer.", self.answer(input))

    def answer(self, input: BaseModel) -> Answer:
        if self.structure:
            return Answer(input.model_dump_json(by_alias=True), input)
        return Answer(dict(input)["response"])


_TEXT_ANSWER = create_model(
    "TextAnswer", response=(str, Field(min_length=1, description="The whole answer."))
)


@lru_cache(maxsize=64)
def final_answer_tool(structure: type[BaseModel] | None) -> FinalAnswerTool:
    """Shared between runs, since making a JSON Schema costs more than an iteration."""
    return FinalAnswerTool(structure)
