import inspect
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone

import httpx
import pytest

from loopsight.analysis.analyzer import Analyzer
from loopsight.errors import InputError, NotFoundError, UnavailableError
from loopsight.model import PartFilter, RunFilter, Scope
from loopsight.queries.interface import Queries
from loopsight.queries.remote import RemoteQueries
from loopsight.queries.stored import StoredQueries
from loopsight.stores import open_store
from tests.support.exports import agent_run, agent_runs, run_id, send
from tests.support.programs import free_port
from tests.support.receiver import receiver
from tests.support.server import running_server

pytestmark = pytest.mark.integration

LABELS = {"loopsight.label.tenant": "a&b, c", "loopsight.label.task_id": 7}
WASTEFUL = agent_run(
    0, failures=3, root={"gen_ai.conversation.id": "s&1", "user.id": "ana é"} | LABELS
)
RUN = run_id(WASTEFUL)
YESTERDAY = datetime.now(timezone(timedelta(hours=2))) - timedelta(days=1)


@pytest.fixture(scope="module")
def server(shared_store, tmp_path_factory):
    with running_server(tmp_path_factory.mktemp("server"), "--store", shared_store) as server:
        send(server, WASTEFUL + agent_runs(range(1, 12), failures=2), version="1")
        send(server, agent_runs(range(12, 24)), version="2 + more")
        server.wait_until_analysed()
        yield server


@pytest.fixture
def remote(server):
    with closing(RemoteQueries(server.url + "/")) as queries:
        yield queries


@pytest.fixture
def stored(server, shared_store):
    with closing(StoredQueries(open_store(shared_store), Analyzer())) as queries:
        yield queries


def costliest(queries):
    return queries.causes(Scope())[0].id


def second_page(queries, **options):
    cursor = queries.runs(RunFilter(), limit=5, **options).next_cursor
    return queries.runs(RunFilter(), limit=5, cursor=cursor, **options)


QUESTIONS = {
    "stats": lambda q: q.stats(),
    "status": lambda q: replace(q.status(), worker_seen_at=None, store_bytes=0, store=""),
    "facets": lambda q: q.facets(),
    "runs": lambda q: [
        second_page(q),
        second_page(q, order="cost_usd", descending=False, findings=True),
        q.runs(RunFilter(user="ana é", session_id="s&1", since=YESTERDAY, search="rain")),
        q.runs(RunFilter(wasteful=False, version="2 + more", status="ok", tool="weather")),
    ],
    "totals": lambda q: q.totals(RunFilter(cause_id=costliest(q))),
    "breakdown": lambda q: [
        q.breakdown(RunFilter(), ["version", "day"], measures=["runs", "cost_usd"], limit=1),
        q.breakdown(RunFilter(user="ana é"), ["run", "name"], parts=PartFilter(source="user")),
    ],
    "bill": lambda q: q.bill(RunFilter(), "label:tenant"),
    "run": lambda q: q.run(RUN),
    "iteration": lambda q: q.iteration(RUN, 2),
    "spans": lambda q: q.spans(RUN),
    "span": lambda q: q.span(RUN, WASTEFUL[1].span_id.hex()),
    "otlp": lambda q: q.otlp(RUN),
    "mlflow_url": lambda q: [q.mlflow_url(RUN)],
    "causes": lambda q: q.causes(Scope(agent="travel"), limit=1),
    "cause": lambda q: q.cause(costliest(q), Scope(version="1")),
    "timeline": lambda q: q.timeline(Scope()),
    "versions": lambda q: q.versions(Scope(since=YESTERDAY)),
    "sessions": lambda q: q.sessions(RunFilter(), limit=3),
    "tools": lambda q: q.tools(Scope(service="trips")),
    "models": lambda q: q.models(Scope()),
    "requirements": lambda q: [q.requirements(Scope())],
    "forget": lambda q: q.forget("nobody", dry_run=True),
    "list_keys": lambda q: [q.list_keys()],
    "audit": lambda q: q.audit(),
    "blind_spots": lambda q: [q.blind_spots(Scope())],
    "compare": lambda q: q.compare(Scope(version="1"), Scope(version="2 + more", since=YESTERDAY)),
}


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_server_answers_as_its_store_does(remote, stored, question):
    answer = QUESTIONS[question](stored)
    assert answer
    assert QUESTIONS[question](remote) == answer


def test_every_query_is_served_and_compared():
    methods = {name for name in vars(Queries) if not name.startswith("_")}
    changing = {"triage", "score", "delete", "delete_run", "add_key", "revoke_key", "close"}
    assert methods - changing == QUESTIONS.keys()
    for name in methods:
        ours, theirs = (inspect.signature(getattr(kind, name)) for kind in (RemoteQueries, Queries))
        assert ours.parameters == theirs.parameters


@pytest.mark.parametrize(
    ("question", "error"),
    [
        (lambda q: q.run("0" * 32), NotFoundError),
        (lambda q: q.run(".."), NotFoundError),
        (lambda q: q.run(""), NotFoundError),
        (lambda q: q.run(f"{RUN}?"), NotFoundError),
        (lambda q: q.iteration(RUN, 99), NotFoundError),
        (lambda q: q.span(RUN, "0"), NotFoundError),
        (lambda q: q.cause("none", Scope()), NotFoundError),
        (lambda q: q.delete_run("none"), NotFoundError),
        (lambda q: q.runs(RunFilter(), cursor="nonsense"), InputError),
        (lambda q: q.runs(RunFilter(), limit=0), InputError),
        (lambda q: q.delete(RunFilter()), InputError),
        (lambda q: q.tools(Scope(label=("tenant",))), InputError),
        (lambda q: q.compare(Scope(), Scope(), score="none"), NotFoundError),
        (lambda q: q.score("0" * 32, "correct", 1), NotFoundError),
        (lambda q: q.score(RUN, "", 1), InputError),
        (lambda q: q.score(RUN, "correct", float("inf")), InputError),
    ],
)
def test_a_server_fails_as_its_store_does(remote, stored, question, error):
    for queries in (stored, remote):
        with pytest.raises(error):
            question(queries)


def test_labels_and_a_model_narrow_a_servers_answers(remote, stored):
    [model] = stored.run(RUN).models
    where = RunFilter(label=("tenant=a&b, c", "task_id=7"), model=model)
    assert [run.id for run in remote.runs(where).runs] == [RUN]
    assert {cause.runs for cause in remote.causes(Scope(label=where.label))} == {1}
    assert remote.tools(Scope(model="another")) == []
    by_run = {"by": ["run"], "measures": ["tool_calls"]}
    assert remote.breakdown(where, **by_run) == stored.breakdown(where, **by_run)
    assert remote.breakdown(RunFilter(model="another"), **by_run).rows == []


def test_a_score_through_the_server_shows_in_the_next_answer(server, remote, stored):
    reply = httpx.post(f"{server.url}/api/v1/runs/{RUN}/scores", json={"name": "ok", "value": True})
    assert reply.json()["value"] == 1
    score = remote.score(RUN, "style", 0.5, "Too long.", author="ana")
    assert stored.run(RUN).score_details[-1] == score
    assert remote.runs(RunFilter(user="ana é")).runs[0].scores == {"ok": 1, "style": 0.5}


def test_triage_through_the_server_reaches_the_store(server, remote, stored):
    marked = remote.triage(costliest(remote), "resolved", note="gave `day` a default")
    assert marked.triage.note == "gave `day` a default"
    assert marked.triage == stored.cause(marked.cause.id, Scope()).triage
    assert remote.triage(marked.cause.id, "open").cause.triage == "open"


def test_the_client_tells_a_missing_server_from_a_strange_one():
    with pytest.raises(UnavailableError, match=r"cannot reach http://127\.0\.0\.1"):
        RemoteQueries(f"http://me:hunter2@127.0.0.1:{free_port()}").stats()
    for reply in [(200, b"<html>"), (200, b"[]"), (404, b"Not here")]:
        with receiver(lambda _, r=reply: r) as url, pytest.raises(InputError, match="like a Loops"):
            RemoteQueries(url).causes(Scope())


def test_the_fixed_routes_keep_their_shapes(server):
    def has(document, names):
        return document.keys() >= set(names.split())

    page, run = server.get("runs", limit=2), server.get(f"runs/{RUN}")
    assert server.get("stats").keys() == {"spans", "runs", "pending"}
    assert page.keys() == {"runs", "next_cursor", "previous_cursor", "cursor"}
    assert page["runs"][0]["started_at"] > page["runs"][1]["started_at"]
    for each in (run, page["runs"][0]):
        assert has(each, "id name trace_ids session_id agent service environment user status")
        assert has(each, "started_at duration_ms version model_calls tool_calls failed_tool_calls")
        assert has(each, "input_tokens output_tokens cached_tokens cost_usd wasted_cost_usd")
        assert has(each, "wasted_iterations findings blind_spots")
    assert datetime.fromisoformat(run["started_at"]).tzinfo == UTC
    assert has(run["findings"][0], "kind counted tool iteration tool_call message cause_id")
    [cause, *_] = server.get("causes")["causes"]
    assert has(cause, "id agent tool title fix runs findings wasted_cost_usd")


def test_the_released_routes_keep_their_parameters(server):
    """Add to this; never take away."""
    scope = "since until agent version service environment label model"
    where = f"{scope} session_id user status cause_id tool scored wasteful search"
    released = {
        "GET /stats": "",
        "GET /status": "",
        "GET /facets": "",
        "GET /runs": f"{where} order descending limit cursor findings",
        "DELETE /runs": where,
        "GET /totals": where,
        "GET /breakdown": f"{where} by measures limit part_agent run_model source name",
        "GET /bill": f"{where} by",
        "POST /runs/{run_id}/scores": "",
        "GET /runs/{run_id}": "clipped",
        "DELETE /runs/{run_id}": "",
        "GET /runs/{run_id}/iterations/{index}": "",
        "GET /runs/{run_id}/spans": "",
        "GET /runs/{run_id}/spans/{span_id}": "",
        "GET /runs/{run_id}/otlp": "",
        "GET /runs/{run_id}/mlflow": "",
        "GET /causes": f"{where} limit",
        "GET /causes/{cause_id}": where,
        "PUT /causes/{cause_id}/triage": "",
        "GET /timeline": where,
        "GET /versions": where,
        "GET /sessions": f"{where} limit",
        "GET /tools": where,
        "GET /models": where,
        "GET /requirements": where,
        "GET /blind-spots": where,
        "POST /compare": "",
        "POST /forget": "",
        "GET /keys": "",
        "POST /keys": "",
        "DELETE /keys/{name}": "",
        "GET /audit": "action limit cursor",
    }
    served = {
        f"{method.upper()} {path.removeprefix('/api/v1')}": {
            each["name"] for each in operation.get("parameters", []) if each["in"] == "query"
        }
        for path, operations in server.get("openapi.json")["paths"].items()
        for method, operation in operations.items()
    }
    assert served == {route: set(names.split()) for route, names in released.items()}


@pytest.mark.parametrize("route", ["runs", "totals", "causes", "stats", f"runs/{RUN}"])
def test_a_parameter_that_is_ignored_is_named(server, route):
    response = server.http.get(f"/api/v1/{route}", params={"agnet": "x", "é\n": ""})
    assert response.json() == {"ignored_parameters": ["agnet", "é\n"], **server.get(route)}
    assert response.headers["Loopsight-Ignored-Parameters"] == "agnet, %C3%A9%0A"
    assert "ignored_parameters" not in server.get("runs", agent="travel", limit=1)


def test_blank_paging_parameters_mean_their_defaults(server):
    assert server.get("runs", limit="", cursor="") == server.get("runs")


def test_a_misspelt_side_of_a_comparison_is_refused(server):
    sides = {"before": {"vesion": "1"}, "after": {"version": "2 + more"}}
    response = server.http.post("/api/v1/compare", json=sides)
    assert response.status_code == 400
    assert "before.vesion" in response.json()["detail"]


def test_a_date_alone_is_read_as_utc(server):
    assert len(server.get("runs", since="2000-01-01", until="2999-01-01T00:00")["runs"]) == 24


@pytest.mark.parametrize("path", ["/api", "/api/v1/nothing", "/api/v2/runs", "/api/v1/runs/"])
def test_an_unknown_api_path_is_not_left_to_the_dashboard(server, path):
    response = server.http.get(path)
    assert (response.status_code, response.json()) == (404, {"detail": "Not Found"})


def test_schemathesis_finds_no_server_error(tmp_path, store_location):
    # With a key, or the first one that it adds would lock it out of the other routes.
    with running_server(tmp_path, "--store", store_location, "--api-key", "key") as server:
        send(server, WASTEFUL + agent_runs(range(1, 4), failures=1))
        server.wait_until_analysed()
        [cause, *_] = server.get("causes")["causes"]
        # Known ids, so that requests get past the 404. Deletion comes last, or it would end that.
        known = f'[parameters]\nrun_id = "{RUN}"\ncause_id = "{cause["id"]}"\n'
        (tmp_path / "schemathesis.toml").write_text(known)
        command = [sys.executable, "-m", "schemathesis.cli", "run", "--seed=1", "--max-examples=8"]
        command += ["--checks=not_a_server_error,response_schema_conformance"]
        command += ["--suppress-health-check=too_slow", "--request-timeout=120"]  # a busy machine
        command += ["--header=Authorization: Bearer key"]
        command += ["--phases=coverage,fuzzing", f"{server.url}/api/v1/openapi.json"]
        for methods in ("--exclude-method=DELETE", "--include-method=DELETE"):
            done = subprocess.run([*command, methods], cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr + server.log.read_text()[-4000:]
