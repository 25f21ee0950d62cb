"""The requirement that covers most needs: when one tool may, must or must not be called."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import takewhile

from agent_runtime.agents.state import AgentState
from agent_runtime.errors import RequirementError
from agent_runtime.events.run import RunContext
from agent_runtime.requirements.requirement import (
    Requirement,
    Rule,
    ToolReference,
    ToolReferences,
    label,
    listed,
    resolve,
)
from agent_runtime.tools.final_answer import FINAL_ANSWER
from agent_runtime.tools.tool import Tool


class ConditionalRequirement(Requirement):
    """Conditions on the tool `target`. A step is one call that ran; failed ones do not count."""

    def __init__(
        self,
        target: ToolReference,
        *,
        name: str | None = None,
        force_at_step: int | None = None,
        force_after: ToolReferences = None,
        only_after: ToolReferences = None,
        only_before: ToolReferences = None,
        min_invocations: int = 0,
        max_invocations: int | None = None,
        consecutive_allowed: bool = True,
        max_consecutive: int | None = None,
        custom_checks: Iterable[Callable[[AgentState], bool]] | None = None,
        only_success_invocations: bool = True,
        force_prevent_stop: bool = True,
        priority: int = 10,
        enabled: bool = True,
        reason: str | None = None,
    ) -> None:
        self.target = target
        self.name = name or f"ConditionalRequirement({label(target)})"
        self.force_at_step = force_at_step
        self.force_after = listed(force_after)
        self.only_after = listed(only_after)
        self.only_before = listed(only_before)
        self.min_invocations = min_invocations
        self.max_invocations = max_invocations
        self.max_consecutive = max_consecutive if consecutive_allowed else 1
        self.custom_checks = list(custom_checks or ())
        self.only_success_invocations = only_success_invocations
        self.force_prevent_stop = force_prevent_stop
        self.priority = priority
        self.enabled = enabled
        self.reason = reason
        self._check_bounds()
        self._check_order()

    def init(self, tools: Sequence[Tool], ctx: RunContext) -> None:
        targets = resolve([self.target], tools, self)
        if len(targets) > 1:
            raise ValueError(f"{self} must target one tool, not {_names(targets)}.")
        (self._tool,) = targets
        self._steps: list[str] = []
        self._steps_read = 0
        self._force_after = resolve(self.force_after, tools, self)
        # A class such as `Tool` also covers the answer, which nothing can come after.
        self._only_after = resolve(self.only_after, tools, self) - _covered_answer(self.only_after)
        self._only_before = resolve(self.only_before, tools, self)
        if self._tool in self._force_after and self.max_consecutive is None:
            raise ValueError(
                f"{self} would force {self._tool} after itself for ever. "
                "Set consecutive_allowed=False."
            )

    def run(self, state: AgentState) -> list[Rule]:
        steps = self._counted(state)
        ban = self._ban(steps)
        if not ban and not all(check(state) for check in self.custom_checks):
            ban = "a custom check does not hold"
        return self._rules(steps, ban)

    def _rules(self, steps: list[str], ban: str | None) -> list[Rule]:
        rules = []
        if ban and self.force_at_step == len(steps) + 1:
            raise RequirementError(
                f"{self} forces {self._tool} at step {self.force_at_step}, but forbids it: {ban}."
            )
        if ban:
            rules.append(Rule(self._tool, allowed=False, reason=self.reason or ban))
        elif push := self._push(steps):
            stay = self.force_prevent_stop
            rules.append(Rule(self._tool, forced=True, prevent_stop=stay, reason=push))
        if (calls := steps.count(self._tool)) < self.min_invocations:
            need = f"{self._tool} has run {calls} of at least {_times(self.min_invocations)}"
            rules.append(Rule(self._tool, prevent_stop=True, reason=need))
        return rules

    def _counted(self, state: AgentState) -> list[str]:
        """The tools of the steps that count. Steps are only added, so each is read once."""
        self._steps += [
            step.tool.name
            for step in state.steps[self._steps_read :]
            if step.error is None or not self.only_success_invocations
        ]
        self._steps_read = len(state.steps)
        return self._steps

    def _ban(self, steps: list[str]) -> str | None:
        """Why the tool is forbidden now, if it is."""
        if missing := self._only_after.difference(steps):
            return f"it may only be used after {_names(missing)}"
        if passed := self._only_before.intersection(steps):
            return f"it may only be used before {_names(passed)}"
        if self.max_invocations is not None and steps.count(self._tool) >= self.max_invocations:
            return f"it may be used at most {_times(self.max_invocations)}"
        if (limit := self.max_consecutive) and steps[-limit:] == [self._tool] * limit:
            return f"it may not be used {limit + 1} times in a row"
        return None

    def _push(self, steps: list[str]) -> str | None:
        """Why the tool is forced now, if it is."""
        if self.force_at_step == len(steps) + 1:
            return f"{self._tool} must be step {self.force_at_step}"
        if steps and steps[-1] in self._force_after:
            return f"{self._tool} must follow {steps[-1]}"
        return None

    def _position(self, steps: list[str]) -> Hashable:
        """Equal for two histories that it will rule on alike, however they go on."""
        latest = reversed(steps[-self.max_consecutive :] if self.max_consecutive else [])
        return (
            min(len(steps), self.force_at_step or 0),
            min(steps.count(self._tool), self.max_invocations or self.min_invocations),
            len(list(takewhile(self._tool.__eq__, latest))),
            self._only_after.difference(steps),
            self._only_before.isdisjoint(steps),
            self._force_after.isdisjoint(steps[-1:]),
        )

    def _depends_on(self, running: Sequence[str], tool: str, state: AgentState) -> bool:
        steps = self._counted(state)
        due_soon = 0 < (self.force_at_step or 0) - len(steps) <= len(running) + 1
        if self.custom_checks or due_soon or self._force_after & {*running, *steps[-1:]}:
            return True
        if tool != self._tool:
            return False
        if self._only_before.intersection(running):
            return True
        if tool not in running:
            return False
        calls = steps.count(tool) + running.count(tool)
        return self.max_consecutive is not None or (
            self.max_invocations is not None and calls >= self.max_invocations
        )

    def _check_bounds(self) -> None:
        lowest = {
            "min_invocations": 0,
            "max_invocations": self.min_invocations,
            "max_consecutive": 1,
            "force_at_step": 1,
            "priority": 1,
        }
        for parameter, minimum in lowest.items():
            if (value := getattr(self, parameter)) is not None and value < minimum:
                raise ValueError(f"{self}: {parameter} must be at least {minimum}, not {value}.")

    def _check_order(self) -> None:
        target = {label(self.target)}
        before, after, triggers = (
            set(map(label, each)) for each in (self.only_before, self.only_after, self.force_after)
        )
        clashes = {
            "the target and in only_before": target & before,
            "the target and in force_after": target & triggers,
            "in only_before and in only_after": before & after,
            "in only_before and in force_after": before & triggers,
        }
        for places, tools in clashes.items():
            if tools:
                raise ValueError(f"{self}: {_names(tools)} cannot be both {places}.")


def _covered_answer(references: Sequence[ToolReference]) -> set[str]:
    return {FINAL_ANSWER} - {label(reference) for reference in references}


def _names(tools: Iterable[str]) -> str:
    return " and ".join(sorted(tools))


def _times(count: int) -> str:
    return "1 time" if count == 1 else f"{count} times"
