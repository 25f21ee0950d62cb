"""A run as a sequence of steps, each with its findings and its address."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from heapq import merge
from itertools import pairwise

from loopsight.errors import NotFoundError
from loopsight.model import Finding, Invocation, Iteration, Run, ToolCall
from loopsight_dashboard.address import Address

_DEEPEST_INDENT = 6


@dataclass(frozen=True, slots=True)
class Step:
    """An iteration, or a tool call that no model asked for."""

    source: Iteration | ToolCall
    findings: list[Finding] = field(default_factory=list)

    @property
    def number(self) -> int:
        return self.source.index + 1

    @property
    def parameter(self) -> str:
        return "step" if isinstance(self.source, Iteration) else "call"

    @property
    def noun(self) -> str:
        return "Iteration" if isinstance(self.source, Iteration) else "Tool call"

    @property
    def title(self) -> str:
        return f"{self.noun} {self.number}"

    @property
    def calls(self) -> Sequence[ToolCall]:
        return self.source.tool_calls if isinstance(self.source, Iteration) else [self.source]

    def findings_of(self, call: ToolCall | None) -> list[Finding]:
        """Those about one tool call or, for None, about the step as a whole."""
        return [f for f in self.findings if f.tool_call == (call.index if call else None)]

    def href(self, address: Address) -> str:
        cleared = dict.fromkeys(("step", "call", "span", "page"))
        return address.changed(**cleared | {self.parameter: self.number})


def steps_of(run: Run) -> list[Step]:
    by_iteration: dict[int | None, list[Finding]] = defaultdict(list)
    by_call: dict[int | None, list[Finding]] = defaultdict(list)
    for finding in run.findings:
        by_iteration[finding.iteration].append(finding)
        by_call[finding.tool_call].append(finding)
    iterations = [Step(iteration, by_iteration[iteration.index]) for iteration in run.iterations]
    direct = [Step(call, by_call[call.index]) for call in run.direct_calls]
    return list(merge(iterations, direct, key=_start))


def _start(step: Step) -> float:
    return step.source.started_at.timestamp() if step.source.started_at else 0.0


def selected_position(address: Address, steps: Sequence[Step]) -> int | None:
    for parameter, noun in (("step", "iteration"), ("call", "direct tool call")):
        if number := address.number(parameter):
            for position, step in enumerate(steps):
                if (step.parameter, step.number) == (parameter, number):
                    return position
            raise NotFoundError(f"this run has no {noun} {number}")
    return None


def lineage(run: Run, index: int | None) -> list[Invocation]:
    """An invocation with those that handed work down to it, outermost first."""
    chain: list[Invocation] = []
    while index is not None and index < len(run.invocations) and len(chain) < _DEEPEST_INDENT:
        chain.insert(0, run.invocations[index])
        index = chain[0].parent
    return chain


def fold_repeats(steps: Sequence[Step]) -> list[list[Step]]:
    """Group the steps in a row that are wasted for the same cause as the step before them."""
    groups = [[step] for step in steps[:1]]
    folding = False
    for previous, step in pairwise(steps):
        repeats = _repeats(previous, step)
        if repeats and folding:
            groups[-1].append(step)
        else:
            groups.append([step])
        folding = repeats
    return groups


def _repeats(previous: Step, step: Step) -> bool:
    source = step.source
    if isinstance(source, Iteration) and any(m.role == "user" for m in source.new_messages):
        return False
    causes = {finding.cause_id for finding in step.findings if finding.counted}
    return source.wasted and causes <= {finding.cause_id for finding in previous.findings}
