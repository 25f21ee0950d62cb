"""The one check in front of every route but `/healthz`.

A key keeps other people out. Host and Origin keep out the pages that the user's own browser has
open, which can reach a loopback port, and whose requests would carry the sign-in cookie.
"""

from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from loopsight_collector.keys import KEY_NEEDED, Keys
from loopsight_collector.settings import Settings, is_loopback
from loopsight_collector.web import sign_in
from loopsight_collector.web.replies import is_otlp, refusal

_PROTECTIVE_HEADERS = [
    (b"x-frame-options", b"SAMEORIGIN"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
]


class AccessCheck:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._keys = Keys(settings.api_key, settings.send_key)
        self._public_address = _address(settings.public_url or "")
        names = [self._public_address, *settings.allowed_hosts]
        self._known_names = {_host_name(name) for name in names if name}
        # Off loopback a server has names that it cannot know, and always has a key.
        self._takes_any_name = not (is_loopback(settings.host) or settings.allowed_hosts)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_PROTECTIVE_HEADERS]
            await send(message)

        app = await self._intercept(Request(scope, receive)) or self._app
        await app(scope, receive, send_protected)

    async def _intercept(self, request: Request) -> Response | None:
        """The reply to a request that may not pass."""
        path = request.scope["path"]
        if path == "/healthz":
            return None
        if not self._is_addressed_to_us(request):
            return refusal(request, 403, "unknown Host: name it in --allowed-hosts or --public-url")
        if self._comes_from_another_site(request):
            return refusal(request, 403, "requests from the pages of other sites are refused")
        if path == sign_in.PATH and request.method == "POST" and self._keys.api_key:
            return await sign_in.submit(request, self._keys)
        return self._demand_key(request)

    def _is_addressed_to_us(self, request: Request) -> bool:
        """A site that points its own name at 127.0.0.1 still sends that name as the Host."""
        name = _host_name(request.headers.get("host", ""))
        return self._takes_any_name or is_loopback(name) or name in self._known_names

    def _comes_from_another_site(self, request: Request) -> bool:
        headers = request.headers
        if "origin" in headers:
            ours = {headers.get("host", "").lower(), self._public_address} - {""}
            return _address(headers["origin"]) not in ours
        # Scripts, images and frames are fetched without an Origin. Following a link is fine.
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        return is_foreign and headers.get("sec-fetch-dest") != "document"

    def _demand_key(self, request: Request) -> Response | None:
        permission = self._keys.permission(request.headers.get("authorization", ""))
        if permission == "everything" or sign_in.is_signed_in(request, self._keys):
            return None
        if permission == "send":
            return None if is_otlp(request) else refusal(request, 403, sign_in.SEND_ONLY)
        if request.method == "GET" and "text/html" in request.headers.get("accept", ""):
            return sign_in.prompt(request)
        return refusal(request, 401, KEY_NEEDED, sign_in.CHALLENGE)


def _address(url: str) -> str:
    """`host:port`, as a Host header spells it."""
    return url.lower().partition("://")[2].partition("/")[0]


def _host_name(address: str) -> str:
    try:
        return urlsplit(f"//{address}").hostname or ""
    except ValueError:
        return ""
