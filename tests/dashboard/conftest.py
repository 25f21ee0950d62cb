import pytest

from tests.support.browser import chromium, clean_page, profile, watched
from tests.support.stores import Rig


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def context(browser, server, tmp_path_factory):
    with profile(browser, server.url, tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture
def page(context, server):
    with clean_page(context, server.url) as opened, watched(opened, server.url):
        yield opened


@pytest.fixture
def rig(tmp_path):
    made = Rig(str(tmp_path / "loopsight.db"))
    yield made
    made.store.close()
