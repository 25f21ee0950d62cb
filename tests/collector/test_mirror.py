"""The mirror, against a real MLflow server and read back with MLflow's own client."""

import json
import sqlite3
import subprocess
import time
import uuid
from collections import Counter
from contextlib import closing

import httpx
import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from loopsight.analysis.analyzer import Analyzer
from loopsight.stores import open_store
from loopsight_collector import Settings
from loopsight_collector.delivery import Courier
from loopsight_collector.mirror import Mirror
from tests.support.browser import chromium
from tests.support.exports import (
    PROTOBUF,
    agent_run,
    export_request,
    pairs,
    run_id,
    send,
)
from tests.support.leftovers import store_bytes
from tests.support.mlflow_server import mlflow_server
from tests.support.programs import ROOT, free_port, wait_until
from tests.support.receiver import Received, receiver
from tests.support.server import LOOPSIGHT, running_server

pytestmark = [pytest.mark.integration, pytest.mark.filterwarnings("ignore::FutureWarning")]

RECORDINGS = ROOT / "tests" / "data" / "framework-traces"


def call(call_id, arguments):
    function = {"name": "weather", "arguments": json.dumps(arguments)}
    return {"role": "assistant", "tool_calls": [{"id": call_id, "function": function}]}


TRANSCRIPT = [
    {"role": "user", "content": "Rain in Oslo?"},
    call("a", {"city": "Oslo"}),
    {"role": "tool", "tool_call_id": "a", "content": "Error: missing required argument 'day'"},
    call("b", {"city": "Oslo", "day": "Monday"}),
    {"role": "tool", "tool_call_id": "b", "content": "Wet"},
    {"role": "assistant", "content": "Yes."},
]


@pytest.fixture(scope="module")
def mlflow_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mlflow")


@pytest.fixture(scope="module")
def mlflow_url(mlflow_folder):
    with mlflow_server(mlflow_folder) as url:
        yield url


@pytest.fixture(scope="module")
def client(mlflow_url):
    import mlflow

    mlflow.set_tracking_uri(mlflow_url)
    return mlflow.MlflowClient(mlflow_url)


@pytest.fixture(scope="module")
def server(mlflow_url, tmp_path_factory):
    """Its store has a run in every dialect, and a transcript, from before it had a mirror."""
    folder = tmp_path_factory.mktemp("server")
    (folder / "chat.json").write_text(json.dumps(TRANSCRIPT))
    files = [*RECORDINGS.glob("*/missing_arg*.json.gz"), "chat.json"]
    subprocess.run([LOOPSIGHT, "import", *files], cwd=folder, check=True, capture_output=True)
    with running_server(folder, "--mlflow", mlflow_url, "--quiet-seconds", 1) as server:
        imported = server.get("runs")["runs"]
        wait_until(lambda: all(server.get(f"runs/{run['id']}/mlflow")["url"] for run in imported))
        server.imported = imported
        yield server


def fresh_run(**options):
    """A run that MLflow has never seen, whichever tests came before."""
    spans, trace_id = agent_run(1, **options), uuid.uuid4().bytes
    for span in spans:
        span.trace_id = trace_id
    return spans


def forward(request, mlflow_url):
    reply = httpx.request(
        request.method,
        mlflow_url + request.path,
        content=request.body,
        headers=request.headers,
        timeout=120,
    )
    return reply.status_code, reply.content


def mirrored(server, client, spans):
    server.wait_until_delivered("mlflow")
    return client.get_trace(f"tr-{run_id(spans)}", display=False)


def feedback(trace):
    return sorted((each.name, str(each.feedback.value)) for each in trace.info.assessments)


def wasted(trace):
    [assessment] = trace.search_assessments("wasted_iterations")
    return assessment.feedback.value


def test_every_dialect_becomes_one_tree_with_the_runs_own_figures(server, client):
    assert len(server.imported) >= 14
    assert any(len(run["trace_ids"]) > 1 for run in server.imported)
    for run in server.imported:
        trace = client.get_trace(f"tr-{run['id']}", display=False)
        spans = trace.data.spans
        received = {span["span_id"] for span in server.get(f"runs/{run['id']}/spans")["spans"]}
        ids = {span.span_id for span in spans}
        chats = trace.search_spans(span_type="CHAT_MODEL")
        tools = [span for span in spans if span.get_attribute("loopsight.tool_call") is not None]
        failed = [span for span in tools if span.status.status_code == "ERROR"]

        assert trace.info.state == "OK"
        assert received <= ids
        assert [span.parent_id for span in spans if span.parent_id not in ids] == [None]
        assert sum("loopsight.iteration" in span.attributes for span in chats) == run["model_calls"]
        assert [span.span_type for span in tools] == ["TOOL"] * run["tool_calls"]
        assert len(failed) == run["failed_tool_calls"]
        assert all(any(event.name == "exception" for event in span.events) for span in failed)
        assert trace.info.token_usage["total_tokens"] == run["input_tokens"] + run["output_tokens"]
        assert (trace.info.cost or {}).get("total_cost") == pytest.approx(run["cost_usd"])
        assert trace.info.request_preview == run["question"] or not run["question"]
        assert wasted(trace) == len(run["wasted_iterations"])
        assert trace.info.tags["loopsight.url"] == f"{server.url}/runs/{run['id']}"


def test_findings_are_assessments_of_their_spans_and_follow_triage(server, client):
    spans = fresh_run(failures=2, tool="![x](//other.example)", root={"user.id": "ana"})
    send(server, spans)
    trace = mirrored(server, client, spans)
    findings = {each.span_id: each for each in trace.search_assessments("waste")}
    assert findings.keys() == {spans[1].span_id.hex(), spans[3].span_id.hex()}
    assert findings[spans[3].span_id.hex()].feedback.value == "repeated_failure"
    assert not any("![x]" in each.rationale for each in findings.values())
    assert (wasted(trace), trace.info.trace_metadata["mlflow.trace.user"]) == (2, "ana")

    cause_id = server.get(f"runs/{run_id(spans)}")["findings"][0]["cause_id"]
    server.http.put(f"/api/v1/causes/{cause_id}/triage", json={"state": "not_waste"})
    wait_until(lambda: wasted(mirrored(server, client, spans)) == 0)
    names = [name for name, _ in feedback(mirrored(server, client, spans))]
    assert names == ["wasted_cost_usd", "wasted_iterations"]


def test_scores_are_feedback_and_follow_a_correction(server, client):
    import mlflow

    spans = fresh_run(root={"metadata": '{"tenant": "acme", "odd key!": 1}'})
    graded = {"gen_ai.evaluation.name": "tone.v2", "gen_ai.evaluation.score.label": "polite"}
    spans[-1].events.add(name="gen_ai.evaluation.result", attributes=pairs(graded))
    send(server, spans)
    trace = mirrored(server, client, spans)
    assert ("tone.v2", "polite") in feedback(trace)
    assert trace.info.tags["loopsight.label.tenant"] == "acme"

    def given(value):
        score = {"name": "thumbs", "value": value, "note": "Slow", "author": "ana"}
        path = f"/api/v1/runs/{run_id(spans)}/scores"
        server.http.post(path, json=score | {"source": "dashboard"}).raise_for_status()
        [held] = mirrored(server, client, spans).search_assessments("thumbs")
        return held.feedback.value, held.rationale, held.source.source_type, held.source.source_id

    assert given(True) == (1, "Slow", "HUMAN", "ana")
    mlflow.log_feedback(trace_id=trace.info.trace_id, name="helpful", value=True)
    assert given(False) == (0, "Slow", "HUMAN", "ana")
    assert {("helpful", "True"), ("tone.v2", "polite")} < {
        *feedback(mirrored(server, client, spans))
    }


def test_late_spans_replace_the_trace_rather_than_double_it(server, client):
    spans = fresh_run(failures=1)
    spans[-1].status.code = Status.STATUS_CODE_ERROR
    late = [spans[1], spans[-1]]
    send(server, [span for span in spans if span not in late])
    wait_until(lambda: server.http.get(f"/api/v1/runs/{run_id(spans)}/mlflow").json().get("url"))
    assert mirrored(server, client, spans).info.tags["loopsight.status"] == "incomplete"

    send(server, late)
    trace = mirrored(server, client, spans)
    assert sorted(s.span_id for s in trace.data.spans) == sorted(s.span_id.hex() for s in spans)
    assert (trace.info.state, wasted(trace)) == ("ERROR", 1)


def test_what_people_add_in_mlflow_survives_late_spans(server, client):
    import mlflow

    spans = fresh_run(failures=1)
    send(server, spans[1:])
    trace_id = mirrored(server, client, spans).info.trace_id
    mlflow.log_feedback(trace_id=trace_id, name="helpful", value=True)
    send(server, spans[:1])
    trace = mirrored(server, client, spans)
    assert ("helpful", "True") in feedback(trace)
    assert trace.info.token_usage["total_tokens"] == 330


def test_a_trace_that_the_agent_sent_to_mlflow_itself_only_gains_findings(server, client):
    spans = fresh_run(failures=1)
    experiment = client.create_experiment("their own")
    headers = PROTOBUF | {"x-mlflow-experiment-id": experiment}
    forward(Received("POST", "/v1/traces", headers, export_request(spans)), client.tracking_uri)
    send(server, spans)
    trace = mirrored(server, client, spans)
    assert {span.name for span in trace.data.spans} == {span.name for span in spans}
    assert (wasted(trace), trace.info.experiment_id) == (1, experiment)
    assert trace.info.tags["loopsight.url"].endswith(run_id(spans))
    assert f"/experiments/{experiment}/" in server.get(f"runs/{run_id(spans)}/mlflow")["url"]


def test_odd_and_large_traces_are_mirrored_too(server, client):
    odd, large = fresh_run(failures=1, tool="$t\0", question="<b>\0"), fresh_run()
    odd[0].start_time_unix_nano, odd[0].end_time_unix_nano = 2**64 - 2, 2**64 - 1
    odd[1].end_time_unix_nano = 0
    odd[2].parent_span_id, odd[3].parent_span_id = odd[3].span_id, odd[2].span_id
    for number in range(3):
        large.insert(0, type(large[0])(trace_id=large[0].trace_id, span_id=b"padding%d" % number))
        large[0].attributes.extend(pairs({"document": "x" * 5_000_000}))
    send(server, odd + large)
    assert len(mirrored(server, client, odd).data.spans) == len(odd)
    assert mirrored(server, client, large).info.token_usage["total_tokens"] == 220
    assert server.wait_until_delivered("mlflow")["failed"] == 0


def test_mlflows_page_shows_the_chat_and_links_back(server):
    spans = fresh_run(failures=2, question="Umbrella in Bergen?")
    send(server, spans)
    server.wait_until_delivered("mlflow")
    link = server.get(f"runs/{run_id(spans)}/mlflow")["url"]

    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(90_000)
        page.set_viewport_size({"width": 1900, "height": 1000})
        # MLflow's assistant would look for models on this machine.
        page.route(lambda url: "127.0.0.1" not in url or "/assistant/" in url, lambda r: r.abort())
        page.goto(link)
        drawer = page.get_by_test_id("trace-drawer-portal")
        drawer.get_by_text("Umbrella in Bergen?").wait_for()
        drawer.get_by_text("No rain on Monday.").wait_for()
        drawer.get_by_text("weather", exact=True).nth(1).click()
        drawer.locator("button", has_text="Assess").first.click()
        finding = drawer.get_by_text("repeated_failure", exact=True)
        finding.locator("xpath=preceding::button[1]").click()
        back = drawer.locator("a", has_text="Cause and fix in Loopsight").get_attribute("href")
    cause_id = server.get(f"runs/{run_id(spans)}")["findings"][1]["cause_id"]
    assert back == f"{server.url}/causes/{cause_id}"


def test_an_outage_and_lost_replies_lose_and_double_nothing(
    tmp_path, store_location, mlflow_url, client
):
    runs = [fresh_run(failures=2) for _ in range(3)]
    port, seen = free_port(), Counter()
    flags = ["--store", store_location, "--mlflow", f"http://me:hunter2@127.0.0.1:{port}"]

    def lose_some_replies(request):
        reply = forward(request, mlflow_url)
        kind = request.path.rpartition("/")[2]
        seen[kind] += 1
        return None if (kind, seen[kind]) in [("traces", 1), ("assessments", 3)] else reply

    with running_server(tmp_path, *flags) as server:
        send(server, [span for spans in runs for span in spans])
        error = wait_until(lambda: server.get("status")["deliveries"][0]["last_error"])
        assert error.startswith("cannot reach MLflow")
        assert server.metric("loopsight_outbox_waiting", topic="mlflow") == 3
    with receiver(lose_some_replies, port), running_server(tmp_path, *flags) as server:
        for spans in runs:
            trace = mirrored(server, client, spans)
            assert (len(trace.data.spans), trace.info.token_usage["total_tokens"]) == (8, 440)
            assert len(set(feedback(trace))) == len(feedback(trace)) == 4
        assert "hunter2" not in server.get(f"runs/{run_id(spans)}/mlflow")["url"]


def test_a_refused_run_blocks_no_other_and_is_tried_again(tmp_path, mlflow_url, client):
    bad, good = fresh_run(question="refuse me"), fresh_run()
    with running_server(tmp_path, "--mlflow", mlflow_url, "--roles", "ingest,query,analysis") as s:
        send(s, bad)
        send(s, good)
        s.wait_until_analysed()

    def refuse_one(request):
        return (422, b"no") if b"refuse me" in request.body else forward(request, mlflow_url)

    def deliver_to(url, rounds):
        settings = Settings(mlflow=url, public_url="http://localhost")
        courier = Courier(store, Mirror(store, Analyzer(), settings))
        for _ in range(rounds):
            now[0] += 100
            courier.make_round()
        return store.outbox.state("mlflow")

    now = [time.time()]
    with closing(open_store(str(tmp_path / "loopsight.db"), clock=lambda: now[0])) as store:
        with receiver(lambda _: (503, b"")) as down:
            assert deliver_to(down, rounds=50).waiting == 2
        with receiver(refuse_one) as picky:
            assert deliver_to(picky, rounds=1).waiting == 1
            state = deliver_to(picky, rounds=5)
        assert (state.waiting, state.failed) == (0, 1)
        assert "422" in state.last_error
        assert deliver_to(mlflow_url, rounds=1).failed == 0
    assert all(client.get_trace(f"tr-{run_id(spans)}", display=False) for spans in (bad, good))


def test_a_deleted_experiment_holds_runs_back_until_it_is_restored(tmp_path, mlflow_url, client):
    experiment, spans = client.create_experiment("binned"), fresh_run()
    client.delete_experiment(experiment)
    with running_server(
        tmp_path, "--mlflow", mlflow_url, "--mlflow-experiment", "binned"
    ) as server:
        send(server, spans)
        assert "restore it" in wait_until(
            lambda: server.get("status")["deliveries"][0]["last_error"]
        )
        client.restore_experiment(experiment)
        assert mirrored(server, client, spans).info.experiment_id == experiment


def test_a_forgotten_person_is_gone_from_mlflow_too(
    tmp_path, store_location, mlflow_url, mlflow_folder, client
):
    import mlflow

    word, port = uuid.uuid4().hex, free_port()
    who = {"user.id": f"user-{word}"}
    ours, theirs = (fresh_run(failures=1, question=f"My {word}?", root=who) for _ in range(2))
    kept, deleted, theirs_deleted = (fresh_run() for _ in range(3))
    headers = PROTOBUF | {"x-mlflow-experiment-id": client.create_experiment(uuid.uuid4().hex)}
    own_export = export_request(theirs + theirs_deleted)
    forward(Received("POST", "/v1/traces", headers, own_export), mlflow_url)

    def in_mlflow():
        with closing(sqlite3.connect(mlflow_folder / "mlflow.db")) as database:
            return "".join(database.iterdump())

    def run(*words):
        command = [LOOPSIGHT, *words, "--store", server.url]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    flags = ["--store", store_location, "--mlflow", f"http://127.0.0.1:{port}"]
    with running_server(tmp_path, *flags) as server:
        with receiver(lambda request: forward(request, mlflow_url), port):
            send(server, ours + theirs + kept + deleted + theirs_deleted)
            trace_id = mirrored(server, client, ours).info.trace_id
        mlflow.log_feedback(trace_id=trace_id, name="helpful", value=True, rationale=word)
        assert f"My {word}?" in in_mlflow()

        assert run("forget", who["user.id"], "--dry-run").startswith("Would delete 2 runs:")
        assert run("forget", who["user.id"]).startswith("Deleted 2 runs.")
        for spans in (deleted, theirs_deleted):
            server.http.delete(f"/api/v1/runs/{run_id(spans)}").raise_for_status()
        assert server.get("status")["deliveries"][0]["waiting"] == 4
        with receiver(lambda request: forward(request, mlflow_url), port):
            assert server.wait_until_delivered("mlflow")["failed"] == 0

    left = in_mlflow()
    assert word not in left + server.log.read_text()
    assert word.encode() not in store_bytes(store_location)
    held = [run_id(spans) in left for spans in (kept, theirs_deleted, deleted)]
    assert held == [True, True, False]


def test_expired_content_leaves_mlflow(tmp_path, mlflow_url, client):
    spans = fresh_run(failures=1)
    with running_server(tmp_path, "--mlflow", mlflow_url) as server:
        send(server, spans)
        trace_id = mirrored(server, client, spans).info.trace_id
    with running_server(tmp_path, "--mlflow", mlflow_url, "--content-days", 0.01) as server:
        wait_until(lambda: server.get("runs")["runs"][0]["content_expired"])
        server.wait_until_delivered("mlflow")
        assert server.get(f"runs/{run_id(spans)}/mlflow")["url"] is None
    assert httpx.get(f"{mlflow_url}/api/3.0/mlflow/traces/{trace_id}").status_code == 404
