"""A run read from top to bottom."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from dash import html

from loopsight.formatting import count
from loopsight.model import Iteration, Message, Run
from loopsight.text import clip
from loopsight_dashboard.address import Address
from loopsight_dashboard.page import Node
from loopsight_dashboard.pages.run.outline import Step, fold_repeats, lineage
from loopsight_dashboard.parts.layout import aria, badge
from loopsight_dashboard.parts.steps import (
    circumstances,
    finding_note,
    message,
    reply,
    tool_call,
    usage,
)
from loopsight_dashboard.parts.text import joined, muted, price, prose, words

_MOST_CALLS = 8
_MOST_MESSAGES = 4
_ANSWER_LENGTH = 2000


def conversation(
    address: Address, run: Run, steps: Sequence[Step], selected: Step | None
) -> html.Div:
    sections = []
    for invocation, own_steps in groupby(steps, key=lambda step: step.source.invocation):
        agents = [ancestor.agent for ancestor in lineage(run, invocation)]
        items: list[Node] = [_agent_heading(agents) if len(run.invocations) > 1 else None]
        for group in fold_repeats(list(own_steps)):
            drawn = [node for step in group for node in _step(address, run, step, step is selected)]
            items += drawn if len(group) == 1 else [_fold(group, drawn, selected)]
        depth = max(len(agents) - 1, 0)
        sections.append(
            html.Div(items, className="sub-agent" if depth else "", style={"--depth": depth})
        )
    return html.Div([*sections, _answer(run, steps)], className="conversation")


def _answer(run: Run, steps: Sequence[Step]) -> Node:
    """The answer, after the last iteration, if it came by way of a tool and not as a reply."""
    last = run.iterations[-1] if run.iterations else None
    if not (run.answer and last and any(step.source is last for step in steps)) or last.reply:
        return None
    return html.Div([html.H4("Answer"), prose(run.answer)], className="message answer")


def _agent_heading(agents: Sequence[str]) -> html.H3:
    *leads, agent = agents or ["agent"]
    handed = muted(f" for {clip(leads[-1], 60)}") if leads else None
    kind = muted("Sub-agent " if leads else "Agent ")
    return html.H3([kind, clip(agent, 60), handed], className="agent")


def _step(address: Address, run: Run, step: Step, selected: bool) -> list[Node]:
    source, href = step.source, step.href(address)
    head: list[Node] = [html.A(step.title, href=href, className="name")]
    head.append(badge("Wasted", "waste") if source.wasted else None)
    before: list[Node] = []
    body: list[Node] = []
    if isinstance(source, Iteration):
        head.append(muted(joined(clip(source.model or "", 40), usage(source))))
        head.append(html.A("Prompt", href=href, **aria(label=f"Prompt of {step.title.lower()}")))
        previous = run.iterations[source.index - 1] if source.index else None
        before = _new_messages(source.new_messages, href)
        body = [*circumstances(source, previous), *reply(source, _ANSWER_LENGTH)]
    body += [tool_call(call, step.findings_of(call)) for call in step.calls[:_MOST_CALLS]]
    if (more := len(step.calls) - _MOST_CALLS) > 0:
        body.append(html.A(count(more, "more tool call"), href=href))
    body += map(finding_note, step.findings_of(None))
    article = html.Article(
        [html.Header(head), *(node for node in body if node is not None)],
        className="step wasted" if source.wasted else "step",
        **aria(current="step" if selected else "false"),
    )
    return [*before, article]


def _new_messages(messages: Sequence[Message], prompt_href: str) -> list[Node]:
    shown: list[Node] = [
        _instructions(said) if said.role == "system" else message(said)
        for said in messages[-_MOST_MESSAGES:]
    ]
    if len(messages) > _MOST_MESSAGES:
        shown.insert(0, html.A("Earlier messages are in the prompt", href=prompt_href))
    return shown


def _instructions(said: Message) -> html.Details:
    summary = html.Summary([html.B("System"), html.Span(clip(said.text, 200))])
    return html.Details([summary, prose(said.text, _ANSWER_LENGTH)], className="instructions")


def _fold(group: Sequence[Step], drawn: Sequence[Node], selected: Step | None) -> html.Details:
    findings = [finding for step in group for finding in step.findings if finding.counted]
    costs = [finding.cost_usd for finding in findings if finding.cost_usd is not None]
    wasted = price(sum(costs) if costs else None, sum(finding.tokens for finding in findings))
    first, last = group[0], group[-1]
    kinds = Counter(finding.kind for finding in findings).most_common()
    inputs = dict.fromkeys(f"{c.tool} {c.arguments or ''}" for step in group for c in step.calls)
    summary = [
        html.B(f"{first.noun}s {first.number} to {last.number}"),
        *[badge(f"{words(kind)}, {count(times, 'time')}", "waste") for kind, times in kinds[:2]],
        html.Code(clip(", ".join(inputs), 200)),
        html.B(f"Wasted {wasted}", className="waste"),
    ]
    is_open = any(step is selected for step in group)
    return html.Details([html.Summary(summary), *drawn], className="fold", open=is_open)
