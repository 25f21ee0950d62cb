"""What analysis makes of a trace, whatever its dialect."""

from loopsight.model.abridging import abridge
from loopsight.model.findings import Cause, CauseTotals, Evidence, Finding
from loopsight.model.runs import Invocation, Run, RunStatus, RunSummary
from loopsight.model.steps import (
    Decision,
    Iteration,
    Message,
    Rejection,
    RequestedCall,
    Retry,
    ToolCall,
    ToolDefinition,
    ToolRole,
)

__all__ = [
    "Cause",
    "CauseTotals",
    "Decision",
    "Evidence",
    "Finding",
    "Invocation",
    "Iteration",
    "Message",
    "Rejection",
    "RequestedCall",
    "Retry",
    "Run",
    "RunStatus",
    "RunSummary",
    "ToolCall",
    "ToolDefinition",
    "ToolRole",
    "abridge",
]
