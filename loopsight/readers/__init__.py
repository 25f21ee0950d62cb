"""From spans to `Facts`: the only place that knows an attribute's name."""

from collections.abc import Callable

from loopsight.otlp import Span
from loopsight.readers.content import ContentReader
from loopsight.readers.dialects import (
    agent_runtime,
    genai,
    genai_events,
    langchain_metadata,
    mlflow,
    openinference,
    openllmetry,
    vercel,
)
from loopsight.readers.facts import Facts

Dialect = Callable[[Facts, ContentReader], None]

DIALECTS: list[Dialect] = [
    agent_runtime.read,
    vercel.read,
    genai.read,
    genai_events.read,
    openinference.read,
    openllmetry.read,
    mlflow.read,
    langchain_metadata.read,
]
"""Where a span speaks several, the first to state a fact wins."""


def read_facts(span: Span, content: ContentReader) -> Facts:
    facts = Facts(span)
    # Logfire announces each span with a copy when it starts.
    if span.attributes.get("logfire.span_type") != "pending_span":
        for read in DIALECTS:
            read(facts, content)
    return facts
