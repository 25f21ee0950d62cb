"""One agent's context: its model calls in order, each with the tool calls that it asked for."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import dropwhile, pairwise

from loopsight.analysis.assembly.outcome import span_error
from loopsight.analysis.failures.harness import rejection_in
from loopsight.analysis.readers.facts import Facts
from loopsight.analysis.readers.messages import read_messages
from loopsight.analysis.readers.usage import Usage
from loopsight.model import Iteration, Message, ToolCall, ToolDefinition
from loopsight.model.history import Prefix
from loopsight.text import canonical_json, estimate_tokens

_FENCED_COMMAND = re.compile(r"```(?:bash|sh|shell|mswea_bash_command)[^\S\n]*\n(.*?)\n```", re.S)
_COMMAND_RESULT = re.compile(r"\s*(?:<returncode>|Observation:|OBSERVATION:|[Ee]xit.?code\b)")


@dataclass(slots=True, eq=False)
class Slot:
    """A tool call while its evidence is gathered."""

    call: ToolCall
    scope: Facts | None
    asked_by: Facts | None
    span: Facts | None = None
    result_in_prompt: Message | None = None
    """Its result, as a later prompt shows it."""


class Conversation:
    def __init__(self, scope: Facts | None) -> None:
        self.scope = scope
        self.steps: list[tuple[Facts, Iteration]] = []
        self.slots: list[Slot] = []
        self.tools: dict[str, ToolDefinition] = dict(scope.tools or {}) if scope else {}
        self.has_history = False
        """Whether prompts repeat what came before, rather than leave that to the provider."""
        self._prompt: list[Message] = []
        self._prompt_characters = 0
        self._provider_keeps_history = False
        self._offered = (scope and scope.tools) or {}
        self._awaited: dict[str, list[Slot]] = {}
        self._latest: list[Slot] = []
        self._corrections: list[Message] = []
        """What answered rejected replies. An agent may take these back, and has lost nothing."""

    def add(self, call: Facts) -> None:
        span = call.span
        iteration = Iteration(
            span_id=span.span_id,
            model=call.model,
            provider=call.provider,
            started_at=span.started_at,
            duration_ms=span.duration_ms if span.start_ns else None,
            prompt=call.prompt or [],
            decisions=call.decisions or [],
            retries=call.retries or [],
            rejection=call.rejection,
            error=span_error(call),
            compacted=call.compacted,
            settings=call.settings or {},
        )
        if call.continues and self.steps:
            self._continue_prompt(call.prompt or [], iteration)
        elif (new := self._only_new_messages(call)) is not None:
            self._continue_prompt(new, iteration)
        elif call.prompt:
            self._read_prompt(call, call.prompt, iteration)
        if call.tools and call.tools is not self._offered:
            self.tools |= call.tools
        iteration.tools = self._offered = call.tools or self._offered
        self.steps.append((call, iteration))
        self._latest = []
        if call.reply:
            self._read_reply(call.reply)
        self._count_tokens(call, iteration)
        if call.trailing_messages:
            self._take_results(call.trailing_messages)

    def open_slot(self, call: ToolCall, step: tuple[Facts, Iteration] | None) -> Slot:
        slot = Slot(call, self.scope, step[0] if step else None)
        self.slots.append(slot)
        if step:
            step[1].tool_calls.append(call)
        return slot

    def _read_reply(self, reply: Message) -> None:
        step = self.steps[-1]
        step[1].reply = reply.text
        awaited: dict[str, list[Slot]] = {}
        for asked in reply.calls:
            call = ToolCall(id=asked.id, tool=asked.tool, arguments=asked.arguments)
            self._latest.append(slot := self.open_slot(call, step))
            if asked.id:
                awaited.setdefault(asked.id, []).append(slot)
        self._awaited |= awaited  # an id may be used again by a later reply, and even within one

    def _only_new_messages(self, call: Facts) -> list[Message] | None:
        """What a prompt adds to the last reply, if the provider keeps the history before that."""
        if not (self.steps and call.prompt) or call.compacted or call.position:
            return None
        previous, before = self.steps[-1]
        if [message.role for message in call.prompt[-3:-1]] == ["tool", "assistant"]:
            return None  # as nearly always, it holds a reply and what came before that
        said = list(dropwhile(lambda message: message.role == "system", call.prompt))
        restates_reply = bool(said and said[0].calls and previous.reply) and (
            said[0].calls == (previous.reply and previous.reply.calls)
        )
        new = said[restates_reply:]
        if not new or any(message.role == "assistant" for message in new):
            return None
        has_grown = bool(call.usage and call.usage.input > before.input_tokens)
        if new[0].role != "tool":
            return new if self._provider_keeps_history and has_grown else None
        # A window of one exchange looks the same, but its tokens show that it dropped the rest.
        is_window = restates_reply and call.usage and call.usage.input < before.input_tokens
        self._provider_keeps_history = bool(self._latest) and not is_window
        return new if self._provider_keeps_history else None

    def _continue_prompt(self, new: list[Message], iteration: Iteration) -> None:
        previous, before = self.steps[-1]
        if not isinstance(before.prompt, Prefix):
            self._prompt = list(self._prompt)
        added = [previous.reply, *new] if previous.reply else new
        self._prompt += added
        self._prompt_characters += _characters(added)
        iteration.prompt, self.has_history = Prefix(self._prompt), True
        added = self._with_labelled_observation(added)
        iteration.new_messages = [m for m in added if m.role in ("system", "user")]
        self._take_results(added)
        self._notice_correction(added)

    def _read_prompt(self, call: Facts, prompt: list[Message], iteration: Iteration) -> None:
        known = len(self._prompt)
        if prompt[:known] == self._prompt:
            added = prompt[known:]
            self._prompt_characters += _characters(added)
            if call.position and known and not self._latest:
                iteration.compacted = False  # a log starts over to ask for a reply again
        else:
            added, gone = _difference(self._prompt, prompt)
            iteration.compacted |= self.has_history and self._lost_a_result(call, gone, added)
            self._prompt_characters = _characters(prompt)
            added = _without_old_scratchpad(added, self._prompt)
        self._prompt = prompt
        if not self.steps:
            iteration.new_messages = added
            return
        added = self._with_labelled_observation(added)
        iteration.new_messages = [m for m in added if m.role in ("system", "user")]
        if not self.has_history:
            self.has_history = {"user", "tool"} <= {message.role for message in prompt}
        previous, before = self.steps[-1]
        replies = [message for message in added if message.role == "assistant"]
        if replies and not before.error and _says_more(replies[-1], previous.reply):
            del self.slots[len(self.slots) - len(self._latest) :]
            previous.reply, before.tool_calls, self._latest = replies[-1], [], []
            self._read_reply(previous.reply)
        self._take_results(added)
        self._notice_correction(added)
        if before.rejection:
            self._corrections += added

    def _lost_a_result(self, call: Facts, gone: list[Message], added: list[Message]) -> bool:
        before = self.steps[-1][1]
        has_grown = call.usage and call.usage.input >= before.input_tokens + before.output_tokens
        if call.span.dropped_attributes and has_grown:
            return False  # the span had no room for these messages, but the model was sent them
        rewritten = {message.call_id: message.text for message in added if message.role == "tool"}
        return any(
            not (result.call_id in rewritten and result.text in rewritten[result.call_id])
            for result in gone
            if result.role == "tool" and result not in self._corrections
        )

    def _notice_correction(self, added: list[Message]) -> None:
        previous, before = self.steps[-1]
        is_text_only = previous.reply and not previous.reply.calls and not before.rejection
        if is_text_only and added and added[-1].role != "assistant":
            before.rejection = rejection_in(added[-1].text)

    def _notice_fenced_command(self, answer: str) -> None:
        """Some agents write a command in their text, and get its result in the user's role."""
        before = self.steps[-1][1]
        if not self._latest and not before.rejection and _COMMAND_RESULT.match(answer):
            commands = _FENCED_COMMAND.findall(before.reply or "")
            if len(commands) == 1:
                arguments = canonical_json({"command": commands[0].strip()})
                call = ToolCall(tool="bash", arguments=arguments)
                self._latest = [self.open_slot(call, self.steps[-1])]

    def _with_labelled_observation(self, added: list[Message]) -> list[Message]:
        """Whatever follows an action in text is its result."""
        if len(added) != 2 or (added[0].role, added[1].role) != ("assistant", "user"):
            return added
        self._notice_fenced_command(added[-1].text)
        awaits_text = len(self._latest) == 1 and not self._latest[0].call.id
        return [added[0], Message(role="tool", text=added[-1].text)] if awaits_text else added

    def _take_results(self, messages: list[Message]) -> None:
        unaddressed: list[Message] = []
        for message in messages:
            if message.role == "assistant":
                unaddressed = []
            elif message.role == "tool":
                if slots := self._awaited.get(message.call_id or ""):
                    open_slots = [slot for slot in slots if not slot.result_in_prompt]
                    (open_slots[0] if open_slots else slots[-1]).result_in_prompt = message
                else:
                    unaddressed.append(message)
        self._awaited = {
            key: slots for key, slots in self._awaited.items() if not slots[-1].result_in_prompt
        }
        if not unaddressed:
            return
        waiting = [slot for slot in self._latest if not slot.result_in_prompt]
        if len(waiting) == len(unaddressed):
            for slot, message in zip(waiting, unaddressed, strict=True):
                is_for_another = slot.call.id and message.call_id
                if not is_for_another and message.tool in (None, slot.call.tool):
                    slot.result_in_prompt = message

    def number_turns(self) -> None:
        """Call this once tool spans are merged: without prompts, they are all there is to go by."""
        for (_, before), (_, iteration) in pairwise(self.steps):
            iteration.turn = before.turn + self._user_spoke(before, iteration)

    def _user_spoke(self, before: Iteration, iteration: Iteration) -> bool:
        if before.rejection or before.error or iteration.retries:
            return False
        if not before.tool_calls and not (self.has_history and iteration.prompt):
            return True
        return "user" in [message.role for message in iteration.new_messages]

    def _count_tokens(self, call: Facts, iteration: Iteration) -> None:
        usage = call.usage
        if not usage and not iteration.error and (call.prompt or call.reply):
            usage = Usage(
                estimate_tokens(self._prompt_characters if iteration.prompt else 0),
                estimate_tokens(_characters([call.reply] if call.reply else [])),
                estimated=True,
            )
        if usage:
            usage.copy_to(iteration)


def _says_more(in_history: Message, recorded: Message | None) -> bool:
    """A reply or its calls may not have been recorded, or streamed calls run together."""
    if recorded is None:
        return True
    if len(recorded.calls) >= len(in_history.calls):
        return False
    if not recorded.calls:
        return recorded.text == in_history.text
    return recorded.calls[0].id == in_history.calls[0].id is not None


def _difference(old: list[Message], new: list[Message]) -> tuple[list[Message], list[Message]]:
    """The messages that are new, and those that are gone."""
    unmatched = Counter(map(_identity, old))
    added = []
    for message in new:
        if unmatched[identity := _identity(message)] > 0:
            unmatched[identity] -= 1
        else:
            added.append(message)
    return added, [message for message in old if unmatched[_identity(message)]]


def _without_old_scratchpad(added: list[Message], old: list[Message]) -> list[Message]:
    """Some agents grow one message in place of a list. What it gains is not the user's words."""
    if added and old and added[-1].role == old[-1].role == "user":
        gained = added[-1].text.removeprefix(old[-1].text)
        if len(gained) < len(added[-1].text) and "Observation" in gained:
            return added[:-1] + read_messages(gained.lstrip(), "assistant")
    return added


def _identity(message: Message) -> tuple[object, ...]:
    calls = [(call.id, call.tool, call.arguments) for call in message.calls]
    return message.role, message.text, message.call_id, *calls


def _characters(messages: list[Message]) -> int:
    total = 0
    for message in messages:
        total += len(message.text)
        for call in message.calls:
            total += len(call.tool) + len(call.arguments or "")
    return total
