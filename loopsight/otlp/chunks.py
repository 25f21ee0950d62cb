"""A chunk is one trace's part of one request, kept as the protobuf that it arrived in."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

Signal = Literal["spans", "logs"]

REMAINS_KEY = "loopsight.expired"
"""The attribute that holds what is kept of a trace whose content has expired."""


@dataclass(frozen=True, slots=True)
class Chunk:
    trace_id: str
    signal: Signal
    data: bytes
    count: int
    has_root: bool = False
    """Set on arrival, as a sign that the trace may be whole."""
    only_scores: bool = False
    """Set on arrival. A score is said of a run, and is no sign that the run goes on."""


class Layout(NamedTuple):
    """Spans and log records nest alike, under different field names."""

    message: Any
    resources: str
    scopes: str
    records: str


LAYOUTS: dict[Signal, Layout] = {
    "spans": Layout(TracesData, "resource_spans", "scope_spans", "spans"),
    "logs": Layout(LogsData, "resource_logs", "scope_logs", "log_records"),
}


@dataclass(slots=True, eq=False)
class Origin:
    """The resource and scope that some records came under."""

    resource_group: Any
    scope_group: Any
    _envelope: bytes | None = None

    def envelope(self, layout: Layout) -> bytes:
        """A message with no records. It is made once, for all the traces of a request."""
        if self._envelope is None:
            message = layout.message()
            resource_group = getattr(message, layout.resources).add(
                resource=self.resource_group.resource, schema_url=self.resource_group.schema_url
            )
            getattr(resource_group, layout.scopes).add(
                scope=self.scope_group.scope, schema_url=self.scope_group.schema_url
            )
            self._envelope = bytes(message.SerializeToString())
        return self._envelope


Record = tuple[Origin, Any]


def records_of(message: Any, signal: Signal) -> Iterator[Record]:
    layout = LAYOUTS[signal]
    for resource_group in getattr(message, layout.resources):
        for scope_group in getattr(resource_group, layout.scopes):
            origin = Origin(resource_group, scope_group)
            for record in getattr(scope_group, layout.records):
                yield origin, record


def pack(records: Iterable[Record], signal: Signal) -> Any:
    """A message that holds these records, with each resource and scope written once."""
    layout = LAYOUTS[signal]
    message = layout.message()
    targets: dict[bytes, Any] = {}
    current, target = None, []
    for origin, record in records:
        if origin is not current:
            current, key = origin, origin.envelope(layout)
            if key not in targets:
                message.MergeFromString(key)
                scope_group = getattr(getattr(message, layout.resources)[-1], layout.scopes)[0]
                targets[key] = getattr(scope_group, layout.records)
            target = targets[key]
        target.append(record)
    return message


def distinct_records(chunks: Iterable[Chunk], signal: Signal) -> list[Record]:
    """Every record once, however often and in whatever order it was sent."""
    found: dict[bytes, Record] = {}
    for chunk in chunks:
        if chunk.signal != signal:
            continue
        for origin, record in records_of(LAYOUTS[signal].message.FromString(chunk.data), signal):
            if signal == "logs":
                found.setdefault(record.SerializeToString(), (origin, record))
                continue
            key = record.trace_id + record.span_id
            if key not in found or _completeness(record) > _completeness(found[key][1]):
                found[key] = (origin, record)
    return list(found.values())


def _completeness(span: Any) -> tuple[int, int, bytes]:
    data = span.SerializeToString()
    return span.end_time_unix_nano, len(data), data


def merge_chunks(chunks: Iterable[Chunk]) -> list[Chunk]:
    """One chunk for each trace and signal, without duplicates."""
    groups: dict[tuple[str, Signal], list[Chunk]] = defaultdict(list)
    for chunk in chunks:
        groups[chunk.trace_id, chunk.signal].append(chunk)
    merged = []
    for (trace_id, signal), group in groups.items():
        records = distinct_records(group, signal)
        data = pack(records, signal).SerializeToString()
        merged.append(Chunk(trace_id, signal, data, len(records)))
    return merged
