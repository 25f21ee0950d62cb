"""Runs for pages and frames: the demo's, and some that are hard to show."""

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from tests.support.exports import agent_run, pairs
from tests.support.programs import ROOT

SAMPLE = ROOT / "notebooks" / "sample-traces.jsonl.gz"
RECORDINGS = sorted((ROOT / "tests" / "data" / "framework-traces").glob("*/*.json.gz"))

# Its addresses are relative, so that a page that did obey it would reach only the test's server.
MARKUP = "=1+1 <img src=/planted onerror=alert(1)><a href=/planted>a</a> **b** ![c](/planted) $x$"


def replace_text(spans, replacements):
    for span in spans:
        for old, new in replacements.items():
            span.name = span.name.replace(old, new)
            span.status.message = span.status.message.replace(old, new)
            for attribute in span.attributes:
                if attribute.value.HasField("string_value"):
                    attribute.value.string_value = attribute.value.string_value.replace(old, new)
    return spans


def marked_up_run(number, failures=3):
    """A run with HTML, Markdown, TeX and a formula in every name and text."""
    root = {"gen_ai.conversation.id": MARKUP, "user.id": MARKUP, MARKUP: MARKUP}
    spans = agent_run(
        number, failures=failures, tool=MARKUP, agent=MARKUP, question=MARKUP, root=root
    )
    texts = ("Rome", "city", "gpt-4o", "Dry, 21 C", "No rain on Monday.")
    replace_text(spans, {**dict.fromkeys(texts, MARKUP), "'day'": f"'day' {MARKUP}"})
    events = {
        "requirement": {"requirement": MARKUP, "tool": MARKUP, "effect": "forced"},
        "retry": {"attempt": 1},
    }
    for name, attributes in events.items():
        details = pairs({**attributes, "reason": MARKUP})
        spans[0].events.append(Span.Event(name=f"agent_runtime.{name}", attributes=details))
    return spans


def long_run(number, iterations):
    """Two spans an iteration, each call with its own input, and prompts that keep no history."""
    chat, call, *_, root = agent_run(number)
    step_ns = call.end_time_unix_nano - chat.start_time_unix_nano
    spans = []
    for index in range(iterations):
        for model in (chat, call):
            span = Span()
            span.CopyFrom(model)
            span.span_id = (len(spans) + 1).to_bytes(8)
            span.start_time_unix_nano += index * step_ns
            span.end_time_unix_nano += index * step_ns
            changes = {"Monday": f"day {index + 1}", f"call_{number}_0": f"call_{index}"}
            spans += replace_text([span], changes)
    root.end_time_unix_nano = spans[-1].end_time_unix_nano
    return [*spans, root]
