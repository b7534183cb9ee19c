"""The variables with which a program on the person's machine reaches the API."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import URL
from starlette.requests import Request

from compass_client._settings import is_loopback


@dataclass(frozen=True)
class ApiAddress:
    # How this web node reaches the API, which may be a name that only its network knows.
    url: str
    tls: bool
    # COMPASS_PUBLIC_URL, if the operator has set it.
    public_url: str = ""


@dataclass(frozen=True)
class ClientSettings:
    # `NAME=value` lines.
    lines: str
    # The page should then say that an operator can set COMPASS_PUBLIC_URL.
    is_guess: bool


def client_settings(request: Request, key: str, workspace: str) -> ClientSettings:
    api: ApiAddress = request.app.state.api_address
    browser = origin_of(request)
    own, seen_host = urlsplit(f"//{api.url}"), browser.hostname or ""
    is_local = is_loopback(own.hostname or "") and is_loopback(seen_host)
    guess = f"[{seen_host}]:{own.port}" if ":" in seen_host else f"{seen_host}:{own.port}"
    url = api.public_url or (api.url if is_local else guess)
    # A client uses TLS beyond loopback, unless it is told otherwise.
    expects_tls = not is_loopback(urlsplit(f"//{url}").hostname or "")
    # A proxy that ends TLS for the console is taken to do so for the API.
    has_tls = api.tls or (expects_tls and browser.scheme == "https")
    lines = [f"COMPASS_URL={url}", f"COMPASS_KEY={key}", f"COMPASS_WORKSPACE={workspace}"]
    if has_tls != expects_tls:
        lines.append(f"COMPASS_TLS={'on' if has_tls else 'off'}")
    return ClientSettings("\n".join(lines), is_guess=not (api.public_url or is_local))


def origin_of(request: Request) -> URL:
    """Behind a proxy that ends TLS, only the Origin of a post has the scheme that is in use."""
    return URL(request.headers.get("origin") or str(request.base_url).rstrip("/"))
