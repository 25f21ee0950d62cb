"""Export requests with small agent runs in them, and ways to send them to a server."""

import json
import random
import time

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status, TracesData
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

PROTOBUF = {"Content-Type": "application/x-protobuf"}
JSON = {"Content-Type": "application/json"}
MS = 1_000_000
AN_HOUR_AGO = time.time_ns() - 3_600_000 * MS


def pairs(attributes):
    def value(given):
        if isinstance(given, int):
            return AnyValue(int_value=given)
        return AnyValue(string_value=given if isinstance(given, str) else json.dumps(given))

    return [KeyValue(key=key, value=value(given)) for key, given in attributes.items()]


def _message(role, kind="text", **part):
    return {"role": role, "parts": [{"type": kind, **part}]}


def agent_run(
    number, *, failures=0, tool="weather", agent="travel", question="Rain in Rome?", root=None
):
    """Spans, root last. The agent calls its tool without `day` so many times, then with it."""
    rng = random.Random(number)
    trace_id, root_id = rng.randbytes(16), rng.randbytes(8)
    start = now = AN_HOUR_AGO + number * 10 * MS
    history, spans = [_message("user", content=question)], []

    def add(operation, name, attributes):
        nonlocal now
        span = Span(trace_id=trace_id, span_id=rng.randbytes(8), parent_span_id=root_id)
        span.name, span.start_time_unix_nano = f"{operation} {name}", now
        span.end_time_unix_nano = now = now + 100 * MS
        span.attributes.extend(pairs({"gen_ai.operation.name": operation, **attributes}))
        spans.append(span)
        return span

    def chat(reply):
        attributes = {
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": "gpt-4o",
            "gen_ai.input.messages": history,
            "gen_ai.output.messages": [reply],
            "gen_ai.usage.input_tokens": 100,
            "gen_ai.usage.output_tokens": 10,
        }
        add("chat", "gpt-4o", attributes)
        history.append(reply)

    for attempt in range(failures + 1):
        fails, call_id = attempt < failures, f"call_{number}_{attempt}"
        arguments = {"city": "Rome"} if fails else {"city": "Rome", "day": "Monday"}
        result = "ValidationError: must have required property 'day'" if fails else "Dry, 21 C"
        chat(_message("assistant", "tool_call", id=call_id, name=tool, arguments=arguments))
        attributes = {
            "gen_ai.tool.name": tool,
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.call.arguments": arguments,
            "gen_ai.tool.call.result": result,
        }
        span = add("execute_tool", tool, attributes)
        if fails:
            span.status.CopyFrom(Status(code=Status.STATUS_CODE_ERROR, message=result))
        history.append(_message("tool", "tool_call_response", id=call_id, response=result))
    chat(_message("assistant", content="No rain on Monday."))

    top = add("invoke_agent", agent, {"gen_ai.agent.name": agent, **(root or {})})
    top.span_id, top.parent_span_id, top.start_time_unix_nano = root_id, b"", start
    return spans


def agent_runs(numbers, **options):
    return [span for number in numbers for span in agent_run(number, **options)]


def run_id(spans):
    return spans[0].trace_id.hex()


def export_request(spans, version="1"):
    request = TracesData()
    group = request.resource_spans.add()
    group.resource.attributes.extend(pairs({"service.name": "trips", "service.version": version}))
    group.scope_spans.add(spans=spans)
    return request.SerializeToString()


def post(server, spans, version="1"):
    return server.http.post("/v1/traces", content=export_request(spans, version), headers=PROTOBUF)


def send(server, spans, version="1"):
    """Post spans that must all be accepted."""
    response = post(server, spans, version)
    assert (response.status_code, response.content) == (200, b"")


def export_with(exporter):
    """Whether an exporter of the official SDK gets one model call through, and its run's id."""
    finished = InMemorySpanExporter()
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(finished))
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o"}
    tracer = provider.get_tracer("test")
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "stock"}
    with tracer.start_as_current_span("invoke_agent", attributes=agent) as root:
        tracer.start_span("chat", attributes=attributes).end()
    result = exporter.export(finished.get_finished_spans())
    exporter.shutdown()
    return result is SpanExportResult.SUCCESS, f"{root.get_span_context().trace_id:032x}"
