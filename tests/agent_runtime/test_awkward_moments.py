"""Where two features meet, or the world misbehaves."""

import asyncio
import socket
from dataclasses import replace

import httpx
import pytest

from agent_runtime import (
    AbortError,
    AbortSignal,
    AskPermissionRequirement,
    ChatModel,
    Guard,
    HandoffTool,
    ReActAgent,
    RequirementAgent,
    Serializer,
    SerializerError,
    SummarizeMemory,
    TokenMemory,
    ToolError,
    tool,
)
from agent_runtime.models.chat_model import NewTokenEvent
from tests.support.scripted import Scripted, answer, call, plain_tools, rome, weather


async def test_a_call_that_one_reply_makes_twice_runs_once():
    ran = []
    llm = Scripted([call("pay"), call("pay")], answer())
    await RequirementAgent(llm, plain_tools("pay", log=ran)).run("?")
    assert (ran, llm.results()[1]) == (["pay"], "Not run: this reply makes the call twice.")


async def test_restoring_lends_no_approval_to_another_requirement():
    asked, ran = [], []

    def build(amount):
        def under_100(_tool, request):
            asked.append(amount)
            return request["input"]["n"] < 100

        rules = [
            AskPermissionRequirement(handler=lambda *_: True, remember_choices=True),
            AskPermissionRequirement("pay", handler=under_100),
        ]
        llm = Scripted(call("pay", n=amount), answer())
        return RequirementAgent(llm, plain_tools("pay", log=ran), rules)

    await (first := build(5)).run("?")
    await Serializer.deserialize(Serializer.serialize(first), into=build(9999)).run("?")
    assert (asked, ran) == ([5, 9999], ["pay"])


def test_a_summariser_with_an_address_of_its_own_is_not_saved_by_name():
    model = ChatModel.from_name("openai:gpt-4o", base_url="http://127.0.0.1:9/v1")
    with pytest.raises(SerializerError, match="provider's address"):
        Serializer.serialize(SummarizeMemory(model))


async def test_a_shortened_result_outlives_the_next_small_step():
    search = tool(lambda: "FACT " * 20_000, name="search", description="Search.")
    llm = Scripted(call("search"), rome(), answer())
    await RequirementAgent(llm, [search, weather], memory=TokenMemory(max_tokens=8000)).run("?")
    assert "FACT" in llm.prompt()


async def test_a_specialist_is_given_the_summary():
    chef = RequirementAgent(Scripted(answer()), name="chef")
    llm = Scripted(answer(), call("chef", task="Plan dinner."), answer())
    memory = SummarizeMemory(Scripted("The user is allergic to nuts."))
    lead = RequirementAgent(llm, [HandoffTool(chef)], memory=memory)
    await lead.run("No nuts, please.")
    await lead.run("Dinner?")
    assert "allergic to nuts" in chef.llm.prompt()


async def test_overlapping_runs_both_reach_a_summary():
    class SlowEcho(Scripted):
        async def _create(self, request, context):
            await asyncio.sleep(0.01)
            return await super()._create(request, context)

    memory = SummarizeMemory(SlowEcho(lambda request: request.messages[-1].text))
    agent = RequirementAgent(Scripted(answer()), memory=memory)
    await asyncio.gather(agent.run("ALPHA"), agent.run("BETA"))
    assert all(word in memory.messages[0].text for word in ("ALPHA", "BETA"))


async def test_streamed_deltas_add_up_to_an_answer_that_ends_in_a_line_break():
    class Streaming(Scripted):
        async def _create(self, request, context):
            output = await super()._create(request, context)
            await context.emit("new_token", NewTokenEvent(output.message.text))
            return output

    deltas = []
    run = RequirementAgent(Streaming("Sunny.\n"), final_answer_as_tool=False).run("?", stream=True)
    await run.on("final_answer", lambda event, _: deltas.append(event.delta))
    assert deltas == ["Sunny."]


async def test_an_answer_that_the_token_limit_cut_off_is_asked_for_again():
    class CutOnce(Scripted):
        async def _create(self, request, context):
            output = await super()._create(request, context)
            return replace(output, finish_reason="length") if len(self.requests) == 1 else output

    llm = CutOnce("Final Answer: It is safe to", "Final Answer: Stay in.")
    assert (await ReActAgent(llm, stream=False).run("?")).last_message.text == "Stay in."


@pytest.mark.parametrize(
    "error",
    [httpx.RemoteProtocolError("Gone"), httpx.ReadError(""), socket.gaierror(-2, "Not known")],
    ids=repr,
)
async def test_neither_the_guard_nor_cycle_detection_blocks_a_retry_after_a_lost_connection(error):
    errors = [error]

    @tool
    async def fetch() -> str:
        """Fetch."""
        if errors:
            raise errors.pop()
        return "A page"

    llm = Scripted(call("fetch"), call("fetch"), answer())
    await RequirementAgent(llm, [fetch], middlewares=[Guard()]).run("?")
    assert llm.results()[-1] == "A page"


@pytest.mark.parametrize(
    ("text", "passing"), [("at most 500", False), ("Room 504 is gone", False), ("HTTP 503", True)]
)
def test_a_number_passes_only_as_a_status(text, passing):
    assert ToolError(text).passing == passing


async def test_an_aborted_run_emits_its_error():
    @tool
    async def hang() -> str:
        """Never returns."""
        await asyncio.Event().wait()

    errors = []
    run = RequirementAgent(Scripted(call("hang")), [hang]).run(
        "?", signal=AbortSignal.timeout(0.05)
    )
    with pytest.raises(AbortError):
        await run.on("error", lambda event, _: errors.append(type(event.error)))
    assert errors == [AbortError]
