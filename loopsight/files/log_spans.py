"""A `RunLog` as OTLP, so that stores, exports and analysis know one kind of data.

Ids come from the log's own, so reading a log again adds nothing, and reading one that has grown
adds only its new calls. Each message is written once, so the spans grow as the log does.
"""

from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any

import orjson
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status, TracesData

from loopsight.analysis.readers.dialects import agent_log
from loopsight.analysis.readers.resource import LABEL_PREFIX
from loopsight.analysis.readers.usage import Usage, whole_number
from loopsight.files.run_log import AgentLog, Compaction, ModelCall, RunLog, Step, ToolResult
from loopsight.model import Message, RequestedCall
from loopsight.otlp import Chunk, Redactor
from loopsight.text import canonical_json, digest, well_formed

_CALLER = "loopsight.log.called_by"
_LATEST_SECONDS = 9e9
_TICK_NS = 1000
_LONGEST_KEPT_VALUE = 24


def to_chunk(log: RunLog, redactor: Redactor) -> Chunk:
    data = TracesData()
    group = data.resource_spans.add()
    _set(group.resource, {"service.name": log.service, "service.version": log.version})
    scope = group.scope_spans.add(scope={"name": agent_log.SCOPE, "version": agent_log.FORMAT})
    trace = _Trace(digest("log", well_formed(log.key), length=32), scope.spans)
    root = _Agent(trace, log.lead, key="", parent=None).write()
    root.name = well_formed(log.name)
    _describe(root, log)
    return Chunk(trace.id, "spans", redactor.serialize(data), len(scope.spans), has_root=True)


def _describe(root: Span, log: RunLog) -> None:
    _set(
        root,
        {
            "gen_ai.conversation.id": log.session_id,
            "user.id": log.user,
            agent_log.BLIND_SPOTS: " ".join(log.blind_spots) or None,
            **{LABEL_PREFIX + name: value for name, value in log.labels.items()},
        },
    )
    for name, value in log.scores.items():
        score = {"gen_ai.evaluation.name": name, "gen_ai.evaluation.score.value": float(value)}
        _set(root.events.add(name="gen_ai.evaluation.result"), score)
    _fail(root, log.error)


class _Trace:
    def __init__(self, trace_id: str, spans: Any) -> None:
        self.id = trace_id
        self.spans = spans
        self.tool_spans: dict[str | None, Span] = {}
        """Of all agents, as a sub-agent may have been started by one of its siblings."""
        self._taken: dict[tuple[str, str], int] = {}

    def add(self, name: str, key: str, parent: Span | None, attributes: Mapping[str, Any]) -> Span:
        span: Span = self.spans.add(
            trace_id=bytes.fromhex(self.id),
            span_id=bytes.fromhex(digest(self.id, self.unique("span", well_formed(key)))),
            parent_span_id=parent.span_id if parent else b"",
            name=well_formed(name),
        )
        _set(span, attributes)
        return span

    def unique(self, kind: str, name: str) -> str:
        """Logs use an id twice more often than they should."""
        uses = self._taken[kind, name] = self._taken.get((kind, name), 0) + 1
        return name if uses == 1 else f"{name}#{uses}"


class _Agent:
    """Writes one agent's steps in order."""

    def __init__(self, trace: _Trace, log: AgentLog, key: str, parent: Span | None) -> None:
        self._trace, self._log, self._key = trace, log, key
        self._first_span = len(trace.spans)
        attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": log.agent}
        name = f"invoke_agent {log.agent}".strip()
        self._span = trace.add(name, f"{key}/agent", parent, attributes)
        self._calls = 0
        self._clock_ns = _first_time(log.steps)
        self._continues = self._compacted = False
        self._unsent: list[Message] = []
        """What the next prompt adds."""
        self._unsent_results: list[tuple[Span, Message]] = []
        self._awaited: list[tuple[str | None, RequestedCall]] = []
        """Calls with no result yet, each with its id in the log. The latest reply's are first."""
        self._latest_calls = 0
        self._tool_spans: dict[str | None, Span] = {}

    def write(self) -> Span:
        if self._log.tools:
            definitions = canonical_json([asdict(tool) for tool in self._log.tools])
            _set(self._span, {"gen_ai.tool.definitions": definitions})
        for step in self._log.steps:
            match step:
                case Message():
                    self._unsent.append(step)
                case ModelCall():
                    self._write_call(step)
                case ToolResult():
                    self._write_result(step)
                case Compaction():
                    self._keep_unsent_results()
                    self._unsent, self._continues = list(step.history), False
                    self._compacted = True
        self._keep_unsent_results()
        for position, log in enumerate(self._log.sub_agents):
            caller = self._tool_spans.get(log.called_by) or self._trace.tool_spans.get(
                log.called_by
            )
            key = f"{self._key}/{log.id or position}"
            span = _Agent(self._trace, log, key, caller or self._span).write()
            # Of two readings of a span the longer is kept, which must be the one that is linked.
            _set(span, {_CALLER: caller and log.called_by})
        if timed := [s for s in self._trace.spans[self._first_span :] if s.start_time_unix_nano]:
            self._span.start_time_unix_nano = min(span.start_time_unix_nano for span in timed)
            self._span.end_time_unix_nano = max(span.end_time_unix_nano for span in timed)
        return self._span

    def _write_call(self, call: ModelCall) -> None:
        self._calls += 1
        key = f"{self._key}/{call.id or self._calls}"
        reply = call.reply and self._with_unique_ids(call.reply, key)
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": call.model,
            "gen_ai.provider.name": call.provider,
            "gen_ai.response.id": call.id,
            "gen_ai.conversation.compacted": self._compacted or None,
            agent_log.POSITION: len(self._trace.spans),
            agent_log.CONTINUES: self._continues or None,
            agent_log.PROMPT: _encode(self._unsent),
            agent_log.REPLY: reply and _encode([reply]),
            agent_log.REJECTED: call.rejection and call.rejection.reason,
            agent_log.REJECTION_DETAIL: call.rejection and call.rejection.detail,
            **(_usage_attributes(call.usage) if call.usage else {}),
        }
        span = self._trace.add(f"chat {call.model or ''}".strip(), key, self._span, attributes)
        self._time(span, call)
        self._clock_ns = span.end_time_unix_nano
        _fail(span, call.error)
        self._unsent, self._unsent_results = [], []
        self._continues, self._compacted = True, False

    def _with_unique_ids(self, reply: Message, key: str) -> Message:
        unique = self._trace.unique
        ids = [unique("call", call.id or f"call{key}/{at}") for at, call in enumerate(reply.calls)]
        calls = tuple(
            call if call.id == new else replace(call, id=new)
            for call, new in zip(reply.calls, ids, strict=True)
        )
        self._awaited[:0] = zip((call.id for call in reply.calls), calls, strict=True)
        self._latest_calls = len(calls)
        return reply if calls == reply.calls else replace(reply, calls=calls)

    def _write_result(self, result: ToolResult) -> None:
        message = result.message()
        self._unsent.append(message)
        if (answered := self._take_awaited(result.call_id)) is None:
            return  # it answers a call from earlier work
        logged_id, call = answered
        message.call_id = call.id
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": call.tool,
            "gen_ai.tool.call.id": call.id,
            agent_log.EXIT_CODE: result.exit_code,
            agent_log.SKIPPED: result.skipped_by,
        }
        name = f"execute_tool {call.tool}"
        span = self._trace.add(name, f"tool/{call.id}", self._span, attributes)
        self._time(span, result)
        self._unsent_results.append((span, message))
        self._tool_spans[logged_id or call.id] = self._trace.tool_spans[logged_id or call.id] = span

    def _take_awaited(self, call_id: str | None) -> tuple[str | None, RequestedCall] | None:
        for position, (logged_id, _) in enumerate(self._awaited):
            is_latest = position < self._latest_calls
            if logged_id == call_id if call_id else is_latest:
                self._latest_calls -= is_latest
                return self._awaited.pop(position)
        return None

    def _keep_unsent_results(self) -> None:
        """A result is written in the prompt that first holds it, or else on its own span."""
        for span, message in self._unsent_results:
            _set(span, {agent_log.RESULT: _encode([message])})
        self._unsent_results = []

    def _time(self, span: Span, step: ModelCall | ToolResult) -> None:
        """The order of a log is surer than its clock, so no step starts before the last call."""
        if self._clock_ns:
            start = _nanoseconds(step.started_at or step.ended_at)
            span.start_time_unix_nano = max(start, self._clock_ns + _TICK_NS)
            span.end_time_unix_nano = max(_nanoseconds(step.ended_at), span.start_time_unix_nano)


def _first_time(steps: list[Step]) -> int:
    timed = (step for step in steps if isinstance(step, ModelCall | ToolResult))
    first = next(filter(None, (_nanoseconds(s.started_at or s.ended_at) for s in timed)), 0)
    return max(first - _TICK_NS, 0)


def _nanoseconds(seconds: float | None) -> int:
    return round(seconds * 1e6) * 1000 if seconds and 0 < seconds < _LATEST_SECONDS else 0


def _usage_attributes(usage: Usage) -> dict[str, Any]:
    # No cached token differs from no word on the cache. Any other zero says nothing.
    kept = {
        key: whole_number(count)
        for name, key in agent_log.COUNTS.items()
        if (count := getattr(usage, name)) or name == "cache_read"
    }
    cost = float(usage.cost_usd) if usage.cost_usd else None
    return kept | {agent_log.COST: cost, agent_log.SERVICE_TIER: usage.service_tier}


def _encode(messages: list[Message]) -> bytes:
    """As UTF-8, which protobuf takes for text."""
    fields = agent_log.MESSAGES.dump_python(messages, exclude_defaults=True)
    try:
        return orjson.dumps(fields)
    except TypeError:  # text that was cut in the middle of an emoji
        return orjson.dumps(well_formed(fields))


def _fail(span: Span, error: str | None) -> None:
    if error:
        span.status.code, span.status.message = Status.STATUS_CODE_ERROR, well_formed(error)


def _set(owner: Any, attributes: Mapping[str, Any]) -> None:
    add, kind = owner.attributes.add, owner.__class__
    for key, value in attributes.items():
        if value is None:
            continue
        if isinstance(value, (bytes, str)) and len(value) > _LONGEST_KEPT_VALUE:
            add(key=well_formed(key)).value.string_value = well_formed(value)
        elif isinstance(value, (bytes, str, int, float)):
            owner.MergeFromString(_attribute(kind, key, value))


@lru_cache(maxsize=1024, typed=True)
def _attribute(kind: Any, key: str, value: bytes | str | int | float) -> bytes:
    """Most recur in every span, and to merge one's bytes is five times as quick as to set it."""
    owner = kind()
    if isinstance(value, (bytes, str)):
        owner.attributes.add(key=well_formed(key)).value.string_value = well_formed(value)
    elif isinstance(value, bool):
        owner.attributes.add(key=key).value.bool_value = value
    elif isinstance(value, float):
        owner.attributes.add(key=key).value.double_value = value
    elif abs(value) < 2**63:
        owner.attributes.add(key=key).value.int_value = value
    return bytes(owner.SerializeToString())
