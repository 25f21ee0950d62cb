"""The bill on each page, without a browser and then by clicking in one."""

import subprocess

import pytest
from playwright.sync_api import expect

from loopsight.analysis.analyzer import Analyzer
from loopsight.connect import analyze_files
from loopsight.formatting import money
from loopsight.model import RunFilter, Scope
from tests.support.browser import card, click_on, follow, overflows, parameters, visit
from tests.support.costly_runs import write_costly_runs
from tests.support.pages import draw, links_of, text_of
from tests.support.server import LOOPSIGHT, running_server


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    return write_costly_runs(tmp_path_factory.mktemp("bill") / "traces.jsonl")


@pytest.fixture(scope="module")
def queries(traces):
    return analyze_files([traces], Analyzer())[0]


@pytest.fixture(scope="module")
def server(traces):
    subprocess.run(
        [LOOPSIGHT, "import", traces], cwd=traces.parent, check=True, capture_output=True
    )
    with running_server(traces.parent) as running:
        yield running


def cause_of(queries, kind):
    return next(cause for cause in queries.causes(Scope()) if kind in cause.kinds)


def test_the_overview_leads_with_spend_and_labels_each_cause(queries):
    shown, bill = text_of(draw(queries, "/?all=causes")), queries.bill(RunFilter())
    assert shown.index(f"Spend {money(bill.cost_usd)}") < shown.index("Costliest causes")
    assert f"Avoidable ~{money(bill.avoidable_usd)}" in shown
    labelled = (
        "breaks the prompt cache Estimated saving",
        "_key Counted waste",
        "never used Estimated saving",
    )
    assert sorted(labelled, key=shown.index) == list(labelled)


def test_a_saving_shows_the_text_that_broke_the_cache(queries):
    cause = cause_of(queries, "cache_miss")
    shown = text_of(draw(queries, f"/causes/{cause.id}"))
    assert f"Estimated saving ~{money(cause.hint_cost_usd)} from this fix alone" in shown
    assert "One prompt zqx time 12:00:" in shown
    assert "Saving per run, by version" in shown


def test_unused_tools_lead_to_their_part_of_the_bill(queries):
    page = draw(queries, f"/causes/{cause_of(queries, 'unused_tools').id}")
    assert "/bill?source=tool_definitions" in links_of(page)
    assert "purge" in text_of(draw(queries, "/bill?source=tool_definitions"))


def test_the_bill_follows_every_filter_and_its_links_carry_them(queries):
    page = draw(queries, "/bill?version=2&session=chat-7")
    bill = queries.bill(RunFilter(version="2", session_id="chat-7"))
    assert f"Spend {money(bill.cost_usd)}" in text_of(page)
    assert "mean of 2 runs" in text_of(page)
    assert "/bill?version=2&session=chat-7&source=tool_results&name=history" in links_of(page)
    assert "/runs?version=2&session=chat-7&sort=cost_usd" in links_of(page)


def test_a_part_lists_the_runs_that_spent_most_on_it(queries):
    page = draw(queries, "/bill?part_agent=clerk&source=tool_definitions&name=purge")
    listed = {href.removeprefix("/runs/") for href in links_of(page) if href.startswith("/runs/")}
    assert len(listed) == 8
    assert listed < {run.id for run in queries.runs(RunFilter(version="2")).runs}


def test_compare_says_why_spend_changed(queries):
    shown = text_of(draw(queries, "/compare"))
    for words in (
        "Cost per run rose",
        "A cache that hits less",
        "The system prompt changed",
        "purge added",
    ):
        assert words in shown


@pytest.mark.integration
def test_clicks_lead_from_the_bill_to_the_message_that_broke_the_cache(page):
    visit(page, "/bill?version=2")
    assert not overflows(page)
    blocks = page.locator(".chart").first.locator(".point")
    click_on(page, blocks.filter(has_text="history").first)
    expect(page.locator(".trail span")).to_have_text("history")
    assert parameters(page) == {"version": "2", "source": "tool_results", "name": "history"}

    click_on(page, blocks.filter(has_text="Where").first)
    expect(page.locator(".crumbs span")).to_have_text("Run")
    follow(page, "chat-")
    expect(page.locator(".crumbs span")).to_have_text("Session")
    growth = card(page, "Context growth")
    expect(growth).to_contain_text("14 cache breaks")
    click_on(page, growth.locator(".scatterlayer .point").first)
    expect(page.locator(".drawer h2")).to_have_text("Iteration 2")
    expect(page.locator(".drawer del")).to_have_text("00")
    expect(page.locator(".drawer ins")).to_have_text("01")
    expect(page.locator(".drawer .message.tool").first).to_contain_text("row 0")
