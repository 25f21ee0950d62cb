"""Sort model calls into conversations, so that each agent is judged by what it alone has seen.

An agent span settles it. Without one, the prompts do: a call continues the conversation whose
history it carries.
"""

from collections import defaultdict

from loopsight.assembly.conversation import Conversation
from loopsight.assembly.tree import Tree
from loopsight.readers.facts import Facts

_CANDIDATES = 32


def conversations_of(calls: list[Facts], tree: Tree) -> list[Conversation]:
    conversations: list[Conversation] = []
    in_scope: dict[tuple[Facts | None, str | None], list[Conversation]] = defaultdict(list)
    for call in calls:
        scope = tree.scope(call) if call.kind == "model" else call
        candidates = in_scope[scope, call.agent or (scope.agent if scope else None)]
        if candidates and scope and scope.kind == "agent":
            conversation: Conversation | None = candidates[0]
        else:
            conversation = _continued_by(call, candidates[: -_CANDIDATES - 1 : -1])
        if conversation is None:
            conversation = Conversation(scope)
            candidates.append(conversation)
            conversations.append(conversation)
        conversation.add(call)
    return conversations


def _continued_by(call: Facts, candidates: list[Conversation]) -> Conversation | None:
    free = [c for c in candidates if not _overlap(c.steps[-1][0], call)]
    if not call.prompt:
        return free[0] if free else None
    replies = [message for message in call.prompt if message.role == "assistant"]
    carried = {(asked.id, asked.tool) for reply in replies for asked in reply.calls if asked.id}
    carried |= {(m.call_id, "") for m in call.prompt if m.call_id and not replies}
    opening = _opening(call)
    continuing = [c for c in candidates if _latest_calls(c) & carried]
    if continuing:
        return next((c for c in continuing if _opening(c.steps[-1][0]) == opening), continuing[0])
    for conversation in free:
        latest = conversation.steps[-1][0]
        if not latest.prompt:
            return conversation
        is_fresh = not any(message.role in ("assistant", "tool") for message in call.prompt)
        finished = latest.reply and not latest.reply.calls
        if is_fresh and (finished or conversation.has_history):
            continue
        (system, question), (its_system, its_question) = opening, _opening(latest)
        # Some agents grow one prompt, a scratchpad, in place of a list of messages.
        if system == its_system and question.startswith(its_question):
            return conversation
    return None


def _latest_calls(conversation: Conversation) -> set[tuple[str | None, str]]:
    calls = [slot.call for slot in conversation.slots[-_CANDIDATES:] if slot.call.id]
    return {(call.id, tool) for call in calls for tool in (call.tool, "")}


def _opening(call: Facts) -> tuple[str, str]:
    system, user = (
        next((message.text for message in call.prompt or () if message.role == role), "")
        for role in ("system", "user")
    )
    return system, user


def _overlap(earlier: Facts, later: Facts) -> bool:
    """Clocks that count whole milliseconds make neighbours overlap a little."""
    return later.span.start_ns + 2_000_000 < earlier.span.end_ns
