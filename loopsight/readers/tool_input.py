"""A tool span's input, out of the wrapper that a framework put around it."""

from typing import Any

from loopsight.readers.messages import read_arguments
from loopsight.text import structured

_CALL_KEYS = {"args", "kwargs", "sanitize_inputs_outputs"}


def read_tool_input(value: Any) -> str | None:
    parsed = structured(value)
    if isinstance(parsed, dict):
        keys = parsed.keys()
        if "input_str" in keys:
            return read_arguments(parsed.get("inputs") or parsed["input_str"])
        if "kwargs" in keys and keys <= _CALL_KEYS and not parsed.get("args"):
            return read_arguments(parsed["kwargs"])
        if keys == {"input", "options"}:
            return read_arguments(parsed["input"])
    return read_arguments(parsed)
