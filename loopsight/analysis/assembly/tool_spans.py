"""Merge tool spans into the calls that the model asked for.

Replies come first because many frameworks write no span for a call that fails validation.
"""

from bisect import bisect_right
from collections import defaultdict

from loopsight.analysis.assembly.conversation import Conversation, Slot
from loopsight.analysis.assembly.tree import Tree
from loopsight.analysis.readers.facts import Facts
from loopsight.model import Iteration, ToolCall

_CANDIDATES = 64

Step = tuple[Facts, Iteration]


def merge_tool_spans(spans: list[Facts], conversations: list[Conversation], tree: Tree) -> None:
    """Adds a conversation for tool calls in a scope where no model ran."""
    by_id: dict[str | None, list[Slot]] = defaultdict(list)
    by_tool: dict[str | None, list[Slot]] = defaultdict(list)
    for asked in sorted((slot for each in conversations for slot in each.slots), key=_asked_at):
        by_tool[asked.call.tool].append(asked)
        if asked.call.id:
            by_id[asked.call.id].append(asked)
    steps: dict[Facts | None, list[tuple[Conversation, Step]]] = defaultdict(list)
    for conversation in conversations:
        steps[conversation.scope] += [(conversation, step) for step in conversation.steps]
    for in_scope in steps.values():
        in_scope.sort(key=lambda entry: entry[1][0].span.start_ns)

    modelless: dict[tuple[Facts | None, str | None], Conversation] = {}
    for span in spans:
        scope = tree.scope(span)
        slot = _asked_for(span, scope, by_id[span.call_id], by_tool[span.tool])
        if slot is None:
            owner, step = _preceding_step(span, steps[scope])
            if owner is None:
                owner = modelless.setdefault((scope, span.agent), Conversation(scope))
            call = ToolCall(id=span.call_id, tool=span.tool or "")
            slot = owner.open_slot(call, step)
        slot.span = span
    conversations += modelless.values()


def _asked_for(
    span: Facts, scope: Facts | None, same_id: list[Slot], same_tool: list[Slot]
) -> Slot | None:
    if len(same_id) == 1:
        return same_id[0]  # if it has a span already, the framework ran the tool again
    slots = same_id or same_tool
    end = bisect_right(slots, span.span.start_ns, key=_asked_at)
    inside_tool = scope is not None and scope.kind == "tool"
    candidates = [
        slot
        for slot in slots[max(end - _CANDIDATES, 0) : end]
        if not slot.span
        and not (slot.asked_by and slot.asked_by.rejection)
        and (slot.scope is scope or not inside_tool)
    ]

    def fit(slot: Slot) -> tuple[bool, bool, bool, int]:
        asked_before = _asked_at(slot) < span.span.start_ns
        same_input = slot.call.arguments == span.arguments
        return slot.scope is scope, asked_before, same_input, _asked_at(slot)

    if candidates:
        return max(candidates, key=fit)
    # With no call left open, the framework itself may have run the latest one again.
    latest = slots[end - 1] if end else None
    if latest and latest.span and latest.span.span.failed and latest.scope is scope:
        return latest if latest.span.arguments == span.arguments else None
    return None


def _preceding_step(
    span: Facts, steps: list[tuple[Conversation, Step]]
) -> tuple[Conversation | None, Step | None]:
    """The model call that must have asked for a span, if its reply is hidden or is prose."""
    if not steps:
        return None, None
    after = bisect_right(steps, span.span.start_ns, key=lambda entry: entry[1][0].span.start_ns)
    if after > 1 and steps[after - 1][1][0].span.start_ns == span.span.start_ns:
        after -= 1  # on a coarse clock, a quick tool starts with the next model call
    if after == 0:
        return steps[0][0], None
    conversation, step = max(
        reversed(steps[max(after - _CANDIDATES, 0) : after]),
        key=lambda entry: _kinship(span, entry[1][0]),
    )
    reply = step[0].reply
    return conversation, step if reply is None or (span.tool or "") in reply.text else None


def _kinship(span: Facts, model_call: Facts) -> tuple[bool, bool]:
    """What tells apart agents that work side by side."""
    return model_call.agent == span.agent, model_call.span.parent_id == span.span.parent_id


def _asked_at(slot: Slot) -> int:
    return slot.asked_by.span.start_ns if slot.asked_by else 0
