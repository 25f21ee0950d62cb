"""How editing tools say that they changed nothing."""

import re
from functools import lru_cache
from typing import Literal

from loopsight.analysis.failures.shell import output_of
from loopsight.analysis.roles.calls import is_shell, path_of
from loopsight.analysis.roles.names import words_of
from loopsight.model import ToolCall

EditFault = Literal[
    "no_match", "ambiguous", "unread", "syntax", "unchanged", "exists", "malformed", "stale"
]

_HEAD = 400
_EDITOR_WORDS = {"edit", "editor", "patch", "diff", "replace"}
_TARGET = r"(?:old_?(?:str|string|text)|(?:string|text) to replace|search (?:string|text|block))"
_FAULTS: list[tuple[EditFault, str]] = [
    (
        "unread",
        r"has not been read|(?:must|need to) (?:first )?(?:read|view) (?:the |this )?file"
        r"|read it first",
    ),
    ("syntax", r"introduced new syntax error|edit (?:would|has) introduced? .{0,20}errors?"),
    (
        "unchanged",
        rf"{_TARGET}\W+(?:\w+ ){{1,5}}\W?new_?\w+\W+(?:are|must be|is) (?:exactly )?"
        r"(?:the same|identical|different)|no changes to (?:make|apply)|is the same as new_str"
        r"|replacement produced identical|new_?str\w*\W+and \W?old_?\w+\W+must be different",
    ),
    (
        "ambiguous",
        r"(?:multiple|found (?:[2-9]|\d\d+)) (?:matches|occurrences)"
        rf"|expected \d+ occurrences? but found [1-9]|{_TARGET}.{{0,40}}(?:multiple times"
        r"|not unique|appears (?:[2-9]|\d\d+) times)",
    ),
    (
        "no_match",
        rf"{_TARGET}.{{0,60}}(?:not found|is not in|(?:not|n't) (?:exactly )?match)"
        r"|\b0 occurrences found|did not appear verbatim"
        rf"|(?:could not|couldn't|failed to) find (?:the |an? )?(?:exact (?:text|match)"
        rf"|expected lines|context|{_TARGET})|no (?:sufficiently similar )?match found"
        r"|SearchReplaceNoExactMatch|string not found in file|invalid context"
        r"|not found in displayed lines|does not match anything in the file",
    ),
    ("stale", r"(?:modified|changed) (?:\w+ )?since|unexpectedly modified"),
    ("exists", r"file already exists.{0,300}cannot (?:overwrite|create)"),
    ("malformed", r"invalid (?:patch|hunk)|malformed patch"),
]
_UNMARKED = re.compile(
    r"\s*(?:OBSERVATION:\s*)?\[?(?:No replacement was performed|Your proposed edit has introduced"
    r"|Your edit was not applied|Failed to edit|apply_patch verification failed"
    r"|File already exists at: |String to replace not found|File has not been read yet"
    r"|Found \d+ matches of the string to replace|Could not find the exact text in "
    r"|Parameter `\w+` is required for command|Invalid `\w+` parameter"
    r"|The tool execution failed with the following error)"
)


def is_refused_edit(result: str) -> bool:
    """Some editors refuse in plain words, with nothing that marks them as an error."""
    return bool(_UNMARKED.match(result))


def edit_fault_of(call: ToolCall) -> EditFault | None:
    """Why a file's editor refused this call, if it is one and it did."""
    if call.status != "failed" or not call.error or call.role not in ("write", "unknown"):
        return None
    if is_shell(call.tool):  # some harnesses offer their editor as a command
        output = output_of(call.result or call.error)
        return _fault_in(output[:_HEAD]) if is_refused_edit(output) else None
    is_editor = _EDITOR_WORDS.intersection(words_of(call.tool)) or path_of(call)
    return _fault_in(call.error[:_HEAD]) if is_editor else None


@lru_cache(maxsize=512)  # several rules ask, and editors have few complaints
def _fault_in(error: str) -> EditFault | None:
    """Errors go on to quote the text, so the complaint that comes first is the editor's own."""
    found = [
        (match.end(), fault)
        for fault, pattern in _FAULTS
        if (match := re.search(pattern, error, re.IGNORECASE))
    ]
    if found:
        return min(found)[1]
    # This editor gives its reason only after the text that it did not find, however long.
    return "no_match" if "No replacement was performed" in error else None
