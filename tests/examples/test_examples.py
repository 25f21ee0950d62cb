"""Each example runs as a program, and its trace is read back from a real collector."""

import json
import os
import subprocess
import sys

import pytest

from agent_runtime import A2AAgent
from tests.support.editor import editor_running
from tests.support.model_server import diligent, model_server
from tests.support.programs import ROOT, free_port, listening, wait_until
from tests.support.server import running_server
from tests.support.web_services import web_services

pytestmark = pytest.mark.integration

EXAMPLES = ROOT / "examples"


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with running_server(tmp_path_factory.mktemp("examples")) as server:
        yield server


@pytest.fixture(scope="module")
def env(collector):
    with model_server(diligent) as model, web_services() as web:
        clean = {k: v for k, v in os.environ.items() if not k.startswith("WATSONX_")}
        local = {"OLLAMA_API_BASE": model.url, "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
        yield clean | web | local


def run_example(name, env, *arguments):
    command = [sys.executable, "-m", "tests.support.web_services", EXAMPLES / name, *arguments]
    done = subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def only_run(collector, service, model_calls):
    """The one run of a service, once all of its model calls have arrived."""

    def whole():
        runs = [run for run in collector.get("runs")["runs"] if run["service"] == service]
        return sum(run["model_calls"] for run in runs) >= model_calls and runs

    [summary] = wait_until(whole)
    collector.wait_until_analysed()
    run = collector.get(f"runs/{summary['id']}")
    assert (run["status"], run["model_calls"], run["findings"]) == ("ok", model_calls, [])
    export = collector.get(f"runs/{run['id']}/otlp")
    spans = [s for r in export["resourceSpans"] for c in r["scopeSpans"] for s in c["spans"]]
    return sorted(spans, key=lambda span: int(span["startTimeUnixNano"]))


def names(spans, operation):
    found = [span["name"].partition(" ") for span in spans]
    return [name for kind, _, name in found if kind == operation]


def ancestors(spans, name):
    by_id = {span["spanId"]: span for span in spans}
    span = next(span for span in spans if span["name"] == name)
    chain = []
    while span.get("parentSpanId"):
        span = by_id[span["parentSpanId"]]
        chain.append(span["name"])
    return chain


def test_the_activity_planner_follows_its_rules(collector, env):
    output = run_example("activity_planner.py", env)
    spans = only_run(collector, "activity-planner", model_calls=4)
    assert names(spans, "execute_tool") == ["think", "OpenMeteoTool", "DuckDuckGo", "final_answer"]
    assert "A concert on the Common" in output
    assert output.endswith("Final Answer: Boston\n")


def test_the_activity_planner_is_no_longer_than_beeais():
    assert len((EXAMPLES / "activity_planner.py").read_text().splitlines()) <= 32


def test_the_travel_agent_reports_its_steps(collector, env):
    output = run_example("travel_agent.py", env)
    spans = only_run(collector, "travel-agent", model_calls=3)
    assert names(spans, "execute_tool") == ["suggest_cities", "OpenMeteoTool"]
    assert "Iteration 2\n  thought: I need OpenMeteoTool.\n  tool_name: OpenMeteoTool" in output


def test_the_handoff_is_one_trace(collector, env):
    run_example("weather_handoff.py", env)
    spans = only_run(collector, "weather-handoff", model_calls=4)
    assert ancestors(spans, "execute_tool OpenMeteoTool") == [
        "invoke_agent WeatherLookup",
        "execute_tool WeatherLookup",
        "invoke_agent Lead",
    ]


def test_the_nested_workflow_is_one_trace(collector, env):
    assert run_example("trip_workflow.py", env) == "Rome: Rome\nOslo: Oslo\n"
    spans = only_run(collector, "trip-workflow", model_calls=6)
    assert names(spans, "invoke_agent") == ["forecaster", "packer"] * 2
    assert ancestors(spans, "invoke_agent packer") == [
        "step packer",
        "invoke_workflow city team",
        "step visit",
        "invoke_workflow trip",
    ]


def test_the_data_analyst_reads_its_folder_from_the_sandbox(collector, env):
    def analyst(body):
        if body["messages"][-1]["role"] == "user":
            code = "len(open('/data/sales.csv').read().splitlines())"
            return json.dumps({"name": "Python", "parameters": {"code": code}})
        lines = body["messages"][-1]["content"]
        return json.dumps({"name": "final_answer", "parameters": {"response": f"{lines} lines"}})

    with model_server(analyst) as model:
        own = {"OLLAMA_API_BASE": model.url, "CODE_INTERPRETER_URL": ""}
        assert run_example("data_analyst.py", env | own) == "7 lines\n"
    spans = only_run(collector, "data-analyst", model_calls=2)
    assert names(spans, "execute_tool") == ["Python", "final_answer"]


def test_the_trace_crosses_to_the_mcp_server(collector, env):
    run_example("mcp_client.py", env)
    spans = only_run(collector, "mcp-client", model_calls=4)
    assert ancestors(spans, "invoke_agent packer") == [
        "tools/call packer",
        "execute_tool packer",
        "invoke_agent mcp-client",
    ]


def test_the_trace_crosses_to_the_a2a_server(collector, env, tmp_path):
    port = free_port()
    command = [sys.executable, EXAMPLES / "a2a_server.py", str(port)]
    with listening(command, port, tmp_path / "server.log", env=env):
        run_example("a2a_client.py", env, f"http://127.0.0.1:{port}")
        spans = only_run(collector, "a2a-client", model_calls=4)
    assert ancestors(spans, "invoke_agent forecaster") == [
        "invoke_agent remote_forecaster",
        "execute_tool remote_forecaster",
        "invoke_agent a2a-client",
    ]


async def test_a_turn_in_an_editor_is_a_run_in_its_session(collector, env, tmp_path):
    (file := tmp_path / "main.py").write_text("import this")

    def explainer(body):
        name, parameters = "read_file", {"path": str(file)}
        if (last := body["messages"][-1])["role"] != "user":
            name, parameters = "final_answer", {"response": f"It says: {last['content']}"}
        return json.dumps({"name": name, "parameters": parameters})

    with model_server(explainer) as model:
        env = env | {"OLLAMA_API_BASE": model.url}
        program = EXAMPLES / "editor_agent.py"
        async with editor_running(program, env=env, log=tmp_path / "agent.log") as editor:
            editor.choices = ["allow_once"]
            await editor.ask(session := await editor.open_session(), "What does main.py do?")
    assert editor.answer == "It says: import this"
    assert len(editor.chunks()) > 1
    spans = only_run(collector, "editor-agent", model_calls=2)
    assert names(spans, "execute_tool") == ["read_file", "final_answer"]
    assert session in [run["session_id"] for run in collector.get("runs")["runs"]]


async def test_a_task_from_agent_stack_is_a_run(collector, env, tmp_path):
    port = free_port()
    command = [sys.executable, EXAMPLES / "agent_stack_server.py", str(port)]
    with listening(command, port, tmp_path / "server.log", env=env | {"PLATFORM_URL": ""}):
        result = await A2AAgent(f"http://127.0.0.1:{port}").run("Umbrella in Oslo?")
        spans = only_run(collector, "agent-stack-server", model_calls=2)
    assert result.last_message.text == "Oslo"
    assert names(spans, "execute_tool") == ["OpenMeteoTool", "final_answer"]
