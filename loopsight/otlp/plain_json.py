"""A quick way from OTLP JSON to protobuf, for records written as the SDKs write them.

Protobuf's own reader is pure Python and takes most of the time of reading a file. A message's
constructor is native, so a record is turned into its arguments. Whatever is unusual is left to
protobuf's reader, which also words the errors.
"""

import math
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message
from opentelemetry.proto.common.v1.common_pb2 import KeyValue

HEX_ID = re.compile(r"(?:[0-9a-fA-F]{16}){1,2}")

_Reader = Callable[[Any], Any]
_DEEPEST = 12
_DIGITS = re.compile("-?[0-9]{1,20}")


def add_plain(target: Any, kind: type[Message], record: object) -> bool:
    """Add a record to a repeated field, unless it is unusual."""
    try:
        target.append(kind(**_message(kind.DESCRIPTOR, _DEEPEST)(record)))
    except (ValueError, TypeError, KeyError):
        return False
    return True


@cache
def _message(kind: Descriptor, depth: int) -> _Reader:
    if not depth:
        return _unusual
    readers: dict[str, tuple[str, _Reader]] = {
        field.name: (field.name, _unusual) for field in kind.fields
    }
    readers |= {field.json_name: (field.name, _field(field, depth)) for field in kind.fields}
    most_fields = 1 if kind.oneofs else math.inf

    def read(value: Any) -> dict[str, Any]:
        if type(value) is not dict or len(value) > most_fields:
            _unusual(value)
        arguments = {}
        for key, item in value.items():
            if known := readers.get(key):
                arguments[known[0]] = known[1](item)
        return arguments

    def read_attribute(pair: Any) -> dict[str, Any]:
        """A short way for a text under a name, which is most of any record."""
        if type(pair) is dict and type(value := pair.get("value")) is dict and len(value) == 1:
            key, text = pair.get("key"), value.get("stringValue")
            if type(key) is str and type(text) is str and len(pair) == 2:
                return {"key": key, "value": {"string_value": text}}
        return read(pair)

    return read_attribute if kind is KeyValue.DESCRIPTOR else read


def _field(field: FieldDescriptor, depth: int) -> _Reader:
    read = _value(field, depth)
    is_list = isinstance(field.default_value, list)
    return (lambda items: [*map(read, _of_type(list)(items))]) if is_list else read


def _value(field: FieldDescriptor, depth: int) -> _Reader:
    if field.message_type:
        return _message(field.message_type, depth - 1)
    if field.enum_type:
        numbers = {value.name: value.number for value in field.enum_type.values}
        return lambda value: value if type(value) is int else numbers[value]
    if field.type == field.TYPE_BYTES:
        return _hex_id if field.name.endswith("_id") else _unusual
    simple = {field.TYPE_STRING: str, field.TYPE_BOOL: bool}
    if field.type in simple:
        return _of_type(simple[field.type])
    return _finite if field.type == field.TYPE_DOUBLE else _whole


@cache
def _of_type(expected: type) -> _Reader:
    return lambda value: value if type(value) is expected else _unusual(value)


def _hex_id(value: Any) -> bytes:
    return bytes.fromhex(value) if value == "" or HEX_ID.fullmatch(value) else _unusual(value)


def _finite(value: Any) -> Any:
    return value if type(value) in (float, int) and abs(value) < 1e308 else _unusual(value)


def _whole(value: Any) -> Any:
    if type(value) is int:
        return value
    return int(value) if _DIGITS.fullmatch(value) else _unusual(value)


def _unusual(_value: Any) -> Any:
    raise ValueError
