"""The cookie that holds a session key. The web node keeps nothing, so any node can serve it."""

import re
import time
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from compass_client import Unauthenticated

_VALUE = re.compile(r"([0-9a-f-]+)\.(\w+)", re.ASCII)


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


def _is_secure(request: Request) -> bool:
    # Behind a proxy that ends TLS, the Origin of a write still tells what the browser sees.
    return request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")


def _name(request: Request, secure: bool) -> str:
    # Cookies ignore the port, and two fleets on one machine must not sign each other out.
    port = request.url.port
    return ("__Host-" if secure else "") + "compass" + (f"-{port}" if port else "")
