"""The dashboard, which answers every path that no route has."""

import threading
from collections.abc import Callable, Iterable
from typing import Any, cast
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from a2wsgi import WSGIMiddleware
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

_NOT_PAGES = ("api", "v1")


class Pages:
    """Built on the first visit: a server that only receives never pays for Dash."""

    def __init__(self, build: Callable[[], WSGIApplication]) -> None:
        self._build = build
        self._built: WSGIApplication | None = None
        self._lock = threading.Lock()
        self._bridge = cast(ASGIApp, WSGIMiddleware(cast(Any, self._serve)))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].lstrip("/").partition("/")[0] in _NOT_PAGES:
            raise HTTPException(404)
        await self._bridge(scope, receive, send)

    def _serve(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        with self._lock:
            if self._built is None:
                self._built = self._build()
        return self._built(environ, start_response)
