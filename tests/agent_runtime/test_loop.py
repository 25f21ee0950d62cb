import asyncio
import time

import pytest
from pydantic import BaseModel

from agent_runtime import (
    AbortError,
    AbortSignal,
    BudgetError,
    ChatModelError,
    ConditionalRequirement,
    RequirementAgent,
    ToolCall,
    ToolCallCheckerConfig,
    ToolInputValidationError,
    tool,
)
from tests.support.scripted import Scripted, answer, call, plain_tools, rome, steps, weather


class Forecast(BaseModel):
    city: str
    celsius: int


def busy(retry_after=0):
    return ChatModelError("Busy.", passing=True, retry_after=retry_after)


def counting(name, **arguments):
    """A reply that calls a tool with a fresh input each time."""
    return lambda request: call(name, n=len(request.messages), **arguments)


async def test_a_failed_call_is_read_by_the_model_and_the_run_goes_on():
    llm = Scripted(call("weather", city="Rome"), rome(), answer("No umbrella."))
    result = await RequirementAgent(llm, [weather]).run("Umbrella in Rome?")
    failed, worked, _ = result.state.steps
    assert result.last_message.text == result.answer.text == "No umbrella."
    assert isinstance(failed.error, ToolInputValidationError)
    assert (worked.input["city"], worked.output.text) == ("Rome", "Sunny in Rome.")
    assert "'start_date' is a required property" in llm.results(1)[0]
    assert (result.state.iteration, result.state.usage.total_tokens) == (3, 300)
    assert result.state.cost == pytest.approx(0.03)


def test_a_run_is_a_coroutine():
    assert asyncio.run(RequirementAgent(Scripted(answer())).run("Go.")).answer.text == "Done."


async def test_task_and_role_reach_the_model_as_they_were_written():
    llm = Scripted(answer())
    agent = RequirementAgent(llm, role="R&D <lead> $date", instructions=["Don't {guess}."])
    await agent.run('Is 1 < 2 & "true"?', backstory="A quiz.", expected_output="Yes or no.")
    for text in ("R&D <lead> $date", "Don't {guess}.", '1 < 2 & "true"', "A quiz.", "Yes or no."):
        assert text in llm.prompt()


async def test_each_prompt_extends_the_one_before():
    llm = Scripted(call("a"), call("b"), answer())
    rules = [ConditionalRequirement("a", force_at_step=1, min_invocations=1)]
    await RequirementAgent(llm, plain_tools("a", "b"), rules).run("Go.")
    first, second, third = (list(request.messages) for request in llm.requests)
    assert second[:2] == first
    assert third[:4] == second


@pytest.mark.parametrize(("save", "roles"), [(True, "uatat"), (False, "uat")])
async def test_success_stores_the_transcript(save, roles):
    agent = RequirementAgent(Scripted(rome(), answer()), [weather], save_intermediate_steps=save)
    await agent.run("Go.")
    assert "".join(message.role[0] for message in agent.memory) == roles


async def test_failure_stores_nothing():
    agent = RequirementAgent(Scripted(rome()), [weather])
    with pytest.raises(BudgetError):
        await agent.run("Go.", max_iterations=1)
    assert agent.memory.is_empty()


async def test_structured_output_is_validated_and_corrected():
    bad, good = (call("final_answer", city="Rome", celsius=value) for value in ("warm", 21))
    llm = Scripted(bad, good)
    result = await RequirementAgent(llm).run("Go.", expected_output=Forecast)
    assert result.output_structured == Forecast(city="Rome", celsius=21)
    assert result.last_message.text == '{"city":"Rome","celsius":21}'
    assert "'celsius'" in llm.results()[0]


async def test_text_of_the_right_structure_is_the_answer():
    llm = Scripted('```json\n{"city": "Rome", "celsius": 21}\n```')
    result = await RequirementAgent(llm).run("Go.", expected_output=Forecast)
    assert (result.output_structured.celsius, len(llm.requests)) == (21, 1)


async def test_text_that_fits_no_structure_lifts_no_rule():
    log = []
    llm = Scripted("It is warm.", call("send"), "Warm.", call("send"))
    rules = [ConditionalRequirement("send", max_invocations=0)]
    with pytest.raises(BudgetError):
        await RequirementAgent(llm, plain_tools("send", log=log), rules).run(
            "Go.", expected_output=Forecast
        )
    assert log == []


@pytest.mark.parametrize("text", ["It is warm.", 'Use {"unit": "celsius"} here.', '{"a": 1}'])
async def test_text_is_asked_again_and_then_is_the_answer_word_for_word(text):
    llm = Scripted(text)
    agent = RequirementAgent(llm, [weather])
    assert (await agent.run("Go.")).last_message.text == text
    assert len(llm.requests) == 4
    assert [message.text for message in agent.memory] == ["Go.", text]


async def test_text_is_the_answer_at_once_where_the_answer_is_no_tool():
    llm = Scripted("Warm.")
    result = await RequirementAgent(llm, [weather], final_answer_as_tool=False).run("Go.")
    assert (result.last_message.text, [r.tool_choice for r in llm.requests]) == ("Warm.", ["auto"])


@pytest.mark.parametrize("text", ["", '{"name": "weather", "parameters": {"city": "Ro'])
async def test_nothing_and_half_a_call_are_never_the_answer(text):
    with pytest.raises(BudgetError, match="max_retries_per_step=3") as failure:
        await RequirementAgent(Scripted(text), [weather]).run("Go.")
    assert str(failure.value).endswith(f"The reply was: {text}")


async def test_a_tool_that_was_used_before_is_called_unavailable_and_not_unknown():
    log = []
    llm = Scripted(call("search"), call("search", n=1), call("think"), answer())
    rules = [ConditionalRequirement("think", force_after="search")]
    agent = RequirementAgent(llm, plain_tools("think", "search", log=log), rules)
    await agent.run("Go.", total_max_retries=1)
    assert log == ["search", "think"]
    assert llm.results(2)[-1] == (
        "Not run: search is not available now: think must follow search. Available now: think."
    )
    assert "Not run" not in llm.prompt(3)


async def test_broken_arguments_are_a_failed_call():
    llm = Scripted(ToolCall("weather", '{"city": '), answer())
    await RequirementAgent(llm, [weather]).run("Go.")
    assert "Invalid JSON" in llm.results()[0]


@pytest.mark.parametrize(
    ("reply", "limit", "budget", "requests"),
    [
        (counting("a"), {}, "iterations", 20),
        (counting("a"), {"max_iterations": 3}, "iterations", 3),
        (counting("a", fail=True), {"total_max_retries": 2}, "retries", 3),
        (counting("a", fail=True), {"max_iterations": 0}, "retries", 21),
        (call("unknown"), {"max_retries_per_step": 1}, "retries", 2),
        (busy(), {}, "retries", 4),
        (busy(), {"total_max_retries": 1}, "retries", 2),
        (counting("a"), {"max_total_tokens": 300}, "tokens", 3),
        (call("unknown"), {"max_total_tokens": 200}, "tokens", 2),
        (counting("a"), {"max_cost": 0.015}, "cost", 2),
    ],
)
async def test_each_budget_ends_the_run(reply, limit, budget, requests):
    llm = Scripted(reply)
    with pytest.raises(BudgetError) as failure:
        await RequirementAgent(llm, plain_tools("a")).run("Go.", **limit)
    assert (failure.value.budget, len(llm.requests)) == (budget, requests)


async def test_a_cost_budget_is_not_silently_lost_on_an_unpriced_model():
    with pytest.raises(BudgetError, match="openai:scripted has no price"):
        await RequirementAgent(Scripted(rome(), cost=None), [weather]).run("Go.", max_cost=1)


async def test_back_off_grows_and_has_jitter(monkeypatch):
    monkeypatch.setattr("agent_runtime.backoff.FIRST_DELAY", 0.004)
    delays = []
    run = RequirementAgent(Scripted(*[busy(None)] * 3, answer())).run("Go.")
    await run.on("retry", lambda event, _: delays.append(event.delay))
    for delay, full in zip(delays, (0.004, 0.008, 0.016), strict=True):
        assert 0.75 * full <= delay < full


async def test_a_provider_that_asks_for_an_hour_is_not_waited_for():
    with pytest.raises(ChatModelError):
        await RequirementAgent(Scripted(busy(3600))).run("Go.")


@pytest.mark.parametrize(
    ("calls", "checker", "ran"),
    [
        ("aa", True, "a"),
        ("aba", True, "ab"),
        ("abca", True, "abca"),
        ("aa", False, "aa"),
        ("aaa", ToolCallCheckerConfig(max_strike_length=2), "aa"),
        ("abcabca", ToolCallCheckerConfig(max_total_occurrences=2), "abcabc"),
    ],
)
async def test_a_cycle_is_broken(calls, checker, ran):
    log = []
    llm = Scripted(*map(call, calls), answer())
    await RequirementAgent(llm, plain_tools(*"abc", log=log), tool_call_checker=checker).run("Go.")
    assert "".join(log) == ran
    assert ("a" in llm.offered()) == (ran == calls)


async def test_after_a_cycle_the_same_input_stays_refused_and_a_new_one_is_welcome():
    llm = Scripted(call("a"), call("a"), call("a"), call("a", n=1), answer())
    await RequirementAgent(llm, plain_tools("a")).run("Go.")
    assert (llm.results(), len(llm.requests)) == (["a 0 ran.", "a 1 ran."], 5)


async def test_a_cycle_is_seen_whatever_the_order_of_the_keys():
    llm = Scripted(rome(), call("weather", start_date="2026-05-01", city="Rome"), answer())
    assert steps(await RequirementAgent(llm, [weather]).run("Go.")) == ["weather", "final_answer"]


async def test_endless_duplicate_batches_are_charged():
    llm = Scripted([call("a"), call("a")], allow_parallel_tool_calls=True)
    agent = RequirementAgent(llm, plain_tools("a"), final_answer_as_tool=False)
    with pytest.raises(BudgetError):
        await agent.run("Go.", max_iterations=2)
    assert len(llm.requests) == 1 + 4  # the first batch runs its call once


async def test_a_cycle_on_the_only_tool_left_leaves_a_way_on():
    llm = Scripted(call("a"), call("a"), call("a", n=1), answer())
    rules = [ConditionalRequirement("a", min_invocations=2)]
    result = await RequirementAgent(llm, plain_tools("a"), rules).run("Go.")
    assert steps(result) == ["a", "a", "final_answer"]
    assert "change the input" in llm.results(2)[-1]


async def test_trying_again_after_a_time_out_is_no_cycle():
    outcomes = iter([TimeoutError(), "Here."])

    @tool
    async def fetch():
        """Fetch."""
        if isinstance(outcome := next(outcomes), Exception):
            raise outcome
        return outcome

    llm = Scripted(call("fetch"), call("fetch"), answer())
    await RequirementAgent(llm, [fetch]).run("Go.")
    assert llm.results()[-1] == "Here."


async def test_a_signal_interrupts_a_tool_and_the_agent_stays_usable():
    signal = AbortSignal()

    @tool
    async def wait():
        """Wait."""
        await asyncio.to_thread(signal.abort, "Enough.")
        await asyncio.Event().wait()

    agent = RequirementAgent(Scripted(call("wait"), answer()), [wait])
    with pytest.raises(AbortError, match="Enough"):
        await agent.run("Go.", signal=signal)
    assert agent.memory.is_empty()
    assert (await agent.run("Again.")).last_message.text == "Done."


async def test_a_timeout_interrupts_the_wait_before_a_retry():
    started = time.monotonic()
    with pytest.raises(AbortError, match="timed out"):
        await RequirementAgent(Scripted(busy(200))).run("Go.", signal=AbortSignal.timeout(0.05))
    assert time.monotonic() - started < 200


async def test_cancelling_the_task_stops_even_an_instant_model():
    agent = RequirementAgent(Scripted(counting("a")), plain_tools("a"))
    task = asyncio.create_task(agent.run("Go.", max_iterations=None))
    await asyncio.sleep(0.01)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: RequirementAgent(Scripted(), [weather, weather]), "'weather' is taken"),
        (lambda: RequirementAgent(Scripted(), [print]), "is not a tool"),
        (lambda: RequirementAgent("gpt-4o"), "provider:model"),
        (lambda: RequirementAgent(Scripted()).run(" "), "needs a task"),
        (lambda: RequirementAgent(Scripted()).run("Go.", max_cost=-1), "max_cost"),
        (lambda: RequirementAgent(Scripted(), templates={"sytem": ""}), "sytem"),
    ],
)
def test_a_mistake_in_the_set_up_is_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake()
