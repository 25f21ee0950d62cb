"""Inside one run."""

import plotly.graph_objects as go

from loopsight.figures._style import FAINT_BAR, PLAIN_BAR, TOKENS, WASTED_BAR, figure
from loopsight.model import Run


def context_growth(run: Run) -> go.Figure:
    """The size of each iteration's prompt, with cached tokens and wasted iterations set apart."""
    useful = [iteration for iteration in run.iterations if not iteration.wasted]
    series = [
        ("Cached", FAINT_BAR, {i.index: i.cached_tokens for i in useful if i.cached_tokens}),
        ("Prompt", PLAIN_BAR, {i.index: i.input_tokens - (i.cached_tokens or 0) for i in useful}),
        ("Wasted", WASTED_BAR, {i.index: i.input_tokens for i in run.iterations if i.wasted}),
    ]
    bars = [
        go.Bar(name=name, x=[index + 1 for index in tokens], y=[*tokens.values()], marker=marker)
        for name, marker, tokens in series
        if tokens
    ]
    count = len(run.iterations)
    return figure(
        *bars,
        showlegend=True,
        hovermode="x unified",
        bargap=0.25 if count < 100 else 0,
        xaxis={
            "title": {"text": "Iteration"},
            "range": [0.4, max(count, 4) + 0.6],
            "dtick": 1 if count <= 12 else None,
            "tickangle": 0,
        },
        yaxis=TOKENS,
    )
