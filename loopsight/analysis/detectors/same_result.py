"""Whether two results differ only in the ids, times and durations that the tool made up.

Counts and values are never masked, so a time or a number is masked only where its place says what
it is.
"""

import re

from loopsight.analysis.failures.shell import output_of
from loopsight.analysis.roles.calls import command_of, is_shell
from loopsight.analysis.roles.names import words_of
from loopsight.model import ToolCall
from loopsight.text import is_comparable, parse_json, shared_length

_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.,:+Z-]*"
_IS = r"""\\?["']?\s?[:=]\s?\\?["']?"""
_MADE_UP = re.compile(
    rf"\b(?:(?:request|trace|correlation|response|query|search|span)[ _-]?id){_IS}[\w.:-]+"
    rf"|\b(?:timestamp|ts|now|as_of|(?:server|request|response)_?time"
    rf"|(?:generated|fetched|retrieved|requested|served|queried|checked)[ _]?at)"
    rf"(?:{_IS}| )(?:{_TIME}|\d{{10}}[\d.]*)"
    rf"|\b(?:elapsed|took|latency|duration_?ms|(?:execution|response|query|search|processing"
    rf"|generation)[ _]?time)(?:[ _]?(?:ms|s|seconds|time))?(?:{_IS}| )[\d.]+"
    r"|\bin (?:\d+\.\d+ ?s(?:ec(?:ond)?s?)?|[\d.]+ ?ms)\b|\(\d[\d.]* ?ms\)"
    r"|\bat 0x[0-9a-f]{6,}\b",
    re.IGNORECASE,
)
_IN_OUTPUT = re.compile(rf"^\[?{_TIME}|/tmp/(?:tmp|pytest-)\w+|^Time: +[\d.]+", re.MULTILINE)
_MEASURES = {"time", "clock", "date", "now", "ping", "bench", "benchmark", "timeit", "hyperfine"}
_MEASURES |= {"latency", "speed", "perf", "profile", "metrics"}
_SAYS_UNCHANGED = "File unchanged since last read"
_MAX_GROWTH = 200
_LONGEST_MADE_UP = 200
_CUT_BY_HARNESS = 4000


def same_result(call: ToolCall, earlier: ToolCall) -> bool:
    one, other = call.result, earlier.result
    if one is None or other is None or call.exit_code != earlier.exit_code:
        return False
    if call.role == "read" and one.startswith(_SAYS_UNCHANGED):
        return True
    if is_shell(call.tool):
        one, other = output_of(one), output_of(other)
    # A long result with a gap was cut by the harness, and is all that the agent saw.
    is_cut = is_shell(call.tool) and len(one) > _CUT_BY_HARNESS
    return _say_the_same(one, other, call) and (is_cut or is_comparable(one))


def _say_the_same(one: str, other: str, call: ToolCall) -> bool:
    if one == other or parse_json(one) == parse_json(other):
        return True
    # A write that gives a new id has made a new thing, and to a clock the time is the answer.
    if call.role == "write" or abs(len(one) - len(other)) > _MAX_GROWTH:
        return False
    if _MEASURES.intersection(words_of(f"{call.tool} {(command_of(call) or '')[:200]}")):
        return False
    first_difference = shared_length(one, other)
    if not (_is_made_up_near(one, first_difference) or _is_made_up_near(other, first_difference)):
        return False  # without a search of all the rest
    steady = _steady(one, call)
    return steady == _steady(other, call) and any(map(str.isalpha, steady))


def _is_made_up_near(result: str, position: int) -> bool:
    near = result, position - _LONGEST_MADE_UP, position + _LONGEST_MADE_UP
    return bool(_MADE_UP.search(*near) or _IN_OUTPUT.search(*near))


def _steady(result: str, call: ToolCall) -> str:
    return _MADE_UP.sub("", _IN_OUTPUT.sub("", result) if is_shell(call.tool) else result)
