"""Named steps over a Pydantic state."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Final, Generic, Self, TypeVar

from pydantic import BaseModel, ValidationError

from agent_runtime.errors import WorkflowError
from agent_runtime.events.run import Run, RunContext, Runnable, resolved
from agent_runtime.events.signal import AbortSignal
from agent_runtime.tools.tool import describe_faults

State = TypeVar("State", bound=BaseModel)
StepFunction = Callable[[State], str | Awaitable[str | None] | None]


@dataclass(frozen=True)
class StepRecord(Generic[State]):
    """A step that ran, and the state it left."""

    name: str
    state: State


@dataclass(frozen=True)
class WorkflowEvent(Generic[State]):
    """The data of `start`, `success` and `error`, which each step emits."""

    step: str
    state: State
    error: Exception | None = None


@dataclass(frozen=True)
class WorkflowOutput(Generic[State]):
    state: State
    steps: list[StepRecord[State]]

    @property
    def result(self) -> State:
        return self.state


@dataclass
class WorkflowStep(Runnable):
    name: str
    function: StepFunction[Any]


class Workflow(Runnable, Generic[State]):
    """Each step changes a copy of the state, and returns where to go. None means `NEXT`.

    To nest workflows, run one inside a step of another.
    """

    START: Final = "__start__"
    SELF: Final = "__self__"
    PREV: Final = "__prev__"
    NEXT: Final = "__next__"
    END: Final = "__end__"

    def __init__(self, schema: type[State], name: str = "Workflow") -> None:
        self.schema = schema
        self.name = name
        self._steps: dict[str, WorkflowStep] = {}
        self._start: str | None = None

    @property
    def step_names(self) -> list[str]:
        return list(self._steps)

    def add_step(self, name: str, fn: StepFunction[State]) -> Self:
        if not name.strip() or name in (self.START, self.SELF, self.PREV, self.NEXT, self.END):
            raise ValueError(f"A step cannot be called '{name}'.")
        if name in self._steps:
            raise ValueError(f"{self.name} already has a step called '{name}'.")
        if not callable(fn):
            raise ValueError(f"Step '{name}' must be a function. To nest, run a workflow in one.")
        self._steps[name] = WorkflowStep(name, fn)
        return self

    def delete_step(self, name: str) -> Self:
        del self._steps[self._known(name)]
        if self._start == name:
            self._start = None
        return self

    def set_start(self, name: str) -> Self:
        self._start = self._known(name)
        return self

    def run(
        self,
        state: State | Mapping[str, Any],
        *,
        start: str | None = None,
        signal: AbortSignal | None = None,
    ) -> Run[WorkflowOutput[State]]:
        """There is no limit on the number of steps. `AbortSignal.timeout` sets one on time."""
        initial = self.schema.model_validate(state)
        first = self._known(start or self._start or next(iter(self._steps), "a first step"))
        return Run(self, "workflow", initial, partial(self._walk, initial, first), signal=signal)

    async def _walk(self, state: State, first: str, ctx: RunContext) -> WorkflowOutput[State]:
        records: list[StepRecord[State]] = []
        name: str | None = first
        while name is not None:
            await asyncio.sleep(0)  # Or a loop of sync steps would never let a cancellation in.
            await ctx.emit("start", WorkflowEvent(name, state))
            step = self._steps[name]
            try:
                work = partial(self._take, step, state)
                state, destination = await Run(step, "workflow.step", state, work)
                following = self._destination(name, destination, first)
            except Exception as error:
                await ctx.emit("error", WorkflowEvent(name, state, error))
                raise
            records.append(StepRecord(name, state))
            await ctx.emit("success", WorkflowEvent(name, state))
            name = following
        return WorkflowOutput(state, records)

    async def _take(self, step: WorkflowStep, state: State, ctx: RunContext) -> tuple[State, str]:
        draft = state.model_copy(deep=True)
        destination = await resolved(step.function(draft))
        try:
            checked = self.schema.model_validate(dict(draft), by_name=True)
        except ValidationError as error:
            faults = describe_faults(error)
            raise WorkflowError(f"Step '{step.name}' left an invalid state: {faults}") from error
        checked.__pydantic_private__ = draft.__pydantic_private__
        return checked, self.NEXT if destination is None else destination

    def _destination(self, current: str, destination: str, first: str) -> str | None:
        names = self.step_names
        offset = {self.PREV: -1, self.SELF: 0, self.NEXT: 1}
        if not isinstance(destination, str):
            raise WorkflowError(f"Step '{current}' returned {destination!r}, not where to go.")
        if destination in offset:
            position = names.index(current) + offset[destination]
            return names[position] if 0 <= position < len(names) else None
        if destination == self.END:
            return None
        return first if destination == self.START else self._known(destination)

    def _known(self, name: str) -> str:
        if name not in self._steps:
            known = ", ".join(self._steps) or "none"
            raise WorkflowError(f"{self.name} lacks '{name}'. Its steps: {known}.")
        return name
