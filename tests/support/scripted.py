"""Models that reply from a script, and a few tools, for tests of the runtime."""

import itertools
import json
from contextlib import contextmanager

from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from agent_runtime import (
    AssistantMessage,
    ChatModel,
    ChatModelOutput,
    ToolCall,
    ToolMessage,
    Usage,
    instrument,
    tool,
)


def call(name, /, **arguments):
    return ToolCall(name, json.dumps(arguments))


def answer(text="Done."):
    return call("final_answer", response=text)


class Scripted(ChatModel):
    """A reply is text, a call, a list of calls, an error to raise, or a function of the request.

    The last reply is repeated for as long as the model is asked.
    """

    def __init__(self, *replies, model="scripted", cost=0.01, **options):
        super().__init__("openai", model, **options)
        self.requests = []
        self._replies = replies
        self._cost = cost
        self._ids = itertools.count(1)

    async def _create(self, request, context):
        reply = self._replies[min(len(self.requests), len(self._replies) - 1)]
        self.requests.append(request)
        if callable(reply):
            reply = reply(request)
        if isinstance(reply, Exception):
            raise reply
        if isinstance(reply, str):
            message = AssistantMessage(reply)
        else:
            calls = reply if isinstance(reply, list) else [reply]
            fresh = (ToolCall(c.name, c.arguments, f"call_{next(self._ids)}") for c in calls)
            message = AssistantMessage(tool_calls=tuple(fresh))
        finish_reason = "tool_calls" if message.tool_calls else "stop"
        response_id = f"response_{len(self.requests)}"
        usage = Usage(90, 10, 20)
        return ChatModelOutput(message, usage, self._cost, finish_reason, response_id, self.model)

    def offered(self, request=-1):
        return [each.name for each in self.requests[request].tools]

    def prompt(self, request=-1):
        return "\n".join(message.text for message in self.requests[request].messages)

    def results(self, request=-1):
        return [m.text for m in self.requests[request].messages if isinstance(m, ToolMessage)]


@tool(annotations={"readOnlyHint": True})
async def weather(city: str, start_date: str) -> str:
    """Forecast for a city."""
    return f"Sunny in {city}."


def rome():
    return call("weather", city="Rome", start_date="2026-05-01")


def plain_tools(*names, log=None):
    """Tools that take any `n`, fail when told to, and note in `log` that they ran."""

    def make(name):
        @tool(name=name, description=f"The {name} tool.")
        async def run(n: int = 0, fail: bool = False) -> str:
            if log is not None:
                log.append(name)
            if fail:
                raise ValueError("It broke.")
            return f"{name} {n} ran."

        return run

    return [make(name) for name in names]


def steps(result):
    return [step.tool.name for step in result.state.steps]


@contextmanager
def traced(service="travel", **options):
    """Yields a function that gives the spans so far whose name starts with some text."""
    exporter = InMemorySpanExporter()

    def spans(prefix=""):
        found = [span for span in exporter.get_finished_spans() if span.name.startswith(prefix)]
        return sorted(found, key=lambda span: span.start_time)

    with instrument(service, span_processor=SimpleSpanProcessor(exporter), **options):
        yield spans
