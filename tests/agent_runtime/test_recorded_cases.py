"""Decisions recorded from BeeAI. Those marked `differs_from_beeai` are model-labelled fixes."""

import json
from pathlib import Path

import pytest

from agent_runtime import ConditionalRequirement, RequirementAgent, RequirementError
from tests.support.scripted import Scripted, plain_tools

LINES = (Path(__file__).parents[1] / "data" / "requirement-cases.jsonl").read_text().splitlines()
CASES = [json.loads(line) for line in LINES]
TOOLS = {
    each.name: each for each in plain_tools(*{name for case in CASES for name in case["tools"]})
}


def build(requirement):
    checks = [lambda state, holds=holds: holds for holds in requirement.get("custom_checks", ())]
    return ConditionalRequirement(**requirement | {"custom_checks": checks})


async def outcome(case):
    try:
        tools = [TOOLS[name] for name in case["tools"]]
        agent = RequirementAgent(Scripted(), tools, [build(r) for r in case["requirements"]])
        decision = await agent.preview([(step["tool"], step["ok"]) for step in case["history"]])
    except ValueError:
        return {"error": "invalid_config"}
    except RequirementError:
        return {"error": "unsatisfiable"}
    return {"allowed": decision.allowed, "forced": decision.forced, "can_stop": decision.can_stop}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
async def test_the_recorded_decision_holds(case):
    assert await outcome(case) == case["expect"]
