"""A browser gives the key once and keeps a cookie that does not hold it."""

from html import escape
from importlib.resources import files
from string import Template
from urllib.parse import parse_qsl, quote

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from loopsight_collector.keys import SIGN_IN_SECONDS, Keys

PATH = "/sign-in"
CHALLENGE = {"WWW-Authenticate": "Bearer"}
SEND_ONLY = "this key can only send traces"

_MAX_FORM_BYTES = 16_384
_PAGE = Template(files(__package__).joinpath("sign_in.html").read_text("utf-8"))


def is_signed_in(request: Request, keys: Keys) -> bool:
    return keys.honours(request.cookies.get(_cookie_name(request), ""))


def prompt(request: Request) -> Response:
    """The form, shown in place of the page that was asked for."""
    path, query = request.scope["raw_path"], request.scope["query_string"]
    return _form(destination=(path + b"?" + query if query else path).decode("latin-1"))


async def submit(request: Request, keys: Keys) -> Response:
    fields = await _read_form(request)
    destination = fields.get("destination", "/")
    permission = keys.permission_of_key(fields.get("key", ""))
    if permission != "everything":
        problem = SEND_ONLY if permission == "send" else "that is not this server's key"
        return _form(destination, f"{problem.capitalize()}.")

    # One leading slash and no backslash: a path on this server, whatever was posted.
    path = "/" + quote(destination.lstrip("/"), safe="/?&=%+")
    response = RedirectResponse("/" if path == PATH else path, 303)
    response.set_cookie(
        _cookie_name(request),
        keys.issue_ticket(),
        max_age=SIGN_IN_SECONDS,
        httponly=True,
        samesite="lax",
        secure=request.headers.get("origin", "").startswith("https:"),
    )
    return response


def _form(destination: str, problem: str = "") -> Response:
    page = _PAGE.substitute(action=PATH, destination=escape(destination), problem=escape(problem))
    return HTMLResponse(page, 401, {**CHALLENGE, "Cache-Control": "no-store"})


async def _read_form(request: Request) -> dict[str, str]:
    body = b""
    async for piece in request.stream():
        body += piece
        if len(body) > _MAX_FORM_BYTES:
            return {}
    return dict(parse_qsl(body.decode("latin-1")))


def _cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, so two servers on one machine need two names."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"loopsight_{port}" if port.isdecimal() else "loopsight"
