"""Rows with a bar on a shared axis, for the waterfall and for raw spans."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from dash import html

from loopsight_dashboard.page import Node
from loopsight_dashboard.parts.layout import aria

Extent = tuple[float, float]
"""Where a bar begins and ends, counted from the start of the run."""

_DEEPEST_INDENT = 12


@dataclass(frozen=True, slots=True, kw_only=True)
class Lane:
    label: Sequence[Node]
    depth: int
    extent: Extent | None
    look: Literal["frame", "model", "tool", "failed", "wasted"]
    figures: Sequence[str]
    href: str | None = None
    selected: bool = False


def time_extent(origin: datetime | None, start: datetime | None, ms: float | None) -> Extent | None:
    if origin is None or start is None:
        return None
    begin = (start - origin).total_seconds() * 1000
    return begin, begin + (ms or 0)


def covering(rows: Iterable[Lane]) -> Extent:
    bounds = [bound for row in rows for bound in row.extent or ()]
    return min(bounds, default=0), max(bounds, default=0)


def lanes(
    rows: Sequence[Lane], axis: Extent, unit: Callable[[float], str], headings: Sequence[str]
) -> html.Div:
    """`unit` words a place on the axis, and `headings` name the figures of each row."""
    start, end = axis
    sign = "+" if start else ""
    marks = [unit(start), sign + unit((end - start) / 2), sign + unit(end - start)]
    ticks = [html.Span(mark) for mark in marks if end > start]
    titles = [html.Span(title) for title in headings]
    head = html.Div([html.Span(), html.Span(ticks, className="scale"), *titles], className="head")
    body = [_lane(row, axis) for row in rows]
    return html.Div([head, *body], className="card lanes", style={"--figures": len(titles)})


def _lane(row: Lane, axis: Extent) -> html.A:
    cells = [
        html.Span(row.label, className="label", style={"--depth": min(row.depth, _DEEPEST_INDENT)}),
        html.Span(_bar(row, axis), className="track"),
        *[html.Span(figure) for figure in row.figures],
    ]
    return html.A(cells, href=row.href, **aria(current="step" if row.selected else "false"))


def _bar(row: Lane, axis: Extent) -> Node:
    start, end = axis
    if row.extent is None or end <= start:
        return None
    left, right = (min(max((at - start) / (end - start), 0), 1) for at in row.extent)
    return html.I(className=row.look, style={"left": f"{left:.2%}", "width": f"{right - left:.2%}"})
