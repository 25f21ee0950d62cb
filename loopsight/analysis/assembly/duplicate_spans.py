"""Count each call once, though wrappers repeat it and two instrumentations may both record it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from loopsight.analysis.assembly.tree import Tree
from loopsight.analysis.readers.facts import Facts
from loopsight.analysis.readers.usage import COUNTED, Usage

_NEIGHBOURS = 16


def model_calls(spans: list[Facts], tree: Tree) -> list[Facts]:
    """The innermost model spans, in order. A parent's usage counts only if they have none."""
    below: dict[Facts | None, list[Facts]] = defaultdict(list)
    inside_tools: dict[Facts | None, int] = defaultdict(int)
    calls: set[Facts] = set()
    for facts in reversed(tree.top_down):
        if facts.kind not in ("model", "tool", "agent", "workflow"):
            continue
        inner = below.pop(facts, [])
        inside_tools[tree.holder[facts]] += inside_tools[facts]
        if facts.kind == "tool":
            inside_tools[tree.holder[facts]] += len(inner)
            continue
        answered = [call for call in inner if not call.span.failed] or inner
        if not inner and (facts.kind == "model" or facts.usage):
            calls.add(facts)
            inner = [facts]
        elif facts.kind == "model" and len(answered) == 1:
            answered[0].fill_from(facts)
        elif inner:
            if facts.usage and not any(call.usage for call in inner):
                _share_out(facts.usage, answered)
            if facts.cost_usd and not inside_tools[facts]:
                _share_out_cost(facts, answered)
        below[tree.holder[facts]] += inner
    ordered = [facts for facts in spans if facts in calls]
    # Where times tie, the call with more history came later.
    ordered.sort(key=lambda call: (call.span.start_ns, call.position, len(call.prompt or ())))
    return _without_duplicates(ordered, _same_model_call)


def tool_calls(spans: list[Facts], tree: Tree) -> list[Facts]:
    """The outermost span of each tool call, in order."""
    outermost: dict[Facts, Facts] = {}
    for facts in tree.top_down:
        if facts.kind != "tool":
            continue
        holder = tree.holder[facts]
        outer = outermost.get(holder) if holder else None
        if outer and _is_inner_copy(facts, outer):
            if facts.tool:
                outer.fill_from(facts)
            outermost[facts] = outer
        else:
            facts.tool = facts.tool or facts.span.name[:256] or "unnamed"
            outermost[facts] = facts
    return _without_duplicates([f for f in spans if outermost.get(f) is f], _same_tool_call)


def embeddings(spans: list[Facts]) -> list[Facts]:
    """The innermost embedding spans that say what they used, in order."""
    measured = [f for f in spans if f.kind == "embedding" and (f.usage or f.cost_usd)]
    if not measured:
        return []
    by_id = {facts.span.span_id: facts for facts in spans}
    wrappers: set[Facts] = set()
    for facts in measured:
        outer = by_id.get(facts.span.parent_id or "")
        while outer and outer not in wrappers:
            wrappers.add(outer)
            if outer.kind == "embedding":
                facts.model = facts.model or outer.model
            outer = by_id.get(outer.span.parent_id or "")
    return _without_duplicates([f for f in measured if f not in wrappers], _same_model_call)


def _is_inner_copy(inner: Facts, outer: Facts) -> bool:
    if inner.call_id and outer.call_id:
        return inner.call_id == outer.call_id
    return inner.tool in (None, outer.tool)


def _share_out(total: Usage, calls: list[Facts]) -> None:
    def part(tokens: int, position: int) -> int:
        return (tokens + position) // len(calls)

    for at, call in enumerate(sorted(calls, key=lambda call: call.span.start_ns)):
        call.usage = replace(total, estimated=len(calls) > 1)
        for name in COUNTED:
            if count := getattr(total, name):
                setattr(call.usage, name, part(count, at))


def _share_out_cost(parent: Facts, calls: list[Facts]) -> None:
    """By tokens, unless the calls state costs too, or the parent's counts are not theirs."""
    tokens = [call.usage.input + call.usage.output if call.usage else 0 for call in calls]
    total = sum(tokens)
    covers_other_calls = parent.usage and parent.usage.input + parent.usage.output != total
    if covers_other_calls or any(call.cost_usd for call in calls):
        return
    for call, used in zip(calls, tokens, strict=True):
        share = used / total if total else 1 / len(calls)
        call.cost_usd = parent.cost_usd and parent.cost_usd * share


def _without_duplicates(calls: list[Facts], same: Callable[[Facts, Facts], bool]) -> list[Facts]:
    kept: list[Facts] = []
    latest_end = 0
    for call in calls:
        start = call.span.start_ns
        neighbours = kept[-_NEIGHBOURS:] if 0 < start <= latest_end else ()
        for original in neighbours:
            if _overlap(original, call) and same(original, call):
                original.fill_from(call)
                break
        else:
            kept.append(call)
            latest_end = max(latest_end, call.span.end_ns)
    return kept


def _overlap(earlier: Facts, later: Facts) -> bool:
    return later.span.start_ns < earlier.span.end_ns or _same_times(earlier, later)


def _same_times(one: Facts, other: Facts) -> bool:
    return one.span.start_ns == other.span.start_ns and one.span.end_ns == other.span.end_ns


def _same_model_call(one: Facts, other: Facts) -> bool:
    if one.span.scope == other.span.scope and one.prompt and other.prompt not in (None, one.prompt):
        return False
    if one.usage and other.usage and one.usage.output != other.usage.output:
        return False
    if one.response_id and other.response_id:
        return one.response_id == other.response_id
    if (ids := _call_ids(one)) and (other_ids := _call_ids(other)):
        return ids == other_ids and _identifies(ids[0], one, other)
    same_usage = one.usage and other.usage and one.usage.input == other.usage.input
    return bool(same_usage) and one.span.scope != other.span.scope


def _same_tool_call(one: Facts, other: Facts) -> bool:
    if one.tool != other.tool:
        return False
    if one.call_id and other.call_id:
        return one.call_id == other.call_id and _identifies(one.call_id, one, other)
    is_copy = _same_times(one, other) and one.span.parent_id == other.span.parent_id
    return (is_copy or one.span.scope != other.span.scope) and one.arguments == other.arguments


def _call_ids(call: Facts) -> list[str]:
    return [asked.id for asked in call.reply.calls if asked.id] if call.reply else []


def _identifies(call_id: str, one: Facts, other: Facts) -> bool:
    return is_unique_id(call_id) or one.span.parent_id == other.span.parent_id


def is_unique_id(call_id: str) -> bool:
    """Some models number their calls (`call_0`), so unrelated calls share an id."""
    return len(call_id) > 10 and not call_id.startswith("functions.")
