"""Which page an address leads to."""

from urllib.parse import unquote

from dash import html
from dash.development.base_component import Component

from loopsight.errors import ForbiddenError, InputError, LoopsightError, NotFoundError
from loopsight.queries.stored.visits import sharing_visits
from loopsight_dashboard.address import Address, Exact
from loopsight_dashboard.page import Page, Visit
from loopsight_dashboard.pages.access import access_page
from loopsight_dashboard.pages.bill import bill_page
from loopsight_dashboard.pages.cause import cause_page
from loopsight_dashboard.pages.compare import compare_page
from loopsight_dashboard.pages.overview import overview_page
from loopsight_dashboard.pages.run import run_page
from loopsight_dashboard.pages.runs import runs_page
from loopsight_dashboard.pages.sessions import sessions_page
from loopsight_dashboard.pages.status import status_page
from loopsight_dashboard.pages.tools import tools_page
from loopsight_dashboard.parts.layout import button, notice


def page_for(visit: Visit) -> Page:
    try:
        with sharing_visits():
            page = _route(visit)
    except NotFoundError as error:
        return _problem("Not found", error, button("See all runs", "/runs"))
    except ForbiddenError as error:
        return _problem("Not for this role", error, button("See the overview", "/"))
    except InputError as error:
        way_out = button("Start again", visit.address.path)
        return _problem("This address is not usable", error, way_out)
    except LoopsightError as error:
        return _problem("The store is out of reach", error, None)
    if visit.address.filters:
        _carry_filters(visit.address, page.content)
    return page


def _carry_filters(address: Address, content: object) -> None:
    """Give every link to a page the filters in force, so that no page has to remember to."""
    if isinstance(content, list | tuple):
        for child in content:
            _carry_filters(address, child)
    elif isinstance(content, Component):
        href = getattr(content, "href", None) or ""
        is_file = hasattr(content, "download") or getattr(content, "target", None)
        if href.startswith("/") and not (is_file or isinstance(href, Exact)):
            content.href = address.carried(href)  # type: ignore[attr-defined]
        _carry_filters(address, getattr(content, "children", None))


def _route(visit: Visit) -> Page:
    match [unquote(part) for part in visit.address.path.split("/") if part]:
        case [] | ["causes"]:
            return overview_page(visit)
        case ["causes", cause_id]:
            return cause_page(visit, cause_id)
        case ["bill"]:
            return bill_page(visit)
        case ["runs"]:
            return runs_page(visit)
        case ["runs", run_id]:
            return run_page(visit, run_id)
        case ["tools"]:
            return tools_page(visit)
        case ["sessions"]:
            return sessions_page(visit)
        case ["compare"]:
            return compare_page(visit)
        case ["status"]:
            return status_page(visit)
        case ["access"]:
            return access_page(visit)
    raise NotFoundError(f"there is no page at {visit.address.path}")


def _problem(title: str, error: LoopsightError, way_out: html.A | None) -> Page:
    # Live, because a run may be linked before it is analysed, and a store may come back.
    return Page(title=title, content=[notice(html.H1(title), str(error), way_out)], live=True)
