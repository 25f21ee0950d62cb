"""OTLP over gRPC. Importing this needs the `grpc` extra."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import grpc
from google.rpc import code_pb2
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from loopsight.errors import InputError, UnavailableError
from loopsight_collector.ingest import RETRY_AFTER_SECONDS, THREADS, Ingest, OtlpSignal
from loopsight_collector.keys import KEY_NEEDED, Keys
from loopsight_collector.settings import Settings, address

_METHODS: dict[str, OtlpSignal] = {
    "/opentelemetry.proto.collector.trace.v1.TraceService/Export": "traces",
    "/opentelemetry.proto.collector.logs.v1.LogsService/Export": "logs",
    "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export": "metrics",
}


@contextmanager
def grpc_receiver(ingest: Ingest, settings: Settings) -> Iterator[str]:
    """Listen until the block ends, and give the address."""
    options = [
        ("grpc.max_receive_message_length", settings.max_request_bytes),
        ("grpc.so_reuseport", 0),  # or two servers would share a port without a word
    ]
    handler = _Handler(ingest, Keys(settings.api_key, settings.send_key))
    threads = ThreadPoolExecutor(THREADS, thread_name_prefix="grpc")
    server = grpc.server(threads, handlers=[handler], options=options)
    port = server.add_insecure_port(address(settings.host, settings.grpc_port or 0))
    server.start()
    try:
        yield address(settings.host, port)
    finally:
        server.stop(grace=5).wait()


class _Handler(grpc.GenericRpcHandler):
    """Takes requests as bytes, so that they are decoded and redacted exactly as over HTTP."""

    def __init__(self, ingest: Ingest, keys: Keys) -> None:
        self._ingest = ingest
        self._keys = keys

    def service(self, handler_call_details: grpc.HandlerCallDetails) -> Any:
        signal = _METHODS.get(handler_call_details.method)
        if signal is None:
            return None
        metadata = dict(handler_call_details.invocation_metadata)
        if self._keys.permission(str(metadata.get("authorization", ""))) == "nothing":
            # A handler of streams is called before the message is read.
            return grpc.stream_unary_rpc_method_handler(_demand_key)
        return grpc.unary_unary_rpc_method_handler(partial(self._export, signal))

    def _export(self, signal: OtlpSignal, body: bytes, context: grpc.ServicerContext) -> bytes:
        try:
            with self._ingest.request(signal) as hold:
                hold(len(body))
                return self._ingest.export(signal, body).SerializeToString()
        except InputError as error:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        except UnavailableError as error:
            context.set_trailing_metadata((("grpc-status-details-bin", _retry_later(str(error))),))
            context.abort(grpc.StatusCode.UNAVAILABLE, str(error))


def _demand_key(_requests: Iterator[bytes], context: grpc.ServicerContext) -> None:
    context.abort(grpc.StatusCode.UNAUTHENTICATED, KEY_NEEDED)


def _retry_later(reason: str) -> bytes:
    status = Status(code=code_pb2.UNAVAILABLE, message=reason)
    status.details.add().Pack(RetryInfo(retry_delay={"seconds": RETRY_AFTER_SECONDS}))
    details: bytes = status.SerializeToString()
    return details
