"""Agents in a row, each seeing what those before it were asked and what they answered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from pydantic import BaseModel, InstanceOf

from agent_runtime.agents.agent import Agent
from agent_runtime.agents.requirement_agent import RequirementAgent
from agent_runtime.agents.tool_agent import briefed
from agent_runtime.events.run import Run
from agent_runtime.events.signal import AbortSignal
from agent_runtime.messages import Message, UserMessage
from agent_runtime.models.chat_model import ChatModel
from agent_runtime.tools.tool import Tool
from agent_runtime.workflows.workflow import Workflow, WorkflowOutput


@dataclass(frozen=True)
class AgentWorkflowInput:
    prompt: str = "Do your part, building on the conversation so far."
    context: str | None = None
    expected_output: str | type[BaseModel] | None = None


class AgentWorkflowState(BaseModel):
    inputs: list[InstanceOf[AgentWorkflowInput]]
    """Those that no agent has taken yet."""
    messages: list[InstanceOf[Message]] = []
    final_answer: str = ""


class AgentWorkflow:
    def __init__(self, name: str = "AgentWorkflow") -> None:
        self.workflow = Workflow(AgentWorkflowState, name)

    def add_agent(
        self,
        agent: Agent | None = None,
        /,
        *,
        name: str | None = None,
        role: str | None = None,
        instructions: str | None = None,
        llm: ChatModel | str | None = None,
        tools: Sequence[Tool] = (),
        execution: Mapping[str, Any] | None = None,
    ) -> Self:
        """Add an agent, or the makings of one. `execution` holds arguments for its `run`."""
        if agent is None:
            if llm is None:
                raise ValueError("add_agent needs an agent, or an llm to make one with.")
            agent = RequirementAgent(llm, tools, role=role, instructions=instructions)
            execution = {"total_max_retries": 3, **(execution or {})}
        position = len(self.workflow.step_names) + 1
        name = name or (agent.name if agent.is_named else f"agent_{position}")
        self.workflow.add_step(name, partial(_take_turn, agent, name, execution or {}))
        return self

    def run(
        self, inputs: Sequence[AgentWorkflowInput | str], *, signal: AbortSignal | None = None
    ) -> Run[WorkflowOutput[AgentWorkflowState]]:
        """Each agent takes one input. Those left without one carry on from the others."""
        agents = len(self.workflow.step_names)
        if isinstance(inputs, str) or not 0 < len(inputs) <= agents:
            raise ValueError(f"{self.workflow.name} takes a list of 1 to {agents} inputs.")
        tasks = [AgentWorkflowInput(each) if isinstance(each, str) else each for each in inputs]
        return self.workflow.run(AgentWorkflowState(inputs=tasks), signal=signal)


async def _take_turn(
    agent: Agent, name: str, execution: Mapping[str, Any], state: AgentWorkflowState
) -> None:
    task = state.inputs.pop(0) if state.inputs else AgentWorkflowInput()
    options = dict(execution)
    guidance = task.expected_output
    if not isinstance(guidance, str | None):
        options["expected_output"], guidance = guidance, None
    state.messages += briefed([UserMessage(task.prompt)], task.context, guidance)

    worker = await agent.clone()
    worker.name = name
    answer = (await worker.run(state.messages, **options)).last_message
    state.messages.append(answer)
    state.final_answer = answer.text
