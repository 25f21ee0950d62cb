import re

import grpc
import pytest
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tests.support.exports import agent_run, export_request, export_with, run_id
from tests.support.programs import wait_until
from tests.support.server import running_server

pytestmark = pytest.mark.integration

TRACES, LOGS, METRICS = (
    f"/opentelemetry.proto.collector.{service}/Export"
    for service in ("trace.v1.TraceService", "logs.v1.LogsService", "metrics.v1.MetricsService")
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    flags = ["--grpc-port", 0, "--api-key", "all", "--send-key", "send", "--max-request-mb", 8]
    with running_server(tmp_path_factory.mktemp("server"), *flags) as server:
        yield server


def address_of(server):
    return re.search(r"gRPC +(\S+)", server.log.read_text())[1]


def call(server, method, body, key="send", **options):
    """The reply, or the error."""
    with grpc.insecure_channel(address_of(server), **options) as channel:
        metadata = [("authorization", f"Bearer {key}")] if key else []
        try:
            return channel.unary_unary(method)(body, metadata=metadata, timeout=60)
        except grpc.RpcError as error:
            return error


def test_the_stock_exporter_is_understood(server):
    exporter = OTLPSpanExporter(
        address_of(server),
        insecure=True,
        headers={"authorization": "Bearer send"},
        compression=grpc.Compression.Gzip,
    )
    succeeded, run = export_with(exporter)
    server.wait_until_analysed()
    assert succeeded
    assert server.get(f"runs/{run}")["model_calls"] == 1


@pytest.mark.parametrize("method", [TRACES, LOGS, METRICS])
def test_every_method_needs_a_key(server, method):
    assert call(server, method, b"", key=None).code() == grpc.StatusCode.UNAUTHENTICATED
    assert call(server, method, b"", key="wrong").code() == grpc.StatusCode.UNAUTHENTICATED
    assert call(server, method, b"", key="send") == call(server, method, b"", key="all") == b""


def test_spans_are_redacted_and_rejected_as_over_http(server):
    spans, [bad, *_] = agent_run(1, question=f"sk-{'A1' * 15}"), agent_run(2)
    bad.span_id = b""
    reply = ExportTraceServiceResponse.FromString(
        call(server, TRACES, export_request([bad, *spans]))
    )
    server.wait_until_analysed()
    assert reply.partial_success.rejected_spans == 1
    assert server.get(f"runs/{run_id(spans)}")["question"].startswith("[redacted:")


def test_bad_requests_are_refused_for_good(server):
    assert call(server, TRACES, b"\xff").code() == grpc.StatusCode.INVALID_ARGUMENT
    bomb = call(server, TRACES, bytes(100 << 20), compression=grpc.Compression.Gzip)
    assert bomb.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_a_full_backlog_asks_for_a_retry(tmp_path):
    flags = ["--grpc-port", 0, "--roles", "ingest", "--max-backlog", 1]
    with running_server(tmp_path, *flags) as server:
        error = wait_until(lambda: call(server, TRACES, export_request(agent_run(1))))
    status = Status.FromString(dict(error.trailing_metadata())["grpc-status-details-bin"])
    assert error.code() == grpc.StatusCode.UNAVAILABLE
    assert RetryInfo.FromString(status.details[0].value).retry_delay.seconds == 2
