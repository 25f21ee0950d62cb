"""From the bytes of an export request to a durable write, whatever the transport."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import (
    ExportMetricsServiceResponse,
)
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from loopsight.errors import InputError, LoopsightError, UnavailableError
from loopsight.otlp import Batch, Redactor, Signal, decode_request
from loopsight.stores import Store
from loopsight_collector.metrics import IngestMetrics
from loopsight_collector.settings import Settings

OtlpSignal = Literal["traces", "logs", "metrics"]

RETRY_AFTER_SECONDS = 2
"""The Python SDK tries six times in at most ten seconds. This spreads its tries over them."""
THREADS = 8
"""Requests that are decoded and written at once. More would only queue at the store."""

_BACKLOG_KEPT_SECONDS = 0.25
_WARNING_SECONDS = 60

logger = logging.getLogger(__name__)


class TooLargeError(InputError):
    """A request is past the size limit, so sending it again cannot help."""


class Ingest:
    def __init__(
        self, store: Store, redactor: Redactor, settings: Settings, metrics: IngestMetrics
    ) -> None:
        self._store = store
        self._redactor = redactor
        self._settings = settings
        self._metrics = metrics
        self._lock = threading.Lock()
        self._free_bytes = 3 * settings.max_request_bytes
        self._backlog = 0
        self._backlog_read_at = -math.inf
        self._warned_at = {"refused": -math.inf, "deferred": -math.inf}

    @contextmanager
    def request(self, signal: OtlpSignal) -> Iterator[Callable[[int], None]]:
        """Account for one request. Call what this yields for all bytes that the request holds."""
        held = 0
        started = time.perf_counter()
        outcome = "accepted"

        def hold(size: int) -> None:
            nonlocal held
            with self._lock:
                if size > self._free_bytes:
                    # At once, or requests that compete could all be deferred and none finish.
                    self._free_bytes += held
                    held = 0
                    raise UnavailableError("too much data is in flight")
                self._free_bytes -= size
            held += size

        try:
            yield hold
        except LoopsightError as error:
            outcome = "refused" if isinstance(error, InputError) else "deferred"
            self._warn(outcome, error)
            raise
        except Exception as error:
            # A sender drops its batch on a 500, so even a fault of ours asks for a retry.
            outcome = "deferred"
            logger.exception("could not take a request of %s", signal)
            raise UnavailableError("the server failed; its log says why") from error
        finally:
            with self._lock:
                self._free_bytes += held
            self._metrics.requests.labels(signal, outcome).inc()
            self._metrics.seconds.observe(time.perf_counter() - started)

    def check_size(self, size: int) -> None:
        if size > self._settings.max_request_bytes:
            limit = self._settings.max_request_mb
            raise TooLargeError(f"the request is over {limit} MiB: send smaller batches")

    def export(self, signal: OtlpSignal, body: bytes, *, as_json: bool = False) -> Message:
        """The reply to an export request. What it does not reject is durable by then."""
        if signal == "traces":
            batch = self._keep("spans", body, as_json)
            traces_reply = ExportTraceServiceResponse()
            if batch.rejected:
                traces_reply.partial_success.rejected_spans = batch.rejected
                traces_reply.partial_success.error_message = batch.reason
            return traces_reply
        if signal == "logs":
            batch = self._keep("logs", body, as_json)
            logs_reply = ExportLogsServiceResponse()
            if batch.rejected:
                logs_reply.partial_success.rejected_log_records = batch.rejected
                logs_reply.partial_success.error_message = batch.reason
            return logs_reply
        return ExportMetricsServiceResponse()

    def _warn(self, outcome: str, error: Exception) -> None:
        """Many senders fail in silence. The metrics count what is left out of the log."""
        if time.monotonic() > self._warned_at[outcome] + _WARNING_SECONDS:
            self._warned_at[outcome] = time.monotonic()
            logger.warning("%s a request: %s", outcome, error)

    def _keep(self, signal: Signal, body: bytes, as_json: bool) -> Batch:
        self._check_backlog()
        batch = decode_request(body, signal, as_json=as_json, redactor=self._redactor)
        if batch.chunks:
            self._store.traces.append(batch.chunks)
        self._metrics.stored.labels(signal).inc(sum(chunk.count for chunk in batch.chunks))
        self._metrics.rejected.labels(signal).inc(batch.rejected)
        self._metrics.bytes.inc(len(body))
        return batch

    def _check_backlog(self) -> None:
        if time.monotonic() > self._backlog_read_at + _BACKLOG_KEPT_SECONDS:
            self._backlog = self._store.queue.backlog()
            self._backlog_read_at = time.monotonic()
        if self._backlog >= self._settings.max_backlog:
            raise UnavailableError(f"the backlog is full: {self._backlog} traces await analysis")
