"""Each page in Chromium, on the demo's runs."""

import csv
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    card,
    choose,
    click_on,
    follow,
    overflows,
    parameters,
    stat,
    tab,
    visit,
)
from tests.support.server import LOOPSIGHT, running_server
from tests.support.staged_runs import SAMPLE

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browsing")
    subprocess.run([LOOPSIGHT, "import", SAMPLE], cwd=folder, check=True, capture_output=True)
    with running_server(folder) as running:
        yield running


@pytest.fixture(scope="module")
def cause(server):
    return server.get("causes")["causes"][0]


@pytest.fixture(scope="module")
def run_path(cause):
    return f"/runs/{cause['example']['run_id']}"


def rows(page):
    return page.locator("main tbody tr")


def test_every_page_fits_a_laptop_in_the_dark(page, cause, run_path):
    paths = [
        "/",
        "/bill",
        f"/causes/{cause['id']}",
        "/runs",
        run_path,
        f"{run_path}?view=waterfall&step=2",
    ]
    page.emulate_media(color_scheme="dark")
    for path in [*paths, "/tools", "/sessions", "/compare", "/status"]:
        visit(page, path)
        assert not overflows(page), path
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 17, 22)")


def test_what_an_alert_links_to_fits_a_phone(browser, server, cause, run_path):
    views = ("", "?step=2", "?view=waterfall")
    with tab(browser, server.url, viewport={"width": 390, "height": 800}) as page:
        for path in ["/", f"/causes/{cause['id']}", *(run_path + view for view in views)]:
            visit(page, path)
            assert not overflows(page), path
        visit(page, run_path)
        findings, steps = card(page, "Findings"), page.locator(".conversation")
        assert findings.bounding_box()["y"] < steps.bounding_box()["y"]


def test_the_chosen_theme_outlasts_a_reload(page):
    visit(page, "/status")
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")
    page.get_by_role("button", name="Theme").click()
    visit(page, "/status")
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 17, 22)")


def test_a_browser_keeps_the_scripts_but_no_page(page, server):
    visit(page, "/")
    visit(page, "/")
    fetched = page.evaluate("""() => performance.getEntriesByType("resource")
        .filter(each => each.name.endsWith("plotly.min.js")).map(each => each.transferSize)""")
    assert len(fetched) == 1
    assert fetched[0] < 1000
    assert server.http.get("/").headers["Cache-Control"] == "no-store"


def test_the_time_axis_fits_the_data_and_a_bar_leads_to_its_runs(page):
    visit(page, "/")
    spend = card(page, "Spend over time")
    assert spend.locator(".bars .point").count() > 10
    expect(spend).to_contain_text("UTC")
    click_on(page, spend.locator(".bars").last.locator(".point").first)
    expect(page.locator("main h1")).to_have_text("Runs")
    assert parameters(page).keys() == {"since", "until"}
    assert 0 < rows(page).count() < 30


def test_filters_live_in_the_address_and_totals_follow_them(page, server):
    visit(page, "/runs")
    expect(stat(page, "Runs")).to_have_text("60")
    choose(page, "version", "1")
    expect(stat(page, "Runs")).to_have_text("30")
    choose(page, "waste", "With waste")
    wasteful = len(server.get("runs", version="1", wasteful=True)["runs"])
    expect(rows(page)).to_have_count(wasteful)
    expect(rows(page).filter(has_text=re.compile(r"\d of \d+ wasted"))).to_have_count(wasteful)
    assert parameters(page) == {"version": "1", "waste": "yes"}

    page.reload()
    expect(stat(page, "Runs")).to_have_text(str(wasteful))
    page.go_back()
    expect(stat(page, "Runs")).to_have_text("30")
    expect(page.locator(".control-waste")).to_contain_text("All")
    follow(page, "Tools")
    expect(page.locator("main h1")).to_have_text("Tools")
    page.locator(".control-version .dash-dropdown-clear").click()
    expect(page).to_have_url(f"{server.url}/tools")


def test_runs_are_sorted_and_paged_by_the_store(page, server):
    visit(page, "/runs")
    follow(page, "Wasted cost")
    expect(page.locator("th[aria-sort=descending]")).to_have_text("Wasted cost")
    in_order = [run["id"] for run in server.get("runs", order="wasted_cost_usd", limit=60)["runs"]]
    expect(page.locator(".row-link").first).to_have_attribute("href", f"/runs/{in_order[0]}")
    follow(page, "Next")
    expect(rows(page)).to_have_count(10)
    expect(page.locator(".row-link").first).to_have_attribute("href", f"/runs/{in_order[50]}")
    follow(page, "Previous")
    expect(page.locator(".row-link").first).to_have_attribute("href", f"/runs/{in_order[0]}")
    follow(page, "Wasted cost")
    expect(page.locator("th[aria-sort=ascending]")).to_have_text("Wasted cost")
    expect(rows(page)).to_have_count(50)


def test_the_export_holds_the_runs_of_the_filter(page):
    visit(page, "/runs?version=2")
    with page.expect_download() as started:
        follow(page, "Export CSV")
    with started.value.path().open(encoding="utf-8-sig", newline="") as file:
        assert [row["version"] for row in csv.DictReader(file)] == ["2"] * 30


@pytest.mark.parametrize("label", ["Search", "Note"])
def test_keys_that_outrun_a_busy_page_stay_in_order(page, cause, label):
    visit(page, "/runs" if label == "Search" else f"/causes/{cause['id']}")
    box = page.get_by_role("textbox", name=label)
    box.focus()
    page.evaluate("""async () => {
        const type = async (text) => document.execCommand("insertText", false, text);
        await type("Kyo");
        const timersOfFirstKeys = new Promise((done) => setTimeout(done));
        await type("t");
        await timersOfFirstKeys;
        await type("o");
    }""")
    assert box.input_value() == "Kyoto"


def test_the_keyboard_alone_finds_a_run_and_walks_its_steps(page):
    visit(page, "/status")
    page.keyboard.press("Control+k")
    expect(page.locator(".control-q input")).to_be_focused()
    page.keyboard.type("Kyoto\n")
    expect(rows(page).filter(has_not_text="Kyoto")).to_have_count(0)
    assert parameters(page) == {"q": "Kyoto"}

    for link in (".row-link", ".step .name"):
        expect(page.locator(link).first).to_be_visible()
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.locator(f"{link}:focus").count():
                break
        page.keyboard.press("Enter")
    for key, number in (("j", 1), ("j", 2), ("k", 3), ("Escape", 2)):
        expect(page.locator(".drawer h2")).to_have_text(f"Iteration {number}")
        expect(page.locator("[aria-current=step] .name")).to_have_text(f"Iteration {number}")
        assert parameters(page) == {"q": "Kyoto", "step": str(number)}
        page.keyboard.press(key)
    expect(page.locator(".drawer")).to_have_count(0)
    expect(page.get_by_role("link", name="Iteration 2", exact=True)).to_be_focused()


def test_a_run_shows_its_steps_three_ways(page, run_path):
    visit(page, run_path)
    wasted = page.locator(".step.wasted").first
    expect(wasted).to_contain_text("Wasted")
    expect(wasted).to_contain_text(re.compile(r"\d+ in · \d+ out · \$0\.00\d\d"))
    expect(card(page, "Findings")).to_contain_text("Give it a default")
    expect(card(page, "Context growth").locator(".bars .point").first).to_be_visible()

    follow(page, "Waterfall")
    page.locator(".lanes a", has_text="Repeated failure").click()
    expect(page.locator(".drawer .message.tool").last).to_contain_text("start_date")
    follow(page, "Raw span")
    expect(page.locator(".drawer")).to_contain_text("gen_ai.usage.input_tokens")
    expect(page.locator(".lanes [aria-current=step]")).to_contain_text("chat")


def test_a_sub_agent_stands_within_its_lead(page):
    visit(page, "/tools")
    follow(page, "ask_concierge")
    expect(page.locator(".chip")).to_contain_text("ask_concierge")
    rows(page).first.locator("td").last.click()
    expect(page.locator(".sub-agent h3")).to_have_text("Sub-agent concierge for travel")
    expect(card(page, "Agents")).to_contain_text("concierge")


def test_the_labels_of_a_step_stay_on_one_line_in_a_wide_font(page):
    visit(page, "/runs")
    rows(page).first.locator("td").last.click()
    labels = page.locator(".note-line > :first-child, .outcome > :first-child")
    expect(labels.filter(has_text="Requirements").first).to_be_visible()
    lines = labels.evaluate_all("""labels => labels.map(label => {
        label.style.letterSpacing = "3px";
        const text = new Range();
        text.selectNodeContents(label);
        return text.getClientRects().length;
    })""")
    assert max(lines) == 1


def test_tools_models_and_requirements_are_summed_up(page, cause):
    visit(page, "/tools")
    weather = card(page, "Tools").locator("tbody tr").first
    expect(weather).to_contain_text(f"start_date in {cause['findings']} calls")
    expect(card(page, "Models").locator("tbody tr")).to_contain_text("start_date")
    forced = card(page, "Requirements").locator("tr", has_text="forced think")
    expect(forced).to_contain_text("60 runs")


def test_a_session_shows_its_runs_oldest_first(page, server):
    runs = server.get("runs", session_id="trip-1-01")["runs"]
    assert len(runs) > 1
    visit(page, "/sessions?version=1")
    rows(page).filter(has_text="trip-1-01").click()
    expect(page.locator(".turns h3")).to_have_text([run["question"] for run in reversed(runs)])


def test_versions_and_periods_are_compared_as_chosen(page, server):
    visit(page, "/compare")
    expect(page.locator(".verdict h2")).to_have_text("Improved")
    measures = card(page, "Per run").locator("tbody tr")
    expect(measures.first).to_contain_text(re.compile(r"Cost per success.* to .*better"))
    expect(measures.nth(1)).to_contain_text(re.compile(r"Wasted iterations.* to .*better"))
    choose(page, "before", "2 (30 runs)")
    expect(page.locator("main")).to_contain_text("Choose two different versions")
    choose(page, "after", "1 (30 runs)")
    expect(page.locator(".verdict h2")).to_have_text("Regressed")

    follow(page, "Periods")
    release = server.get("runs", version="2")["runs"][-1]["started_at"]
    page.get_by_label("Changed at").fill(release)
    page.keyboard.press("Enter")
    expect(page.locator(".verdict")).to_contain_text("30 runs before, 30 after")


def test_status_shows_ingest_and_the_worker(page, server):
    visit(page, "/status")
    expect(stat(page, "Spans")).to_have_text(f"{server.get('stats')['spans']:,}")
    expect(stat(page, "Backlog")).to_have_text("0 traces")
    expect(stat(page, "Store size")).to_contain_text("B")
    expect(card(page, "Analysis")).to_contain_text("Running")
    expect(card(page, "Mirror and alerts")).to_contain_text("--mlflow")


def test_times_are_in_the_browsers_zone_and_say_so(browser, server):
    with tab(browser, server.url, timezone_id="Asia/Tokyo") as page:
        visit(page, "/runs")
        hour = int(server.get("runs")["runs"][0]["started_at"][11:13])
        expect(rows(page).first).to_contain_text(re.compile(rf"{(hour + 9) % 24:02}:\S+ JST"))


def test_an_unknown_run_says_so_and_offers_a_way_on(page):
    visit(page, "/runs/no-such-run", problem="Not found")
    expect(page.locator("main")).to_contain_text("no-such-run")
    follow(page, "See all runs")
    expect(page).to_have_title("Runs · Loopsight")
