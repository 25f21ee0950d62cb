"""JSON and text from traces, read without losing digits and without ever raising."""

import ast
import hashlib
import json
import math
import re
import warnings
from collections.abc import Sequence
from difflib import SequenceMatcher
from os.path import commonprefix
from typing import Any

import orjson
from pydantic_core import from_json

_MAX_JSON_DEPTH = 100
_MAX_PYTHON_LENGTH = 20_000
# Our own `[redacted:digest]` is no mask: it keeps different texts apart.
# Each starts with a fixed character, as one pattern of them all would be tried at every place.
_MASKS = (
    re.compile(r"__(?i:REDACTED)__"),
    re.compile(
        r"[\[<](?i:(?!redacted:[a-p]{12}\])(?:\w+ )?"
        r"(?:redacted|masked|hidden|elided|omitted|filtered|truncated|scrubbed))[^\]>\n]{0,40}[\]>]"
    ),
    re.compile(r'"(?:\*{3,}|REDACTED|<[A-Z_]{4,}>)(?:$|")'),
)
_SURROGATE = re.compile("[\ud800-\udfff]")
_TOKEN = re.compile(r"\w+|\s+|.")
_MAX_COMPARED_TOKENS = 600
"""Matching takes quadratic time. Past this, all from the first change to the last is marked."""
_LEAST_SHARED = 20
"""Characters. Less than this can be the same in two texts by chance."""


def parse_json(text: str) -> Any:
    """What the text encodes, or the text itself if it is not JSON."""
    try:
        # orjson would turn integers past 64 bits into floats, and so make different ids equal.
        value = from_json(text)
    except ValueError:
        value = _parse_with_surrogates(text) if "\\u" in text else text
    if type(value) is float and not math.isfinite(value):  # a word such as NaN, or an id in hex
        return text
    if len(text) < 2 * _MAX_JSON_DEPTH or type(value) is str:
        return value
    may_be_deep = text.count("[") + text.count("{") > _MAX_JSON_DEPTH
    return text if may_be_deep and _is_too_deep(value) else value


def parse_json_or_python(text: str) -> Any:
    """Also reads a dict that was written out with `str`."""
    if not text.startswith("{'") or len(text) > _MAX_PYTHON_LENGTH:
        return parse_json(text)
    try:
        with warnings.catch_warnings(action="ignore"):  # of odd escapes in the text
            return parse_json(json.dumps(ast.literal_eval(text)))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return text


def _parse_with_surrogates(text: str) -> Any:
    try:
        return well_formed(json.loads(text))
    except (ValueError, RecursionError):
        return text


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(_MAX_JSON_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
        if not level:
            return False
    return True


def structured(value: Any) -> Any:
    """An attribute that may hold either a structure or its JSON, as the structure."""
    return parse_json(value) if isinstance(value, str) else value


def canonical_json(value: Any) -> str:
    """Equal values give equal text."""
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()
    except TypeError:  # an integer past 64 bits
        return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else canonical_json(value)


def well_formed(value: Any) -> Any:
    """The same JSON value with each lone surrogate replaced, as UTF-8 cannot hold one."""
    if isinstance(value, str):
        return value if value.isascii() or is_utf8(value) else _SURROGATE.sub("\ufffd", value)
    if isinstance(value, (list, tuple)):
        return [well_formed(item) for item in value]
    if isinstance(value, dict):
        return {well_formed(key): well_formed(item) for key, item in value.items()}
    return value


def is_utf8(text: str) -> bool:
    """False if it holds a lone surrogate. Encoding it is far quicker than searching it."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def is_masked(text: str) -> bool:
    """Whether an instrumentation put a placeholder where some of the text was."""
    start = f'"{text[:10_000]}'  # a whole text counts as a quoted one does
    return any(mask.search(start) for mask in _MASKS)


def is_comparable(text: str | None) -> bool:
    """Missing or masked text is never equal to anything."""
    return text is not None and not is_masked(text)


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def shared_length(one: Sequence[str], other: Sequence[str]) -> int:
    """How many characters, or words, both start with."""
    pair: Any = [one, other]  # it takes texts and lists alike
    return len(commonprefix(pair))  # noqa: RUF071 - these are no paths


def excerpts(one: str, other: str, *, lead: int = 40, length: int = 160) -> tuple[str, str]:
    """Both texts from a little before the first place where they differ."""
    start = max(shared_length(one, other) - lead, 0)
    first, second = ("…" * bool(start) + clip(text[start:], length) for text in (one, other))
    return first, second


def differences(one: str, other: str) -> list[tuple[str, str]]:
    """Both texts, cut between words into pairs of pieces. Unequal pieces are what differs."""
    old, new = _TOKEN.findall(one), _TOKEN.findall(other)
    start = shared_length(old, new)
    end = shared_length(old[start:][::-1], new[start:][::-1])
    middles = old[start : len(old) - end], new[start : len(new) - end]
    changes = [middles]
    if max(map(len, middles)) <= _MAX_COMPARED_TOKENS:
        opcodes = SequenceMatcher(None, *middles, autojunk=False).get_opcodes()
        changes = [(middles[0][a:b], middles[1][c:d]) for _, a, b, c, d in opcodes]
    head, tail = old[:start], old[len(old) - end :]
    pairs = [("".join(a), "".join(b)) for a, b in [(head, head), *changes, (tail, tail)] if a or b]
    return _cut_level(pairs) if one.endswith("…") and other.endswith("…") else pairs


def _cut_level(pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Excerpts of one length end at different words, which would look like one more difference."""
    for last in range(len(pairs) - 1, 0, -1):
        old, new = pairs[last]
        if old == new and len(old) >= _LEAST_SHARED:
            end = old.rstrip(" …") + "…"
            return [*pairs[:last], (end, end)]
    return pairs


def digest(*parts: object, length: int = 16) -> str:
    """A stable id, in hex."""
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:length]


def estimate_tokens(characters: int) -> int:
    return (characters + 3) // 4


def leaves(value: Any) -> list[Any]:
    """Every scalar in a JSON value."""
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, list):
        return [value]
    return [leaf for item in value for leaf in leaves(item)]
