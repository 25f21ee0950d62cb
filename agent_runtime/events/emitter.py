"""Listeners, and the matchers that choose their events."""

from __future__ import annotations

import asyncio
import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agent_runtime.events.run import RunContext


@dataclass(frozen=True, slots=True)
class EventTrace:
    """Where a run stands among others. `id` is the outermost run's id."""

    id: str
    run_id: str
    parent_run_id: str | None


@dataclass(slots=True)
class EventMeta:
    """The second argument of every callback."""

    name: str
    path: str
    run: RunContext

    @property
    def creator(self) -> object:
        """The agent, model, tool or workflow that is running."""
        return self.run.creator

    @property
    def trace(self) -> EventTrace:
        return self.run.trace

    @property
    def context(self) -> dict[str, Any]:
        return self.run.context

    @property
    def is_lifecycle(self) -> bool:
        """Whether this is one of the `run.*` events that frame every run."""
        return self.path.startswith("run.")


Predicate = Callable[[EventMeta], bool]
Matcher = str | re.Pattern[str] | Predicate
Callback = Callable[[Any, EventMeta], object]


@dataclass(frozen=True, kw_only=True)
class EmitterOptions:
    once: bool = False
    is_blocking: bool = True
    """If false, an async callback runs alongside the event's other callbacks."""
    priority: int = 0
    """Higher starts first."""
    match_nested: bool | None = None
    """Whether events of nested runs match. By default the kind of matcher decides."""
    persistent: bool = False
    """Whether the listener outlives `Emitter.reset`."""


@dataclass(frozen=True, eq=False, slots=True)
class Listener:
    matches: Predicate
    hears_nested: bool
    callback: Callback
    options: EmitterOptions
    emitter: Emitter


class Emitter:
    """Holds listeners. Each run has one, as has each agent, model, tool and workflow."""

    def __init__(self) -> None:
        self._listeners: tuple[Listener, ...] = ()

    @staticmethod
    def root() -> Emitter:
        """The emitter above every run of this process. To it, all events are nested."""
        return _ROOT

    def on(
        self, matcher: Matcher, callback: Callback, options: EmitterOptions | None = None
    ) -> Callable[[], None]:
        """Call `callback(data, meta)` for matching events. Returns a function that stops that."""
        options = options or EmitterOptions()
        matches, hears_nested = _compile(matcher)
        if options.match_nested is not None:
            hears_nested = options.match_nested
        listener = Listener(matches, hears_nested, callback, options, self)
        self._listeners += (listener,)
        return lambda: self._remove(listener)

    match = on

    def reset(self) -> None:
        """Remove all listeners but the persistent ones."""
        self._listeners = tuple(each for each in self._listeners if each.options.persistent)

    def _remove(self, listener: Listener) -> None:
        self._listeners = tuple(each for each in self._listeners if each is not listener)


_ROOT = Emitter()


async def deliver(
    data: object, meta: EventMeta, own: Iterable[Emitter], outer: Iterable[Emitter]
) -> None:
    """Give an event to the listeners of its own run and of the runs around it."""
    listeners = [each for emitter in own for each in emitter._listeners if each.matches(meta)]
    listeners += [
        each
        for emitter in outer
        for each in emitter._listeners
        if each.hears_nested and each.matches(meta)
    ]
    listeners.sort(key=lambda each: -each.options.priority)
    alongside = []
    for listener in listeners:
        if listener.options.once:
            listener.emitter._remove(listener)
        outcome = listener.callback(data, meta)
        if outcome is None or not inspect.isawaitable(outcome):
            continue
        if listener.options.is_blocking:
            await outcome
        else:
            alongside.append(asyncio.ensure_future(outcome))
    if alongside:
        await asyncio.gather(*alongside)


def _compile(matcher: Matcher) -> tuple[Predicate, bool]:
    """A matcher's test, and whether it reaches into nested runs by default."""
    match matcher:
        case "*.*":
            return lambda meta: True, True
        case "*":
            return lambda meta: not meta.is_lifecycle, False
        case str(path) if "." in path:
            return lambda meta: meta.path == path, True
        case str(name):
            return lambda meta: meta.name == name and not meta.is_lifecycle, False
        case re.Pattern() as pattern:
            return lambda meta: pattern.search(meta.path) is not None, True
        case _:
            return matcher, False
