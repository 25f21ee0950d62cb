"""Refusing rules that no run could meet, before a model is paid to find that out.

Only contradictions among `ConditionalRequirement`s are found. Custom checks are assumed
to pass, and calls to succeed.
"""

from collections.abc import Hashable, Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from agent_runtime.errors import RequirementError
from agent_runtime.requirements.conditional import ConditionalRequirement
from agent_runtime.requirements.decision import decide
from agent_runtime.tools.final_answer import FINAL_ANSWER

Conditions = Sequence[ConditionalRequirement]
# For each tool that must run: how often, and the requirements that say so.
Needs = dict[str, tuple[int, Conditions]]

# Past this many, the search gives the rules the benefit of the doubt.
_MOST_POSITIONS = 500


def check_feasible(conditions: Conditions, tools: Sequence[str], max_steps: int | None) -> None:
    needs = _needs(conditions)
    _check_counts(conditions, needs, tools)
    _check_order(conditions, needs)
    steps = sum(count for count, _ in needs.values())
    if max_steps and steps > max_steps:
        culprits = [each for _, reasons in needs.values() for each in reasons]
        raise _refusal(culprits, f"they take {steps} steps, but max_iterations is {max_steps}")


def check_some_way_ends(conditions: Conditions, tools: Sequence[str]) -> None:
    """Try the orders of calls, which finds such traps as two tools that force each other."""
    histories: list[list[str]] = [[]]
    seen: set[Hashable] = set()
    involved: set[ConditionalRequirement] = set()
    while histories:
        steps = histories.pop()
        position = tuple(each._position(steps) for each in conditions)
        if position in seen:
            continue
        seen.add(position)
        bans = {each: each._ban(steps) for each in conditions}
        involved.update(each for each, ban in bans.items() if ban)
        try:
            rulings = [(each, rule) for each in bans for rule in each._rules(steps, bans[each])]
            involved.update(each for each, _ in rulings)
            decision = decide(rulings, tools)
        except RequirementError:
            if steps:
                continue
            raise
        if decision.can_stop or len(seen) >= _MOST_POSITIONS:
            return
        histories += [[*steps, tool] for tool in decision.allowed]
    culprits = [each for each in conditions if each in involved]
    raise _refusal(culprits, "no order of calls leads to an answer")


def _needs(conditions: Conditions) -> Needs:
    needs: Needs = {FINAL_ANSWER: (1, [])}
    for each in sorted(conditions, key=lambda each: each.min_invocations):
        if each.min_invocations:
            needs[each._tool] = (each.min_invocations, [each])
    pending = list(needs)
    while pending:
        tool = pending.pop()
        for each in (each for each in conditions if each._tool == tool):
            for earlier in sorted(each._only_after - needs.keys()):
                needs[earlier] = (1, [*needs[tool][1], each])
                pending.append(earlier)
    return needs


def _check_counts(conditions: Conditions, needs: Needs, tools: Sequence[str]) -> None:
    for each in conditions:
        tool = each._tool
        count, reasons = needs.get(tool, (0, []))
        if tool == FINAL_ANSWER and each.min_invocations:
            raise _refusal(
                [each], "a minimum on final_answer forbids the answer that would meet it"
            )
        limit = each.max_invocations
        if each.max_consecutive and set(tools) == {tool, FINAL_ANSWER}:
            limit = min(each.max_consecutive, count if limit is None else limit)
        if limit is not None and count > limit:
            fault = f"{tool} must run {count} time(s), but may run only {limit}"
            raise _refusal([*reasons, each], fault)


def _check_order(conditions: Conditions, needs: Needs) -> None:
    """The first calls of the tools that must run have to fit in some order."""
    reasons: dict[tuple[str, str], Conditions] = {
        (tool, FINAL_ANSWER): needs[tool][1] for tool in needs if tool != FINAL_ANSWER
    }
    for each in conditions:
        if each._tool in needs:
            why = [*needs[each._tool][1], each]
            reasons |= {(earlier, each._tool): why for earlier in each._only_after}
            later_tools = (each._only_before - {each._tool}) & needs.keys()
            reasons |= {(each._tool, later): why for later in later_tools}
    order = TopologicalSorter[str]()
    for earlier, later in reasons:
        order.add(later, earlier)
    try:
        order.prepare()
    except CycleError as error:
        cycle = error.args[1]
        culprits = [each for pair in pairwise(cycle) for each in reasons[pair]]
        raise _refusal(culprits, f"they need {' before '.join(cycle)}") from None


def _refusal(culprits: Iterable[ConditionalRequirement], fault: str) -> RequirementError:
    names = " and ".join(dict.fromkeys(map(str, culprits)))
    return RequirementError(f"{names} cannot be met: {fault}.")
