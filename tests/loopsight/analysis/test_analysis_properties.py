import gc
import gzip
import json
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from loopsight.analysis.analyzer import Analyzer
from loopsight.analysis.readers.messages import read_messages
from loopsight.errors import InputError
from loopsight.model import Run
from loopsight.otlp import Redactor, decode_document, decode_request, merge_chunks
from tests.support.programs import ROOT
from tests.support.traces import Call, Trace, any_value, read_transcript, story_trace

ANALYZER = Analyzer()
RUN = TypeAdapter(Run)
RECORDINGS = sorted((ROOT / "tests/data/framework-traces").glob("*/missing_arg.otlp.json.gz"))
RECORDINGS = [path for path in RECORDINGS if path.parent.name != "openai_v2_logs"]

calls = st.builds(
    Call,
    st.sampled_from(["search", "book", "think", "mystery"]),
    st.sampled_from([{}, {"city": "Rome"}, {"city": "Oslo"}, None, "{"]),
    st.sampled_from(
        ["Found", "ok", "Error: full", "Error: day is required", "Error: 503", "x" * 9000]
    ),
)
stories = st.lists(calls | st.lists(calls, min_size=2, max_size=3) | st.just("Go on."), max_size=9)

WORDS = """role content parts type text tool user assistant system tool_calls function name
    arguments id tool_call tool_call_response response result message messages choices kwargs
    data input output args tool_call_id toolUse toolResult status error value properties
    parameters required chat execute_tool invoke_agent LLM TOOL AGENT ai.toolCall lc
    input_str inputs""".split()  # noqa: SIM905
words = st.sampled_from(WORDS) | st.text(max_size=5)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=4),
    max_leaves=12,
)


def spans_of(document):
    return [
        span
        for resource in document["resourceSpans"]
        for scope in resource["scopeSpans"]
        for span in scope["spans"]
    ]


def assert_sound(run):
    assert (run.wasted_cost_usd or 0) <= (run.cost_usd or 0)
    assert run.wasted_tokens <= run.input_tokens + run.output_tokens
    charged = sum(finding.cost_usd or 0 for finding in run.findings if finding.counted)
    assert charged <= (run.cost_usd or 0) * (1 + 1e-9)
    flagged = [finding.tool_call for finding in run.findings if finding.counted]
    flagged = [index for index in flagged if index is not None]
    assert len(flagged) == len(set(flagged))
    assert len({finding.id for finding in run.findings}) == len(run.findings)
    # A prompt may be a view of its conversation, which `Queries.iteration` too makes a list of.
    steps = [replace(step, prompt=list(step.prompt)) for step in run.iterations]
    assert RUN.validate_json(RUN.dump_json(replace(run, iterations=steps))).id == run.id


@given(stories)
def test_waste_never_exceeds_cost(steps):
    assert_sound(story_trace(*steps).run())


@given(st.data(), stories | st.sampled_from(RECORDINGS))
def test_order_batches_and_resends_never_change_a_result(data, source):
    if isinstance(source, list):
        trace = story_trace(*source)
    else:
        trace, spans = Trace(), spans_of(json.loads(gzip.decompress(source.read_bytes())))
        trace.id = spans[-1]["traceId"]
        trace.spans = [span for span in spans if span["traceId"] == trace.id]
    resent = data.draw(st.lists(st.sampled_from(trace.spans), max_size=5))
    spans = data.draw(st.permutations(trace.spans + resent))
    size = data.draw(st.integers(1, len(spans)))
    chunks = [c for at in range(0, len(spans), size) for c in trace.chunks(spans[at : at + size])]

    whole = ANALYZER.analyze(trace.id, trace.chunks(), over=True)
    assert whole.run
    assert ANALYZER.analyze(trace.id, chunks, over=True) == whole
    assert ANALYZER.analyze(trace.id, merge_chunks(chunks), over=True) == whole


@given(st.sampled_from(["assistant", "tool", "user"]), values, values, values)
def test_a_field_that_nobody_knows_does_not_change_a_message(role, id_, name, content):
    call = {"type": "tool_call", "id": id_, "name": name, "arguments": content}
    for part in (call, {"type": "tool_call_response", "id": id_, "response": content}):
        usual = {"role": role, "parts": [part]}
        assert read_messages([usual]) == read_messages([usual | {"note": 1}, {"type": "reasoning"}])


def test_an_analysis_leaves_nothing_to_the_garbage_collector():
    """A cycle would keep every prompt of the run in memory until the next collection."""
    failing = Call("book", {"city": "Rome"}, "Error: full")
    trace = story_trace(failing, failing, Call("search", {}, "x" * 20_000), "Go on.", failing)
    chunks = trace.chunks()
    assert ANALYZER.analyze(trace.id, chunks, over=True).run.findings
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        ANALYZER.analyze(trace.id, chunks, over=True)
        gc.collect()
        left = {type(each) for each in gc.garbage}
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert not [kind for kind in left if kind.__module__.startswith("loopsight")]


def replace_a_part(data, value):
    """The value with one part of it, at any depth and also inside JSON text, made arbitrary."""
    if isinstance(value, str) and value.startswith(("{", "[")) and data.draw(st.integers(0, 9)):
        try:
            return json.dumps(replace_a_part(data, json.loads(value)))
        except json.JSONDecodeError:
            pass
    if isinstance(value, dict | list) and value and data.draw(st.integers(0, 4)):
        key = data.draw(
            st.sampled_from(list(value) if isinstance(value, dict) else range(len(value)))
        )
        value[key] = replace_a_part(data, value[key])
        return value
    return data.draw(values)


@settings(max_examples=300)
@given(st.data(), st.sampled_from(RECORDINGS))
def test_no_attribute_crashes_a_reader(data, recording):
    document = json.loads(gzip.decompress(recording.read_bytes()))
    spans = spans_of(document)
    holders = spans + [event for span in spans for event in span.get("events", [])]
    attributes = [pair for holder in holders for pair in holder.get("attributes", [])]
    for pair in data.draw(st.lists(st.sampled_from(attributes), min_size=8, max_size=20)):
        pair["value"] = any_value(replace_a_part(data, pair["value"].get("stringValue")))
    for span in data.draw(st.lists(st.sampled_from(spans), max_size=2)):
        span["parentSpanId"] = data.draw(st.sampled_from(spans))["spanId"]
        span["startTimeUnixNano"] = data.draw(st.sampled_from([0, 1, 2**64 - 1]))
    for chunk in decode_document(document, "spans", Redactor()).chunks:
        if run := ANALYZER.analyze(chunk.trace_id, [chunk], over=True).run:
            assert_sound(run)


@settings(max_examples=200)
@given(st.lists(values, max_size=4), values)
def test_no_transcript_crashes_its_reader(messages, extra):
    reply = {"role": "assistant", "content": extra, "tool_calls": [extra]}
    try:
        run = read_transcript({"messages": [reply, *messages], "tools": [extra], "system": extra})
    except InputError:
        return
    assert_sound(run)


@given(st.data(), st.booleans())
def test_damaged_bytes_are_refused_or_read_but_never_crash(data, as_json):
    trace = story_trace(Call("search", {}, "Found"))
    body = bytearray(json.dumps(trace.request()).encode() if as_json else trace.chunks()[0].data)
    for position in data.draw(st.lists(st.integers(0, len(body) - 1), min_size=1, max_size=4)):
        body[position] = data.draw(st.integers(0, 255))
    try:
        batch = decode_request(bytes(body), "spans", as_json=as_json, redactor=Redactor())
    except InputError:
        return
    for chunk in batch.chunks:
        assert ANALYZER.analyze(chunk.trace_id, [chunk], over=True).spans >= 1
