"""A run: one piece of work by an agent, model, tool or workflow, which can be watched."""

from __future__ import annotations

import asyncio
import inspect
import os
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Generator,
    Iterable,
    Mapping,
)
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Protocol, Self, TypeVar

from agent_runtime.events.emitter import (
    Callback,
    Emitter,
    EmitterOptions,
    EventMeta,
    EventTrace,
    Matcher,
    deliver,
)
from agent_runtime.events.signal import AbortSignal

T = TypeVar("T")

# A key of a run's context: the run is a rehearsal, and must not show up among real ones.
UNTRACED = "untraced"

_current: ContextVar[RunContext | None] = ContextVar("agent_runtime_run", default=None)


class Runnable:
    """Something that runs. Listeners on its `emitter` hear all of its runs."""

    name: str

    @cached_property
    def emitter(self) -> Emitter:
        return Emitter()


@dataclass(slots=True)
class RunEvent:
    """The data of `start`, `success`, `error` and `finish`, filled in as the run goes.

    Setting `output` at the start skips the work.
    """

    input: Any
    output: Any = None
    error: BaseException | None = None


class RunContext:
    """A run in progress, as its work and its middleware see it."""

    def __init__(self, run: Run[Any], parent: RunContext | None) -> None:
        self.creator = run._creator
        self.input: Any = run._input
        self.parent = parent
        self.emitter = Emitter()
        self.context: dict[str, Any] = (parent.context if parent else {}) | run._context
        self._path = run._path
        self._own = (self.emitter, self.creator.emitter)
        self._outer: tuple[Emitter, ...] = (
            (*parent._own, *parent._outer) if parent else (Emitter.root(),)
        )
        self._signal = run._signal

    @cached_property
    def trace(self) -> EventTrace:
        run_id = os.urandom(8).hex()
        if self.parent is None:
            return EventTrace(run_id, run_id, None)
        return EventTrace(self.parent.trace.id, run_id, self.parent.trace.run_id)

    async def emit(self, name: str, data: object) -> None:
        await self._emit(name, f"{self._path}.{name}", data)

    def raise_if_aborted(self) -> None:
        if self._signal:
            self._signal.raise_if_aborted()
        if self.parent:
            self.parent.raise_if_aborted()

    def _emit(self, name: str, path: str, data: object) -> Awaitable[None]:
        return deliver(data, EventMeta(name, path, self), self._own, self._outer)


class Bindable(Protocol):
    def bind(self, ctx: RunContext, /) -> object: ...


Middleware = Bindable | Callable[[RunContext], object]


class Run(Coroutine[Any, Any, T], Generic[T]):
    """Work that starts when it is awaited, or iterated for its events.

    It is a coroutine, so `asyncio.run`, `create_task` and `gather` take it as it is.
    """

    def __init__(
        self,
        creator: Runnable,
        path: str,
        input: object,
        work: Callable[[RunContext], Awaitable[T]],
        *,
        signal: AbortSignal | None = None,
        middlewares: Iterable[Middleware] = (),
        echo: bool = False,
    ) -> None:
        """With `echo`, each `run.PATH.NAME` event is also the creator's own `PATH.NAME`."""
        self._creator = creator
        self._path = path
        self._input = input
        self._work = work
        self._signal = signal
        self._middlewares = list(middlewares)
        self._echo = echo
        self._context: dict[str, Any] = {}

    def middleware(self, *middlewares: Middleware) -> Self:
        """Add functions of the run's context, or objects with `bind(ctx)`."""
        self._middlewares += middlewares
        return self

    def observe(self, observer: Callable[[Emitter], object]) -> Self:
        """Hand the run's emitter to `observer` before the work starts."""
        return self.middleware(lambda ctx: observer(ctx.emitter))

    def on(
        self, matcher: Matcher, callback: Callback, options: EmitterOptions | None = None
    ) -> Self:
        return self.observe(lambda emitter: emitter.on(matcher, callback, options))

    def context(self, values: Mapping[str, Any]) -> Self:
        """Add to `meta.context`, for this run and those inside it."""
        self._context |= values
        return self

    async def __aiter__(self) -> AsyncIterator[tuple[Any, EventMeta]]:
        """The run's own events. The run waits for the reader, and ends if the reader leaves."""
        events: asyncio.Queue[tuple[Any, EventMeta] | None] = asyncio.Queue()

        async def hand_over(data: object, meta: EventMeta) -> None:
            events.put_nowait((data, meta))
            await events.join()

        task = asyncio.create_task(self.on("*", hand_over))
        task.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                yield event
                events.task_done()
            await task
        finally:
            task.cancel()

    def __await__(self) -> Generator[Any, None, T]:
        return self._coroutine.__await__()

    def send(self, value: Any, /) -> Any:
        return self._coroutine.send(value)

    def throw(self, *error: Any) -> Any:
        return self._coroutine.throw(*error)

    def close(self) -> None:
        self._coroutine.close()

    @cached_property
    def _coroutine(self) -> Coroutine[Any, Any, T]:
        return self._execute()

    async def _execute(self) -> T:
        ctx = RunContext(self, _current.get())
        ctx.raise_if_aborted()
        for middleware in self._middlewares:
            bind: Any = getattr(middleware, "bind", middleware)
            await resolved(bind(ctx))
        event = RunEvent(self._input)
        token = _current.set(ctx)
        try:
            await self._announce(ctx, "start", event)
            if event.output is None:
                async with self._signal._interrupting() if self._signal else nullcontext():
                    event.output = await self._work(ctx)
            await self._announce(ctx, "success", event)
        except (Exception, asyncio.CancelledError) as error:
            event.error = error
            await self._announce(ctx, "error", event)
            raise
        finally:
            _current.reset(token)
            await self._announce(ctx, "finish", event)
        output: T = event.output
        return output

    async def _announce(self, ctx: RunContext, name: str, event: RunEvent) -> None:
        await ctx._emit(name, f"run.{self._path}.{name}", event)
        if self._echo and not isinstance(event.error, asyncio.CancelledError):
            await ctx.emit(name, event)


async def resolved(value: T | Awaitable[T]) -> T:
    """The result of a user's function, whether it was sync or async."""
    return await value if inspect.isawaitable(value) else value
