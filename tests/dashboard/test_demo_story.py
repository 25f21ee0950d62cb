"""From `loopsight demo` to the waste, its cause and the proof of its fix, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import card, follow, tab, visit
from tests.support.programs import free_port, listening, wait_until
from tests.support.server import LOOPSIGHT

pytestmark = pytest.mark.integration


def test_the_demo_leads_from_a_cause_to_its_run_and_its_fix(browser, mongodb_url, tmp_path):
    """On MongoDB, as tests/cli/test_demo_story.py and the other pages' tests are on SQLite."""
    port, log = free_port(), tmp_path / "demo.log"
    command = [LOOPSIGHT, "demo", "--store", mongodb_url, "--port", str(port)]
    with (
        listening(command, port, log, cwd=tmp_path) as demo,
        tab(browser, f"http://127.0.0.1:{port}") as page,
    ):
        wait_until(lambda: "to see it" in log.read_text() or demo.poll() is not None, seconds=240)
        assert demo.poll() is None, log.read_text()

        visit(page, "/")
        causes = card(page, "Costliest causes").locator("tbody tr")
        expect(causes.first).to_contain_text("breaks the prompt cacheEstimated saving")
        expect(causes.first).to_be_in_viewport()
        loop = causes.filter(has_text="is called without start_date")
        expect(loop).to_contain_text("Counted waste")
        expect(loop).to_contain_text("Give it a default")
        verdict = card(page, "Did the fix work?")
        expect(verdict).to_contain_text("Improved")
        before, after = verdict.locator(".rates b").all_inner_texts()
        expect(verdict).to_contain_text(f"from {before} to {after}.")

        follow(page, "is called without start_date")
        failed, worked = (card(page, "Evidence").locator(".evidence > div").nth(n) for n in (0, 1))
        expect(failed.locator("pre").last).to_contain_text("start_date")
        expect(worked.locator("ins").first).to_contain_text("start_date")
        expect(worked.locator("mark")).to_have_text("added")

        follow(page, "See it in its run")
        steps = page.locator(".conversation")
        expect(steps.get_by_text("Repeated failure").first).to_be_visible()
        expect(steps.get_by_text("Retry 1").first).to_be_visible()
        expect(steps.get_by_text("forced think").first).to_be_visible()
        expect(page.locator(".drawer .message.system")).to_contain_text("travel")

        page.go_back()
        follow(page, "Compare version 1 with 2")
        expect(page.locator(".verdict h2")).to_have_text("Improved")
        expect(card(page, "Causes").locator("tr", has_text="start_date")).to_contain_text("Fixed")

        follow(page, "See two runs side by side")
        expect(page.locator(".aligned tr", has_text="Wasted").last).to_contain_text("removed")
