"""Find the secrets in a text, which may be JSON or a `repr`, hold some, or be neither.

A string inside is unescaped and redacted as a text of its own. So a value comes out the same
whether it stands alone, in a tool's arguments or deep in a prompt's history.
"""

import re

from loopsight.otlp.redaction.literals import NUMBER, TOKEN, Quoted, escape, is_document
from loopsight.otlp.redaction.names import Kind, Mention, kind_of, mentions
from loopsight.otlp.redaction.shapes import may_hold_a_shape
from loopsight.otlp.redaction.values import Rules
from loopsight.text import parse_json

_DEEPEST_ESCAPING = 20
"""A text that is escaped more often than this is hidden whole."""
_MOST_ROUNDS = 4
_SHORTEST_WITH_A_SECRET = len("token=x")
_IN_EACH_MESSAGE = b'"role"'
"""No shape and no secret's name can hold this, so text can be cut there."""

_ESCAPED_QUOTE = re.compile(rb"""(?: ?[:=] ?b?)?\\++(?:(?P<quote>["'])|u0022)""")
_AFTER_QUOTED_NAME = re.compile(rb"""(?P<quote>["'])\s*+:\s*+(?:b(?=["']))?""")
# What follows the quote in `input("Password: ")` or `"password=" + word` is no value.
_AFTER_BARE_NAME = re.compile(rb""" ?[:=] ?b?(?=["'][^\s"'),;+.\]}])""")
_IN_A_URL = re.compile(rb"""=([^\s"'\\&#$<{][^\s"'\\&#]*+)""")
_IN_A_VARIABLE = re.compile(rb"""=([^\s"'\\=$<{][^\s"'\\]*+)""")
_A_CHOICE = re.compile(rb"""\? ["']\w+["'] :""")


def rules_needed(data: bytes, rules: Rules) -> Rules | None:
    """The quick screen, for a text or for protobuf: what is left to look for in it, if anything."""
    if rules.secrets and len(data) >= _SHORTEST_WITH_A_SECRET:
        distinct = _without_repeated_messages(data)
        if may_hold_a_shape(distinct) or any(mentions(distinct)):
            return rules
    if not rules.patterns:
        return None
    return rules.patterns_only if rules.secrets else rules


def _without_repeated_messages(data: bytes) -> bytes:
    """Prompts repeat their history, so most of a trace has been screened by the time it comes."""
    first, *rest = data.split(_IN_EACH_MESSAGE)
    if len(rest) < 2:
        return data
    return _IN_EACH_MESSAGE.join([first, *dict.fromkeys(rest[:-1]), rest[-1]])


def redact_text(text: bytes, kind: Kind, rules: Rules, depth: int = 0) -> bytes:
    if rules.is_secret(text, kind) or depth > _DEEPEST_ESCAPING:
        return rules.hide(text)
    if (redacted := rules.redacted.get((text, kind))) is None:
        needed = rules_needed(text, rules)
        redacted = _search(text, kind, needed, depth) if needed else text
        rules.redacted[text, kind] = redacted
    return redacted


def _search(text: bytes, kind: Kind, rules: Rules, depth: int) -> bytes:
    if is_document(text):
        draft = _Draft(text, rules, depth)
        position = 0
        while (end := draft.redact_literal(position, kind)) > position:
            position = end
        return draft.result()
    # A replacement ends a word, which can bring the start of another secret to light.
    for _ in range(_MOST_ROUNDS):
        before = text
        if rules.secrets:
            text = rules.hide_shapes(_Draft(text, rules, depth).without_named_values())
        text = rules.hide_patterns(text, kind)
        if text == before:
            break
    return text


class _Draft:
    """A text and the replacements made in it, from left to right."""

    def __init__(self, text: bytes, rules: Rules, depth: int) -> None:
        self._text, self._rules, self._depth = text, rules, depth
        self._pieces: list[bytes] = []
        self._copied = 0

    def result(self) -> bytes:
        return b"".join([*self._pieces, self._text[self._copied :]])

    def without_named_values(self) -> bytes:
        """For prose, logs and code, where only a secret's name shows that a literal follows."""
        position = 0
        for mention in sorted(mentions(self._text), key=lambda mention: mention.end):
            if mention.end > position:
                position = self._redact_after(mention)
        return self.result()

    def redact_literal(self, position: int, kind: Kind, quote: bytes = b'"') -> int:
        """Redact the literal that starts here, with all that it holds, and say where it ends."""
        containers: list[Kind] = []
        while token := TOKEN.match(self._text, position):
            position, within = token.end(), containers[-1] if containers else Kind.ORDINARY
            match token.lastgroup:
                case "is_name":
                    name = Quoted.opening_at(self._text, token.start("string"))
                    quote = name.quote
                    kind = kind_of(name.read(self._text).decode(errors="replace"), within)
                    self._redact_string(name, Kind.ORDINARY)
                    continue
                case "keyword":
                    kind = kind_of(token["keyword"].decode(), within)
                    continue
                case "is_index":
                    self._redact_number(token, "number", Kind.ORDINARY, quote)
                    continue
                case "open":
                    containers.append(kind)
                    continue
                case "close" if containers:
                    containers.pop()
                case "string":
                    self._redact_string(Quoted.opening_at(self._text, token.start("string")), kind)
                case "number":
                    self._redact_number(token, "number", kind, quote)
            if not containers:
                break
            kind = containers[-1]
        return position

    def _redact_after(self, mention: Mention) -> int:
        text, position, kind = self._text, mention.end, mention.kind
        if escaped := _ESCAPED_QUOTE.match(text, position):
            return self._redact_escaped(mention, escaped["quote"] or b'"')
        if gap := _AFTER_QUOTED_NAME.match(text, position):
            if _A_CHOICE.search(text, max(position - 40, 0), gap.end()):  # `? "password" : "text"`
                return position
            return self._redact_value(gap.end(), kind, gap["quote"])
        if gap := _AFTER_BARE_NAME.match(text, position):
            return self._redact_value(gap.end(), kind, b'"')
        if value := (_IN_A_URL if mention.in_url else _IN_A_VARIABLE).match(text, position):
            if self._rules.is_secret(value[1], kind):
                self._replace(*value.span(1), self._rules.hide(value[1]))
            return value.end()
        return position

    def _redact_value(self, position: int, kind: Kind, quote: bytes) -> int:
        """Unlike a literal in a document, this one may be followed by anything."""
        if self._text.startswith((b'"', b"'"), position):
            string = Quoted.opening_at(self._text, position)
            self._redact_string(string, kind)
            return string.end
        if number := NUMBER.match(self._text, position):
            self._redact_number(number, 0, kind, quote)
            return number.end()
        return self.redact_literal(position, kind, quote)

    def _redact_escaped(self, mention: Mention, quote: bytes) -> int:
        """The name stands in a string, so the rest of that string is read as a text."""
        rest = Quoted.rest_from(self._text, max(mention.start, self._copied), quote)
        content = rest.read(self._text)
        if self._depth < _DEEPEST_ESCAPING:
            redacted = _Draft(content, self._rules, self._depth + 1).without_named_values()
        else:
            redacted = self._rules.hide(content)
        if redacted != content:
            self._replace(rest.start, rest.end, escape(redacted, quote))
        return rest.end

    def _redact_string(self, string: Quoted, kind: Kind) -> None:
        content = string.read(self._text)
        redacted = redact_text(content, kind, self._rules, self._depth + 1)
        if redacted != content:
            self._replace(string.start, string.end, escape(redacted, string.quote))

    def _redact_number(
        self, token: re.Match[bytes], group: str | int, kind: Kind, quote: bytes
    ) -> None:
        digits = token[group]
        number = parse_json(digits.decode())
        if isinstance(number, str):  # too long or too odd to be read as a number
            hidden = redact_text(digits, kind, self._rules)
        else:
            hidden = self._rules.hide_number(number, kind) or digits
        if hidden != digits:
            self._replace(*token.span(group), quote + hidden + quote)

    def _replace(self, start: int, end: int, replacement: bytes) -> None:
        self._pieces += [self._text[self._copied : start], replacement]
        self._copied = end
