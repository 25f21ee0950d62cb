"""The conformance suite: every test that takes `rig` runs on each kind of store."""

from contextlib import closing

import pytest

from tests.support.stores import Rig


@pytest.fixture
def rig(store_location):
    with closing(Rig(store_location)) as opened:
        yield opened
