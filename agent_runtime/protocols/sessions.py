"""Where a server keeps the memory of each conversation."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Protocol

from agent_runtime.memory import Memory


class MemoryManager(Protocol):
    async def get(self, key: str) -> Memory:
        """Raises `KeyError` for a conversation that it does not hold."""

    async def set(self, key: str, value: Memory) -> None: ...

    async def contains(self, key: str) -> bool: ...


class UnlimitedMemoryManager:
    """Keeps every conversation for as long as the server runs."""

    def __init__(self) -> None:
        self._memories = OrderedDict[str, Memory]()

    async def get(self, key: str) -> Memory:
        self._memories.move_to_end(key)
        return self._memories[key]

    async def set(self, key: str, value: Memory) -> None:
        self._memories[key] = value
        self._memories.move_to_end(key)

    async def contains(self, key: str) -> bool:
        return key in self._memories


class LRUMemoryManager(UnlimitedMemoryManager):
    """Keeps the most recently used conversations. One that was evicted starts again, empty.

    Each counts as 1 towards `maxsize`, or as `getsizeof(memory)`.
    """

    def __init__(self, maxsize: int, getsizeof: Callable[[Memory], float] | None = None) -> None:
        if maxsize < 1:
            raise ValueError(f"maxsize must be at least 1, not {maxsize}.")
        super().__init__()
        self._maxsize = maxsize
        self._getsizeof = getsizeof or (lambda memory: 1)
        self._sizes: dict[str, float] = {}

    async def set(self, key: str, value: Memory) -> None:
        await super().set(key, value)
        self._sizes[key] = self._getsizeof(value)
        if self._sizes[key] > self._maxsize:  # It would push out all the others, and then itself.
            self._memories.move_to_end(key, last=False)
        while sum(self._sizes.values()) > self._maxsize:
            oldest, _ = self._memories.popitem(last=False)
            del self._sizes[oldest]
