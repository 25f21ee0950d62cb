"""Inside one run."""

import math

import plotly.graph_objects as go

from loopsight.figures._style import FAINT_BAR, PLAIN_BAR, TOKENS, WASTED_BAR, figure
from loopsight.model import Iteration, Run

_MOST_BARS = 150


def context_growth(run: Run) -> go.Figure:
    """The size of each iteration's prompt, with cached tokens and wasted iterations set apart.

    In a very long run a bar stands for a few iterations: the wasted one, or else the largest.
    """
    count = len(run.iterations)
    stride = math.ceil(count / _MOST_BARS) or 1
    shown = {
        start + 1: max(run.iterations[start : start + stride], key=_prominence)
        for start in range(0, count, stride)
    }
    plain = {number: step for number, step in shown.items() if not step.wasted}
    cached = {number: step.cached_tokens for number, step in plain.items() if step.cached_tokens}
    fresh = {number: step.input_tokens - cached.get(number, 0) for number, step in plain.items()}
    wasted = {number: step.input_tokens for number, step in shown.items() if step.wasted}
    series = [("Cached", FAINT_BAR, cached), ("Prompt", PLAIN_BAR, fresh)]
    bars = [
        go.Bar(name=name, x=[*tokens], y=[*tokens.values()], marker=marker, width=0.75 * stride)
        for name, marker, tokens in [*series, ("Wasted", WASTED_BAR, wasted)]
        if tokens
    ]
    return figure(
        *bars,
        showlegend=True,
        hovermode="x unified",
        xaxis={
            "title": {"text": "Iteration"},
            "range": [1 - 0.6 * stride, max(count, 4) + 0.6],
            "dtick": 1 if count <= 12 else None,
            "tickangle": 0,
        },
        yaxis=TOKENS,
    )


def _prominence(iteration: Iteration) -> tuple[bool, int]:
    return iteration.wasted, iteration.input_tokens
