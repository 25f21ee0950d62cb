"""Draw a dashboard page without a browser."""

from datetime import UTC

from dash.development.base_component import Component

from loopsight_dashboard.address import Address
from loopsight_dashboard.page import Visit
from loopsight_dashboard.routes import page_for


def draw(queries, path):
    address = Address.parse(f"http://127.0.0.1:4318{path}")
    return page_for(Visit(queries=queries, address=address, zone=UTC))


def nodes(content):
    """Every component and every text, in order."""
    if isinstance(content, list | tuple):
        for child in content:
            assert not isinstance(child, list | tuple), "Dash cannot draw a list in a list"
            yield from nodes(child)
    elif content is not None:
        yield content
        if isinstance(content, Component):
            yield from nodes(getattr(content, "children", None))


def text_of(page):
    return " ".join(" ".join(n for n in nodes(page.content) if isinstance(n, str)).split())


def links_of(page):
    return [node.href for node in nodes(page.content) if getattr(node, "href", None)]
