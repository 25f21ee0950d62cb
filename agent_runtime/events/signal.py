"""Stopping a run from outside it."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Self

from agent_runtime.errors import AbortError


class AbortSignal:
    """Give it to `run(signal=...)`. Aborting it ends the run with `AbortError`."""

    def __init__(self) -> None:
        self._reason: str | None = None
        self._deadline: float | None = None
        self._interrupts: set[Callable[[], object]] = set()

    @classmethod
    def timeout(cls, seconds: float) -> Self:
        """A signal that aborts itself, `seconds` from now."""
        signal = cls()
        signal._deadline = time.monotonic() + seconds
        return signal

    @property
    def aborted(self) -> bool:
        overdue = self._deadline is not None and time.monotonic() >= self._deadline
        return overdue or self._reason is not None

    def abort(self, reason: str = "The run was aborted.") -> None:
        """Safe to call from any thread."""
        self._reason = reason
        for interrupt in list(self._interrupts):
            interrupt()

    def raise_if_aborted(self) -> None:
        if self.aborted:
            raise self._error()

    def _error(self) -> AbortError:
        return AbortError("The run timed out." if self._reason is None else self._reason)

    @asynccontextmanager
    async def _interrupting(self) -> AsyncIterator[None]:
        """Cancel whatever the block is waiting for once the signal is aborted."""
        loop = asyncio.get_running_loop()
        scope = asyncio.timeout(self._deadline and self._deadline - time.monotonic())

        def expire() -> None:
            if interrupt in self._interrupts and not scope.expired():
                scope.reschedule(0)

        def interrupt() -> None:
            loop.call_soon_threadsafe(expire)

        try:
            async with scope:
                self._interrupts.add(interrupt)
                self.raise_if_aborted()
                yield
        except TimeoutError:
            if scope.expired():
                raise self._error() from None
            raise
        finally:
            self._interrupts.discard(interrupt)
