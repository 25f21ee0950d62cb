"""ReAct text, where a tool call and its result are lines of a message."""

import json
import re

from loopsight.model import Message, RequestedCall
from loopsight.text import as_text, parse_json

_NAME = re.compile(
    r"^(?:Action|(?:Function|Tool) Name): *(?P<tool>[^\r\n]{1,200})\s+"
    r"(?:Action|Function|Tool) Input:",
    re.MULTILINE,
)
_OUTPUT_LABELS = ("Observation:", "Function Output:", "Tool Output:")
_OUTPUT = re.compile(f"^(?:{'|'.join(_OUTPUT_LABELS)})", re.MULTILINE)
_NEXT_STEP = re.compile(r"^(?:Thought|Final Answer):", re.MULTILINE)
_FENCE = re.compile(r"\A```\w*|```\Z")


def split_react(message: Message) -> list[Message]:
    """The replies and results that a message holds, or the message itself."""
    text = message.text
    if text.startswith(_OUTPUT_LABELS) and message.role != "system":
        return [Message(role="tool", text=text.partition(":")[2].strip())]
    if message.role != "assistant" or " Input:" not in text:
        return [message]
    steps = list(_NAME.finditer(text))
    if not steps:
        return [message]
    messages, position = [], 0
    for step, limit in zip(steps, [step.start() for step in steps[1:]] + [len(text)], strict=True):
        output = _OUTPUT.search(text, step.end(), limit)
        following = _NEXT_STEP.search(text, output.end() if output else step.end(), limit)
        end = following.start() if following else limit
        arguments = _read_input(text[step.end() : output.start() if output else end])
        call = RequestedCall(id=None, tool=step["tool"].strip(), arguments=arguments)
        thought = text[position : step.start()].strip()
        messages.append(Message(role="assistant", text=thought, calls=(call,)))
        if output:
            messages.append(Message(role="tool", text=text[output.end() : end].strip()))
        position = end
    if rest := text[position:].strip():
        messages.append(Message(role="assistant", text=rest))
    return messages


def _read_input(text: str) -> str:
    text = _FENCE.sub("", text.strip()).strip()
    try:
        end = json.JSONDecoder().raw_decode(text)[1] if text.startswith("{") else len(text)
    except (ValueError, RecursionError):
        return text
    return as_text(parse_json(text[:end]))
