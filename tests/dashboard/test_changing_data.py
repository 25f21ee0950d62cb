"""Pages over a store that starts empty, fills up and is triaged."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import card, follow, stat, tab, visit
from tests.support.exports import agent_run, agent_runs, run_id, send
from tests.support.programs import free_port
from tests.support.server import running_server

pytestmark = pytest.mark.integration


@pytest.fixture
def server(tmp_path):
    with running_server(tmp_path) as running:
        yield running


@pytest.fixture
def page(browser, server):
    with tab(browser, server.url) as opened:
        yield opened


def test_an_empty_store_says_how_to_connect_until_a_run_arrives(page, server):
    visit(page, "/runs")
    expect(page.locator("main")).to_contain_text("No runs yet")
    for section, words in {
        "Tools": "No tool was called",
        "Sessions": "No sessions",
        "Compare": "no two versions",
        "Status": "never",
        "Overview": f"OTEL_EXPORTER_OTLP_ENDPOINT={server.url}",
    }.items():
        follow(page, section)
        expect(page.locator("main")).to_contain_text(words)

    send(server, agent_run(1, failures=1))
    expect(card(page, "Costliest causes")).to_contain_text("weather is called without day")


def test_runs_arrive_live_unless_paused_or_while_typing(page, server):
    def list_ignores_run(number):
        send(server, agent_run(number))
        server.wait_until_analysed()
        page.clock.run_for(10_000)
        page.wait_for_timeout(1000)
        expect(stat(page, "Runs")).to_have_text(str(number - 1))

    page.clock.install()
    visit(page, "/runs")
    send(server, agent_run(1))
    expect(stat(page, "Runs")).to_have_text("1")

    page.get_by_label("Search").fill("Ro")
    list_ignores_run(2)
    expect(page.get_by_label("Search")).to_have_value("Ro")
    page.get_by_label("Search").fill("")
    expect(stat(page, "Runs")).to_have_text("2")
    expect(page.get_by_label("Search")).to_be_focused()

    follow(page, "Pause")
    expect(page.get_by_role("link", name="Resume")).to_be_visible()
    list_ignores_run(3)
    export = page.get_by_role("link", name="Export CSV").get_attribute("href")
    assert len(page.request.get(export).text().splitlines()) == 1 + 2
    page.reload()
    expect(page.locator("tbody tr")).to_have_count(2)
    follow(page, "Resume")
    expect(page.locator("tbody tr")).to_have_count(3)


def test_typing_that_starts_while_a_page_is_being_fetched_is_kept(page, server):
    visit(page, "/runs")
    held = []
    page.route("**/_dash-update-component*", lambda route: held.append(route))
    send(server, agent_run(1))
    server.wait_until_analysed()
    while not held:
        page.wait_for_timeout(50)
    page.get_by_label("Search").fill("Ro")
    held[0].continue_()
    expect(page.locator("#page[data-dash-is-loading]")).to_have_count(0)
    expect(page.get_by_label("Search")).to_have_value("Ro")


@pytest.mark.parametrize("arrivals", [5, 60])
def test_back_returns_to_the_row_that_was_opened_whatever_arrived_since(page, server, arrivals):
    send(server, agent_runs(range(50)))
    server.wait_until_analysed()
    visit(page, "/runs")
    row = page.locator(f".row-link[href='/runs/{run_id(agent_run(25))}']")
    row.scroll_into_view_if_needed()
    top = row.bounding_box()["y"]
    row.click()
    expect(page.locator(".conversation")).to_be_visible()
    send(server, agent_runs(range(100, 100 + arrivals)))
    server.wait_until_analysed()
    page.go_back()
    expect(row).to_be_focused()
    assert row.bounding_box()["y"] == pytest.approx(top, abs=2)
    follow(page, "Resume")
    newest = run_id(agent_run(99 + arrivals))
    expect(page.locator(".row-link").first).to_have_attribute("href", f"/runs/{newest}")


def test_a_page_says_when_its_server_is_gone_and_catches_up_once_it_is_back(browser, tmp_path):
    port = free_port()
    # Not `tab`, as the browser reports each failed request on its console.
    with browser.new_page() as page:
        warning = page.get_by_text("The server is out of reach")
        with running_server(tmp_path, "--port", port) as first:
            visit(page, f"{first.url}/runs")
            expect(warning).to_be_hidden()
        expect(warning).to_be_visible()

        with running_server(tmp_path, "--port", port) as second:
            send(second, agent_run(1))
            expect(stat(page, "Runs")).to_have_text("1")
            expect(warning).to_be_hidden()


def test_thumbs_score_a_run_and_its_labels_filter_the_list(page, server):
    for number, tenant in enumerate(("a&b", "a&b", "zed")):
        send(server, agent_run(number, root={"tenant": tenant, "task_id": f"t{number}"}))
    server.wait_until_analysed()
    visit(page, f"/runs/{run_id(agent_run(0))}")
    page.get_by_role("button", name="Thumbs up").click()
    expect(card(page, "Scores").locator(".result")).to_have_text("thumbsup")
    page.get_by_label("Note").fill("Wrong <b>city</b>")
    page.get_by_role("button", name="Thumbs down").click()
    expect(card(page, "Scores").locator(".result")).to_have_text("thumbsdown")
    expect(card(page, "Scores").locator("blockquote")).to_have_text("Wrong <b>city</b>")

    follow(page, "tenant=a&b")
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(2)
    page.get_by_placeholder("key=value").fill("task_id=t0")
    page.keyboard.press("Enter")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("thumbs down")
    expect(page.get_by_placeholder("key=value")).to_have_value("")
    page.get_by_label("Remove the filter label: task_id=t0").click()
    expect(rows).to_have_count(2)
    follow(page, "Overview")
    expect(stat(page, "Runs")).to_have_text("2")


def test_triage_leaves_the_totals_is_undone_and_flags_a_regression(page, server):
    send(server, agent_runs(range(3), failures=2))
    server.wait_until_analysed()
    visit(page, "/")
    expect(stat(page, "Wasted iterations")).to_have_text("6")
    follow(page, "is called without day")

    page.get_by_label("Note").fill("The tool is **being** replaced")
    page.get_by_role("button", name="Not waste").click()
    expect(card(page, "Triage").locator("blockquote")).to_have_text(
        "The tool is **being** replaced"
    )
    follow(page, "Overview")
    expect(stat(page, "Wasted iterations")).to_have_text("0")
    card(page, "Marked as not waste").get_by_role("link").click()

    page.get_by_role("button", name="Undo").click()
    expect(stat(page, "Wasted iterations")).to_have_text("6")
    page.get_by_label("Note").fill("x" * 10_001)
    page.get_by_role("button", name="Mark resolved").click()
    expect(card(page, "Triage").get_by_role("alert")).to_contain_text("Not saved")
    page.get_by_label("Note").fill("")
    resolve = page.get_by_role("button", name="Mark resolved")
    box = resolve.bounding_box()
    resolve.click()
    expect(page.locator(".heading .badge").first).to_have_text("Resolved")
    expect(card(page, "Triage").locator("blockquote")).to_contain_text("replaced")
    expect(resolve).to_be_disabled()  # and under the pointer still, for a double click
    assert resolve.bounding_box()["x"] == box["x"]

    follow(page, "Overview")
    send(server, agent_run(100, failures=1), version="2")
    expect(card(page, "Costliest causes")).to_contain_text("Regressed")
