import csv
import io

import pytest

from loopsight_dashboard import create_app
from loopsight_dashboard.address import link
from tests.support.exports import agent_run, agent_runs, run_id
from tests.support.staged_runs import MARKUP, marked_up_run


@pytest.fixture
def http(rig):
    return create_app(rig.queries).test_client()


def exported(http, query=""):
    text = http.get(f"/runs.csv{query}").data.decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text, newline="")))


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1+1", "@SUM(A1)", " \t=1+1", "\r=1+1"])
def test_a_formula_is_exported_as_text(rig, http, formula):
    rig.add(agent_run(1, root={"user.id": formula}))
    [row] = exported(http)
    assert row["user"].startswith("'")
    assert row["user"].endswith(formula.strip())


def test_no_cell_of_a_marked_up_run_starts_a_formula(rig, http):
    rig.add(marked_up_run(1), version=MARKUP)
    rig.add(agent_run(2))
    [row] = exported(http, link("", agent=MARKUP))
    guarded = {name for name, cell in row.items() if cell == f"'{MARKUP}"}
    assert guarded == {"agent", "version", "question", "answer", "session_id", "user"}


def test_other_text_and_numbers_are_exported_as_they_are(rig, http):
    question = 'Zürich; "or" 東京,\n=really?'
    rig.add(agent_run(1, failures=2, question=question))
    [row] = exported(http)
    assert (row["question"], row["wasted_iterations"]) == (question, "2")
    assert float(row["wasted_cost_usd"]) == pytest.approx(float(row["cost_usd"]) / 2)
    assert row["started_at"].endswith("+00:00")


def test_the_export_spans_pages_in_the_chosen_order(rig, http):
    rig.add(agent_runs(range(450)))
    ids = [row["id"] for row in exported(http, "?dir=asc")]
    assert ids == [run_id(agent_run(number)) for number in range(450)]


def test_trace_text_is_never_served_as_a_page(rig, http):
    rig.add(spans := marked_up_run(1))
    for name in ("iterations/1.txt", f"spans/{spans[0].span_id.hex()}.json", "otlp.json"):
        response = http.get(f"/runs/{run_id(spans)}/{name}")
        assert MARKUP in response.text
        assert response.mimetype in ("text/plain", "application/json")
        assert response.headers["X-Content-Type-Options"] == "nosniff"


@pytest.mark.parametrize(
    ("path", "status"), [("/runs.csv?sort=colour", 400), ("/runs/unknown/otlp.json", 404)]
)
def test_a_bad_download_is_an_error_and_not_a_file(http, path, status):
    response = http.get(path)
    assert (response.status_code, response.mimetype) == (status, "text/plain")
