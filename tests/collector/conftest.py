import uuid

import pytest


@pytest.fixture(scope="module", params=["sqlite", "mongodb"])
def shared_store(request, tmp_path_factory):
    """What `--store` takes, for a store of each kind that a module's tests share."""
    if request.param == "sqlite":
        return str(tmp_path_factory.mktemp("store") / "loopsight.db")
    return f"mongodb://127.0.0.1:{request.getfixturevalue('mongod_port')}/test_{uuid.uuid4().hex}"
