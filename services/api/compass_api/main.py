"""Runs an API node."""

import asyncio
import gc
import logging
import signal
from collections.abc import Callable
from contextlib import closing
from functools import partial

import grpc
import uvloop
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from compass.rpcs import SERVICES
from compass_api.batching.crowds import Crowd
from compass_api.delivery.runtime import DeliveryRuntime
from compass_api.edge.activity import ActivityLog
from compass_api.edge.keys import Authenticator
from compass_api.edge.post_rate import PostRate
from compass_api.edge.streams import OpenStreams
from compass_api.node import Node
from compass_api.observe.health import reporting
from compass_api.observe.latency_history import recording_latency
from compass_api.posting.fanout_costs import FanoutCosts
from compass_api.posting.route_requests import RouteRequests
from compass_api.processes import run_processes
from compass_api.rpc import service_handler
from compass_api.rpcs.table import serving
from compass_core.broker import redis_clients
from compass_core.broker.broker import Broker
from compass_core.broker.redis_check import check_redis
from compass_core.db.database import AsyncDatabase
from compass_core.db.schema import check_database
from compass_core.errors import StartupError
from compass_core.observe.health import Health
from compass_core.observe.logs import configure_logging
from compass_core.observe.telemetry import serve_telemetry
from compass_core.settings import MIB, Settings

log = logging.getLogger(__name__)

_GRACE_SECONDS = 10


def run(settings: Settings) -> None:
    configure_logging(settings, "api")
    _credentials(settings)
    check_database(settings)
    check_redis(settings)
    if settings.api_processes > 1:
        run_processes(settings, _run_process)
    else:
        _run_process(settings, partial(serve_telemetry, settings))


def _run_process(settings: Settings, publish: Callable[[Health], None]) -> None:
    configure_logging(settings, "api")
    with closing(Broker(settings)) as broker:
        uvloop.run(_serve(settings, broker, publish))


def _credentials(settings: Settings) -> grpc.ServerCredentials | None:
    if settings.tls_cert_file and settings.tls_key_file:
        try:
            pair = settings.tls_key_file.read_bytes(), settings.tls_cert_file.read_bytes()
        except OSError as error:
            raise StartupError(
                f"Cannot read {error.filename}: {error.strerror}. "
                "Check COMPASS_TLS_CERT_FILE and COMPASS_TLS_KEY_FILE."
            ) from None
        return grpc.ssl_server_credentials([pair])
    settings.refuse_plaintext_on(settings.api_address)
    return None


def _bound_server(settings: Settings) -> tuple[grpc.aio.Server, int]:
    credentials = _credentials(settings)
    server = grpc.aio.server(
        options=[
            # Only if it must: a stale server would silently share the port.
            ("grpc.so_reuseport", int(settings.api_processes > 1)),
            # After a restart, every stream comes back at once.
            ("grpc.server.max_pending_requests", settings.max_streams + 1_000),
            ("grpc.server.max_pending_requests_hard_limit", settings.max_streams + 3_000),
            ("grpc.server_max_unrequested_time_in_server", 120),
            # Sizing the window by probes costs a ping and its answer for nearly every frame.
            ("grpc.http2.bdp_probe", 0),
            ("grpc.http2.lookahead_bytes", MIB),
            ("grpc.keepalive_time_ms", 30_000),
            ("grpc.keepalive_timeout_ms", 20_000),
            ("grpc.keepalive_permit_without_calls", 1),
            ("grpc.http2.ping_timeout_ms", 20_000),
            ("grpc.http2.max_pings_without_data", 0),
            ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
        ]
    )
    address = str(settings.api_address)
    try:
        if credentials is None:
            return server, server.add_insecure_port(address)
        return server, server.add_secure_port(address, credentials)
    except RuntimeError:
        cure = ", and check the TLS certificate and key" if credentials else ""
        raise StartupError(
            f"Cannot listen on {address}. Free that port or change COMPASS_API_ADDRESS{cure}."
        ) from None


async def _serve(settings: Settings, broker: Broker, publish: Callable[[Health], None]) -> None:
    server, port = _bound_server(settings)
    redis = redis_clients.asyncio_client(settings)
    route_requests = RouteRequests(settings, redis, broker.availability)
    database = AsyncDatabase(settings, on_queued=route_requests.add)
    node = Node(
        settings,
        database,
        Authenticator(database, settings),
        OpenStreams(settings.max_streams),
        PostRate(settings, redis, broker.availability),
        ActivityLog(database),
        route_requests,
        FanoutCosts(settings, redis, broker.availability),
        Crowd(),
    )
    runtime = DeliveryRuntime(node, broker)
    served = serving(node, runtime)
    status = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(status, server)
    for service in SERVICES:
        server.add_generic_rpc_handlers([service_handler(service, node, served)])
        await status.set(service.full_name, health_pb2.HealthCheckResponse.SERVING)
    names = [service.full_name for service in SERVICES]
    reflection.enable_server_reflection(
        [*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )

    stopping = asyncio.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    # A fan-out allocates in bursts, and each full collection would pause every stream.
    gc.freeze()
    gc.set_threshold(50_000)
    async with (
        runtime.running(),
        recording_latency(database),
        reporting(settings, status, names, stopping.is_set, publish),
    ):
        await server.start()
        log.info("listening on %s", settings.api_address._replace(port=port))
        await stopping.wait()
        # Collecting what thousands of streams leave behind would take seconds, here and on exit.
        gc.disable()
        await status.enter_graceful_shutdown()
        # The grace period would otherwise be spent waiting for streams that never end.
        node.streams.drain()
        runtime.end_waits()
        await server.stop(_GRACE_SECONDS)
    for unfinished in node.activity, route_requests, node.post_rate, node.fanout_costs:
        await unfinished.finish()
    await redis.aclose()
    await database.close()
    gc.freeze()
