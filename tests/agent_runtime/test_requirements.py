import asyncio
import io

import pytest

from agent_runtime import (
    AskPermissionRequirement,
    BudgetError,
    Requirement,
    RequirementAgent,
    RequirementError,
    Rule,
    ThinkTool,
    Tool,
    requirement,
    tool,
)
from agent_runtime import ConditionalRequirement as If
from tests.support.scripted import Scripted, answer, call, plain_tools, steps


def agent_with(*rules, replies=(), log=None, **options):
    return RequirementAgent(Scripted(*replies, **options), plain_tools(*"abc", log=log), rules)


async def preview(*rules, after=""):
    decision = await agent_with(*rules).preview([(name, True) for name in after])
    return "".join(decision.allowed), decision.forced, decision.can_stop


async def test_only_before_works_on_its_own():
    assert await preview(If("a", only_before="b"), after="b") == ("bc", None, True)


async def test_a_forced_tool_borrows_no_priority():
    rules = If("a", force_at_step=1, priority=1), If("a", priority=99), If("b", force_at_step=1)
    assert await preview(*rules) == ("b", "b", False)


async def test_a_forced_answer_waits_for_a_minimum():
    rules = If("final_answer", force_at_step=1), If("a", min_invocations=1)
    assert await preview(*rules) == ("abc", None, False)


async def test_a_forced_answer_can_outrank_a_forced_tool():
    rules = If("final_answer", force_at_step=1, priority=20), If("a", force_at_step=1)
    assert await preview(*rules) == ("", "final_answer", True)


async def test_forcing_lifts_no_ban_on_the_answer():
    rules = If("a", force_at_step=1, force_prevent_stop=False), If("final_answer", only_after="b")
    assert await preview(*rules) == ("a", "a", False)


async def test_an_answer_that_is_offered_beside_a_forced_tool_is_accepted():
    agent = agent_with(If("a", force_at_step=1, force_prevent_stop=False), replies=[answer()])
    assert steps(await agent.run("Go.")) == ["final_answer"]
    assert agent.llm.requests[0].tool_choice == "required"


async def test_max_consecutive():
    assert await preview(If("a", max_consecutive=2), after="aba") == ("abc", None, True)
    assert await preview(If("a", max_consecutive=2), after="baa") == ("bc", None, True)


async def test_thinking_after_every_tool():
    rule = If(ThinkTool, force_after=Tool, consecutive_allowed=False)
    agent = RequirementAgent(Scripted(), [ThinkTool(), *plain_tools("a")], [rule])
    assert (await agent.preview([("a", True)])).forced == "think"
    assert (await agent.preview([("a", True), (ThinkTool, True)])).forced is None


@pytest.mark.parametrize(
    ("rule", "message"),
    [(If(Tool), "must target one tool"), (If("a", force_after=Tool), "after itself for ever")],
)
async def test_a_class_that_covers_too_much_is_refused(rule, message):
    with pytest.raises(ValueError, match=message):
        await preview(rule)


async def test_a_forbidden_tool_is_listed_with_its_reason_and_a_hidden_one_vanishes():
    hide = requirement()(lambda state, context: [Rule("b", hidden=True, reason="Secret.")])
    forbid = If("a", max_invocations=0, reason="Closed today.")
    agent = agent_with(forbid, hide, replies=[call("b"), answer()])
    await agent.run("Go.")
    assert agent.llm.offered(0) == ["c", "final_answer"]
    assert "- a: The a tool. (Not available now: Closed today.)" in agent.llm.prompt(0)
    assert "The b tool" not in agent.llm.prompt()
    assert "Secret" not in agent.llm.prompt()
    assert "There is no tool called 'b'" in agent.llm.prompt()


async def test_overlapping_runs_each_have_their_own_copy_of_a_requirement():
    class FirstTurn(Requirement):
        async def init(self, tools, ctx):
            self.turns = 0

        async def run(self, state):
            self.turns += 1
            return [Rule("a", forced=True, prevent_stop=True)] if self.turns == 1 else []

    agent = agent_with(FirstTurn(), replies=[lambda r: answer() if r.tools[1:] else call("a")])
    for result in await asyncio.gather(agent.run("One."), agent.run("Two.")):
        assert steps(result) == ["a", "final_answer"]


async def test_a_rule_for_an_unknown_tool_is_an_error():
    with pytest.raises(ValueError, match="typo made a rule for 'z'"):
        await preview(requirement("typo")(lambda state, context: [Rule("z")]))


@pytest.mark.parametrize(
    ("rules", "names"),
    [
        (
            [If("a", min_invocations=2, name="two"), If("a", max_invocations=1, name="one")],
            "two and one",
        ),
        ([If("a", min_invocations=1, only_after="a", name="own")], "own"),
        (
            [
                If("a", min_invocations=1, only_after="b", name="x"),
                If("b", only_after="a", name="y"),
            ],
            "x and y",
        ),
        (
            [
                If("a", min_invocations=1, only_after="b", name="x"),
                If("b", max_invocations=0, name="y"),
            ],
            "x and y",
        ),
        (
            [
                If("a", min_invocations=1, only_after="b", name="x"),
                If("a", only_before="b", name="y"),
            ],
            "x and y",
        ),
        (
            [If("final_answer", only_after="a", name="x"), If("a", max_invocations=0, name="y")],
            "x and y",
        ),
        ([If("final_answer", max_invocations=0, name="never")], "never"),
        ([If("a", min_invocations=20, name="many")], "many"),
        (
            [
                If("a", min_invocations=1, force_after="b", name="x"),
                If("b", force_after="a", name="y"),
                If("c", only_before="final_answer", name="idle"),
            ],
            "x and y",
        ),
        (
            [
                If("a", force_at_step=1, name="x"),
                If("b", min_invocations=1, only_before="a", name="y"),
            ],
            "x and y",
        ),
        (
            [
                If("a", min_invocations=2, name="x"),
                If("b", force_at_step=2, max_invocations=0, name="y"),
            ],
            "x and y",
        ),
    ],
)
async def test_rules_that_cannot_be_met_are_refused_by_name_before_any_request(rules, names):
    agent = agent_with(*rules, replies=[answer()])
    with pytest.raises(RequirementError, match=f"^{names} cannot be met"):
        await agent.run("Go.")
    assert agent.llm.requests == []


async def test_a_tool_that_can_never_run_is_fine_if_nothing_needs_it():
    agent = agent_with(If("a", only_after="a"), replies=[answer()])
    assert steps(await agent.run("Go.")) == ["final_answer"]


@pytest.mark.parametrize(
    "way_out", [{"max_invocations": 1}, {"custom_checks": [lambda state: len(state.steps) < 2]}]
)
async def test_tools_may_force_each_other_if_something_ends_it(way_out):
    rules = If("a", min_invocations=1, force_after="b", **way_out), If("b", force_after="a")
    agent = agent_with(*rules, replies=[call("a"), call("b"), answer()])
    assert steps(await agent.run("Go.")) == ["a", "b", "final_answer"]


BATCH_MODES = pytest.mark.parametrize("mode", ["serial", "concurrent"])


@BATCH_MODES
async def test_a_batch_cannot_pass_a_maximum(mode):
    batch = [call("a", n=n) for n in range(3)]
    agent = agent_with(If("a", max_invocations=1), replies=[batch, answer()])
    assert steps(await agent.run("Go.", parallel_tool_calls=mode)) == ["a", "final_answer"]
    assert [text[:7] for text in agent.llm.results()] == ["a 0 ran", "Not run", "Not run"]


@BATCH_MODES
async def test_an_answer_in_a_batch_cannot_skip_a_forced_tool(mode):
    agent = agent_with(
        If("b", force_after="a"), replies=[[answer(), call("a")], call("b"), answer()]
    )
    assert steps(await agent.run("Go.", parallel_tool_calls=mode)) == ["a", "b", "final_answer"]


@BATCH_MODES
@pytest.mark.parametrize(("fail", "ran"), [(False, "ab"), (True, "a")])
async def test_a_call_in_a_batch_waits_for_the_outcome_that_it_depends_on(mode, fail, ran):
    log = []
    replies = [[call("a", fail=fail), call("b")], answer()]
    await agent_with(If("b", only_after="a"), replies=replies, log=log).run(
        "Go.", parallel_tool_calls=mode
    )
    assert "".join(log) == ran


async def test_an_answer_written_beside_a_call_that_failed_is_not_given():
    agent = agent_with(replies=[[call("a", fail=True), answer("Sent.")], answer("It failed.")])
    assert (await agent.run("Go.")).last_message.text == "It failed."


async def test_independent_calls_run_at_once_and_are_recorded_in_order():
    all_here = asyncio.Barrier(3)

    @tool
    async def meet(n: int) -> int:
        """Returns only once three calls are running."""
        await all_here.wait()
        await asyncio.sleep(0.01 * (3 - n))
        return n

    llm = Scripted([call("meet", n=n) for n in range(3)], answer(), allow_parallel_tool_calls=True)
    rules = [If(meet, min_invocations=1, max_invocations=3)]
    await asyncio.wait_for(RequirementAgent(llm, [meet], rules).run("Go."), 60)
    assert llm.results() == ["0", "1", "2"]


async def test_a_model_can_be_held_to_its_first_call():
    agent = agent_with(replies=[[call("a"), call("b")], answer()], ignore_parallel_tool_calls=True)
    assert steps(await agent.run("Go.")) == ["a", "final_answer"]


async def test_permission_is_asked_for_the_covered_tools_only():
    asked = []

    async def handler(tool, input):
        asked.append((tool.name, input["input"]))
        return True

    rule = AskPermissionRequirement(handler=handler, exclude="b")
    await agent_with(rule, replies=[call("a", n=1), call("b"), answer()]).run("Go.")
    assert asked == [("a", {"n": 1})]


@pytest.mark.parametrize("only_success", [True, False])
async def test_a_refused_call_satisfies_nothing(only_success):
    log = []
    agent = agent_with(
        AskPermissionRequirement("a", lambda *_: False),
        If("a", min_invocations=1, only_success_invocations=only_success),
        If("b", only_after="a", only_success_invocations=only_success),
        replies=[call("a"), call("b"), answer()],
        log=log,
    )
    with pytest.raises(BudgetError):
        await agent.run("Go.")
    assert log == []
    assert agent.llm.results(1) == ["Not run: the user did not allow this call of a."]


@pytest.mark.parametrize("hide", [False, True])
async def test_a_remembered_refusal_takes_the_tool_away(hide):
    rule = AskPermissionRequirement(
        "a", lambda *_: False, remember_choices=True, hide_disallowed=hide
    )
    agent = agent_with(rule, replies=[call("a"), answer()])
    await agent.run("Go.")
    assert agent.llm.offered() == ["b", "c", "final_answer"]
    assert ("The a tool" in agent.llm.prompt()) != hide


async def test_a_remembered_approval_lasts_between_runs_but_not_into_a_clone():
    asked = []
    rule = AskPermissionRequirement("a", lambda *_: not asked.append(1), remember_choices=True)
    agent = agent_with(rule, replies=[call("a"), answer()] * 3)
    await agent.run("One.")
    await agent.run("Two.")
    assert len(asked) == 1
    await (await agent.clone()).run("Somebody else.")
    assert len(asked) == 2


async def test_a_handler_that_raises_ends_the_run():
    with pytest.raises(ZeroDivisionError):
        await agent_with(AskPermissionRequirement("a", lambda *_: 1 / 0), replies=[call("a")]).run(
            "Go."
        )


@pytest.mark.parametrize(("typed", "ran"), [(" Yes\n", ["a"]), ("\n", []), ("", [])])
async def test_the_terminal_is_asked_by_default(typed, ran, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    log = []
    await agent_with(AskPermissionRequirement(), replies=[call("a", n=2), answer()], log=log).run(
        "Go."
    )
    assert (log, capsys.readouterr().out) == (ran, 'Allow a with {"n": 2}? [y/N] ')
