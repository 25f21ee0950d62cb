"""Spans as OTLP requests of a size that MLflow takes."""

from collections.abc import Iterable, Iterator

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2
from opentelemetry.proto.trace.v1.trace_pb2 import Status, TracesData

from loopsight.otlp import Span
from loopsight.otlp.spans import Attributes
from loopsight.text import as_text

_REQUEST_BYTES = 8 << 20


def encode_span(span: Span, trace_id: str) -> trace_pb2.Span:
    return trace_pb2.Span(
        trace_id=bytes.fromhex(trace_id),
        span_id=bytes.fromhex(span.span_id),
        parent_span_id=bytes.fromhex(span.parent_id or ""),
        name=_storable(span.name),
        start_time_unix_nano=span.start_ns,
        end_time_unix_nano=span.end_ns,
        status=Status(code=Status.STATUS_CODE_ERROR, message=span.status_message)
        if span.failed
        else Status(code=Status.STATUS_CODE_OK),
        attributes=_pairs(span.attributes),
        events=[
            trace_pb2.Span.Event(
                name=event.name, time_unix_nano=event.time_ns, attributes=_pairs(event.attributes)
            )
            for event in span.events
        ],
    )


def requests_of(spans: Iterable[trace_pb2.Span], resource: Attributes) -> Iterator[bytes]:
    batch: list[trace_pb2.Span] = []
    size = 0
    for span in spans:
        if batch and size + span.ByteSize() > _REQUEST_BYTES:
            yield _request(batch, resource)
            batch, size = [], 0
        batch.append(span)
        size += span.ByteSize()
    yield _request(batch, resource)


def _request(spans: list[trace_pb2.Span], resource: Attributes) -> bytes:
    request = TracesData()
    group = request.resource_spans.add()
    group.resource.attributes.extend(_pairs(resource))
    group.scope_spans.add(spans=spans)
    return request.SerializeToString()


def _pairs(attributes: Attributes) -> list[KeyValue]:
    return [KeyValue(key=key, value=_value(value)) for key, value in attributes.items()]


def _value(value: object) -> AnyValue:
    """MLflow reads JSON text as the structure that it spells."""
    match value:
        case bool():
            return AnyValue(bool_value=value)
        case int():
            return AnyValue(int_value=value)
        case float():
            return AnyValue(double_value=value)
        case _:
            return AnyValue(string_value=_storable(as_text(value)))


def _storable(text: str) -> str:
    """PostgreSQL, which many MLflow servers use, refuses NUL."""
    return text.replace("\0", "\ufffd")
