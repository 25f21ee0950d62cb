"""Parse a trace's prompts without parsing their shared history again and again."""

from collections import deque
from typing import Any

from loopsight.analysis.readers.definitions import read_definitions
from loopsight.analysis.readers.messages import as_reply, read_messages
from loopsight.analysis.readers.printed import parse_printed
from loopsight.analysis.readers.resource import Resource
from loopsight.model import Message, ToolDefinition
from loopsight.text import parse_json, structured

_INTERLEAVED_AGENTS = 4


class ContentReader:
    def __init__(self) -> None:
        self.met_cut_content = False
        self.resources: dict[int, Resource] = {}
        """By the `id` of their attributes."""
        self._recent: deque[tuple[str, list[Message]]] = deque(maxlen=_INTERLEAVED_AGENTS)
        self._definitions: dict[str, dict[str, ToolDefinition]] = {}
        self._printed: dict[str, Any] = {}

    def prompt(self, value: Any) -> list[Message] | None:
        if not isinstance(value, str):
            return (read_messages(value) or None) if value else None
        messages = self._continue_earlier(value) or read_messages(self._parse(value))
        if messages and value.startswith("[") and value.endswith("}]"):
            self._recent.appendleft((value[:-1] + ",", messages))
        return messages or None

    def reply(self, value: Any) -> Message | None:
        if value is None:
            return None
        messages = read_messages(self._parse(value), "assistant")
        if len(messages) == 1:
            return as_reply(messages)
        # In ReAct text a model may go on to invent the tool's result, and all after it.
        invented = next((i for i, message in enumerate(messages) if message.role == "tool"), None)
        return as_reply(messages[:invented])

    def definitions(self, value: Any) -> dict[str, ToolDefinition] | None:
        if not isinstance(value, str):
            return read_definitions(value) if value else None
        if value not in self._definitions:
            self._definitions[value] = read_definitions(value)
        return self._definitions[value]

    def unprint(self, value: Any) -> Any:
        """The fields of a printed object, or any other value as it is."""
        if not isinstance(value, str):
            return value
        if value not in self._printed:
            self._printed[value] = parse_printed(value) or value
        return self._printed[value]

    def _continue_earlier(self, text: str) -> list[Message] | None:
        for opening, messages in self._recent:
            if text.startswith(opening):
                added = parse_json("[" + text[len(opening) :])
                return messages + read_messages(added) if isinstance(added, list) else None
        return None

    def _parse(self, value: Any) -> Any:
        parsed = structured(value)
        if isinstance(parsed, str) and parsed.startswith(("[{", '{"')):
            self.met_cut_content = True
            return None
        return parsed
