"""The HTTP port on which every service answers `/metrics`, `/healthz` and `/readyz`."""

import logging
import socket
import threading
from collections.abc import Iterable
from wsgiref.simple_server import WSGIRequestHandler, make_server
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import REGISTRY, CollectorRegistry, make_wsgi_app
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.exposition import ThreadingWSGIServer
from prometheus_client.metrics import disable_created_metrics

from compass_core.errors import StartupError
from compass_core.observe.health import Health
from compass_core.settings import Address, ServiceSettings

log = logging.getLogger(__name__)

LATENCY_BUCKETS = (
    *(0.0005, 0.001, 0.0025, 0.005, 0.0075, 0.01, 0.015, 0.025, 0.05, 0.075),
    *(0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300),
)
# Routers report its first two stages, and API nodes the others.
STAGE_SECONDS = "compass_fanout_stage_seconds"
STAGE_HELP = "Time in each stage of a fan-out, with no wait for a busy or offline agent."
READY = "compass_ready"


class _Readiness:
    def __init__(self, health: Health) -> None:
        self._health = health

    def collect(self) -> Iterable[Metric]:
        is_ready = not self._health.why_unready()
        yield GaugeMetricFamily(READY, "1 if /readyz says yes, or else 0.", is_ready)


class _Handler(WSGIRequestHandler):
    # Of a caller's silence, after which its thread is freed.
    timeout = 30

    def log_message(self, *_: object) -> None:
        pass


def serve_telemetry(
    settings: ServiceSettings, health: Health, registry: CollectorRegistry = REGISTRY
) -> None:
    address = settings.metrics_address
    port = listen_for_telemetry(address, health, registry)
    log.info("metrics at http://%s/metrics", address._replace(port=port))


def listen_for_telemetry(
    address: Address, health: Health, registry: CollectorRegistry = REGISTRY
) -> int:
    """Returns the port."""

    class Server(ThreadingWSGIServer):
        address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET

        def handle_error(self, *_: object) -> None:
            log.debug("a request to the metrics port failed", exc_info=True)

    disable_created_metrics()  # type: ignore[no-untyped-call]
    registry.register(_Readiness(health))
    try:
        server = make_server(*address, _application(health, registry), Server, _Handler)
    except OSError as error:
        raise StartupError(
            f"Cannot serve metrics on {address}: {error.strerror}. Change COMPASS_METRICS_ADDRESS."
        ) from None
    threading.Thread(target=server.serve_forever, name="telemetry", daemon=True).start()
    return server.server_port


def _application(health: Health, registry: CollectorRegistry) -> WSGIApplication:
    metrics: WSGIApplication = make_wsgi_app(registry)
    probes = {"/healthz": health.why_hung, "/readyz": health.why_unready}

    def application(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        path = request["PATH_INFO"].rstrip("/")
        if path == "/metrics":
            return metrics(request, respond)
        # A mistyped probe has to fail, or it would pass for ever.
        if path not in probes:
            status, text = "404 Not Found", "Ask for /metrics, /healthz or /readyz."
        elif causes := probes[path]():
            status, text = "503 Service Unavailable", "\n".join(causes)
        else:
            status, text = "200 OK", "ok"
        respond(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{text}\n".encode()]

    return application
