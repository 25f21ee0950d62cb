import json

import pytest

from agent_runtime import BudgetError, ChatModel, ReActAgent
from tests.support.model_server import model_server
from tests.support.scripted import Scripted, traced, weather

UNDATED = 'Thought: I need the weather.\nFunction Name: weather\nFunction Input: {"city": "Rome"}'
DATED = UNDATED.replace("}", ', "start_date": "2026-05-01"}')
ANSWER = "Thought: I know it.\nFinal Answer: It is sunny in Rome."


@pytest.mark.parametrize("stream", [True, False])
async def test_the_travel_story_in_lines(stream):
    updates, deltas = [], []
    with model_server(UNDATED, DATED, ANSWER) as server, traced() as spans:
        llm = ChatModel.from_name("openai:gpt-4o", base_url=server.url, api_key="key")
        agent = ReActAgent(llm, [weather], stream=stream)
        run = agent.run("Rome?").on("update", lambda event, _: updates.append(event.key))
        await run.on("final_answer", lambda event, _: deltas.append(event.delta))

    assert [message.text for message in agent.memory] == ["Rome?", "It is sunny in Rome."]
    assert ("".join(deltas), len(deltas) > 1) == ("It is sunny in Rome.", stream)
    one_call = ["thought", "tool_name", "tool_input", "tool_output"]
    assert updates == [*one_call, *one_call, "thought", "final_answer"]
    last = server.bodies[-1]
    assert "tools" not in last
    assert last["messages"][-2:] == [
        {"role": "assistant", "content": DATED},
        {"role": "user", "content": "Function Output: Sunny in Rome."},
    ]
    [reply] = json.loads(spans("chat")[0].attributes["gen_ai.output.messages"])
    assert reply["parts"][1]["id"] == spans("execute_tool")[0].attributes["gen_ai.tool.call.id"]


@pytest.mark.parametrize(
    "reply",
    [
        DATED + "\nFunction Output: Snow.\nThought: Cold.\nFinal Answer: Snow.",
        DATED + "\nFinal Answer: Snow.",
        DATED.replace("Function", "Tool"),
        DATED.replace("\n", "\r\n\r\n"),
        DATED.replace("{", "```json\n{") + "\n```",
        DATED.replace("Function Name:", "**Function Name:**") + " That should do it.",
    ],
)
async def test_a_call_is_read_however_it_is_dressed_and_an_invented_output_is_cut_off(reply):
    llm = Scripted(reply, ANSWER)
    await ReActAgent(llm, [weather]).run("Rome?")
    assert llm.results() == ["Sunny in Rome."]
    assert "Snow" not in llm.prompt()


@pytest.mark.parametrize(
    ("reply", "text"),
    [("Just sunny.", "Just sunny."), ("Final Answer: Write\nThought: so.", "Write\nThought: so.")],
)
async def test_the_answer_is_unprefixed_text_or_all_that_follows_its_label(reply, text):
    assert (await ReActAgent(Scripted(reply)).run("Rome?")).last_message.text == text


@pytest.mark.parametrize("reply", ["Thought: Hm.", "Thought: Hm.\nFunction Name: weather", ""])
async def test_a_malformed_reply_earns_a_correction(reply):
    llm = Scripted(reply, ANSWER)
    await ReActAgent(llm, [weather]).run("Rome?")
    assert "'Function Input:'" in llm.requests[1].messages[-1].text


async def test_granite_is_spoken_to_of_tools():
    llm = Scripted(ANSWER, model="granite3.3:8b")
    await ReActAgent(llm, [weather]).run("Rome?")
    assert "Tool Name: weather" in llm.prompt()
    assert "Function" not in llm.prompt()


async def test_there_are_ten_iterations():
    llm = Scripted(DATED)
    with pytest.raises(BudgetError, match="max_iterations=10"):
        await ReActAgent(llm, [weather], tool_call_checker=False).run("Rome?")
