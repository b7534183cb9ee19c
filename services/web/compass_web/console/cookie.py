"""The cookies: a session key, and where to go after signing in. A web node keeps neither."""

import re
import time
from typing import NamedTuple
from urllib.parse import quote, unquote

from starlette.requests import Request
from starlette.responses import Response

from compass_client import Unauthenticated

_VALUE = re.compile(r"([0-9a-f-]+)\.(\w+)", re.ASCII)
_WANTED_SECONDS = 30 * 60
# A proxy refuses an answer whose headers pass 4 KB.
_LONGEST_WANTED = 2_000


class SessionKey(NamedTuple):
    id: str
    secret: str


def read(request: Request) -> SessionKey:
    for secure in True, False:
        if found := _VALUE.fullmatch(request.cookies.get(_name(request, secure), "")):
            return SessionKey(*found.groups())
    raise Unauthenticated("You are signed out. Run `compass console` for a sign-in link.")


def write(request: Request, response: Response, key: SessionKey, expires_at_ms: int) -> None:
    secure = _is_secure(request)
    response.set_cookie(
        _name(request, secure),
        ".".join(key),
        max_age=int(expires_at_ms / 1_000 - time.time()),
        secure=secure,
        httponly=True,
        samesite="lax",
    )


def clear(request: Request, response: Response) -> None:
    secure = _is_secure(request)
    response.delete_cookie(_name(request, secure), secure=secure, httponly=True)


def remember_page(request: Request, response: Response) -> None:
    """In a cookie, because the sign-in link is mostly opened in another tab."""
    query = request.scope["query_string"].decode("latin-1")
    address = quote(quote(request.scope["path"]) + (f"?{query}" if query else ""), safe="")
    if len(address) <= _LONGEST_WANTED:
        response.set_cookie(
            _wanted_name(request), address, _WANTED_SECONDS, httponly=True, samesite="lax"
        )


def remembered_page(request: Request) -> str:
    """Any site on this host may have written it."""
    return unquote(request.cookies.get(_wanted_name(request), ""))


def forget_page(request: Request, response: Response) -> None:
    if remembered_page(request):
        response.delete_cookie(_wanted_name(request), httponly=True)


def _wanted_name(request: Request) -> str:
    return f"{_name(request, secure=False)}-wanted"


def _is_secure(request: Request) -> bool:
    # Behind a proxy that ends TLS, the Origin of a write still tells what the browser sees.
    return request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")


def _name(request: Request, secure: bool) -> str:
    # Cookies ignore the port, and two fleets on one machine must not sign each other out.
    port = request.url.port
    return ("__Host-" if secure else "") + "compass" + (f"-{port}" if port else "")
