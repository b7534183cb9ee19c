"""What an HTTP request must pass: the names that this server goes by, and a key."""

import ipaddress
import logging
from collections.abc import Collection, Mapping, Sequence
from urllib.parse import urlsplit

from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from compass_client import Client, CompassError, SettingsError, Unauthenticated, Unavailable
from compass_web import metrics

log = logging.getLogger(__name__)

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")


def _refusal(status: int, message: str) -> Response:
    metrics.REFUSED_REQUESTS.labels(status).inc()
    challenge = {"WWW-Authenticate": 'Bearer realm="compass"'} if status == 401 else None
    return JSONResponse({"error": message}, status, challenge)


def bearer_key(headers: Mapping[str, str]) -> str:
    scheme, _, key = headers.get("authorization", "").partition(" ")
    return key.strip() if scheme.lower() == "bearer" else ""


def _is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
    return True


class RequireKnownHost:
    """Keeps out web pages whose own name has been pointed at this address (DNS rebinding)."""

    def __init__(self, app: ASGIApp, allowed_hosts: Sequence[str], probes: Collection[str]) -> None:
        self._app = app
        self._probes = probes
        hosts = [host + port for host in (*_LOOPBACK_NAMES, *allowed_hosts) for port in ("", ":*")]
        origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in hosts]
        self._rules = TransportSecurityMiddleware(
            TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        respond = self._app
        if scope["type"] == "http" and (no := await self._judge(Request(scope))):
            respond = _refusal(
                no.status_code,
                "The request's Host or Origin is not a name of this server. "
                "Its operator can add one to COMPASS_WEB_ALLOWED_HOSTS.",
            )
        await respond(scope, receive, send)

    async def _judge(self, request: Request) -> Response | None:
        # A balancer checks a node by its address. A rebound page would send its own name.
        if request.scope["path"] in self._probes and _is_ip_address(
            request.headers.get("host", "")
        ):
            return None
        return await self._rules.validate_request(request)


class RequireKey:
    """Asks the API about the bearer key on every request, so that a revocation bites at once.

    The MCP SDK's own check is for OAuth: it would send a client off to find an issuer.
    """

    def __init__(self, app: ASGIApp, api: Client) -> None:
        self._app = app
        self._api = api

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        respond = await self._refuse(Request(scope)) or self._app
        await respond(scope, receive, send)

    async def _refuse(self, request: Request) -> Response | None:
        if not (key := bearer_key(request.headers)):
            return _refusal(401, "Send a Compass key in the header `Authorization: Bearer KEY`.")
        try:
            request.state.client = self._api.with_key(key)
            request.state.identity = await request.state.client.whoami()
        except SettingsError:
            return _refusal(401, "The bearer token is not a Compass key. Copy the key again.")
        except Unauthenticated as error:
            return _refusal(401, str(error))
        except Unavailable as error:
            log.warning("%s", error)
            return _refusal(503, "Compass is unavailable, and nothing was done. Try again shortly.")
        except CompassError as error:
            return _refusal(503 if type(error) is CompassError else 403, str(error))
        return None
