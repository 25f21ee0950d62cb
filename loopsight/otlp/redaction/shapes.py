"""Secrets that are known by how they look."""

import re

# In escaped text, a word can follow an escape such as \n with nothing between.
_WORD_START = rb"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"

# Each pattern is tried only on text that holds its marker: a substring test is far cheaper.
# None matches a quote or half an escape, so the text around a secret keeps its syntax.
_SHAPES = [
    (marker, re.compile(pattern))
    for marker, pattern in [
        (b"PRIVATE KEY-", rb"(?<=PRIVATE KEY-----)(?:[A-Za-z0-9+/=\s]|\\++[nr/]){40,}+"),
        (b"sk-", _WORD_START + rb"sk-(?=[\w-]{0,80}[A-Z0-9])[\w-]{20,}"),
        (b"k_live_", _WORD_START + rb"[sr]k_live_[A-Za-z0-9]{16,}"),
        (b"AKIA", _WORD_START + rb"AKIA[A-Z0-9]{16}\b"),
        (b"AIza", _WORD_START + rb"AIza[\w-]{35}"),
        (b"ghp_", _WORD_START + rb"ghp_[A-Za-z0-9]{30,}"),
        (b"gho_", _WORD_START + rb"gho_[A-Za-z0-9]{30,}"),
        (b"ghs_", _WORD_START + rb"ghs_[A-Za-z0-9]{30,}"),
        (b"github_pat_", rb"github_pat_\w{30,}"),
        (b"hf_", _WORD_START + rb"hf_[A-Za-z0-9]{30,}"),
        (b"xox", _WORD_START + rb"xox[abprs]-[A-Za-z0-9-]{10,}"),
        (b".eyJ", _WORD_START + rb"eyJ[\w-]{8,2000}+\.eyJ[\w-]{8,}+(?:\.[\w-]{8,})?"),
        (b"Bearer ", rb"Bearer (?P<secret>[\w.~+/=-]{16,})"),
        (b"@", rb"""://[^\s:/@"'\\]{0,100}+:(?P<secret>(?!\[redacted:)[^\s/@"'\\]{1,200}+)@"""),
    ]
]
# One pass for each rare letter is a third of the cost of one for each marker. Every shape above
# must trip one of these, at any depth of escaping.
_SCREENS = [
    re.compile(pattern)
    for pattern in (
        rb"_(?:(?<=gh[pos]_)|(?<=hf_)|(?<=k_live_)|(?<=b_pat_))",
        rb"-(?:(?<=sk-)(?=[\w-]{0,80}[A-Z0-9])[\w-]{20}|(?<=xox.-)|(?<=KEY-))",
        rb"I(?:A(?<=AKIA)[A-Z0-9]{16}|za(?<=AIza)[\w-]{35})",
        rb"J(?<=\.eyJ)",
        rb"Bearer [\w\\.~+/=-]{16}",
        rb":\\*+/\\*+/[^\s:/@]{0,400}+:[^\s/@]{1,800}+@",
    )
]


def may_hold_a_shape(data: bytes) -> bool:
    return any(screen.search(data) for screen in _SCREENS)


def shapes_to_try(text: bytes) -> list[re.Pattern[bytes]]:
    """A shape's group `secret` is what to replace, or else its whole match."""
    if not may_hold_a_shape(text):
        return []
    return [shape for marker, shape in _SHAPES if marker in text]
