import asyncio
import io
import logging
import re

import pytest

from agent_runtime import (
    ChatModel,
    Emitter,
    EmitterOptions,
    GlobalTrajectoryMiddleware,
    RequirementAgent,
    Tool,
)
from tests.support.scripted import Scripted, answer, call, rome, weather


def run():
    return RequirementAgent(Scripted(rome(), answer()), [weather], name="travel").run("Rome?")


async def paths(matcher, options=None):
    found = []
    await run().on(matcher, lambda data, meta: found.append(meta.path), options)
    return found


async def test_a_run_can_be_iterated_for_its_own_events():
    llm = Scripted(call("weather", city="Rome"), answer())
    names = [meta.name async for _, meta in RequirementAgent(llm, [weather]).run("Go.")]
    assert names == [
        *("start", "request", "reply", "update", "update", "update", "error", "success"),
        *("start", "retry", "request", "reply", "final_answer", "update", "success"),
    ]


async def test_iterating_raises_what_the_run_raises():
    with pytest.raises(KeyError):
        async for _ in RequirementAgent(Scripted(KeyError())).run("Go."):
            pass


async def test_leaving_the_iteration_ends_the_run():
    llm = Scripted(rome(), answer())
    ended = asyncio.Event()
    watched = RequirementAgent(llm, [weather]).run("Go.")
    async for _ in watched.on("run.agent.requirement.finish", lambda *_: ended.set()):
        break
    await ended.wait()
    assert llm.requests == []


async def test_each_kind_of_matcher_has_its_reach():
    assert await paths("start") == ["agent.requirement.start"] * 2
    assert await paths("tool.weather.success") == ["tool.weather.success"]
    assert await paths(re.compile(r"^backend\..*\.finish")) == ["backend.openai.chat.finish"] * 2
    assert await paths(lambda meta: meta.name == "finish") == ["run.agent.requirement.finish"]
    assert await paths("tool.weather.start", EmitterOptions(match_nested=False)) == []
    assert "tool.weather.start" in await paths("start", EmitterOptions(match_nested=True))
    assert await paths("*.*", EmitterOptions(once=True)) == ["run.agent.requirement.start"]


async def test_meta_tells_where_an_event_came_from():
    metas = {}
    await run().context({"tenant": 7}).on("*.*", lambda _, meta: metas.update({meta.path: meta}))
    agent, tool = metas["agent.requirement.start"], metas["tool.weather.start"]
    assert (tool.creator, tool.context["tenant"]) == (weather, 7)
    assert tool.trace.parent_run_id == tool.trace.id == agent.trace.run_id


async def test_higher_priority_starts_first_and_a_non_blocking_listener_runs_alongside():
    order, released = [], asyncio.Event()

    async def waiting(data, meta):
        await released.wait()
        order.append("waiting")

    def observe(emitter):
        emitter.on(
            "start", lambda *_: (order.append("low"), released.set()), EmitterOptions(once=True)
        )
        emitter.on("start", waiting, EmitterOptions(once=True, is_blocking=False, priority=2))
        emitter.on("start", lambda *_: order.append("high"), EmitterOptions(once=True, priority=1))

    await run().observe(observe)
    assert order == ["high", "low", "waiting"]


async def test_listeners_on_an_instance_or_the_root_last_until_they_are_removed():
    llm, heard = Scripted("Hi."), []
    llm.emitter.on("start", lambda *_: heard.append("kept"), EmitterOptions(persistent=True))
    llm.emitter.on("start", lambda *_: heard.append("reset"))
    remove = Emitter.root().on("backend.openai.chat.start", lambda *_: heard.append("root"))
    await llm.run("Hello.")
    remove()
    llm.emitter.reset()
    await llm.run("Hello.")
    assert heard == ["kept", "reset", "root", "kept"]


async def test_a_listener_that_raises_fails_the_run():
    with pytest.raises(ZeroDivisionError):
        await run().on("tool.weather.start", lambda *_: 1 / 0)


async def test_setting_the_output_at_the_start_skips_the_work():
    def cache(ctx):
        ctx.emitter.on("run.tool.weather.start", lambda event, _: setattr(event, "output", "Old."))

    assert (await run().middleware(cache)).state.steps[0].output.text == "Old."


async def test_the_trajectory_is_indented_by_depth(capsys):
    await run().middleware(
        GlobalTrajectoryMiddleware(excluded=[ChatModel], prefix_by_type={Tool: "> "})
    )
    lines = capsys.readouterr().out.splitlines()
    assert (
        lines[0]
        == 'RequirementAgent[travel][start]: {"messages": [{"role": "user", "text": "Rome?"}]}'
    )
    assert lines[2] == '  > FunctionTool[weather][success]: {"text": "Sunny in Rome."}'
    assert len(lines) == 6


async def test_the_trajectory_can_be_filtered_formatted_and_sent_elsewhere(caplog):
    caplog.set_level(logging.INFO)
    silent = io.StringIO()
    await run().middleware(
        GlobalTrajectoryMiddleware(logging.getLogger(), [Tool], formatter=lambda line: line.name),
        GlobalTrajectoryMiddleware(silent, included=[Tool], excluded=[Tool]),
        GlobalTrajectoryMiddleware(silent, included=[Tool], match_nested=False),
        GlobalTrajectoryMiddleware(silent, enabled=False),
    )
    assert caplog.messages == ["weather", "weather", "final_answer", "final_answer"]
    assert silent.getvalue() == ""
