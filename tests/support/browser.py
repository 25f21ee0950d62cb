"""A real Chromium, and tabs that fail on a console error or a request to another host."""

from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect, sync_playwright

from tests.support.programs import find_program

_PATIENCE_MS = 60_000
"""Only ends a test that hangs."""
_DEFAULTS = {"viewport": {"width": 1280, "height": 800}, "timezone_id": "UTC"}

expect.set_options(timeout=_PATIENCE_MS)


def _launch_options():
    # The first is Chromium without its windows and toolbars, which cost a third of a test.
    program = find_program(
        "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"
    )
    return {
        "executable_path": program,
        "args": ["--disable-background-networking", "--disable-gpu"],
    }


@contextmanager
def chromium():
    """Hold it for a module at most: Playwright's event loop is in the way of async tests."""
    options = _launch_options()
    with sync_playwright() as playwright, playwright.chromium.launch(**options) as browser:
        yield browser


def profile(browser, url, folder):
    """A context for many tests of one server. Only one that is kept on disk keeps compiled
    scripts, and compiling Plotly takes as long as all the rest of a visit.
    """
    options = _launch_options() | _DEFAULTS
    return browser.browser_type.launch_persistent_context(folder, base_url=url, **options)


@contextmanager
def tab(browser, url, **options):
    """A page in a context of its own, whose `goto` takes paths."""
    with (
        browser.new_context(base_url=url, **_DEFAULTS | options) as context,
        clean_page(context, url) as page,
        watched(page, url),
    ):
        yield page


@contextmanager
def clean_page(context, url):
    """A page that finds nothing that an earlier one left, except in the cache."""
    context.set_default_timeout(_PATIENCE_MS)
    context.clear_cookies()
    context.clear_permissions()
    with context.new_page() as page:
        storage = {"origin": url, "storageTypes": "local_storage"}
        context.new_cdp_session(page).send("Storage.clearDataForOrigin", storage)
        yield page


@contextmanager
def watched(page, url):
    faults = []

    def on_request(request):
        if not request.url.startswith((f"{url}/", "data:")):
            faults.append(f"request to {request.url}")

    page.on("request", on_request)
    page.on("console", lambda said: said.type == "error" and faults.append(said.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    yield
    assert not faults


def visit(page, path, problem=None):
    """Open an address, and wait until its charts are drawn. `problem` is an error page's title."""
    page.goto(path)
    expect(page.locator("main h1")).to_be_visible()
    assert page.locator(".notice h1").all_inner_texts() == ([problem] if problem else [])
    expect(page.locator(".chart:not(:has(.main-svg))")).to_have_count(0)


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def choose(page, menu, option):
    page.locator(f".control-{menu} .dash-dropdown").click()
    page.get_by_role("option", name=option).click()


def click_on(page, shape):
    """Plotly takes a click as meant for whatever it last showed a label for, and updates that only
    now and then. So the label of wherever the pointer was left must go first.
    """
    page.evaluate("() => { loopsight.isBusy = () => true; }")  # a redraw would drop the label
    label = page.locator(".hoverlayer > g")
    shape.scroll_into_view_if_needed()
    page.mouse.move(0, 0)
    expect(label).to_have_count(0)
    shape.hover(force=True)  # a sheet that takes the events lies over the shapes
    expect(label.first).to_be_visible()
    page.mouse.down()
    page.mouse.up()


def card(page, title):
    return page.locator("section.card", has=page.get_by_role("heading", name=title, level=2))


def stat(page, label):
    return page.locator(f".stat:has(dt:text-is('{label}')) .value")


def parameters(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def overflows(page):
    """Whether the page, or a table in it, needs scrolling sideways."""
    boxes = page.locator("html, .table")
    return boxes.evaluate_all("boxes => boxes.some(box => box.scrollWidth > box.clientWidth + 1)")
