"""The JSON values in a text, one at a time: JSON Lines, or documents and the items of arrays."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from io import StringIO
from itertools import chain
from typing import Any, TextIO

from pydantic_core import from_json

from loopsight.errors import InputError
from loopsight.text import is_utf8

MAX_VALUE_LENGTH = 1 << 30
CUT_SHORT = "the JSON is cut short"

_TOO_LONG = "one JSON value may be at most 1 GiB"
_BLOCK = 1 << 20
_LINES_TO_JUDGE_BY = 5
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder(strict=False)


@dataclass(slots=True)
class Entry:
    line: int
    value: Any = None
    fault: str | None = None
    is_cut_short: bool = False
    """Whether the fault may be only that the rest has not been written yet."""


def read_entries(text: TextIO) -> Iterator[Entry]:
    """`text` must be opened with `errors="surrogateescape"`."""
    head: list[str] = []
    filled: list[str] = []
    while len(filled) < _LINES_TO_JUDGE_BY and (line := text.readline(_BLOCK)):
        if len(line) == _BLOCK and not (filled or [line])[0].lstrip().startswith("["):
            line += "" if line.endswith("\n") else _whole_line(text)
        head.append(line)
        filled += [line] if line.strip() else []
    if _is_json_lines(filled):
        if not head[-1].endswith("\n"):
            head[-1] += _whole_line(text)
        lines = StringIO("".join(head))
        rest = iter(lambda: _whole_line(text), "")
        for number, line in enumerate(chain(lines, rest), 1):
            if line.isspace():
                continue
            entry = _parse_line(number, line)
            if entry.fault and (entry.fault == CUT_SHORT or not line.endswith("\n")):
                entry = replace(entry, is_cut_short=True)
            yield entry
    else:
        yield from _Documents("".join(head), text).entries()


def _whole_line(text: TextIO) -> str:
    if len(line := text.readline(MAX_VALUE_LENGTH + 1)) > MAX_VALUE_LENGTH:
        raise InputError(_TOO_LONG)
    return line


def _is_json_lines(lines: list[str]) -> bool:
    """The first lines may be the bad ones, so any whole object at the margin will do."""
    if len(lines) > 1 and lines[0].startswith("["):
        return _parse_line(0, lines[0]).fault is None
    if not lines or lines[0].lstrip().startswith("[") or lines[0].strip() == "{":
        return False
    if len(lines) > 1 and _is_one_document(lines):
        return False
    objects = (line for line in lines if line.lstrip("\ufeff").startswith("{"))
    return any(_parse_line(0, line).fault is None for line in objects)


def _is_one_document(lines: list[str]) -> bool:
    """Whether the first line is open, and those after it carry it on."""
    if _parse_line(0, lines[0]).fault != CUT_SHORT:
        return False
    try:
        _DECODER.raw_decode("".join(lines).lstrip())
    except (ValueError, RecursionError) as error:
        return len(lines) == _LINES_TO_JUDGE_BY and _describe(error) == CUT_SHORT
    return True


def _parse_line(number: int, line: str) -> Entry:
    try:
        return Entry(number, from_json(line))
    except (ValueError, TypeError):
        return _parse_odd_line(number, line)


def _parse_odd_line(number: int, line: str) -> Entry:
    """Python's own parser takes twice as long, but accepts what people's files hold."""
    if not is_utf8(line):
        return Entry(number, fault="not UTF-8 text")
    try:
        # Files that were joined end to end keep their byte-order marks.
        return Entry(number, _DECODER.decode(line.lstrip("\ufeff").rstrip()))
    except (ValueError, RecursionError) as error:
        return Entry(number, fault=_describe(error))


def _describe(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "the JSON is nested too deeply"
    if isinstance(error, json.JSONDecodeError):
        if error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated"):
            return CUT_SHORT
        return f"not valid JSON: {error.msg.removesuffix(' at').lower()}"
    return "not valid JSON: a number is too long"


class _Documents:
    """Holds one value at a time, so that a long array is read in little memory."""

    def __init__(self, start: str, rest: TextIO) -> None:
        self._buffer, self._position, self._line = start, 0, 1
        self._rest = rest

    def entries(self) -> Iterator[Entry]:
        try:
            while opening := self._peek():
                if opening != "[":
                    yield self._value()
                    continue
                self._advance(self._position + 1)
                while self._peek() != "]":
                    yield self._value()
                    if self._peek() == ",":
                        self._advance(self._position + 1)
                self._advance(self._position + 1)
        except InputError:
            raise
        except (ValueError, RecursionError) as error:
            lines = self._buffer.count("\n", self._position, getattr(error, "pos", self._position))
            yield Entry(self._line + lines, fault=_describe(error))

    def _peek(self) -> str:
        while True:
            space = _SPACE.match(self._buffer, self._position)
            self._advance(space.end() if space else self._position)
            if self._position < len(self._buffer) or not self._read_more():
                return self._buffer[self._position : self._position + 1]

    def _value(self) -> Entry:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._position)
                break
            except json.JSONDecodeError as error:
                is_at_end = error.msg.startswith("Unterminated") or error.pos > len(error.doc) - 16
                if not (is_at_end and self._read_more()):
                    raise
        line, is_text = self._line, is_utf8(self._buffer[self._position : end])
        self._advance(end)
        return Entry(line, value) if is_text else Entry(line, fault="not UTF-8 text")

    def _advance(self, position: int) -> None:
        self._line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        if len(self._buffer) - self._position > MAX_VALUE_LENGTH:
            raise InputError(_TOO_LONG)
        more = self._rest.read(max(_BLOCK, len(self._buffer) - self._position))
        if more:
            self._buffer, self._position = self._buffer[self._position :] + more, 0
        return bool(more)
