"""The `metadata` attribute, in which several instrumentations pass on LangChain's run settings."""

from loopsight.analysis.readers.content import ContentReader
from loopsight.analysis.readers.dialects.langfuse import METADATA
from loopsight.analysis.readers.facts import Facts, first, mapping, read_name
from loopsight.text import structured


def read(facts: Facts, content: ContentReader) -> None:
    given = first(facts.span.attributes, "metadata", METADATA)
    if not given or facts.kind not in ("model", "tool"):
        return
    metadata = mapping(structured(given))
    facts.model = facts.model or read_name(metadata, "ls_model_name")
    facts.provider = facts.provider or read_name(metadata, "ls_provider")
    facts.agent = facts.agent or read_name(metadata, "lc_agent_name")
    facts.session_id = facts.session_id or read_name(metadata, "session_id", "thread_id")
    facts.user = facts.user or read_name(metadata, "user_id")
    facts.call_id = facts.call_id or read_name(metadata, "lc_tool_call_id", "tool_call_id")
