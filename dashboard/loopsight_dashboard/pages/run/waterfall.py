"""Where a run's time went or, if it has no times, its tokens."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from dash import html

from loopsight.formatting import count, duration, money
from loopsight.model import Invocation, Iteration, Run, ToolCall
from loopsight.text import clip
from loopsight_dashboard.address import Address
from loopsight_dashboard.page import Node
from loopsight_dashboard.pages.run.lanes import Extent, Lane, covering, lanes, time_extent
from loopsight_dashboard.pages.run.outline import Step, lineage
from loopsight_dashboard.parts.layout import badge
from loopsight_dashboard.parts.steps import call_badge
from loopsight_dashboard.parts.text import compact, muted, tokens, words

Item = Invocation | Iteration | ToolCall

_MOST_CALLS = 8


class _Ruler:
    def __init__(self, run: Run) -> None:
        self._origin = run.started_at
        self._spent = [0, *accumulate(map(_tokens, run.iterations))]

    def extent(self, item: Item) -> Extent | None:
        if self._origin is None and isinstance(item, Iteration):
            return self._spent[item.index], self._spent[item.index + 1]
        return time_extent(self._origin, item.started_at, item.duration_ms)

    def word(self, place: float) -> str:
        return duration(place) if self._origin else tokens(round(place))


def waterfall(address: Address, run: Run, steps: Sequence[Step], selected: Step | None) -> html.Div:
    ruler = _Ruler(run)
    rows: list[Lane] = []
    introduced: set[int] = set()
    for step in steps:
        agents = lineage(run, step.source.invocation)
        for depth, agent in enumerate(agents):
            if agent.index not in introduced:
                introduced.add(agent.index)
                rows.append(_agent(ruler, agent, depth))
        rows += _step(ruler, step, len(agents), step.href(address), step is selected)
    # A page of a long run gets the whole width, which its agents' bars then overrun.
    whole = len(steps) == len(run.iterations) + len(run.direct_calls)
    axis = covering(row for row in rows if whole or row.look != "frame")
    return lanes(rows, axis, ruler.word, ("Tokens", "Cost", "Time"))


def _tokens(item: Invocation | Iteration) -> int:
    return item.tokens if isinstance(item, Invocation) else item.input_tokens + item.output_tokens


def _figures(item: Item) -> tuple[str, str, str]:
    took = "" if item.duration_ms is None else duration(item.duration_ms)
    if isinstance(item, ToolCall):
        return "", "", took
    return compact(_tokens(item)), "" if item.cost_usd is None else money(item.cost_usd), took


def _agent(ruler: _Ruler, agent: Invocation, depth: int) -> Lane:
    return Lane(
        label=[html.B(clip(agent.agent, 60)), badge("Failed", "bad") if agent.error else None],
        depth=depth,
        extent=ruler.extent(agent),
        look="frame",
        figures=_figures(agent),
    )


def _step(ruler: _Ruler, step: Step, depth: int, href: str, selected: bool) -> Iterator[Lane]:
    if isinstance(iteration := step.source, Iteration):
        yield Lane(
            label=[html.Span(step.title), *_marks(iteration)],
            depth=depth,
            extent=ruler.extent(iteration),
            look="wasted" if iteration.wasted else "failed" if iteration.error else "model",
            figures=_figures(iteration),
            href=href,
            selected=selected,
        )
        depth, selected = depth + 1, False
    for call in step.calls[:_MOST_CALLS]:
        kinds: list[Node] = [
            badge(words(finding.kind), "waste")
            for finding in step.findings_of(call)
            if finding.counted
        ]
        yield Lane(
            label=[html.Code(clip(call.tool, 60)), *(kinds or [call_badge(call)])],
            depth=depth,
            extent=ruler.extent(call),
            look="wasted" if call.wasted else "failed" if call.status == "failed" else "tool",
            figures=_figures(call),
            href=href,
            selected=selected,
        )


def _marks(iteration: Iteration) -> list[Node]:
    hidden_calls = len(iteration.tool_calls) - _MOST_CALLS
    marks = [
        badge("Wasted", "waste") if iteration.wasted else None,
        badge("Failed", "bad") if iteration.error else None,
        badge("Retry", "info") if iteration.retries else None,
        badge("Forced", "info") if any(d.effect == "forced" for d in iteration.decisions) else None,
        muted(f"{count(hidden_calls, 'call')} not shown") if hidden_calls > 0 else None,
    ]
    return [mark for mark in marks if mark is not None]
