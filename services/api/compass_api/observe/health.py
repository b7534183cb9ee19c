"""Tells probes how the node is, alike over HTTP and through `grpc.health.v1`."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

from grpc_health.v1 import health as grpc_health
from grpc_health.v1.health_pb2 import HealthCheckResponse
from prometheus_client import REGISTRY

from compass_api.observe import metrics
from compass_core.db.health import health_with_database
from compass_core.observe.health import Health
from compass_core.settings import Settings

_MIRROR_SECONDS = 0.25


@asynccontextmanager
async def reporting(
    settings: Settings,
    status: grpc_health.aio.HealthServicer,
    services: Sequence[str],
    is_stopping: Callable[[], bool],
    publish: Callable[[Health], None],
) -> AsyncIterator[None]:
    """Redis plays no part in readiness: without it, posts and Fetch still work."""
    health = health_with_database(settings)
    health.watch_event_loop(settings.hung_after_seconds)
    health.drains_when(is_stopping)

    async def mirror() -> None:
        was_ready = True
        while True:
            await asyncio.sleep(_MIRROR_SECONDS)
            if (is_ready := not health.why_unready()) != was_ready:
                was_ready = is_ready
                now = HealthCheckResponse.SERVING if is_ready else HealthCheckResponse.NOT_SERVING
                for service in "", *services:
                    await status.set(service, now)

    REGISTRY.register(metrics.FANOUT)
    publish(health)
    mirroring = asyncio.create_task(mirror())
    try:
        yield
    finally:
        mirroring.cancel()
