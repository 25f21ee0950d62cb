"""What surrounds every page."""

from dash import dcc, html

from loopsight_dashboard.address import Address
from loopsight_dashboard.parts.layout import aria

_POLL_MS = 2500
_SECTIONS = ("Overview", "Runs", "Tools", "Sessions", "Compare", "Status")


def shell() -> html.Div:
    search = html.A(["Search runs", html.Kbd("Ctrl K")], href="/runs", id="find")
    theme = html.Button(id="theme", title="Switch between light and dark", **aria(label="Theme"))
    bar = [html.A("Loopsight", href="/", className="brand"), html.Nav(id="nav"), search, theme]
    return html.Div(
        [
            html.A("Skip to the page", href="#page", className="skip"),
            html.Header(html.Div(bar), className="topbar"),
            html.Main(id="page", tabIndex="-1", disable_n_clicks=True),
            dcc.Location(id="location", refresh=False),
            dcc.Interval(id="clock", interval=_POLL_MS),
            dcc.Store(id="zone"),
            dcc.Store(id="poll"),
            dcc.Store(id="edited"),
            dcc.Store(id="shown"),
        ]
    )


def navigation(address: Address) -> list[html.A]:
    """The sections. The chosen agent, version and time go along from one to the next."""
    section = address.path.split("/")[1]
    current = "overview" if section in ("", "causes") else section
    return [
        html.A(
            name,
            href=address.scoped("/" if name == "Overview" else f"/{name.lower()}"),
            **aria(current="page" if name.lower() == current else "false"),
        )
        for name in _SECTIONS
    ]
