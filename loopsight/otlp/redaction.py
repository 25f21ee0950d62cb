"""Replace secrets before anything is stored.

A secret becomes `[redacted:<digest>]`. The same secret gives the same digest and another secret
gives another, so redaction neither hides a repeated call nor invents one.
"""

import hashlib
import json
import re
from collections.abc import Iterable
from typing import Any

from loopsight.text import parse_json

# In JSON text, a word can follow an escape such as \n with nothing between.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_QUOTED_VALUE = r"""\\{0,7}["']\s?:\s?\\{0,7}["'](?P<secret>(?!\[redacted:)[^"'\\\s]{4,})"""

# Each pattern is tried only on text that holds its marker: a substring test is far cheaper.
# None matches a quote or half an escape, so JSON stays JSON.
_SHAPES: list[tuple[str, re.Pattern[str]]] = [
    (marker, re.compile(pattern))
    for marker, pattern in [
        ("PRIVATE KEY-", r"(?<=PRIVATE KEY-----)(?:[A-Za-z0-9+/=\s]|\\+[nr/]){40,}"),
        ("sk-", _WORD_START + r"sk-(?=[\w-]{0,80}[A-Z0-9])[A-Za-z0-9_-]{20,}"),
        ("k_live_", _WORD_START + r"[sr]k_live_[A-Za-z0-9]{16,}"),
        ("AKIA", _WORD_START + r"AKIA[A-Z0-9]{16}\b"),
        ("AIza", _WORD_START + r"AIza[A-Za-z0-9_-]{35}"),
        ("ghp_", _WORD_START + r"ghp_[A-Za-z0-9]{30,}"),
        ("gho_", _WORD_START + r"gho_[A-Za-z0-9]{30,}"),
        ("ghs_", _WORD_START + r"ghs_[A-Za-z0-9]{30,}"),
        ("github_pat_", r"github_pat_\w{30,}"),
        ("hf_", _WORD_START + r"hf_[A-Za-z0-9]{30,}"),
        ("xox", _WORD_START + r"xox[abprs]-[A-Za-z0-9-]{10,}"),
        (".eyJ", _WORD_START + r"eyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]{8,}"),
        ("Bearer ", r"Bearer (?P<secret>[A-Za-z0-9._~+/=-]{16,})"),
        ("@", r"""://[^\s:/@"'\\]{0,100}:(?P<secret>(?!\[redacted:)[^\s/@"'\\]{1,200})@"""),
        ("api_key", "api_key" + _QUOTED_VALUE),
        ("password", "password" + _QUOTED_VALUE),
    ]
]
# A whole chunk is screened first. One pass for each rare letter is a third of the cost of one for
# each marker, and every shape above must trip one of these.
_SCREENS = [
    re.compile(pattern)
    for pattern in (
        rb"_(?:key(?<=api_key)|(?<=gh[pos]_)|(?<=hf_)|(?<=k_live_)|(?<=b_pat_))",
        rb"-(?:(?<=sk-)[\w-]{20}|(?<=xox.-)|(?<=KEY-))",
        rb"I(?:A(?<=AKIA)|za)",
        rb"J(?<=\.eyJ)",
        rb"Bearer ",
        rb"://[^\s:/@]{0,400}:[^\s/@]{1,800}@",
        rb"password\\*[\"']",
    )
]
_REDACTED = re.compile(r"(\[redacted:[a-p]+\])")
# A digest of letters cannot be mistaken for a number when errors are grouped.
_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")


class Redactor:
    def __init__(
        self, patterns: Iterable[re.Pattern[str]] = (), *, secrets: bool = True, salt: str = ""
    ) -> None:
        self._patterns = list(patterns)
        self._secrets = secrets
        self._salt = salt

    def serialize(self, message: Any) -> bytes:
        """A protobuf message's bytes, with every text in it redacted."""
        data: bytes = message.SerializeToString()
        if self._patterns or (self._secrets and any(screen.search(data) for screen in _SCREENS)):
            self._redact_fields(message)
            data = message.SerializeToString()
        return data

    def redact(self, text: str) -> str:
        if self._secrets:
            for marker, shape in _SHAPES:
                if marker in text:
                    text = shape.sub(self._replace, text)
        return self._apply_patterns(text) if self._patterns else text

    def _redact_fields(self, message: Any) -> None:
        for field, value in message.ListFields():
            if field.message_type:
                for part in value if field.is_repeated else [value]:
                    self._redact_fields(part)
            elif isinstance(value, str) and field.name != "key":
                setattr(message, field.name, self.redact(value))

    def _apply_patterns(self, value: Any) -> Any:
        """Users write patterns for plain text, so look inside JSON and leave its syntax whole."""
        if isinstance(value, dict):
            return {self._apply_patterns(k): self._apply_patterns(v) for k, v in value.items()}
        if isinstance(value, list):
            return [self._apply_patterns(item) for item in value]
        if type(value) is int:
            return value if (text := self._apply_patterns(str(value))) == str(value) else text
        if not isinstance(value, str):
            return value
        if isinstance(parsed := parse_json(value), dict | list):
            redacted = self._apply_patterns(parsed)
            return value if redacted == parsed else json.dumps(redacted, ensure_ascii=False)
        for pattern in self._patterns:
            pieces = _REDACTED.split(value)
            pieces[::2] = [pattern.sub(self._replace, piece) for piece in pieces[::2]]
            value = "".join(pieces)
        return value

    def _replace(self, match: re.Match[str]) -> str:
        group = "secret" if match.groupdict().get("secret") else 0
        if not match[group]:
            return ""
        digest = hashlib.sha256((self._salt + match[group]).encode()).hexdigest()[:12]
        before = match.string[match.start() : match.start(group)]
        after = match.string[match.end(group) : match.end()]
        return f"{before}[redacted:{digest.translate(_AS_LETTERS)}]{after}"
