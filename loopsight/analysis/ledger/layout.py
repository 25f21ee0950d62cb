"""An agent's prompts as pieces, in the order that providers read them: tools, system, messages.

A piece is weighed once, when it first appears. The growth in reported input says what the new
pieces weigh together, and their text says how to share that out. What is left over by a wide
margin is input that the trace does not show, and it becomes a piece of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from loopsight.analysis.ledger.weights import weigh_message, weigh_tool
from loopsight.model import CostSource, Iteration, Message, ToolCall, ToolDefinition
from loopsight.model.history import Prefix

_WIDE_MARGIN = 1.7
_SLACK_TOKENS = 300
"""Providers add instructions of their own, above all about tools."""
_MARGIN_IF_INCOMPLETE = 1.15
_LEAST_SHARE = 0.4
"""New pieces that fit in less than this of their weight have pushed something else out."""
_TOKENS = attrgetter("tokens")
_SOURCES: dict[str, CostSource] = {
    "system": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool_results",
}


@dataclass(slots=True, eq=False)
class Piece:
    index: int
    source: CostSource
    tokens: float
    name: str | None = None
    message: Message | None = None
    call: ToolCall | None = None
    """For a result, its call, if that is one of this agent's own."""
    reply_of: Iteration | None = None


@dataclass(slots=True, eq=False)
class Stretch:
    """The pieces of prompts that only extend one another. Each prompt is a prefix of them."""

    pieces: list[Piece] = field(default_factory=list)
    ends: list[float] = field(default_factory=list)
    by_source: dict[CostSource, float] = field(default_factory=dict)

    def extend(self, pieces: list[Piece]) -> None:
        self.pieces += pieces
        end = self.ends[-1] if self.ends else 0.0
        for piece in pieces:
            self.ends.append(end := end + piece.tokens)
            self.by_source[piece.source] = self.by_source.get(piece.source, 0.0) + piece.tokens


@dataclass(slots=True, eq=False)
class Prompt:
    iteration: Iteration
    messages: Sequence[Message]
    stretch: Stretch
    length: int
    scale: float
    """Makes the pieces add up to the reported input exactly."""
    repeated_tokens: float
    """How much of it the prompt before held too."""

    def tokens_before(self, message: Message | None) -> float:
        """With no message, the tokens before the first one."""
        for piece, end in zip(self.stretch.pieces[: self.length], self.stretch.ends, strict=False):
            if piece.message and (message is None or piece.message == message):
                return (end - piece.tokens) * self.scale
        return float(self.iteration.input_tokens)


class Layout:
    def __init__(self, *, hides_tools: bool) -> None:
        """`hides_tools`: the agent calls tools whose definitions the trace lacks."""
        self.pieces: list[Piece] = []
        self.prompts: list[Prompt] = []
        self._hides_tools = hides_tools
        self._hidden_start = self._piece("unseen", 0.0)
        self._tools: dict[str, tuple[ToolDefinition, Piece]] = {}
        self._messages: list[Piece] = []
        self._tool_names: dict[str | None, str] = {}
        self._unanswered: list[ToolCall] = []

    def add(self, iteration: Iteration, messages: Sequence[Message]) -> Prompt:
        last = self.prompts[-1] if self.prompts else None
        first_new = len(self.pieces)
        same_tools = last is not None and _same_tools(last.iteration, iteration)
        if last and same_tools and _extends(messages, last.messages):
            stretch = last.stretch
            added = [self._message_piece(m) for m in messages[len(last.messages) :]]
            self._messages += added
            repeated = stretch.ends[-1]
        else:
            stretch = Stretch()
            added = [self._hidden_start, *self._tool_pieces(iteration)]
            added += self._message_pieces(messages)
            repeated = sum(piece.tokens for piece in added if piece.index < first_new)
        new = self.pieces[first_new:]
        if last and stretch is not last.stretch:
            repeated += _follow_system_prompt(new, last)
        room = iteration.input_tokens / (last.scale if last else 1.0) - repeated
        if unseen := 0.0 if iteration.tokens_estimated else self._fit(new, room):
            if last:
                added.append(self._piece("unseen", unseen))
            else:
                self._hidden_start.tokens = unseen
        elif not last and not new:
            self._hidden_start.tokens = room
        stretch.extend(added)
        if not stretch.ends[-1]:  # nothing of it is visible
            stretch.extend([self._piece("unseen", float(iteration.input_tokens))])
        scale = iteration.input_tokens / stretch.ends[-1]
        prompt = Prompt(iteration, messages, stretch, len(stretch.pieces), scale, repeated * scale)
        self.prompts.append(prompt)
        self._unanswered = iteration.tool_calls + [c for c in self._unanswered[:50] if c.id]
        return prompt

    def _fit(self, new: list[Piece], room: float) -> float:
        """Size the new pieces to the room that they take. Returns the tokens that are unseen."""
        weight = visible = sum(map(_TOKENS, new))
        for piece in new:
            if piece.reply_of and not piece.reply_of.tokens_estimated:
                # A reply comes back as at most what was written, its thoughts included.
                thoughts = min(piece.reply_of.output_tokens - piece.tokens, room - visible)
                if thoughts > 0 and _has_thoughts(piece, piece.reply_of):
                    piece.tokens += thoughts
                    weight = sum(map(_TOKENS, new))
        if not self.prompts and self._hides_tools:
            most = _MARGIN_IF_INCOMPLETE * weight
        else:
            most = _WIDE_MARGIN * weight + _SLACK_TOKENS * bool(new)
        if room > most:
            return room - weight
        if new and room >= _LEAST_SHARE * weight:
            for piece in new:
                piece.tokens *= room / weight
        return 0.0

    def _piece(self, source: CostSource, tokens: float, name: str | None = None) -> Piece:
        self.pieces.append(piece := Piece(len(self.pieces), source, tokens, name))
        return piece

    def _tool_pieces(self, iteration: Iteration) -> list[Piece]:
        known, self._tools = self._tools, {}
        for name, tool in iteration.tools.items():
            if name in known and known[name][0] == tool:
                self._tools[name] = known[name]
            else:
                self._tools[name] = tool, self._piece("tool_definitions", weigh_tool(tool), name)
        return [piece for _, piece in self._tools.values()]

    def _message_pieces(self, messages: Sequence[Message]) -> list[Piece]:
        known = {_identity(piece.message): piece for piece in self._messages if piece.message}
        self._messages = [known.get(_identity(m)) or self._message_piece(m) for m in messages]
        return list(self._messages)

    def _message_piece(self, message: Message) -> Piece:
        piece = self._piece(_SOURCES[message.role], weigh_message(message))
        piece.message = message
        if message.role == "assistant":
            for asked in message.calls:
                self._tool_names[asked.id] = asked.tool
            if message.calls:
                self._tool_names[None] = message.calls[0].tool
            if self.prompts and _is_reply(message, before := self.prompts[-1].iteration):
                piece.reply_of = before
        elif message.role != "system" and (call := self._answered_by(message)):
            piece.source, piece.name, piece.call = "tool_results", call.tool, call
        elif message.role == "tool":
            piece.name = message.tool or self._tool_names.get(message.call_id)
        return piece

    def _answered_by(self, message: Message) -> ToolCall | None:
        for position, call in enumerate(self._unanswered):
            if call.id and message.call_id:
                fits = call.id == message.call_id
            else:  # in ReAct text, a result may even come as the user's words
                fits = call.result == message.text or (message.role == "tool" and not call.id)
            if fits:
                return self._unanswered.pop(position)
        return None


def _follow_system_prompt(new: list[Piece], last: Prompt) -> float:
    """An edited system prompt is as dense as before. Gives its size, and it is new no more."""
    edited = next((piece for piece in new if piece.source == "system"), None)
    old = next((p for p in last.stretch.pieces[: last.length] if p.source == "system"), None)
    if not (edited and old and old.message):
        return 0.0
    new.remove(edited)
    edited.tokens *= old.tokens / weigh_message(old.message)
    return edited.tokens


def _extends(messages: Sequence[Message], earlier: Sequence[Message]) -> bool:
    if isinstance(messages, Prefix) and messages.extends(earlier):
        return True
    return messages[: len(earlier)] == list(earlier)


def _same_tools(one: Iteration, other: Iteration) -> bool:
    return one.tools is other.tools or list(one.tools.items()) == list(other.tools.items())


def _identity(message: Message) -> tuple[object, ...]:
    first = message.calls[0] if message.calls else None
    return message.role, message.text, message.call_id, first and (first.id, first.arguments)


def _is_reply(message: Message, iteration: Iteration) -> bool:
    if message.calls and iteration.tool_calls:
        asked, first = message.calls[0], iteration.tool_calls[0]
        return (asked.id, asked.tool) == (first.id, first.tool)
    return message.text == iteration.reply


def _has_thoughts(piece: Piece, iteration: Iteration) -> bool:
    """Some providers count thoughts as plain output, and then only the size tells."""
    return bool(iteration.reasoning_tokens) or iteration.output_tokens > _WIDE_MARGIN * piece.tokens
