"""The bytes in flight, which all requests share."""

from contextlib import closing

import pytest
from prometheus_client import CollectorRegistry

from loopsight.errors import UnavailableError
from loopsight.otlp import Redactor
from loopsight.stores import open_store
from loopsight_collector.ingest import Ingest
from loopsight_collector.metrics import IngestMetrics
from loopsight_collector.settings import Settings

MIB = 1 << 20


def test_a_deferred_request_frees_its_bytes_at_once_and_only_once():
    with closing(open_store(":memory:")) as store:
        metrics = IngestMetrics(CollectorRegistry())
        ingest = Ingest(store, Redactor(), Settings(max_request_mb=1), metrics)
        with ingest.request("traces") as first:
            first(MIB)
            with ingest.request("traces") as second:
                second(2 * MIB)
                with pytest.raises(UnavailableError):
                    second(1)
                first(2 * MIB)
            with pytest.raises(UnavailableError):
                first(1)
