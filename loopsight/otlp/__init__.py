"""OTLP in and out: requests and files become redacted chunks, and chunks become spans."""

from loopsight.otlp.chunks import Chunk, Signal, merge_chunks
from loopsight.otlp.decoding import Batch, decode_document, decode_protobuf, decode_request
from loopsight.otlp.json_form import to_json
from loopsight.otlp.redaction import Redactor
from loopsight.otlp.spans import Event, Span, read_spans

__all__ = [
    "Batch",
    "Chunk",
    "Event",
    "Redactor",
    "Signal",
    "Span",
    "decode_document",
    "decode_protobuf",
    "decode_request",
    "merge_chunks",
    "read_spans",
    "to_json",
]
