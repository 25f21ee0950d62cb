"""What the rules about repeats share: the same input, and what came between."""

from collections.abc import Iterator

from loopsight.analysis.detectors.context import AgentContext, worked_out_once
from loopsight.analysis.detectors.disturbance import MAX_WRITES, is_disturbed, is_source, may_write
from loopsight.analysis.detectors.results import is_acknowledgement, is_pending
from loopsight.analysis.detectors.same_result import same_result
from loopsight.analysis.failures.errors import is_transient
from loopsight.analysis.roles.calls import input_of, is_shell
from loopsight.model import ToolCall
from loopsight.text import is_comparable, parse_json


@worked_out_once
def repeats(context: AgentContext) -> Iterator[tuple[ToolCall, ToolCall, list[ToolCall]]]:
    """Each call with the latest identical call, and the calls between that may have written."""
    latest: dict[tuple[str, str | None], tuple[ToolCall, int]] = {}
    writes: list[ToolCall] = []
    for call in context.earlier_calls + context.calls:
        if call.status not in ("ok", "failed") or call.error_is_passing:
            if may_write(call):
                writes.append(call)
            continue
        key = input_of(call)
        earlier, seen_writes = latest.get(key, (None, 0))
        if earlier and not _is_whole(call):
            earlier = None
        if earlier:
            between = writes[seen_writes : seen_writes + MAX_WRITES + 1]
            yield call, earlier, between + context._writes_by_others(earlier, call)
        only_repeats = earlier and earlier.result == call.result and not is_acknowledgement(call)
        if may_write(call) and not (only_repeats and _may_be_idle(call, context)):
            writes.append(call)
        latest[key] = call, len(writes)


def _may_be_idle(call: ToolCall, context: AgentContext) -> bool:
    """A tool of unknown role that gives the same result again is taken to have written nothing."""
    effect = context.effect_of(call) if is_shell(call.tool) else None
    return call.role == "unknown" and not (effect and (effect.writes or effect.may_write_anything))


@worked_out_once
def duplicates(context: AgentContext) -> Iterator[tuple[ToolCall, ToolCall]]:
    """Each success with the earlier one whose result it only repeats, in whichever turn."""
    for call, earlier, writes in repeats(context):
        if (
            call.status == earlier.status == "ok"
            and call.role not in ("think", "wait")
            and same_result(call, earlier)
            and not is_acknowledgement(call)
            and not is_disturbed(context, call, writes)
            and not is_poll(context, earlier, call)
            and still_has(context, earlier, call)
        ):
            yield call, earlier


def is_poll(context: AgentContext, earlier: ToolCall, call: ToolCall) -> bool:
    """Whether the agent had reason to think that time alone would change the answer."""
    effect = context.effect_of(call)
    if effect and is_source(effect.shown_file or ""):
        return effect.watches
    if is_pending(call.result or ""):
        return True
    between = context.calls_between(earlier, call)
    if any(_waits(other, context) for other in between):
        return True
    if not effect:
        return False
    if effect.watches or any(path.endswith((".log", ".out")) for path in effect.reads):
        return True
    if not effect.reads and is_transient(call.result or ""):
        return True
    return context._first_background_job < call.index


def _waits(call: ToolCall, context: AgentContext) -> bool:
    effect = context.effect_of(call) if "sleep" in (call.arguments or "") else None
    return call.role == "wait" or bool(effect and effect.watches)


def still_has(context: AgentContext, earlier: ToolCall, call: ToolCall) -> bool:
    """False if the earlier outcome was trimmed from the prompt, or never reached it."""
    iteration = context.iteration_of(call)
    is_direct = earlier.iteration is None and earlier.index >= 0
    if iteration is None or is_direct or earlier.iteration == call.iteration:
        return True
    prompt = iteration.prompt
    if earlier.iteration is not None and not any(message.role == "tool" for message in prompt):
        # The prompt is hidden or holds no results, so only the trace's word counts.
        between = range(earlier.iteration + 1, iteration.index + 1)
        return not any(step.compacted for step in context.iterations if step.index in between)
    outcome = (earlier.error or earlier.result or "").strip()
    return any(
        len(message.text) * 2 >= min(len(outcome), 400) or earlier.status == "failed"
        if earlier.id and message.call_id == earlier.id
        else outcome[:200] in message.text or message.text == earlier.result
        for message in reversed(prompt)
        if message.role in ("tool", "user")
    )


def _is_whole(call: ToolCall) -> bool:
    """Arguments that a tool accepted, yet do not parse, were cut short in the trace."""
    arguments = call.arguments or ""
    is_cut = arguments.startswith("{") and isinstance(parse_json(arguments), str)
    return is_comparable(call.arguments) and not (is_cut and call.status == "ok")
