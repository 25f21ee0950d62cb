import pytest
from pydantic import BaseModel

from agent_runtime import (
    AbortError,
    AbortSignal,
    AgentWorkflow,
    AgentWorkflowInput,
    BudgetError,
    ChatModelError,
    ConditionalRequirement,
    HandoffTool,
    RequirementAgent,
    Workflow,
    WorkflowError,
)
from tests.support.scripted import Scripted, answer, call, rome, weather


def lead_of(specialist, *tasks):
    llm = Scripted(*(call("weather_desk", task=task) for task in tasks), answer("Relayed."))
    return RequirementAgent(llm, [HandoffTool(specialist)], role="The lead's own role.")


def specialist(*replies, rules=()):
    return RequirementAgent(Scripted(*replies), [weather], rules, name="Weather Desk")


async def test_a_specialist_sees_the_conversation_but_no_open_call():
    desk = specialist(answer("Sunny."))
    lead = lead_of(desk, "Check Rome.")
    result = await lead.run("Umbrella?")
    assert [message.text for message in desk.llm.requests[0].messages[1:]] == [
        "Umbrella?",
        "Check Rome.",
    ]
    assert "The lead's own role." not in desk.llm.prompt()
    assert lead.llm.results() == ["Sunny."]
    assert desk.memory.is_empty()
    assert result.state.usage.total_tokens == 300


async def test_a_specialist_with_rules_can_be_used_twice():
    desk = specialist(
        *[rome(), answer("Sunny.")] * 2, rules=[ConditionalRequirement(weather, force_at_step=1)]
    )
    lead = lead_of(desk, "Rome.", "Rome, again.")
    await lead.run("Umbrella?")
    assert lead.llm.results() == ["Sunny.", "Sunny."]


async def test_a_specialists_failure_is_only_a_failed_call():
    lead = lead_of(specialist(ChatModelError("No key.")), "Rome.")
    assert (await lead.run("Umbrella?")).last_message.text == "Relayed."
    assert lead.llm.results() == ["ChatModelError: No key."]


async def test_a_specialist_cannot_spend_past_its_leads_budget():
    desk = specialist(
        lambda request: call("weather", city=str(len(request.messages)), start_date="")
    )
    with pytest.raises(BudgetError, match="max_total_tokens=300"):
        await lead_of(desk, "Rome.").run("Umbrella?", max_total_tokens=300)
    assert len(desk.llm.requests) == 2


class Trail(BaseModel):
    visited: str = ""


def workflow_of(**destinations):
    """Each step returns the next of its destinations, and then None."""
    workflow = Workflow(Trail)
    for name, places in destinations.items():

        def step(state, name=name, places=places):
            state.visited += name
            return places.pop(0) if places else None

        workflow.add_step(name, step)
    return workflow


@pytest.mark.parametrize(
    ("b", "visited"),
    [
        (Workflow.NEXT, "abc"),
        (Workflow.SELF, "abbc"),
        (Workflow.PREV, "ababc"),
        (Workflow.START, "ababc"),
        (Workflow.END, "ab"),
        ("a", "ababc"),
    ],
)
async def test_a_step_says_where_to_go(b, visited):
    start = Trail()
    output = await workflow_of(a=[], b=[b], c=[]).run(start)
    assert output.state.visited == output.result.visited == visited
    assert [step.state.visited for step in output.steps] == [
        visited[: i + 1] for i in range(len(visited))
    ]
    assert start.visited == ""


async def test_the_start_can_be_set_for_the_workflow_or_for_one_run():
    workflow = workflow_of(a=[Workflow.PREV], b=[], c=[Workflow.START]).set_start("b")
    assert (await workflow.run({})).state.visited == "bcbc"
    assert (await workflow.run({}, start="c")).state.visited == "c"
    assert (await workflow.delete_step("b").run({})).state.visited == "a"


@pytest.mark.parametrize("name", ["", "a", Workflow.END])
def test_an_empty_taken_or_reserved_name_is_refused(name):
    with pytest.raises(ValueError, match=f"'{name}'"):
        workflow_of(a=[]).add_step(name, print)


async def test_an_unknown_destination_is_an_error_and_an_event():
    events = []
    run = (
        workflow_of(a=[], b=["z"])
        .run({})
        .on("*", lambda e, meta: events.append(meta.name + e.step))
    )
    with pytest.raises(WorkflowError, match="lacks 'z'"):
        await run
    assert events == ["starta", "successa", "startb", "errorb"]


async def test_the_state_is_validated_after_each_step():
    workflow = Workflow(Trail).add_step("spoil", lambda state: setattr(state, "visited", 5))
    with pytest.raises(WorkflowError, match="'spoil' left an invalid state: 'visited'"):
        await workflow.run({})


async def test_workflows_nest_and_an_endless_one_can_be_aborted():
    inner = Workflow(Trail).add_step("spin", lambda state: Workflow.SELF)

    async def nest(state):
        await inner.run(state)

    with pytest.raises(AbortError):
        await Workflow(Trail).add_step("nest", nest).run({}, signal=AbortSignal.timeout(0.05))
    with pytest.raises(ValueError, match="To nest"):
        Workflow(Trail).add_step("inner", inner)


async def test_each_agent_sees_the_earlier_answers_and_none_gets_an_empty_prompt():
    first, last = Scripted(answer("Sunny.")), Scripted(answer("Pack light."))
    team = AgentWorkflow().add_agent(name="forecaster", role="You forecast.", llm=first)
    team.add_agent(RequirementAgent(last))
    output = await team.run([AgentWorkflowInput("Rome?", "In May.", "One word.")])
    assert output.result.final_answer == "Pack light."
    question, earlier, own = (message.text for message in last.requests[0].messages[1:])
    assert all(text in question for text in ("Rome?", "In May.", "One word."))
    assert (earlier, bool(own)) == ("Sunny.", True)
    with pytest.raises(ValueError, match="1 to 2 inputs"):
        team.run(["a", "b", "c"])
