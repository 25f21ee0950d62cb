"""The Dash application: one callback draws the page for an address, and links do the rest."""

import logging
import time
from datetime import UTC, tzinfo
from typing import Any
from wsgiref.types import WSGIApplication
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dash import ALL, ClientsideFunction, Dash, Input, Output, State, ctx, html, set_props
from dash.exceptions import PreventUpdate
from flask import Flask, Response, request

from loopsight.access import needs
from loopsight.errors import LoopsightError
from loopsight.queries.interface import Queries
from loopsight_dashboard.address import Address
from loopsight_dashboard.downloads import downloads
from loopsight_dashboard.page import Visit
from loopsight_dashboard.pages.run.scores import handle_thumbs
from loopsight_dashboard.pages.triage import handle_triage
from loopsight_dashboard.parts.layout import notice
from loopsight_dashboard.roles import check_roles
from loopsight_dashboard.routes import page_for
from loopsight_dashboard.shell import navigation, shell

_STALE_SECONDS = 20
"""A live page is drawn at least this often: ages and ranges move with no new span."""
_REST_FACTOR = 4
"""A live page rests this many times as long as it took to draw, so none can hog the server."""

_INDEX = """<!DOCTYPE html>
<html lang="en">
<head>{%metas%}<title>{%title%}</title>
<link rel="icon" type="image/svg+xml" href="/assets/logo.svg">{%css%}</head>
<body>{%app_entry%}{%config%}{%scripts%}{%renderer%}</body>
</html>"""


def create_app(queries: Queries) -> WSGIApplication:
    app = Dash(
        __name__,
        title="Loopsight",
        update_title=None,
        index_string=_INDEX,
        include_pages_meta=False,
        suppress_callback_exceptions=True,
        add_log_handler=False,
        enable_mcp=False,
        shared_storage=None,
        on_error=_show_fault,
    )
    server: Flask = app.server
    server.register_blueprint(downloads(queries))
    app.layout = shell  # a function, since it names whoever is signed in
    _draw_pages(app, queries)
    handle_triage(app, queries)
    handle_thumbs(app, queries)
    _connect_browser(app)
    check_roles(app, server)
    _forbid_other_hosts(app, server)
    server.after_request(_let_scripts_be_kept)
    return server


def _draw_pages(app: Dash, queries: Queries) -> None:
    @app.callback(
        Output("page", "children"),
        Output("nav", "children"),
        Output("shown", "data"),
        Input("location", "href"),
        Input("zone", "data"),
        Input("poll", "data"),
        Input("edited", "data"),
        State("shown", "data"),
    )
    @needs("read")
    def draw(
        url: str, zone: str, _poll: int, _edited: float, shown: dict[str, Any] | None
    ) -> tuple[html.Div, list[html.A], dict[str, Any]]:
        revision = f"{url} {_revision(queries)}"
        if ctx.triggered_id == "poll" and shown and shown["revision"] == revision:
            raise PreventUpdate
        address, started = Address.parse(url), time.monotonic()
        page = page_for(Visit(queries=queries, address=address, zone=_zone(zone)))
        # A new id makes Dash start afresh. Under the same one, focus and open folds survive.
        content = html.Div(page.content, id=f"at:{address.path}", disable_n_clicks=True)
        state = {"title": page.title, "live": page.live, "revision": revision, "url": url}
        state["polled"] = ctx.triggered_id == "poll"
        state["rest_ms"] = 1000 * _REST_FACTOR * (time.monotonic() - started)
        for id_, path in (("home", "/"), ("find", "/runs")):
            set_props(id_, {"href": address.carried(path)})
        return content, navigation(address), state


def _show_fault(error: Exception) -> None:
    """Without this, a fault would leave the last page standing under the new address."""
    logging.getLogger(__name__).error("could not draw a page", exc_info=error)
    title = html.H1("This page could not be drawn")
    set_props("page", {"children": html.Div(notice(title, "The server's log has the details."))})


def _revision(queries: Queries) -> str:
    """Text that changes when a live page may have."""
    try:
        return f"{queries.stats()} {time.time() // _STALE_SECONDS}"
    except LoopsightError:
        return "out of reach"


def _zone(name: str | None) -> tzinfo:
    try:
        return ZoneInfo(name) if name else UTC
    except (ZoneInfoNotFoundError, ValueError):
        return UTC


def _connect_browser(app: Dash) -> None:
    """Wire up the functions of assets/callbacks.js."""
    wiring: dict[str, list[Input | Output | State]] = {
        "timeZone": [Output("zone", "data"), Input("zone", "id")],
        "poll": [Output("poll", "data"), Input("clock", "n_intervals"), State("shown", "data")],
        "pageShown": [Input("shown", "data")],
        "controlChanged": [Input({"control": ALL}, "value"), State({"drawn": ALL}, "data")],
        "datesChosen": [
            Input({"dates": ALL}, "start_date"),
            Input({"dates": ALL}, "end_date"),
            State({"dates_drawn": ALL}, "data"),
        ],
        "chartClicked": [Input({"chart": ALL, "leads": ALL}, "clickData")],
    }
    for name, dependencies in wiring.items():
        function = ClientsideFunction("loopsight", name)
        app.clientside_callback(function, *dependencies)  # type: ignore[no-untyped-call]


def _let_scripts_be_kept(response: Response) -> Response:
    """Dash sets no rule for the scripts that it loads late, such as Plotly's 5 MB, and the server
    lets a browser keep nothing that has none.
    """
    if request.path.startswith("/_dash-component-suites/"):
        response.headers.setdefault("Cache-Control", "no-cache")
    return response


def _forbid_other_hosts(app: Dash, server: Flask) -> None:
    """Have the browser enforce what the pages promise, whatever a trace holds."""
    policy = "; ".join(
        [
            "default-src 'self'",
            f"script-src 'self' 'unsafe-eval' {' '.join(app.csp_hashes())}",
            "style-src 'self' 'unsafe-inline'",
            "img-src 'self' data:",
            "frame-ancestors 'self'",
        ]
    )

    @server.after_request
    def add_policy(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = policy
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response
