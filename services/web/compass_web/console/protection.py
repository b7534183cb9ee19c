"""Refuses writes from other sites, and tells the browser what a page may load."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _is_from_own_page(headers: Headers) -> bool:
    # SameSite is not enough: every port of a host counts as the same site.
    if site := headers.get("sec-fetch-site"):
        return site == "same-origin"
    # Browsers leave that header out over plain HTTP beyond loopback.
    return headers.get("origin", "").partition("://")[2] == headers["host"]


class Protect:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caching = "no-cache" if scope["path"].startswith("/static/") else "no-store"

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                # A download sets a stricter policy of its own.
                for name, value in {**_HEADERS, "Cache-Control": caching}.items():
                    headers.setdefault(name, value)
            await send(message)

        respond = self._app
        if scope["method"] not in ("GET", "HEAD") and not _is_from_own_page(Headers(scope=scope)):
            respond = PlainTextResponse("Only the console's own pages may make changes.", 403)
        await respond(scope, receive, send_with_headers)
