"""What a value's name says of it: that it is a secret, or a figure that analysis needs."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from string import ascii_letters, digits
from typing import NamedTuple


class Kind(Enum):
    ORDINARY = auto()
    SECRET = auto()
    SECRET_IF_LONG = auto()
    """A bare `token` is as often a word of a reply or a ticker symbol."""
    FIGURE = auto()
    """A count, a cost or a time, which a user's pattern for digits is not meant for."""
    MODEL_OR_VERSION = auto()


_LONGEST_NAME = 80
"""Only the end of a name counts, which also bounds the cache."""
_WORDS = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")
_PARTS_OF_A_SECRET = ("value", "old", "new", "current", "confirmation", "confirm")
"""As in `password.new`. Other members, such as a JSON Schema's `type`, only describe a secret."""
_SECRET = re.compile(
    r"(?:pass_?(?:word|wd|phrase)|secret|authorization|cookie"
    r"|(?:api|access|secret|private|signing|encryption|master|subscription)_?key)s?$"
)
_TOKEN_OF_ANOTHER_SORT = re.compile(
    r"(?:^|_)(?:page|pagination|next|continuation|sync|cancellation|first|last|per|max|num|total"
    r"|input|output|prompt|completion|cached|reasoning|start|end|stop|bos|eos|pad|unk)_?token$"
)
_FIGURE = re.compile(
    r"^(?:gen_ai_(?:usage|request|response)|llm_usage|loopsight(?!_label)|agent_runtime)_"
    r"|(?:^|_)(?:tokens|token_count|cost|duration|latency|timestamp)(?:_|$)"
    r"|(?:^|_)(?:time|created|(?:created|updated|started|ended|completed)_at|ms|ns|nano|seconds"
    r"|(?:first|per)_token|index|(?:status|exit)_code|minimum|maximum|(?:min|max)_(?:length|items))$"
)
_MODEL_OR_VERSION = re.compile(r"(?:^|_)(?:model|model_name|model_id|version)$")


def kind_of(name: str, within: Kind = Kind.ORDINARY) -> Kind:
    """`within` is the kind of the map that holds it."""
    if within is Kind.SECRET and name.lower() in _PARTS_OF_A_SECRET:
        return within
    return _kind_of(name[-_LONGEST_NAME:])


@lru_cache(maxsize=4096)
def _kind_of(name: str) -> Kind:
    words = [word.lower() for word in _WORDS.findall(name)]
    whole = "_".join(words)
    while words and words[-1] in _PARTS_OF_A_SECRET:
        words.pop()
    stem = "_".join(words)
    if _SECRET.search(stem):
        return Kind.SECRET
    if stem.endswith("token") and not _TOKEN_OF_ANOTHER_SORT.search(stem):
        is_bare = name.replace(" ", ".").rpartition(".")[2].lower() == "token"
        return Kind.SECRET_IF_LONG if is_bare else Kind.SECRET
    if stem.endswith(("credential", "credentials")):
        return Kind.SECRET_IF_LONG
    if _MODEL_OR_VERSION.search(whole):
        return Kind.MODEL_OR_VERSION
    return Kind.FIGURE if _FIGURE.search(whole) else Kind.ORDINARY


class Mention(NamedTuple):
    """A secret's name, in a place where a value follows it."""

    start: int
    end: int
    kind: Kind
    in_url: bool


_QUOTE = rb"""(?:\\*+["']|\\++u002[27])"""
_ENDING = rb"s?\]?(?:[._\[-]?(?:\d{1,9}+|%b)\]?){0,3}+" % "|".join(_PARTS_OF_A_SECRET).encode()
# Source code is full of these names, so only what gives one a literal value is a mention.
_BEFORE_A_VALUE = (
    rb"(?=\x12"  # the value's tag in an OTLP attribute
    rb"|%b(?:\s|\\++[nrt]){0,20}+:"
    rb"| ?[:=] ?b?%b"
    rb"|(?P<unquoted>=)[^\s=])"
) % (_QUOTE, _QUOTE)
# Each search is a pass over all that is ingested, so names share one where they share letters.
_SEARCHES = [
    re.compile(pattern + _ENDING + _BEFORE_A_VALUE)
    for pattern in (
        rb"k(?:ey|en(?<=token)(?!s)|ie(?<=cookie))",  # "tokens" are a count
        rb"pass[ ._-]?(?:word|wd|phrase)",
        rb"zation",
        rb"cre(?:t|dential)",
    )
]
_NAME_CHARACTERS = f"{ascii_letters}{digits}_.-[]".encode()


def mentions(data: bytes) -> Iterator[Mention]:
    """In text at any depth of escaping, or in protobuf. They come in no order."""
    lowered = data.lower()
    for search in _SEARCHES:
        for found in search.finditer(lowered):
            end = found.end()
            lead = data[max(end - _LONGEST_NAME, 0) : end]
            rest = lead.rstrip(_NAME_CHARACTERS)
            name, in_url = lead[len(rest) :], rest.endswith((b"?", b"&"))
            in_url = in_url or name.startswith(b"u0026")  # how Go writes `&` in JSON
            if not found["unquoted"] and rest.endswith(b" "):  # as in "API Key"
                name = lead[len(rest[:-1].rstrip(_NAME_CHARACTERS)) :]
            # `password=password` is code, but `?password=x` and `PASSWORD=x` hold values.
            if found["unquoted"] and not (in_url or name[-3:].isupper()):
                continue
            kind = _kind_of(name.decode())
            if kind in (Kind.SECRET, Kind.SECRET_IF_LONG):
                yield Mention(end - len(name), end, kind, in_url)
