"""The runtime's spans as OTLP JSON that is the same from run to run."""

import json

from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

_EPOCH = 1_777_629_600_000_000_000  # 2026-05-01T10:00:00Z
_TICK = 100_000_000


def as_otlp(spans):
    """Ids count up from 1 and times go in ticks, both in the order in which things happened."""
    export = MessageToDict(encode_spans(spans), use_integers_for_enums=True)
    plain = [s for r in export["resourceSpans"] for c in r["scopeSpans"] for s in c["spans"]]
    ids = {span["spanId"]: f"{number:016x}" for number, span in enumerate(plain, 1)}
    times = {int(span[key]) for span in plain for key in ("startTimeUnixNano", "endTimeUnixNano")}
    ticks = {time: str(_EPOCH + _TICK * rank) for rank, time in enumerate(sorted(times))}
    for span in plain:
        span["traceId"] = "5b8efff798038103d269b633813fc60c"
        span["spanId"] = ids[span["spanId"]]
        if "parentSpanId" in span:
            span["parentSpanId"] = ids[span["parentSpanId"]]
        span.pop("flags", None)
        for key in ("startTimeUnixNano", "endTimeUnixNano"):
            span[key] = ticks[int(span[key])]
        for event in span.get("events", ()):
            event["timeUnixNano"] = span["startTimeUnixNano"]
    for resource in export["resourceSpans"]:
        resource["resource"]["attributes"] = [
            each
            for each in resource["resource"]["attributes"]
            if each["key"] in ("service.name", "service.version")
        ]
    return export


def write_otlp(spans, path):
    path.write_text(json.dumps(as_otlp(spans), indent=1) + "\n")
    return path
