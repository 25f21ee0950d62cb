"""The runtime's overhead, as ratios measured in one run: `python -m benchmarks.runtime`.

Both sides get an instant model in the process and one async tool that does nothing, called with a
fresh argument 99 times before the answer. Ours is traced with content, over OTLP, to a sink in
another process. The time is the whole process's CPU, so the export thread counts.
"""

import asyncio
import gc
import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import agent_runtime as ar

STEPS = 100
ROUNDS = 9
# The iterations around step 100 are those that a longer run has and a shorter one lacks.
SHORTER, LONGER = STEPS - 25, STEPS + 25

Runner = Callable[[int], Awaitable[None]]

_SINK = """
import sys
from loopsight_cli.demo.loopback import Response, serving
with serving(lambda request: Response(b"")) as url:
    print(url, flush=True)
    sys.stdin.read()
"""


async def lookup(key: int) -> str:
    """Look up a key."""
    return "ok"


class InstantModel(ar.ChatModel):
    def __init__(self, steps: int) -> None:
        super().__init__("openai", "instant")
        self._steps = steps
        self._counter = count(1)

    async def _create(self, request: ar.ChatRequest, context: ar.RunContext) -> ar.ChatModelOutput:
        step = next(self._counter)
        call = ar.ToolCall("lookup", json.dumps({"key": step}), f"call_{step}")
        if step == self._steps:
            call = ar.ToolCall("final_answer", '{"response": "Done."}')
        return ar.ChatModelOutput(ar.AssistantMessage(tool_calls=(call,)), ar.Usage(100, 10))


def our_runner(tracing: ar.Instrumentation, requirements: list[ar.Requirement]) -> Runner:
    tools = [ar.tool(lookup), ar.ThinkTool()]

    async def run(steps: int) -> None:
        agent = ar.RequirementAgent(InstantModel(steps), tools, requirements)
        result = await agent.run("Go.", max_iterations=steps)
        assert result.state.iteration == steps
        assert tracing.flush()

    return run


def langgraph_runner(*, with_chat_model: bool) -> Runner:
    """Its model is a LangChain chat model, as ours is a `ChatModel`, or else a bare function."""
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    last_step = 0

    def reply_to(messages: list[Any]) -> AIMessage:
        step = len(messages) // 2 + 1
        call = {"name": "lookup", "args": {"key": step}, "id": f"call_{step}"}
        return AIMessage("Done.") if step == last_step else AIMessage("", tool_calls=[call])

    class Instant(BaseChatModel):
        @property
        def _llm_type(self) -> str:
            return "instant"

        def _generate(self, messages: list[Any], *args: Any, **options: Any) -> ChatResult:
            return ChatResult(generations=[ChatGeneration(message=reply_to(messages))])

        async def _agenerate(self, messages: list[Any], *args: Any, **options: Any) -> ChatResult:
            return self._generate(messages)

    llm = Instant()

    async def model(state: MessagesState) -> dict[str, Any]:
        messages = state["messages"]
        return {
            "messages": [await llm.ainvoke(messages) if with_chat_model else reply_to(messages)]
        }

    graph = StateGraph(MessagesState)
    graph.add_node("model", model).add_node("tools", ToolNode([lookup]))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition)
    compiled = graph.add_edge("tools", "model").compile()

    async def run(steps: int) -> None:
        nonlocal last_step
        last_step = steps
        task: Any = {"messages": [("user", "Go.")]}
        state = await compiled.ainvoke(task, {"recursion_limit": 2 * steps + 1})
        assert len(state["messages"]) == 2 * steps

    return run


async def cpu_ms(runner: Runner, steps: int) -> float:
    gc.collect()  # Or one side would pay for the other's garbage.
    before = time.process_time()
    await runner(steps)
    return (time.process_time() - before) * 1000


async def iteration_costs(runners: dict[str, Runner]) -> dict[str, float]:
    """CPU ms of an iteration at step 100. Runners take turns, so that noise hits them alike."""
    samples: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(ROUNDS + 1):
        for name, runner in runners.items():
            extra = await cpu_ms(runner, LONGER) - await cpu_ms(runner, SHORTER)
            samples[name].append(extra / (LONGER - SHORTER))
    return {name: statistics.median(values[1:]) for name, values in samples.items()}


def command_cpu(*command: str) -> float:
    """CPU seconds of a fresh process, its start-up included."""

    def children() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    samples = []
    for _ in range(3):
        before = children()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        samples.append(children() - before)
    return statistics.median(samples)


@contextmanager
def sink() -> Iterator[str]:
    command = [sys.executable, "-c", _SINK]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        yield process.stdout.readline().decode().strip()


def report(costs: dict[str, float], unit: str, target: float) -> None:
    """The first cost is the yardstick."""
    (name, yardstick), *ours = costs.items()
    print(f"{name:<44}{yardstick:7.2f} {unit}")
    for name, cost in ours:
        ratio = cost / yardstick
        verdict = "met" if ratio <= target else "MISSED"
        print(f"  {name:<42}{cost:7.2f} {unit}  ratio {ratio:.3f}  target {target}: {verdict}")


def main() -> None:
    os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LANGSMITH_TRACING="false")
    rules: list[ar.Requirement] = [
        ar.ConditionalRequirement("lookup", min_invocations=1),
        ar.ConditionalRequirement("lookup", force_at_step=1),
        ar.ConditionalRequirement("think", only_before="lookup"),
    ]
    with sink() as url, ar.instrument("benchmark", endpoint=url) as tracing:
        yardsticks = {
            f"Iteration {STEPS}: LangGraph with a chat model": langgraph_runner(
                with_chat_model=True
            ),
            f"Iteration {STEPS}: LangGraph, no model class": langgraph_runner(
                with_chat_model=False
            ),
        }
        ours = {
            "agent_runtime, traced": our_runner(tracing, []),
            "agent_runtime, traced, 3 requirements": our_runner(tracing, rules),
        }
        costs = asyncio.run(iteration_costs(yardsticks | ours))
    for yardstick in yardsticks:
        report({name: costs[name] for name in (yardstick, *ours)}, "ms", 0.5)
    imports = {
        f"import {module}": command_cpu(sys.executable, "-c", f"import {module}")
        for module in ("litellm", "agent_runtime")
    }
    loopsight = str(Path(sys.executable).with_name("loopsight"))
    report(imports | {"loopsight --help": command_cpu(loopsight, "--help")}, "s ", 0.1)


if __name__ == "__main__":
    main()
