"""Did the tool refuse the call for something that its schema could have told the model?"""

import re
from dataclasses import dataclass
from typing import Any, Literal

from loopsight.failures.errors import is_passing
from loopsight.failures.schema import Violations, check_schema
from loopsight.model import ToolCall, ToolDefinition
from loopsight.text import canonical_json, parse_json

_LENGTH = 4000
_NAMES = r"""(?P<names>\w[\w.]{0,99}(?:(?:['"`\\]*(?:, and |, | and )['"`\\]*)\w[\w.]{0,99})*)"""
_QUOTE = r"""['"`\\]"""
_FIELD = r"(?:argument|parameter|param|field|property|key)"
# Each pattern is tried only if the text holds its marker.
_MISSING = [
    (marker, re.compile(pattern, re.MULTILINE | re.IGNORECASE))
    for marker, pattern in [
        ("field required", r"(?<![\w.])(?P<names>[\w.]{1,200})(?::\s*|\s*\n\s*)Field required"),
        ("missing", r'"type":\s*"missing",\s*"loc":\s*\[[^\]]*?"(?P<names>\w+)"\s*\]'),
        ("is a required", rf"{_QUOTE}(?P<names>\w+){_QUOTE}+ is a required property"),
        ("required property", rf"have required property {_QUOTE}+(?P<names>\w+)"),
        ("missing", rf"missing (?:\d+ |an? )?(?:required |mandatory )(?:[\w-]+ )?{_FIELD}s?"
                    rf"(?:\(s\))?(?::\s*|\s+(?={_QUOTE}))\[?{_QUOTE}*{_NAMES}"),
        ("missing", rf"missing (?:required )?{_FIELD}(?::\s*|\s+(?={_QUOTE})|\s(?=\w+\.?$))"
                    rf"{_QUOTE}*(?P<names>\w+)"),
        (" is ", rf"(?:{_FIELD} {_QUOTE}*|^(?:\w*Error: )?{_QUOTE}*|{_QUOTE})(?P<names>\w+)"
                 rf"{_QUOTE}*(?: {_FIELD})? is (?:required|missing)"),
        ("not present", r"mandatory input parameters are not present:\s*(?P<names>\w+)$"),
        ('"path"', r'"path":\s*\[[^\]]*?"(?P<names>\w+)"\s*\],\s*"message":\s*'
                      r'"(?:Required|[^"]*received undefined)"'),
    ]
]  # fmt: skip
_UNEXPECTED = re.compile(
    rf"(?:unexpected keyword argument|(?:unknown|unexpected|unrecognized) {_FIELD}:?) "
    rf"{_QUOTE}*(?P<names>\w+)",
    re.IGNORECASE,
)
_UNKNOWN_TOOL = re.compile(
    r"(?:unknown|unavailable|no such|invalid) (?:tool|function|command)(?! (?:input|arg|param))"
    r"|is not a valid tool|NoSuchTool|ToolNotFound|UnknownTool"
    r"|\b(?:tool|function) \S+ (?:(?:was |is )?not (?:found|available)|does not exist)",
    re.IGNORECASE,
)
_BAD_JSON = re.compile(r"json|pars(?:e|ing)|expecting|unterminated|malformed", re.IGNORECASE)
_REFUSED = re.compile(
    r"InputValidation|input validation|InvalidToolInput|InvalidToolArguments|-32602"
    r"|invalid (?:input|arguments?) for tool|invalid tool (?:input|arguments)"
    r"|does not match the expected schema|validation failed for input|argument parsing failed",
    re.IGNORECASE,
)
_ABOUT_INPUT = re.compile(r"valid|schema|argument|parameter", re.IGNORECASE)
_VALIDATION_OF = re.compile(r"\d validation errors? for (?:call\[)?(\w+)")
_PYTHON_CALL = re.compile(r"(\w+)\(\) (?:missing \d|got an unexpected)")


@dataclass(frozen=True, slots=True)
class Refusal:
    reason: Literal["unknown_tool", "unparsable", "missing", "unexpected", "invalid"]
    fields: tuple[str, ...] = ()


def find_refusal(call: ToolCall, tools: dict[str, ToolDefinition]) -> Refusal | None:
    text = f"{call.error_type or ''}\n{(call.error or '')[:_LENGTH]}"
    if call.result and call.result != call.error:
        text += "\n" + call.result[:_LENGTH]
    arguments = parse_json(call.arguments) if call.arguments is not None else None
    definition = tools.get(call.tool)
    schema = definition.parameters if definition else None

    if _is_unknown_tool(call, text):
        return Refusal("unknown_tool")
    is_broken = isinstance(arguments, str) and arguments.startswith("{")
    if is_broken and (not call.error or _BAD_JSON.search(text) or _REFUSED.search(text)):
        return Refusal("unparsable")

    violations = check_schema(arguments, schema) if schema and isinstance(arguments, dict) else None
    if violations and (refusal := _confirmed(violations, call, text)):
        return refusal
    if _is_about_inner_call(call.tool, text):
        return None
    if reported := _reported_missing(text):
        return _truly_missing(reported, arguments, schema)
    if (unexpected := _UNEXPECTED.search(text)) and _is_given(unexpected["names"], arguments):
        return Refusal("unexpected", (unexpected["names"],))
    if _REFUSED.search(text) or (not schema and _VALIDATION_OF.search(text)):
        given = arguments if isinstance(arguments, dict) else {}
        return Refusal("invalid", _fields_named(given, call.error or ""))
    return None


def _is_unknown_tool(call: ToolCall, text: str) -> bool:
    """The message must name this tool: a shell also says "unknown command" of what it runs."""
    found = _UNKNOWN_TOOL.search(text, 0, 400)
    if not found:
        return False
    if found.start() < len(call.error_type or ""):
        return True
    nearby = text[max(found.start() - len(call.tool) - 4, 0) : found.end() + len(call.tool) + 14]
    return call.tool in nearby


def _confirmed(violations: Violations, call: ToolCall, text: str) -> Refusal | None:
    """Tools often accept what their schema forbids, so a visible error must be about the input."""
    if call.error:
        named = any(name.rpartition(".")[2] in text for name in violations.all_fields())
        if not named and (is_passing(text) or not _ABOUT_INPUT.search(text)):
            return None
    elif is_passing(text):
        return None
    if violations.missing:
        return Refusal("missing", violations.missing)
    if violations.invalid:
        return Refusal("invalid", violations.invalid)
    if violations.unexpected:
        return Refusal("unexpected", violations.unexpected)
    return Refusal("invalid", violations.coercible) if call.error else None


def _is_about_inner_call(tool: str, text: str) -> bool:
    """Python's complaint about some other function or model comes from inside the tool."""
    found = _PYTHON_CALL.search(text) or _VALIDATION_OF.search(text)
    if not found or _REFUSED.search(text):
        return False
    subject, name = (word.replace("_", "").lower() for word in (found[1], tool))
    is_entry_point = subject in ("run", "arun", "forward", "call", "execute")
    is_input_model = subject.endswith(("input", "args", "arguments", "params", "schema"))
    return not (name in subject or subject in name or is_entry_point or is_input_model)


def _reported_missing(text: str) -> list[str]:
    lowered = text.lower()
    for marker, pattern in _MISSING:
        if marker in lowered and (found := [match["names"] for match in pattern.finditer(text)]):
            names = re.findall(r"\w[\w.]*", " ".join(found))
            return [name.rstrip(".") for name in names if name != "and"]
    return []


def _truly_missing(
    reported: list[str], arguments: Any, schema: dict[str, Any] | None
) -> Refusal | None:
    """If the input has the field, or the schema never mentions it, the tool is at fault."""
    absent = [name for name in reported if not _is_given(name, arguments)]
    if schema:
        described = canonical_json(schema)
        absent = [name for name in absent if f'"{name.rpartition(".")[2]}"' in described]
    paths = {re.sub(r"\.\d+(?=\.)", "", name) for name in absent}
    return Refusal("missing", tuple(sorted(paths))[:8]) if paths else None


def _is_given(path: str, value: Any) -> bool:
    """A dotted path is followed exactly; a bare name may stand at any depth."""
    if "." in path:
        for step in path.split("."):
            if isinstance(value, list) and step.isdecimal() and int(step[:9]) < len(value):
                value = value[int(step[:9])]
            elif isinstance(value, dict) and step in value:
                value = value[step]
            else:
                return False
        return True
    if isinstance(value, dict):
        return value.get(path) is not None or _is_given(path, list(value.values()))
    return isinstance(value, list) and any(_is_given(path, item) for item in value)


def _fields_named(arguments: dict[str, Any], error: str) -> tuple[str, ...]:
    """The fields that an error singles out, at the start of a line or before a colon."""
    singled_out = re.findall(r"""(?:^\s*|[ '"`])(\w+)['"`]?(?:$|: [A-Z])""", error[:_LENGTH], re.M)
    return tuple(sorted(arguments.keys() & singled_out))[:8]
