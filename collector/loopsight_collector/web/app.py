"""Put the routes of a process's roles together, behind the access check."""

from collections.abc import Callable, Sequence
from importlib.metadata import version
from wsgiref.types import WSGIApplication

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from loopsight.errors import ForbiddenError, InputError, NotFoundError, UnavailableError
from loopsight.queries.interface import Queries
from loopsight_collector.gate import Gate
from loopsight_collector.ingest import RETRY_AFTER_SECONDS, TooLargeError
from loopsight_collector.settings import Settings
from loopsight_collector.web.access import AccessCheck
from loopsight_collector.web.pages import Pages
from loopsight_collector.web.replies import refusal


def create_app(
    settings: Settings,
    gate: Gate,
    routes: Sequence[Route],
    queries: Queries,
    pages: Callable[[Queries], WSGIApplication] | None,
) -> AccessCheck:
    """These routes; for the query role, then the API, then the pages."""
    answers_queries = "query" in settings.roles
    app = FastAPI(
        title="Loopsight",
        version=version("loopsight"),
        openapi_url="/api/v1/openapi.json" if answers_queries else None,
        docs_url=None,  # both of FastAPI's pages load scripts from other hosts
        redoc_url=None,
        redirect_slashes=False,
        # In a process that exports to this server, each request's span would cause another.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    declared: list[BaseRoute] = [*routes]
    if answers_queries:
        from loopsight_collector.web import admin, api  # a sixth of a server's start

        app.state.queries = queries
        declared += [*api.router.routes, *admin.router.routes]
        if pages is not None:
            app.router.default = Pages(lambda: pages(queries))
    app.router.routes.extend(declared)  # `include_router` would build each route a second time
    for kind in (
        HTTPException,
        RequestValidationError,
        InputError,
        NotFoundError,
        UnavailableError,
    ):
        app.add_exception_handler(kind, _refuse)
    return AccessCheck(app, declared, gate, settings)


async def _refuse(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            return refusal(request, error.status_code, error.detail, error.headers)
        case RequestValidationError():
            first = error.errors()[0]
            return refusal(request, 400, f"{'.'.join(map(str, first['loc']))}: {first['msg']}")
        case UnavailableError():
            return refusal(request, 503, str(error), {"Retry-After": str(RETRY_AFTER_SECONDS)})
        case ForbiddenError():
            return refusal(request, 403, str(error))
        case NotFoundError():
            return refusal(request, 404, str(error))
        case TooLargeError():
            return refusal(request, 413, str(error))
        case _:
            return refusal(request, 400, str(error))
