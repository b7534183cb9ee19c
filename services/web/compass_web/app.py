"""The HTTP application. It keeps nothing between requests, so any number may run."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from mcp.server.context import ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route

from compass_client import Client
from compass_web.console.app import console_app
from compass_web.console.client_settings import ApiAddress
from compass_web.guards import RequireKey, RequireKnownHost
from compass_web.mcp_server import mcp_server
from compass_web.rpcs import openapi
from compass_web.rpcs.proxy import RpcProxy
from compass_web.tools.session import Session

# Well above the largest message, so that one which is too long gets a tool's error, with the limit.
_MOST_BODY_BYTES = 32 * 1024 * 1024


def create_app(
    api: Client,
    api_address: ApiAddress,
    probes: Mapping[str, Callable[[], list[str]]],
    allowed_hosts: Sequence[str] = (),
    fleet_metrics: Callable[[], str] | None = None,
) -> Starlette:
    """`api` has no key of its own: each request brings one. The app closes it when it stops.

    `probes` has, for each path that a balancer may check, a function that says why it fails.
    """
    manager = StreamableHTTPSessionManager(
        mcp_server(_open_session),
        stateless=True,
        json_response=True,
        max_request_body_size=_MOST_BODY_BYTES,
    )
    tools = RequireKey(StreamableHTTPASGIApp(manager), api)
    # No redirect, which many clients would follow without their key or their body.
    routes: list[BaseRoute] = [Route(path, tools) for path in ("/mcp", "/mcp/")]
    routes += [Route((proxy := RpcProxy(api)).path, proxy), Route("/openapi.json", _openapi)]
    routes += [Route(path, partial(_probe, why_not)) for path, why_not in probes.items()]
    if fleet_metrics is not None:

        def metrics(_: Request) -> Response:
            return Response(fleet_metrics(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

        routes.append(Route("/metrics", metrics))
    routes.append(Mount("", console_app(api, api_address)))

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with api, manager.run():
            yield

    return Starlette(
        routes=routes,
        middleware=[Middleware(RequireKnownHost, allowed_hosts, probes)],
        lifespan=lifespan,
    )


def _openapi(_: Request) -> Response:
    return Response(openapi.document(), media_type="application/json")


async def _probe(why_not: Callable[[], list[str]], _: Request) -> Response:
    causes = why_not()
    return PlainTextResponse("\n".join(causes or ["ok"]) + "\n", 503 if causes else 200)


async def _open_session(context: ServerRequestContext[Any], workspace: str) -> Session:
    assert isinstance(context.request, Request)
    state = context.request.state
    if not workspace:
        return Session(state.client, state.identity, workspace)
    # An account's role and home channel differ from one workspace to the next.
    client = state.client.in_workspace(workspace)
    return Session(client, await client.whoami(), workspace)
