"""About how many tokens a text is, with no tokenizer. Reported usage then corrects the scale.

The weights were fitted to three real tokenizers on agents' prompts and results. Nine texts in ten
come within 15%, where four characters a token is off by up to a third.
"""

from string import ascii_letters, digits, punctuation
from zlib import adler32

from loopsight.model import Message, ToolDefinition
from loopsight.text import canonical_json

_FRAME = 4
"""Tokens that mark a message's role and its end."""
_ATTACHMENT = 1000
_SAMPLE = 1000
_SAMPLES = 4


def _table(values: dict[str, int], *, not_ascii: int) -> bytes:
    table = bytearray(128) + bytes([not_ascii] * 128)
    for characters, value in values.items():
        for character in characters:
            table[ord(character)] = value
    return bytes(table)


_LETTERS = _table({ascii_letters: ord("a")}, not_ascii=ord("u"))
_TWELFTHS = _table({digits: 9, punctuation: 6, "\n": 12}, not_ascii=4)
"""Of a token, for each byte that is no part of a word."""


def weigh(text: str) -> float:
    if not text:
        return 0.0
    if len(text) > _SAMPLE * _SAMPLES:
        starts = range(0, len(text) - _SAMPLE + 1, (len(text) - _SAMPLE) // (_SAMPLES - 1))
        sample = "".join(text[start : start + _SAMPLE] for start in starts[:_SAMPLES])
        return weigh(sample) * len(text) / len(sample)
    data = text.encode(errors="replace")
    count = (b" " + data).translate(_LETTERS).count
    words, letters = count(b"\0a"), count(b"a")
    # The low half of this checksum is the sum of the bytes, which for a sample always fits.
    twelfths = adler32(data.translate(_TWELFTHS), 0) & 0xFFFF
    return max(words + 0.03 * letters, letters / 7) + twelfths / 12


def weigh_message(message: Message) -> float:
    weight = _FRAME + weigh(message.text) + _ATTACHMENT * message.attachments
    for call in message.calls:
        weight += _FRAME + weigh(f"{call.tool} {call.arguments or ''}")
    return weight


def weigh_tool(tool: ToolDefinition) -> float:
    schema = canonical_json(tool.parameters) if tool.parameters else ""
    return 3 * _FRAME + weigh(f"{tool.name} {tool.description or ''} {schema}")
