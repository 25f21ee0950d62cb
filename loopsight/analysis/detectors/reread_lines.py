"""Lines of a file are read again, by whatever tool or command."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from loopsight.analysis.detectors.context import AgentContext, Flag
from loopsight.analysis.detectors.disturbance import is_disturbed, may_write
from loopsight.analysis.detectors.repetition import is_poll, still_has
from loopsight.analysis.detectors.rule import Call, Example, Reply, Rule, User
from loopsight.analysis.detectors.wording import advice, step_of
from loopsight.analysis.failures.shell import output_of
from loopsight.analysis.roles.calls import is_shell, path_of
from loopsight.analysis.roles.effect import file_name, is_file, same_file
from loopsight.model import ToolCall
from loopsight.text import is_comparable

_MAY_SHOW_OR_WRITE = re.compile(r"(?:cat|sed|head|tail|nl|awk|tee|view) |grep .{0,200}-[ABC]|rg ")
_NUMBERED = re.compile(r"\n *L?(\d{1,7})(?:\t|→|: ?|-|\| ?|$)(.*)", re.MULTILINE)
_LEAST_LINES = 3
_MOST = 0.8
_VIEWS_KEPT = 16

_Line = tuple[int | None, str]


@dataclass
class _View:
    """Lines of a file that a call showed, or that the agent wrote there."""

    call: ToolCall
    path: str
    text: str
    is_written: bool = False

    @cached_property
    def lines(self) -> list[_Line]:
        """Blank lines aside. If most have a number, the rest are the tool's own remarks."""
        lines = list(filter(None, map(str.rstrip, self.text.splitlines())))
        numbered = [] if self.is_written else _NUMBERED.findall("\n" + "\n".join(lines))
        if len(numbered) * 2 > len(lines):
            return [(int(number), text) for number, text in numbered if text]
        return [(None, line) for line in lines]

    @cached_property
    def texts(self) -> set[str]:
        return {text for _, text in self.lines}

    @cached_property
    def plain(self) -> str:
        return "".join(f"\n{text}" for _, text in self.lines) + "\n"


def detect(context: AgentContext) -> Iterator[Flag]:
    views: dict[str, list[_View]] = defaultdict(list)
    for call in context.calls:
        for view in _views_of(call, context):
            known = views[file_name(view.path)]
            if known and not view.is_written and (flag := _judge(view, known, context)):
                yield flag
            known[:] = [*known[1 - _VIEWS_KEPT :], view]


def _views_of(call: ToolCall, context: AgentContext) -> list[_View]:
    if call.status != "ok" or call.exit_code or call.result is None or not call.arguments:
        return []
    if not (_MAY_SHOW_OR_WRITE.search(call.arguments) if is_shell(call.tool) else path_of(call)):
        return []
    if not (effect := context.effect_of(call)):
        return []
    if effect.shown_file and is_file(effect.shown_file):
        text = output_of(call.result) if is_shell(call.tool) else call.result
        return [_View(call, effect.shown_file, text)]
    written = effect.writes if len(effect.writes) == 1 and not effect.runs else ()
    return [_View(call, each.path, each.text, is_written=True) for each in written if each.text]


def _judge(view: _View, known: list[_View], context: AgentContext) -> Flag | None:
    call = view.call
    if len(view.lines) < _LEAST_LINES:
        return None
    seen: list[_View] = []
    sure: list[_View] = []
    for each in _still_true(view, known, context):
        seen.append(each)
        # The user may have edited the file, and an editor may insist on a read by its own tool.
        may_be_demanded = context.coding_agent and not is_shell(call.tool)
        if context.turn_of(each.call) == context.turn_of(call) and not (
            may_be_demanded and each.call.tool != call.tool
        ):
            sure.append(each)
            if _covers(sure, view) and is_comparable(view.text):
                return _flag(view, sure, context, counted=True)
    shown = view.texts.intersection(text for each in seen for text in each.texts)
    is_mostly_shown = len(shown) >= _MOST * len(view.texts)
    return _flag(view, seen, context, counted=False) if is_mostly_shown else None


def _still_true(view: _View, known: list[_View], context: AgentContext) -> Iterator[_View]:
    """The earlier views that share lines with this one, back to the file's last change."""
    call = checked_from = view.call
    for each in reversed(known):
        is_shown = call.iteration is None or each.call.iteration != call.iteration
        if not is_shown or not same_file(each.path, view.path) or view.texts.isdisjoint(each.texts):
            continue
        writes = [
            other for other in context.calls_between(each.call, checked_from) if may_write(other)
        ]
        if is_disturbed(context, call, writes, by_folder=False):
            return
        if still_has(context, each.call, call) and not is_poll(context, each.call, call):
            yield each
        if each.is_written:
            return
        checked_from = each.call


def _covers(seen: list[_View], view: _View) -> bool:
    """Line numbers are news, unless they were shown too. Lines with none must be in one piece."""
    if view.lines[0][0] is not None:
        return {line for each in seen for line in each.lines}.issuperset(view.lines)
    hunks = view.plain.replace("\n--\n", "\n\0\n").split("\0")
    return all(any(hunk in each.plain for each in seen) for hunk in hunks)


def _flag(view: _View, seen: list[_View], context: AgentContext, *, counted: bool) -> Flag:
    source = max(seen, key=lambda each: len(view.texts & each.texts))
    tool, had = view.call.tool, "wrote" if source.is_written else "was shown"
    which = "All" if counted else "Most or all"
    return Flag(
        kind="reread_lines" if counted else "overlapping_read",
        counted=counted,
        is_doubt=not counted,
        call=view.call,
        repeats=source.call,
        message=f"{which} of these lines of `{file_name(view.path)}` are what the agent {had} "
        f"{step_of(source.call)}.",
        title=f"`{tool}` reads lines that the agent already has"
        if counted
        else f"`{tool}` reads lines that the agent mostly has",
        fix=advice(
            context,
            "Do not read again lines that you have read or written, unless the file has changed.",
            "Show line numbers on every read, and tell the agent that a file stays as it last saw "
            "it until it changes it.",
        ),
    )


_WHOLE = Call("bash", {"command": "cat a.py"}, "a = 1\nb = 2\nc = 3\nd = 4")
_PART = Call("bash", {"command": "sed -n '2,4p' a.py"}, "b = 2\nc = 3\nd = 4")
_NUMBERS = Call("bash", {"command": "nl a.py | tail -3"}, "2\tb = 2\n3\tc = 3\n4\td = 4")

RULE = Rule(
    kind="reread_lines",
    counted=True,
    detect=detect,
    finds=(
        "A read of three lines or more shows only lines that the agent was shown before, or wrote "
        "itself, and the file is unchanged. The tool or command may differ."
    ),
    unless=(
        "It is not counted if the read adds line numbers, or if the earlier output was cut before "
        "these lines or has left the prompt. Nor is it counted after a user turn, after an editing "
        "tool demanded a read, or after anything that may have written the file."
    ),
    found=Example("the agent has just seen the whole file.", [_WHOLE, _PART]),
    look_alike=Example(
        "an edit by pattern is silent even when it misses.",
        [_WHOLE, Call("bash", {"command": "sed -i 's/e/f/' a.py"}, ""), _PART],
    ),
)

HINT = Rule(
    kind="overlapping_read",
    counted=False,
    detect=detect,
    finds=(
        "At least four fifths of a read's lines were shown before, and the agent has not changed "
        "the file. It is not counted, because the rest, the line numbers or an edit by the user "
        "may be what the agent was looking for."
    ),
    found=Example("only the line numbers are new.", [_WHOLE, _NUMBERS]),
    look_alike=Example(
        "the user has changed the file.",
        [
            _WHOLE,
            Reply("It sets four names."),
            User("Look again."),
            Call("bash", {"command": "cat a.py"}, "a = 1\nb = 5\nc = 6\nd = 7"),
        ],
    ),
)
