"""Compare error texts: within a run almost to the letter, across runs by their shape."""

import re
from collections.abc import Sequence
from functools import lru_cache

from loopsight.model import ToolCall
from loopsight.text import clip, leaves, parse_json

_TRANSIENT = re.compile(
    r"(?:time[d ]?[ -]?out|rate.?limit)(?!\w*(?:\.\w|=|['\"]:|\s(?:must|should|is [inr])))"
    r"|deadline exceeded|too many requests|requests too quickly"
    r"|throttl|overloaded|temporar|transient"
    r"|(?:try again|retry).(?:after|later|in |shortly)|please retry|(?:server|service)(?: is)? busy"
    r"|service.?unavailable|(?:currently|server is|service is) (?:unavailable|busy)"
    r"|bad gateway|internal.?server.?error|resource.exhausted|database is locked|deadlock"
    r"|connect(?:ion)?.?(?:error|reset|refused|aborted|closed)|econn(?:reset|refused)"
    r"|(?:^|http[s/\d.]*|status|code|error|returned|response|received|with|got|failed)"
    r"\W{0,4}(?:408|429|50[0234]|529)\b",
    re.IGNORECASE,
)
_HEAD = 400
_VOLATILE = re.compile(
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[\d.:+Z]+|\b[0-9a-f]{8}-[0-9a-f-]{27}\b|\b0x[0-9a-f]{6,}\b"
    r"|\b(?:req|call|toolu)_\w{8,}"
)
_STATUS = re.compile(r"(?:^|HTTP|[Ss]tatus|[Cc]ode|Error)\W{0,3}([45]\d\d)\b")
_SPECIFIC = re.compile(r"\S*[\d/@]\S*")
_LABEL = re.compile(r"^(?:(?:Error|ERROR|Failure|FAILURE)\s?:\s*|The tool has failed;[^\n]*\s*)+")
_QUOTED = re.compile(r"""(?<!\w)(['"`])[^'"`]{1,80}\1(?![\w:])""")
_LEAD_IN = re.compile(r"^(?:Error (?:executing|calling|processing) [^:]{1,80}: )+")
_GAPS = re.compile(r"…(?:\W*…)+")


def is_transient(text: str, patterns: Sequence[re.Pattern[str]] = ()) -> bool:
    """Whether the error may go away by itself, which makes a retry reasonable."""
    ends = text if len(text) <= 2 * _HEAD else f"{text[:_HEAD]} … {text[-_HEAD:]}"
    return _sounds_transient(ends) or any(pattern.search(text) for pattern in patterns)


@lru_cache(maxsize=512)  # the pattern is slow, and errors recur
def _sounds_transient(text: str) -> bool:
    return bool(_TRANSIENT.search(text))


def same_failure(one: ToolCall, other: ToolCall) -> bool:
    """Whether two calls failed alike, but for the times and request ids that differ each time."""
    if _outcome(one) == _outcome(other):
        return True
    if _stable(one.error or one.error_type, one) != _stable(other.error or other.error_type, other):
        return False
    # A general error, such as an exit code, may stand over results that say different things.
    says_more = one.error and one.result and other.result and one.error not in one.result
    return not says_more or _stable(one.result, one) == _stable(other.result, other)


def _outcome(call: ToolCall) -> tuple[str | None, ...]:
    return call.arguments, call.error, call.error_type, call.result


def _stable(text: str | None, call: ToolCall) -> str:
    given = call.arguments or ""
    return _VOLATILE.sub(lambda found: found[0] if found[0] in given else "", text or "")


def error_shape(error: str, arguments: str | None = None) -> str:
    """What errors of one kind share: their opening, without its particulars."""
    text = _opening(error, arguments)
    status = _STATUS.search(text)
    general = _GAPS.sub("…", _SPECIFIC.sub("…", _QUOTED.sub("…", text)))
    return f"{status[1] if status else ''} {general[:100]}".strip()


def error_gist(error: str, arguments: str | None) -> str:
    """An error as a title can quote it: with nothing that is true of only one run."""
    text = _LEAD_IN.sub("", _opening(error, arguments))
    status = _STATUS.search(text)
    text = _SPECIFIC.sub(lambda word: word[0] if status and status[1] in word[0] else "…", text)
    # Backticks are ours: they mark names.
    return clip(_GAPS.sub("…", text).replace("`", "'"), 80)


def _opening(error: str, arguments: str | None) -> str:
    """Its first line if that says enough, less the values of the input."""
    text = _LABEL.sub("", error)
    if text.startswith("{") and isinstance(envelope := parse_json(text), dict):
        text = message if isinstance(message := envelope.get("message"), str) else text
    values = [value for value in leaves(parse_json(arguments or "")) if isinstance(value, str)]
    for value in sorted(values, key=len, reverse=True)[:50]:
        if len(value) > 40:
            text = text.replace(value, "…")
        elif len(value) > 1 and value in text:
            text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "…", text)
    line = text[:_HEAD].partition("\n")[0].strip()
    says_enough = len(line.split()) > 3 and not line.endswith(":") and "validation" not in line
    return " ".join((line if says_enough else text[:_HEAD]).split())


def quote_error(error: str, length: int = 160) -> str:
    return clip(" ".join(_LABEL.sub("", error)[: 4 * length].split()), length)
