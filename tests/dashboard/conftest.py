import pytest

from tests.support.browser import chromium, tab
from tests.support.stores import Rig


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, server):
    with tab(browser, server.url) as opened:
        yield opened


@pytest.fixture
def rig(tmp_path):
    made = Rig(str(tmp_path / "loopsight.db"))
    yield made
    made.store.close()
