"""Rows with a bar on a shared time axis, for the waterfall and for raw spans."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Protocol, Self

from dash import html

from loopsight.formatting import duration
from loopsight_dashboard.page import Content, Node
from loopsight_dashboard.parts.layout import aria

_DEEPEST_INDENT = 12


class Timed(Protocol):
    @property
    def started_at(self) -> datetime | None: ...
    @property
    def duration_ms(self) -> float | None: ...


@dataclass(frozen=True, slots=True)
class Axis:
    start_ms: float
    length_ms: float

    @classmethod
    def covering(cls, items: Iterable[Timed]) -> Self:
        bounds = [bound for item in items if (bound := _bounds(item))]
        start = min((begin for begin, _ in bounds), default=0.0)
        return cls(start, max((end for _, end in bounds), default=0.0) - start)

    def place(self, item: Timed) -> dict[str, str] | None:
        if not (self.length_ms and (bound := _bounds(item))):
            return None
        begin, end = bound
        left, width = (begin - self.start_ms) / self.length_ms, (end - begin) / self.length_ms
        return {"left": f"{left:.2%}", "width": f"{width:.2%}"}


def _bounds(item: Timed) -> tuple[float, float] | None:
    if item.started_at is None:
        return None
    begin = item.started_at.timestamp() * 1000
    return begin, begin + (item.duration_ms or 0)


@dataclass(frozen=True, slots=True, kw_only=True)
class Lane:
    label: Sequence[Node]
    item: Timed
    look: Literal["frame", "model", "tool", "failed", "wasted"]
    depth: int
    href: str | None = None
    selected: bool = False
    figures: Sequence[str] = ()


def lanes(axis: Axis, rows: Iterable[Lane], headings: Sequence[str] = ()) -> html.Div:
    """`headings` name the figures that each row has before its duration."""
    scale: Content = "No times were recorded"
    if axis.length_ms:
        scale = [html.Span(duration(axis.length_ms * part)) for part in (0, 0.5, 1)]
    titles = [html.Span(title) for title in (*headings, "Time")]
    head = html.Div([html.Span(), html.Span(scale, className="scale"), *titles], className="head")
    body = [_lane(axis, row) for row in rows]
    return html.Div([head, *body], className="card lanes", style={"--figures": len(titles)})


def _lane(axis: Axis, row: Lane) -> html.A:
    place = axis.place(row.item)
    took = duration(row.item.duration_ms) if place else ""
    cells = [
        html.Span(row.label, className="label", style={"--depth": min(row.depth, _DEEPEST_INDENT)}),
        html.Span(html.I(className=row.look, style=place) if place else None, className="track"),
        *[html.Span(figure) for figure in (*row.figures, took)],
    ]
    return html.A(cells, href=row.href, **aria(current="step" if row.selected else "false"))
