"""`compass web` and `compass mcp`.

The web package sees only the SDK, so the settings, logs and metrics of a service are set up here.
"""

import asyncio
import logging
import signal
import socket
from functools import partial

import click
import grpc
import uvicorn
import uvloop
from grpc_health.v1 import health_pb2, health_pb2_grpc
from starlette.applications import Starlette

from compass_cli.common.scraping import scrape
from compass_client import Client, SettingsError
from compass_client._settings import given_key
from compass_core.errors import StartupError
from compass_core.observe.health import Health
from compass_core.observe.logs import configure_logging
from compass_core.observe.telemetry import serve_telemetry
from compass_core.settings import Address, WebSettings, load_web_settings

log = logging.getLogger("compass_web")

# Short, so that a model hears of an outage well before its own call times out.
_API_TIMEOUT_SECONDS = 15
_API_RETRY_SECONDS = 3
# Waits for mail are cut off after this. They consume nothing, so nothing is lost.
_GRACE_SECONDS = 3
# Longer than a balancer's usual 60 s, or it could send a request on a connection as that closes.
_KEEP_ALIVE_SECONDS = 75


@click.command()
@click.option("--fleet-metrics-port", type=int, hidden=True, help="Given by `compass up`.")
def web(fleet_metrics_port: int | None) -> None:
    """Run a web node.

    Serves the console, MCP at /mcp, and the RPCs as JSON on COMPASS_WEB_ADDRESS, through the API
    at COMPASS_URL. Any number may run.
    """
    settings = load_web_settings()
    configure_logging(settings, "web")
    settings.refuse_plaintext_on(settings.web_address)
    # The MCP SDK takes a second to import, which a bad setting should not wait for.
    from compass_web.app import create_app
    from compass_web.console.client_settings import ApiAddress

    fleet_metrics = None
    if fleet_metrics_port is not None:
        # Longer than the merge takes when every service hangs.
        fleet_metrics = partial(scrape, fleet_metrics_port, timeout=30)
    api = _client(key="", workspace="")
    health = Health()
    probes = {"/healthz": health.why_hung, "/readyz": health.why_unready}
    endpoint = api._connection.endpoint
    address = ApiAddress(endpoint.url, endpoint.tls, str(settings.public_url or ""))
    app = create_app(api, address, probes, settings.web_allowed_hosts, fleet_metrics)
    server = _server(app, settings)
    listener = _listen(settings.web_address)
    # uvicorn raises the signal again once it has stopped, which must not kill the process.
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, server.handle_exit)
    uvloop.run(_serve(server, listener, api, health, settings))


async def _serve(
    server: uvicorn.Server,
    listener: socket.socket,
    api: Client,
    health: Health,
    settings: WebSettings,
) -> None:
    loop = asyncio.get_running_loop()
    health.watch_event_loop(settings.hung_after_seconds)
    health.drains_when(lambda: server.should_exit)
    health.needs(
        "the API",
        lambda: (
            not server.should_exit
            and asyncio.run_coroutine_threadsafe(_is_serving(api), loop).result()
        ),
    )
    serve_telemetry(settings, health)
    log.info("listening on %s", settings.web_address._replace(port=listener.getsockname()[1]))
    await server.serve([listener])


async def _is_serving(api: Client) -> bool:
    # On the channel that the tools use, since another might reach another node.
    check = health_pb2_grpc.HealthStub(api._connection._open()).Check  # type: ignore[attr-defined]
    try:
        answer = await check(health_pb2.HealthCheckRequest(), timeout=2)
    except (grpc.RpcError, grpc.aio.UsageError):
        return False
    return bool(answer.status == health_pb2.HealthCheckResponse.SERVING)


@click.command()
@click.option("--steers", hidden=True, help="The socket of the `compass run` that takes the mail.")
def mcp(steers: str | None) -> None:
    """Serve the MCP tools on standard input and output.

    An MCP client starts this, with an agent's key in COMPASS_KEY.
    """
    client = _client(workspace=click.get_current_context().find_root().params.get("workspace"))
    from compass_web.stdio import serve_stdio

    logging.basicConfig(format="%(levelname)s: %(message)s")
    uvloop.run(serve_stdio(client, steers))


def _client(key: str | None = None, workspace: str | None = None) -> Client:
    try:
        return Client(
            key=given_key() if key is None else key,
            workspace=workspace,
            timeout=_API_TIMEOUT_SECONDS,
            retry_for=_API_RETRY_SECONDS,
        )
    except SettingsError as error:
        raise StartupError(str(error)) from None


def _server(app: Starlette, settings: WebSettings) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        ssl_certfile=settings.tls_cert_file,
        ssl_keyfile=settings.tls_key_file,
        log_config=None,
        # A client may put its key in the URL by mistake.
        access_log=False,
        ws="none",
        lifespan="on",
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    try:
        config.load()
    except OSError as error:
        raise StartupError(
            f"Cannot load the certificate and its key: {error.strerror}. "
            "Check COMPASS_TLS_CERT_FILE and COMPASS_TLS_KEY_FILE."
        ) from None
    return uvicorn.Server(config)


def _listen(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        raise StartupError(
            f"Cannot listen on {address}: {error.strerror}. Change COMPASS_WEB_ADDRESS."
        ) from None
