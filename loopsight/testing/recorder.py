"""Tap OpenTelemetry providers. A processor cannot be removed again, so one serves every test."""

from typing import Any
from weakref import WeakSet

from opentelemetry import logs, trace
from opentelemetry.exporter.otlp.proto.common.log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, SpanProcessor, TracerProvider

from loopsight.otlp import Chunk, Redactor, Signal, decode_protobuf


class Recorder(SpanProcessor):
    def __init__(self) -> None:
        self._spans: list[ReadableSpan] | None = None
        self._logs = InMemoryLogRecordExporter()
        self._tapped: WeakSet[Any] = WeakSet()

    def start(self) -> None:
        """Taps the global providers, and installs them if the program has none."""
        if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            limits = SpanLimits(max_span_attributes=SpanLimits.UNSET, max_events=SpanLimits.UNSET)
            trace.set_tracer_provider(TracerProvider(span_limits=limits))
        if type(logs.get_logger_provider()).__name__ == "ProxyLoggerProvider":
            logs.set_logger_provider(LoggerProvider())
        self.tap(trace.get_tracer_provider())
        self.tap(logs.get_logger_provider())
        self._logs.clear()
        self._spans = []

    def stop(self) -> None:
        self._spans = None
        self._logs.clear()

    def tap(self, provider: Any) -> None:
        if provider in self._tapped:
            return
        self._tapped.add(provider)
        if hasattr(provider, "add_span_processor"):
            provider.add_span_processor(self)
        elif hasattr(provider, "add_log_record_processor"):
            provider.add_log_record_processor(SimpleLogRecordProcessor(self._logs))

    def on_end(self, span: ReadableSpan) -> None:
        if self._spans is not None:
            self._spans.append(span)

    def chunks(self, redactor: Redactor) -> list[Chunk]:
        """What was recorded, as a collector would have received it."""
        requests: dict[Signal, bytes] = {
            "spans": encode_spans(self._spans or []).SerializeToString(),
            "logs": encode_logs(self._logs.get_finished_logs()).SerializeToString(),
        }
        return [
            chunk
            for signal, body in requests.items()
            for chunk in decode_protobuf(body, signal, redactor).chunks
        ]
