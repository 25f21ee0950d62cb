import gc
import os
import uuid

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants
from pymongo import MongoClient

from loopsight.processes import tune_own_process
from tests.support.programs import ROOT, free_port, mongod

pytest_plugins = ["pytester"]

SLOWEST = ("collector", "dashboard", "examples")

os.environ.update(
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
    LITELLM_OFFLINE_MODE="true",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LANGSMITH_TRACING="false",
    DO_NOT_TRACK="1",
)
for name in [name for name in os.environ if name.startswith(("LOOPSIGHT_", "OTEL_"))]:
    del os.environ[name]

tune_own_process()
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [os.getenv("PYTHONPATH"), str(ROOT / "tests" / "support" / "startup")])
)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
# Hypothesis also draws the literals of whichever of our modules are loaded, and has no setting for
# that. A test's examples would depend on the tests that ran before it, whatever the seed.
assert providers._get_local_constants
providers._get_local_constants = Constants


def pytest_collection_modifyitems(items):
    """Slow files first, so that the processes of a parallel run end together."""
    slow = {item.path for item in items if item.get_closest_marker("integration")}
    items.sort(key=lambda item: (item.path.parent.name not in SLOWEST, item.path not in slow))


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk all the libraries that the tests import


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI must run every test, but this one was skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def mongod_port(tmp_path_factory):
    port = free_port()
    with mongod(tmp_path_factory.mktemp("mongod"), port) as process:
        yield port
        process.kill()  # a clean stop would first write out every test's database


@pytest.fixture
def mongodb_url(mongod_port):
    """An empty database on a real mongod."""
    url = f"mongodb://127.0.0.1:{mongod_port}/test_{uuid.uuid4().hex}"
    yield url
    with MongoClient(url) as client:  # or mongod would stall on writing out hundreds of them
        client.drop_database(client.get_default_database())


@pytest.fixture(params=["sqlite", pytest.param("mongodb", marks=pytest.mark.integration)])
def store_location(request, tmp_path):
    """What `--store` takes, for an empty store of each kind."""
    if request.param == "sqlite":
        return str(tmp_path / "loopsight.db")
    return request.getfixturevalue("mongodb_url")
