"""The spans that Loopsight makes of an agent's log. `files/log_spans.py` writes them.

They follow the GenAI conventions, but a prompt holds only what is new since the call before it.
These attributes are stored, so none may change its meaning without a new `FORMAT`.
"""

from pydantic import TypeAdapter, ValidationError

from loopsight.analysis.readers.content import ContentReader
from loopsight.analysis.readers.facts import Facts, read_name
from loopsight.analysis.readers.usage import Usage, whole_number
from loopsight.model import Message, Rejection
from loopsight.otlp.spans import Attributes

SCOPE, FORMAT = "loopsight.log", "1"
"""The name and the version of the spans' instrumentation scope."""

POSITION = "loopsight.log.position"
PROMPT = "loopsight.log.prompt"
CONTINUES = "loopsight.log.continues"
REPLY = "loopsight.log.reply"
RESULT = "loopsight.log.result"
REJECTED = "loopsight.log.rejected"
REJECTION_DETAIL = "loopsight.log.rejected.detail"
SKIPPED = "loopsight.log.skipped"
BLIND_SPOTS = "loopsight.log.blind_spots"
EXIT_CODE = "process.exit.code"
COST = "gen_ai.cost.total_cost"
SERVICE_TIER = "loopsight.log.service_tier"
COUNTS = {
    "input": "gen_ai.usage.input_tokens",
    "output": "gen_ai.usage.output_tokens",
    "cache_read": "gen_ai.usage.cache_read.input_tokens",
    "cache_write": "gen_ai.usage.cache_write.input_tokens",
    "cache_write_1h": "gen_ai.usage.details.ephemeral_1h_input_tokens",
    "reasoning": "gen_ai.usage.reasoning.output_tokens",
    "web_searches": "gen_ai.usage.details.web_search_requests",
    "file_searches": "gen_ai.usage.details.file_search_requests",
    "input_audio": "gen_ai.usage.details.input_audio_tokens",
    "cached_audio": "gen_ai.usage.details.cache_audio_read_tokens",
    "output_audio": "gen_ai.usage.details.output_audio_tokens",
}
"""By field of `Usage`."""

MESSAGES = TypeAdapter(list[Message])


def read(facts: Facts, content: ContentReader) -> None:
    if facts.span.scope != SCOPE:
        return
    attributes = facts.span.attributes
    facts.position = whole_number(attributes.get(POSITION)) or 0
    facts.continues = attributes.get(CONTINUES) is True
    if RESULT in attributes:
        facts.result = next(iter(_messages(attributes, RESULT) or ()), None)
    if attributes.get("gen_ai.operation.name") != "execute_tool":
        facts.prompt = _messages(attributes, PROMPT)
        facts.reply = next(iter(_messages(attributes, REPLY) or ()), None)
        facts.usage = _usage(attributes)
    facts.skipped_by = read_name(attributes, SKIPPED)
    facts.blind_spots = tuple(str(attributes.get(BLIND_SPOTS, "")).split())
    if isinstance(exit_code := attributes.get(EXIT_CODE), int):
        facts.exit_code = exit_code
    if reason := read_name(attributes, REJECTED):
        facts.rejection = Rejection(reason=reason, detail=read_name(attributes, REJECTION_DETAIL))


def _messages(attributes: Attributes, key: str) -> list[Message] | None:
    try:
        return MESSAGES.validate_json(attributes[key]) if key in attributes else None
    except ValidationError:
        return None


def _usage(attributes: Attributes) -> Usage | None:
    """The importer has settled the log's conventions, so nothing is guessed here."""
    usage, cost = Usage(0, 0), attributes.get(COST)
    for name, key in COUNTS.items():
        if key in attributes and (count := whole_number(attributes[key])) is not None:
            setattr(usage, name, count)
    usage.cost_usd = cost if isinstance(cost, float) and 0 < cost < 1e6 else None
    usage.service_tier = read_name(attributes, SERVICE_TIER)
    return usage if usage.input or usage.output or usage.cost_usd else None
