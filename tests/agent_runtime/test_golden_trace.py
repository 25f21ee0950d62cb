"""Pins the trace format. After an addition to it, run this with UPDATE_GOLDEN=1."""

import json
import os
from pathlib import Path

import pytest

from agent_runtime import (
    AskPermissionRequirement,
    ChatModelError,
    ConditionalRequirement,
    Guard,
    HandoffTool,
    Replay,
    RequirementAgent,
    ToolCall,
)
from tests.support.runtime_otlp import as_otlp, write_otlp
from tests.support.scripted import Scripted, answer, call, plain_tools, rome, traced, weather

GOLDEN = Path(__file__).parents[1] / "data" / "runtime" / "golden.otlp.json"
WITHOUT_DATE = {"system": "$role\n$tools"}


def golden_agent():
    think, sights, book, hotels = plain_tools("think", "find_sights", "book", "search_hotels")
    concierge = RequirementAgent(
        Scripted(call("search_hotels"), model="gpt-4o"),
        [hotels],
        [ConditionalRequirement(hotels, max_invocations=1)],
        name="concierge",
        templates=WITHOUT_DATE,
    )
    llm = Scripted(
        ChatModelError("Slow down.", passing=True, retry_after=0.01, error_type="RateLimitError"),
        "",  # unparsable
        call("think"),
        call("find_sights"),  # forbidden_tool
        answer("Rome is nice."),  # early_stop
        call("weather", city="Rome"),  # invalid input
        call("weather", city="Rome"),  # cycle
        call("think", n=1),
        call("weather", city="Rome"),  # guard
        rome(),
        [call("book"), call("find_sights"), call("find_sights", n=1)],  # denied, run, rule
        ToolCall("ask_concierge", '{"task": "Find a hotel."}'),  # fails on its budget
        answer("Sunny, so no umbrella."),
        model="gpt-4o",
    )
    return RequirementAgent(
        llm,
        [think, weather, sights, book, HandoffTool(concierge, "ask_concierge")],
        [
            ConditionalRequirement(think, force_at_step=1, name="think first"),
            ConditionalRequirement(weather, min_invocations=1, name="check the weather"),
            ConditionalRequirement(sights, only_after=weather, max_invocations=1),
            AskPermissionRequirement(
                book, lambda *_: False, remember_choices=True, hide_disallowed=True
            ),
        ],
        templates=WITHOUT_DATE,
        middlewares=[Guard()],
    )


@pytest.fixture
async def spans():
    with traced("travel", version="1") as found:
        await golden_agent().run("Umbrella in Rome?", session_id="trip-1", user_id="user-17")
    return found()


def test_the_bridge_writes_the_golden_trace(spans):
    if os.getenv("UPDATE_GOLDEN"):
        write_otlp(spans, GOLDEN)
    assert as_otlp(spans) == json.loads(GOLDEN.read_text())


def test_the_golden_trace_shows_every_verdict(spans):
    def values(key):
        return {span.attributes[key] for span in spans if key in span.attributes}

    effects = {event.attributes.get("effect") for span in spans for event in span.events}
    assert effects == {"forced", "forbidden", "hidden", "prevent_stop", None}
    assert values("agent_runtime.tool.skipped") == {"denied", "guard", "rule"}
    assert values("agent_runtime.budget") == {"retries"}
    assert values("agent_runtime.rejected.reason") == {
        "unparsable",
        "forbidden_tool",
        "early_stop",
        "cycle",
    }


async def test_the_golden_trace_replays_to_the_same_answer():
    report = await Replay.from_file(GOLDEN).run(golden_agent())
    report.assert_same()
    assert report.output.last_message.text == "Sunny, so no umbrella."
