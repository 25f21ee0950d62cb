"""A line for each step of a run, for reading in a terminal or a log."""

import json
import logging
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Protocol

from pydantic import BaseModel

from agent_runtime.events.emitter import EmitterOptions, EventMeta
from agent_runtime.events.run import RunContext, RunEvent, Runnable


class Writer(Protocol):
    def write(self, text: str, /) -> object: ...


@dataclass(frozen=True)
class TrajectoryLine:
    """What a `formatter` turns into text. The indent is added afterwards."""

    prefix: str
    class_name: str
    name: str
    event: str
    payload: str

    def __str__(self) -> str:
        return f"{self.prefix}{self.class_name}[{self.name}][{self.event}]: {self.payload}"


@dataclass
class GlobalTrajectoryMiddleware:
    """Prints the start, success and error of a run and of the runs inside it.

    `included` and `excluded` hold classes, such as `Tool`. Exclusion wins.
    """

    target: Writer | logging.Logger | None = None
    included: Sequence[type] = ()
    excluded: Sequence[type] = ()
    pretty: bool = False
    prefix_by_type: Mapping[type, str] | None = None
    exclude_none: bool = True
    enabled: bool = True
    match_nested: bool = True
    formatter: Callable[[TrajectoryLine], str] = str

    def bind(self, ctx: RunContext) -> None:
        def is_step(meta: EventMeta) -> bool:
            return meta.is_lifecycle and meta.name != "finish" and self._shows(meta.run.creator)

        def print_step(event: RunEvent, meta: EventMeta) -> None:
            self._write("  " * self._depth(meta.run, ctx) + self.formatter(self._line(event, meta)))

        ctx.emitter.on(is_step, print_step, EmitterOptions(match_nested=self.match_nested))

    def _shows(self, creator: Runnable) -> bool:
        included = not self.included or isinstance(creator, tuple(self.included))
        return self.enabled and included and not isinstance(creator, tuple(self.excluded))

    def _depth(self, run: RunContext, top: RunContext) -> int:
        if run is top or run.parent is None:
            return 0
        return self._depth(run.parent, top) + self._shows(run.parent.creator)

    def _line(self, event: RunEvent, meta: EventMeta) -> TrajectoryLine:
        creator = meta.run.creator
        prefixes = (self.prefix_by_type or {}).items()
        prefix = next((text for kind, text in prefixes if isinstance(creator, kind)), "")
        value = {"start": event.input, "success": event.output, "error": event.error}[meta.name]
        payload = json.dumps(
            value, default=self._plain, ensure_ascii=False, indent=2 if self.pretty else None
        )
        return TrajectoryLine(prefix, type(creator).__name__, creator.name, meta.name, payload)

    def _plain(self, value: object) -> object:
        if isinstance(value, Runnable):
            return value.name
        if isinstance(value, BaseModel):
            return value.model_dump(mode="json", exclude_none=self.exclude_none, fallback=repr)
        if not is_dataclass(value) or isinstance(value, type):
            return repr(value)
        shown = {each.name: getattr(value, each.name) for each in fields(value) if each.repr}
        if role := getattr(value, "role", None):
            shown = {"role": role, **shown}
        return {k: v for k, v in shown.items() if v is not None or not self.exclude_none}

    def _write(self, line: str) -> None:
        if isinstance(self.target, logging.Logger):
            self.target.info("%s", line)
        else:
            (self.target or sys.stdout).write(line + "\n")
