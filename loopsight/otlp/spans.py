"""Spans as plain Python, with their log records joined to them."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import SpanFlags, Status

from loopsight.otlp.chunks import Chunk, distinct_records
from loopsight.otlp.evaluations import is_evaluation, judged_trace

Attributes = dict[str, Any]

_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)
_REMOTE_PARENT = SpanFlags.SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK
_ERROR = Status.STATUS_CODE_ERROR


@dataclass(slots=True)
class Event:
    """A span event or a log record."""

    name: str
    time_ns: int
    attributes: Attributes
    body: Any = None


@dataclass(slots=True, eq=False)
class Span:
    trace_id: str
    span_id: str
    parent_id: str | None
    name: str
    start_ns: int
    end_ns: int
    failed: bool
    status_message: str
    attributes: Attributes
    events: list[Event]
    resource: Attributes
    scope: str
    dropped_attributes: int
    remote_parent: bool
    judges_another_trace: bool = False

    @property
    def started_at(self) -> datetime | None:
        return _EPOCH + self.start_ns // 1000 * _MICROSECOND if self.start_ns else None

    @property
    def duration_ms(self) -> float:
        """Zero where the times are missing or reversed."""
        return (self.end_ns - self.start_ns) / 1e6 if 0 < self.start_ns < self.end_ns else 0.0


def read_spans(chunks: Iterable[Chunk]) -> list[Span]:
    """Each span once, in an order that does not depend on how they arrived."""
    chunks = list(chunks)
    spans = []
    current, resource, scope = None, {}, ""
    for origin, span in distinct_records(chunks, "spans"):
        if origin is not current:
            current, resource = origin, _attributes(origin.resource_group.resource.attributes)
            scope = origin.scope_group.scope.name
        parent, status, events = span.parent_span_id, span.status, span.events
        spans.append(
            Span(
                span.trace_id.hex(),
                span.span_id.hex(),
                parent.hex() if any(parent) else None,
                span.name,
                span.start_time_unix_nano,
                span.end_time_unix_nano,
                status.code == _ERROR,
                status.message,
                _attributes(span.attributes),
                [Event(e.name, e.time_unix_nano, _attributes(e.attributes)) for e in events]
                if events
                else [],
                resource,
                scope,
                span.dropped_attributes_count,
                bool(span.flags & _REMOTE_PARENT),
                bool(span.links and judged_trace(span)),
            )
        )
    spans.sort(key=lambda span: (span.start_ns, span.end_ns, span.span_id, span.trace_id))
    _join_logs(spans, [record for _, record in distinct_records(chunks, "logs")])
    return spans


def _join_logs(spans: list[Span], records: list[Any]) -> None:
    """A score is of the whole run, so one that names no known span goes to the root."""
    if not records or not spans:
        return
    root = next((span for span in spans if not span.parent_id), spans[0])
    by_id = {(span.trace_id, span.span_id): span for span in spans}
    records.sort(key=lambda log: (log.time_unix_nano, log.observed_time_unix_nano))
    for log in records:
        span = by_id.get((log.trace_id.hex(), log.span_id.hex()))
        if span := span or (root if is_evaluation(log) else None):
            attributes = _attributes(log.attributes)
            name = log.event_name or str(attributes.get("event.name", ""))
            time_ns = log.time_unix_nano or log.observed_time_unix_nano
            span.events.append(Event(name, time_ns, attributes, _plain(log.body)))


def _attributes(pairs: Sequence[KeyValue]) -> Attributes:
    # Nearly all values are text or counts, and asking which kind one is costs more than reading
    # it. A slice spares the exception that ends a loop over protobuf's own list.
    return {
        pair.key: (value := pair.value).string_value or value.int_value or _plain(value)
        for pair in pairs[:]
    }


def _plain(value: AnyValue) -> Any:
    match kind := value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [_plain(item) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case _:
            return getattr(value, kind)
