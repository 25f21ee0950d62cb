"""The pages of a server that has keys, as each role sees them."""

import os
import re
import subprocess
import sys
import uuid

import pytest
from playwright.sync_api import expect

from tests.support.browser import card, choose, clean_page, follow, visit
from tests.support.exports import agent_run, agent_runs, run_id, send
from tests.support.keys import add_key, bearer, revoke_key
from tests.support.programs import wait_until
from tests.support.server import running_server

pytestmark = pytest.mark.integration
RUN = f"/runs/{run_id(agent_run(1))}"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("team") / "loopsight.db"


@pytest.fixture(scope="module")
def server(store):
    with running_server(store.parent, "--api-key", "the-servers-own") as running:
        send(running, agent_runs([1, 2], failures=1))
        running.wait_until_analysed()
        yield running


@pytest.fixture
def page(context, server):
    # Not `watched`, as the browser reports the sign-in form's 401 on its console.
    with clean_page(context, server.url) as opened:
        yield opened


def sign_in(page, key):
    page.get_by_label("API key").fill(key)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("main h1")).to_be_visible()


def enter_as(page, store, role, path):
    name = f"{role}-{uuid.uuid4().hex[:6]}"
    page.context.clear_cookies()
    page.goto(path)
    sign_in(page, add_key(store, name, role))
    return name


def test_a_reader_is_offered_nothing_that_changes_data(page, server, store):
    enter_as(page, store, "read", f"/causes/{server.get('causes')['causes'][0]['id']}")
    expect(card(page, "Triage")).to_be_visible()
    expect(card(page, "Triage").get_by_role("button")).to_have_count(0)
    visit(page, RUN)
    expect(page.get_by_role("button", name="Thumbs up")).to_have_count(0)
    page.get_by_label("Account").click()
    expect(page.locator("#account")).to_contain_text("read role")
    expect(page.get_by_role("link", name="Keys and audit log")).to_have_count(0)
    visit(page, "/access", problem="Not for this role")
    expect(page.locator("#unreachable")).to_be_hidden()


def test_an_admin_sees_who_triaged_and_who_scored(page, server, store):
    writer = enter_as(page, store, "write", f"/causes/{server.get('causes')['causes'][0]['id']}")
    page.get_by_role("button", name="Mark resolved").click()
    wait_until(lambda: server.get("audit", action="triage")["events"])
    visit(page, RUN)
    page.get_by_role("button", name="Thumbs up").click()
    expect(card(page, "Scores")).to_contain_text(writer)

    admin = enter_as(page, store, "admin", RUN)
    page.get_by_role("button", name="Thumbs down").click()
    expect(card(page, "Scores")).to_contain_text(admin)
    expect(card(page, "Scores")).to_contain_text(writer)
    page.get_by_label("Account").click()
    follow(page, "Keys and audit log")
    expect(card(page, "Keys")).to_contain_text(writer)
    choose(page, "action", "triage")
    rows = card(page, "Audit log").locator("tbody tr")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text(writer)
    expect(rows).to_contain_text("marked resolved")


def test_after_signing_out_back_shows_no_page(page, store):
    enter_as(page, store, "read", RUN)
    page.get_by_label("Account").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("API key")).to_be_visible()
    page.go_back()
    expect(page).to_have_url(RUN)
    expect(page.get_by_label("API key")).to_be_visible()


def test_a_click_after_a_sign_in_has_ended_leads_through_the_form(page, server, store):
    key = add_key(store, "leaver", "read")
    page.goto(RUN)
    sign_in(page, key)
    revoke_key(store, "leaver")
    wait_until(lambda: server.http.get("/metrics", headers=bearer(key)).status_code == 401)

    follow(page, "Tools")

    expect(page.get_by_role("alert")).to_have_text("Your sign-in has ended.")
    sign_in(page, "the-servers-own")
    expect(page.locator("main h1")).to_have_text("Tools")


def test_a_refused_click_says_why(page, store):
    enter_as(page, store, "read", RUN)
    refusal = {"status": 403, "json": {"detail": "no"}}
    page.route(re.compile("_dash-update-component"), lambda route: route.fulfill(**refusal))
    follow(page, "Tools")
    expect(page.locator("#unreachable")).to_have_text("The server refused that: no.")


def test_a_missing_key_is_named_everywhere_and_the_snippet_sends_one(page, tmp_path):
    store = tmp_path / "loopsight.db"
    admin = add_key(store, "ana", "admin")
    model_call = """
from opentelemetry import trace
attributes = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o"}
trace.get_tracer("agent").start_span("chat", attributes=attributes).end()
"""

    def run_agent(key):
        command, env = [sys.executable, "-c", snippet + model_call], os.environ | {"AGENT_KEY": key}
        return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stderr

    with running_server(tmp_path) as server:
        page.goto(server.url)
        sign_in(page, admin)
        expect(card(page, "First, a key")).to_contain_text("keys add my-agent --role send")
        snippet = card(page, "A Python agent").locator("pre").inner_text()

        complaint = run_agent("")
        assert "needs a key" in complaint
        assert "running?" not in complaint
        server.http.headers.update(bearer(admin))
        wait_until(lambda: server.get("status")["refusals"])
        visit(page, server.url)
        expect(page.locator(".waiting")).to_contain_text("refused. They came with no key")
        follow(page, "See the status")
        expect(card(page, "Traces that were refused")).to_contain_text("came with no key")

        run_agent(add_key(store, "my-agent", "send"))
        follow(page, "Overview")
        expect(page.locator("main h1")).to_have_text("Overview")
