"""The `waste` fixture, in a pytest run of its own, as it installs global providers."""

import os

import pytest

import loopsight
from tests.support.programs import ROOT

pytestmark = pytest.mark.integration

USER_TESTS = """
import asyncio

from opentelemetry import logs, trace
from opentelemetry.sdk.trace import TracerProvider
from pydantic_ai import Agent
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.instrumented import InstrumentationSettings

from agent_runtime import RequirementAgent, instrument
from tests.support.scripted import Scripted, answer, call, rome, weather


def run_ours(waste, *replies):
    async def run():
        await RequirementAgent(llm=Scripted(*replies, answer()), tools=[weather]).run("Umbrella?")

    with instrument("travel", span_processor=waste.span_processor):
        asyncio.run(run())


def run_pydantic_ai(*inputs, **settings):
    parts = iter([*(ToolCallPart("weather", each) for each in inputs), TextPart("No.")])
    model = FunctionModel(lambda *_: ModelResponse([next(parts)]))
    agent = Agent(model, capabilities=[Instrumentation(InstrumentationSettings(**settings))])

    @agent.tool_plain
    def weather(city: str, start_date: str) -> str:
        return "Sunny"

    agent.run_sync("Umbrella?")


OPERATION = "gen_ai.operation.name"
WHOLE = {"city": "Rome", "start_date": "2026-05-01"}


def test_ours_wasteful(waste):
    run_ours(waste, call("weather", city="Rome"), rome())
    waste.assert_none()


def test_ours_clean(waste):
    run_ours(waste, rome())
    waste.assert_none()


def test_theirs_over_the_limit(waste):
    run_pydantic_ai({"city": "Rome"}, WHOLE)
    waste.assert_at_most(share=0.3)


def test_theirs_within_the_limit(waste):
    run_pydantic_ai({"city": "Rome"}, WHOLE)
    waste.assert_at_most(share=0.4)
    assert [run.wasted_iterations for run in waste.runs()] == [[0]]


def test_a_provider_of_its_own(waste):
    waste.watch(provider := TracerProvider())
    run_pydantic_ai(WHOLE, tracer_provider=provider)
    waste.assert_none()


def test_content_in_log_records(waste):
    with trace.get_tracer("t").start_as_current_span("chat", attributes={OPERATION: "chat"}):
        logs.get_logger("t").emit(event_name="gen_ai.choice", body={"message": {"content": "Hi"}})
    assert [run.answer for run in waste.runs()] == ["Hi"]


def test_too_dear(waste):
    attributes = {OPERATION: "chat", "gen_ai.request.model": "gpt-4o"}
    attributes |= {"gen_ai.usage.input_tokens": 4000, "gen_ai.usage.output_tokens": 0}
    trace.get_tracer("t").start_span("chat", attributes=attributes).end()
    waste.save("traces/dear.jsonl.gz")
    waste.assert_at_most(cost_per_run_usd=0.02, avoidable_share=0)
    waste.assert_at_most(cost_per_run_usd=0.005)


def test_nothing_ran(waste):
    waste.assert_none()
"""


def test_the_fixture_fails_with_the_finding_and_its_fix(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    pytester.makepyfile(USER_TESTS)
    result = pytester.runpytest_subprocess("-p", "no:asyncio")
    result.assert_outcomes(passed=4, failed=4)
    with loopsight.open(pytester.path / "traces" / "dear.jsonl.gz") as saved:
        assert list(saved.runs().input_tokens) == [4000]
    result.stdout.fnmatch_lines(
        [
            "*test_ours_wasteful*",
            "*Failed: `weather` is called without `start_date`.",
            "*iteration 1: `weather` was called without `start_date`.",
            "*Fix: The agent then succeeds by adding `start_date`.*",
            "*test_theirs_over_the_limit*",
            "*1 of 3 iterations wasted (33%), over the limit of 30%.",
            "*Fix: The agent then succeeds by adding `start_date`.*",
            "*Failed: $0.010 per run, over the limit of $0.0050.",
            "*test_nothing_ran*",
            "*No model or tool call was captured*",
        ]
    )
