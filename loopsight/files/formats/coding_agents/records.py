"""What the agents' logs have in common: lines, times, counts and blocks of content."""

import os
import re
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from loopsight.analysis.readers.facts import read_name
from loopsight.analysis.readers.usage import whole_number
from loopsight.files.faults import FAULTS, reported
from loopsight.files.source import Source
from loopsight.model import Message, RequestedCall
from loopsight.text import as_text, canonical_json, digest, well_formed

Record = dict[str, Any]

COMPRESSED = r"(?:\.(?:zst|gz|xz))?$"
"""Ends the pattern for a log's path."""


class Content(NamedTuple):
    text: str
    attachments: int


def read_records(source: Source, subject: str, take: Callable[[Record], None]) -> None:
    """A bad record costs only itself. Half a last line is one that the agent is still writing."""
    for entry, following in pairwise(chain(source.entries(), [None])):
        if entry is None or (entry.is_cut_short and following is None):
            return
        if entry.fault:
            source.report(entry.fault, entry.line)
        elif isinstance(entry.value, dict):
            try:
                take(entry.value)
            except FAULTS:  # to enter a context for every line would take longer than most lines
                with reported(source, subject, entry.line):
                    raise


def seconds(time: Any) -> float | None:
    """From ISO text, or from seconds or milliseconds since the epoch."""
    if isinstance(time, (int, float)):
        return (time / 1000 if time > 1e10 else time) if 0 < time < 1e13 else None
    try:
        parsed = datetime.fromisoformat(time)
        return (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp()
    except (TypeError, ValueError):
        return None


def tokens(counts: Record, key: str) -> int:
    return whole_number(counts.get(key)) or 0


def exit_code_in(text: str, pattern: re.Pattern[str]) -> int | None:
    """The last that the text states, as a command's own output may quote one."""
    return int(codes[-1]) if (codes := pattern.findall(text)) else None


def dollars(cost: Any) -> float | None:
    return float(cost) if isinstance(cost, (int, float)) and 0 < cost < 1e6 else None


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def content_of(blocks: Any) -> Content:
    """The text of some blocks, with a short placeholder for each image or file."""
    if isinstance(blocks, str):
        return Content(blocks, 0)
    texts, attachments = [], 0
    for block in as_list(blocks):
        if not isinstance(block, dict):
            texts.append(as_text(block))
        elif isinstance(block.get("text"), str):
            texts.append(block["text"])
        elif block.keys() & {"source", "data", "image_url", "inlineData", "fileData", "mime"}:
            # The digest keeps two different screenshots from looking like the same result.
            fingerprint = digest(canonical_json(well_formed(block)), length=8)
            texts.append(f"[{read_name(block, 'type') or 'attachment'} {fingerprint}]")
            attachments += 1
        else:
            texts.append(canonical_json(block))
    return Content("\n".join(texts), attachments)


def user_messages(blocks: Any, injected: re.Pattern[str]) -> list[Message]:
    """What the client put into a user's message, as the system's, and then the user's own words.

    `injected` matches the start of such a text. One that opens with a tag ends with it.
    """
    added: list[Message] = []
    spoken: list[str] = []
    attachments = 0
    for block in as_list(blocks):
        text, attached = content_of(block)
        attachments += attached
        while injected.match(text := text.strip()):
            tag = re.match(r"<([\w-]+)", text)
            head, end, text = text.partition(f"</{tag[1]}>") if tag else (text, "", "")
            added.append(Message(role="system", text=head + end))
        spoken += [text] if text else []
    if spoken:
        added.append(Message(role="user", text="\n".join(spoken), attachments=attachments))
    return added


def add_text(reply: Message, text: str) -> None:
    reply.text = f"{reply.text}\n{text}" if reply.text and text else reply.text or text


def add_call(reply: Message, call_id: str, tool: Any, arguments: Any) -> None:
    spelled = None if arguments is None else as_text(arguments)
    reply.calls += (
        RequestedCall(id=call_id, tool=str(tool or "unnamed")[:256], arguments=spelled),
    )


def folder_in(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser()
