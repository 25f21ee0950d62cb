"""Where a run's time went: agents, their iterations, and the tool calls of each."""

from collections.abc import Iterator, Sequence

from dash import html

from loopsight.formatting import count, money
from loopsight.model import Invocation, Iteration, Run
from loopsight.text import clip
from loopsight_dashboard.address import Address
from loopsight_dashboard.page import Node
from loopsight_dashboard.pages.run.lanes import Axis, Lane, Timed, lanes
from loopsight_dashboard.pages.run.outline import Step, lineage
from loopsight_dashboard.parts.layout import badge
from loopsight_dashboard.parts.steps import call_badge
from loopsight_dashboard.parts.text import compact, muted, words

_MOST_CALLS = 8


def waterfall(address: Address, run: Run, steps: Sequence[Step], selected: Step | None) -> html.Div:
    rows: list[Lane] = []
    introduced: set[int] = set()
    for step in steps:
        agents = lineage(run, step.source.invocation)
        rows += [_agent(a, depth) for depth, a in enumerate(agents) if a.index not in introduced]
        introduced.update(agent.index for agent in agents)
        rows += _step(step, len(agents), step.href(address), step is selected)
    timed: list[Timed] = [*run.invocations, *run.iterations, *run.calls()]
    return lanes(Axis.covering(timed), rows, ("Tokens", "Cost"))


def _figures(tokens: int, cost_usd: float | None) -> tuple[str, str]:
    return compact(tokens), "" if cost_usd is None else money(cost_usd)


def _agent(agent: Invocation, depth: int) -> Lane:
    label = [html.B(clip(agent.agent, 60)), badge("Failed", "bad") if agent.error else None]
    figures = _figures(agent.tokens, agent.cost_usd)
    return Lane(label=label, item=agent, look="frame", depth=depth, figures=figures)


def _step(step: Step, depth: int, href: str, selected: bool) -> Iterator[Lane]:
    if isinstance(iteration := step.source, Iteration):
        yield Lane(
            label=[html.Span(step.title), *_marks(iteration, len(step.calls) - _MOST_CALLS)],
            item=iteration,
            look="wasted" if iteration.wasted else "failed" if iteration.error else "model",
            depth=depth,
            href=href,
            selected=selected,
            figures=_figures(iteration.input_tokens + iteration.output_tokens, iteration.cost_usd),
        )
        depth, selected = depth + 1, False
    for call in step.calls[:_MOST_CALLS]:
        kinds: list[Node] = [
            badge(words(f.kind), "waste") for f in step.findings_of(call) if f.counted
        ]
        yield Lane(
            label=[html.Code(clip(call.tool, 60)), *(kinds or [call_badge(call)])],
            item=call,
            look="wasted" if call.wasted else "failed" if call.status == "failed" else "tool",
            depth=depth,
            href=href,
            selected=selected,
            figures=("", ""),
        )


def _marks(iteration: Iteration, hidden_calls: int) -> list[Node]:
    marks = [
        badge("Wasted", "waste") if iteration.wasted else None,
        badge("Failed", "bad") if iteration.error else None,
        badge("Retry", "info") if iteration.retries else None,
        badge("Forced", "info") if any(d.effect == "forced" for d in iteration.decisions) else None,
        muted(f"{count(hidden_calls, 'call')} not shown") if hidden_calls > 0 else None,
    ]
    return [mark for mark in marks if mark is not None]
