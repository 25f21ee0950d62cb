"""Shell, file and HTTP tools, known by their names and arguments whichever harness has them."""

import posixpath
import re
import shlex
from functools import lru_cache
from typing import Any

from loopsight.analysis.roles.effect import Effect, Write
from loopsight.analysis.roles.http import request_effect
from loopsight.analysis.roles.names import action_of, role_of_name, words_of
from loopsight.analysis.roles.programs import command_effect
from loopsight.model import ToolCall
from loopsight.text import canonical_json, parse_json

_SHELL_WORDS = {"bash", "shell", "sh", "zsh", "terminal", "cmd"}
_RUNNING_WORDS = {"run", "exec", "execute", "command", "commands"}
_COMMAND_KEYS = ("command", "cmd", "commands", "keystrokes", "script", "code", "input")
_DESCRIBING_KEYS = ("description", "explanation", "justification", "summary", "security_risk")
_PATH_KEYS = (
    "file_path",
    "filePath",
    "filepath",
    "path",
    "absolute_path",
    "target_file",
    "file",
    "filename",
    "file_name",
    "notebook_path",
    "dir_path",
    "relative_path",
)
_CONTENT_KEYS = ("content", "file_text", "contents")
_VIEWING_WORDS = {"read", "view", "cat", "open"}
_IN_BACKGROUND = re.compile(r'[^&>|<\\]&(?: sleep| echo| ?"| ?\\n)|\bnohup |background":true')
_PATCHED_FILE = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): ([^\n\\]+)")


@lru_cache(maxsize=4096)
def is_shell(tool: str) -> bool:
    name = tool.rpartition("__")[2]
    words = set(words_of(name))
    if role_of_name(name) in ("read", "wait") or words & {"kill", "output", "status"}:
        return False  # it is about a shell, or about a terminal of another sort
    return bool(words & _SHELL_WORDS or (words and words <= _RUNNING_WORDS))


def command_of(call: ToolCall) -> str | None:
    """The command line, if this is a call of a shell tool."""
    if not call.arguments or not is_shell(call.tool):
        return None
    given = _parsed(call.arguments)
    if isinstance(given, dict):
        is_named_shell = not _SHELL_WORDS.isdisjoint(words_of(call.tool))
        keys = _COMMAND_KEYS if is_named_shell else _COMMAND_KEYS[:3]
        key = next((key for key in keys if key in given), "")
        given = given.get(key)
        if isinstance(given, list) and all(isinstance(word, str) for word in given):
            return "\n".join(given) if key == "commands" else shlex.join(given)
    return given if isinstance(given, str) else None


def input_of(call: ToolCall) -> tuple[str, str | None]:
    """Equal for calls with the same input. What only describes a command is left out."""
    arguments = call.arguments
    return call.tool, _undescribed(arguments) if arguments and is_shell(call.tool) else arguments


@lru_cache(maxsize=256)
def _undescribed(arguments: str) -> str:
    given = _parsed(arguments) if any(key in arguments for key in _DESCRIBING_KEYS) else None
    if not isinstance(given, dict):
        return arguments
    kept = {key: value for key, value in given.items() if key not in _DESCRIBING_KEYS}
    return canonical_json(kept) if kept else arguments


def starts_a_job(call: ToolCall) -> bool:
    return is_shell(call.tool) and bool(_IN_BACKGROUND.search(call.arguments or ""))


def path_of(call: ToolCall) -> str | None:
    """The file or folder that a file tool is given."""
    given = _fields(call)
    for key in _PATH_KEYS:
        if key in given and isinstance(path := given[key], str):
            return posixpath.normpath(path.replace("\\", "/")) if path else None
    return None


def effect_of(call: ToolCall) -> Effect | None:
    """None for a tool that is no shell, file or HTTP tool."""
    if call.role == "unknown" and (command := command_of(call)) is not None:
        is_for_a_running_program = _fields(call).get("is_input") in (True, "true")
        if is_for_a_running_program or not command.strip():
            return Effect(watches=True, may_write_anything=bool(command.strip()))
        return command_effect(command)
    given = _fields(call)
    if (request := request_effect(given)) and call.role != "unknown":
        hosts = request.hosts_read + request.hosts_written
        return Effect(hosts_read=hosts) if call.role == "read" else Effect(hosts_written=hosts)
    path = path_of(call)
    if path and call.role == "read":
        views = _VIEWING_WORDS.intersection(words_of(f"{call.tool} {action_of(call) or ''}"))
        return Effect(reads=[path], shown_file=path if views else None)
    if path and call.role == "write":
        text = next((given[key] for key in _CONTENT_KEYS if isinstance(given.get(key), str)), None)
        return Effect(writes=[Write(path, text)])
    if call.role == "write" and (patched := _PATCHED_FILE.findall(call.arguments or "")):
        return Effect(writes=[Write(posixpath.normpath(path)) for path in patched])
    return None


def _fields(call: ToolCall) -> dict[str, Any]:
    given = _parsed(call.arguments or "")
    return given if isinstance(given, dict) else {}


@lru_cache(maxsize=256)
def _parsed(arguments: str) -> Any:
    """Most rules ask about each call. Nothing here changes what this gives."""
    return parse_json(arguments)
