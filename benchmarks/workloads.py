"""Seeded runs of a travel agent, and the ways that exporters cut them into requests."""

import json
import random
import sysconfig
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from pydoc_data.topics import topics
from typing import NamedTuple

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status, TracesData

MS = 1_000_000
TOOLS = ("get_weather", "search_hotels", "find_flights", "travel_advice", "convert_currency")
CITIES = ("Rome", "Paris", "Lisbon", "Vienna", "Prague", "Oslo", "Athens", "Madrid")
VOCABULARY = (
    "the a of in to and with near from for city hotel flight museum price night morning river old "
    "town station rain sun wind mild cold warm ticket breakfast direct return family quiet busy "
    "walk market garden tower bridge harbour festival season budget rating review open closed late"
)
SYSTEM = "You are a travel assistant. Use the tools for facts and give every required parameter. "
ERROR = "ToolInputValidationError: must have required property 'start_date'"

_WORDS = VOCABULARY.split()

Attributes = Mapping[str, str | int]
Prose = Callable[[random.Random, int], str]
"""Gives so many words."""


class Batch(NamedTuple):
    spans: int
    body: bytes


def made_up_prose(rng: random.Random, words: int) -> str:
    return " ".join(rng.choices(_WORDS, k=words))


def real_prose(file: Path | None = None) -> Prose:
    """Passages of a file or, by default, of Python's reference manual and library sources."""
    sources = [file] if file else sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    texts = [source.read_text(encoding="utf-8") for source in sources]
    corpus = " ".join(texts if file else [*topics.values(), *texts]).split()

    def passage(rng: random.Random, words: int) -> str:
        start = rng.randrange(max(len(corpus) - words, 1))
        return " ".join(corpus[start : start + words])

    return passage


def _pairs(attributes: Attributes) -> Iterator[KeyValue]:
    for key, value in attributes.items():
        item = AnyValue(int_value=value) if isinstance(value, int) else AnyValue(string_value=value)
        yield KeyValue(key=key, value=item)


def _message(role: str, kind: str = "text", **part: object) -> dict[str, object]:
    return {"role": role, "parts": [{"type": kind, **part}]}


def build_run(
    rng: random.Random,
    start_ns: int,
    *,
    wasteful: bool,
    prose: Prose = made_up_prose,
    steps: int | None = None,
) -> list[Span]:
    """One run in export order, root last. A wasteful one makes the same failing call thrice."""
    trace_id, root_id, now = rng.randbytes(16), rng.randbytes(8), start_ns
    spans: list[Span] = []

    def add(operation: str, target: str, kind: str, ms: int, attributes: Attributes) -> Span:
        nonlocal now
        span = Span(trace_id=trace_id, span_id=rng.randbytes(8), parent_span_id=root_id)
        span.name, span.status.code = f"{operation} {target}", Status.STATUS_CODE_OK
        span.kind = Span.SPAN_KIND_CLIENT if kind == "LLM" else Span.SPAN_KIND_INTERNAL
        span.start_time_unix_nano, span.end_time_unix_nano = now, now + ms * MS
        kinds = {"gen_ai.operation.name": operation, "openinference.span.kind": kind}
        span.attributes.extend(_pairs({**kinds, **attributes}))
        now += ms * MS
        spans.append(span)
        return span

    def chat(reply: dict[str, object], finish: str) -> None:
        prompt, output = json.dumps(history), json.dumps([{**reply, "finish_reason": finish}])
        attributes: Attributes = {
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": "gpt-4o",
            "gen_ai.input.messages": prompt,
            "gen_ai.output.messages": output,
            "gen_ai.usage.input_tokens": len(prompt) // 4,
            "gen_ai.usage.output_tokens": len(output) // 4,
        }
        add("chat", "gpt-4o", "LLM", rng.randint(400, 2000), attributes)
        history.append(reply)

    city = rng.choice(CITIES)
    question = _message("user", content=f"Plan a trip to {city}: {prose(rng, 15)}?")
    history = [_message("system", content=SYSTEM * 10), question]
    for step in range(rng.randint(6, 11) + 2 * wasteful if steps is None else steps):
        fails = wasteful and 2 <= step <= 4
        tool = TOOLS[0] if wasteful and 2 <= step <= 5 else rng.choice(TOOLS)
        args = {"city": city}
        if not fails:
            args |= {"start_date": f"2026-06-{rng.randint(1, 28):02}", "query": prose(rng, 4)}
        call = f"call_{rng.randbytes(8).hex()}"
        chat(_message("assistant", "tool_call", id=call, name=tool, arguments=args), "tool_call")
        result = ERROR
        if not fails:
            result = json.dumps({"price": rng.randint(9, 999), "text": prose(rng, 80)})
        attributes = {
            "gen_ai.tool.name": tool,
            "gen_ai.tool.call.id": call,
            "gen_ai.tool.call.arguments": json.dumps(args),
            "gen_ai.tool.call.result": result,
        }
        span = add("execute_tool", tool, "TOOL", rng.randint(20, 600), attributes)
        if fails:
            span.status.CopyFrom(Status(code=Status.STATUS_CODE_ERROR, message=ERROR))
            span.attributes.extend(_pairs({"error.type": "ToolInputValidationError"}))
        history.append(_message("tool", "tool_call_response", id=call, response=result))
    chat(answer := _message("assistant", content=prose(rng, 60)), "stop")
    asked, said = json.dumps([question]), json.dumps([{**answer, "finish_reason": "stop"}])
    attributes = {"gen_ai.input.messages": asked, "gen_ai.output.messages": said}
    root = add("invoke_agent", "travel", "AGENT", 1, {"gen_ai.agent.name": "travel", **attributes})
    root.span_id, root.parent_span_id, root.start_time_unix_nano = root_id, b"", start_ns
    return spans


def build_runs(
    count: int, seed: int, *, prose: Prose = made_up_prose, steps: int | None = None
) -> list[list[Span]]:
    """Spread over the last hour. Every fifth is wasteful."""
    rng, first, gap = random.Random(seed), time.time_ns() - 3_600_000 * MS, 3_500_000 * MS // count
    return [
        build_run(rng, first + index * gap, wasteful=index % 5 == 0, prose=prose, steps=steps)
        for index in range(count)
    ]


def renew(runs: Iterable[Sequence[Span]], rng: random.Random) -> None:
    """Make these into other runs, with new ids and a little later, far faster than building any."""
    for run in runs:
        trace_id, delay = rng.randbytes(16), rng.randrange(MS, 500 * MS)
        for span in run:
            span.trace_id = trace_id
            span.start_time_unix_nano += delay
            span.end_time_unix_nano += delay


def request(spans: Sequence[Span], version: str = "1") -> TracesData:
    data = TracesData()
    group = data.resource_spans.add()
    group.resource.attributes.extend(_pairs({"service.name": "travel", "service.version": version}))
    group.scope_spans.add(spans=spans).scope.name = "otlp_load"
    return data


def in_order(runs: Iterable[Sequence[Span]], size: int = 512, version: str = "1") -> list[Batch]:
    """Run after run, so that some straddle two requests."""
    return _cut(chain.from_iterable(runs), size, version)


def interleaved(runs: Sequence[Sequence[Span]], size: int = 16, live: int = 64) -> list[Batch]:
    """So many runs go on at once that no request holds two spans of one, until the very end."""

    def spans() -> Iterator[Span]:
        waiting = deque(map(iter, runs))
        running = deque(waiting.popleft() for _ in range(min(live, len(waiting))))
        while running:
            run = running.popleft()
            if span := next(run, None):
                yield span
                running.append(run)
            elif waiting:
                running.append(waiting.popleft())

    return _cut(spans(), size, "1")


def _cut(spans: Iterator[Span], size: int, version: str) -> list[Batch]:
    return [
        Batch(len(part), request(part, version).SerializeToString())
        for part in iter(lambda: list(islice(spans, size)), [])
    ]
