"""A stored run, run again offline against today's tools and rules."""

import json
import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx

from agent_runtime.agents.state import AgentOutput
from agent_runtime.agents.tool_agent import ToolAgent
from agent_runtime.errors import FrameworkError
from agent_runtime.events.run import UNTRACED
from agent_runtime.memory import UnconstrainedMemory
from agent_runtime.messages import JsonObject
from agent_runtime.replay.player import Difference, DivergedError, Player, describe_ending
from agent_runtime.replay.recording import Recording
from agent_runtime.requirements.permission import AskPermissionRequirement


@dataclass(frozen=True)
class ReplayReport:
    difference: Difference | None
    """The first step that went differently. The replay stopped there."""
    output: AgentOutput | None = None
    error: FrameworkError | None = None
    """What ended the replayed run, if it failed."""

    def assert_same(self) -> None:
        if self.difference:
            raise AssertionError(str(self))

    def __str__(self) -> str:
        return str(self.difference or "The replay went the same way as the recording.")


class Replay:
    """Get one from a file or a server. `agent` picks a specialist's run out of its lead's."""

    def __init__(self, exports: Iterable[JsonObject], source: str, agent: str | None) -> None:
        try:
            self._recording = Recording.from_otlp(exports, agent)
        except json.JSONDecodeError as error:
            raise ValueError(f"Cannot replay {source}: its JSON is not whole ({error}).") from error
        except ValueError as error:
            raise ValueError(f"Cannot replay {source}: {error}.") from error
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"Cannot replay {source}: it is not OTLP JSON ({error!r}).") from error

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], *, agent: str | None = None) -> Self:
        """From what `loopsight export --run ID FILE` wrote, or any file of OTLP JSON."""
        return cls(_json_values(Path(path).read_bytes()), str(path), agent)

    @classmethod
    def from_server(
        cls, url: str, run_id: str, *, api_key: str | None = None, agent: str | None = None
    ) -> Self:
        address = f"{url.rstrip('/')}/api/v1/runs/{quote(run_id, safe='')}/otlp"
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else None
        response = httpx.get(address, headers=headers, timeout=60)
        if response.is_error:
            raise ValueError(f"Cannot replay {address}: {response.status_code} {response.text}")
        return cls(_json_values(response.content), address, agent)

    async def run(
        self, agent: ToolAgent, *, live: Collection[str] = (), **options: Any
    ) -> ReplayReport:
        """Give a clone of `agent` the recorded task, replies and results. It leaves no trace.

        Each input is checked against the tool's present schema, but only the tools named in `live`
        really run. `options` go to `agent.run`, over the recorded budgets.
        """
        if unknown := set(live) - {tool.name for tool in agent.tools}:
            raise ValueError(
                f"live names tools that the agent lacks: {', '.join(sorted(unknown))}."
            )
        player = Player(self._recording, agent.llm.model, live)
        double = await agent.clone()
        double.llm = player
        double.memory = UnconstrainedMemory()  # A summarising one would call a real model.
        for requirement in double.requirements:
            if isinstance(requirement, AskPermissionRequirement):
                requirement.handler = player.was_permitted

        run = double.run(self._recording.task, **self._recording.options | options)
        try:
            output = await run.context({UNTRACED: True}).middleware(player)
        except DivergedError as stop:
            return ReplayReport(stop.difference)
        except FrameworkError as error:
            kind = getattr(error, "error_type", type(error).__name__)
            return ReplayReport(player.ending(describe_ending(None, kind)), error=error)
        return ReplayReport(player.ending(describe_ending(output.last_message.text, None)), output)


def _json_values(content: bytes) -> Iterator[Any]:
    """One JSON document, or one a line."""
    text = content.decode("utf-8-sig").strip()
    decoder = json.JSONDecoder()
    while text:
        value, end = decoder.raw_decode(text)
        yield value
        text = text[end:].lstrip()
