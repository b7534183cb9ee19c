"""Logs and the metrics endpoint, set up alike in every service."""

import logging

from prometheus_client import REGISTRY, CollectorRegistry, start_http_server

from compass_core.errors import StartupError
from compass_core.settings import ServiceSettings

log = logging.getLogger(__name__)

LATENCY_BUCKETS = (
    *(0.0005, 0.001, 0.0025, 0.005, 0.0075, 0.01, 0.015, 0.025, 0.05, 0.075),
    *(0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300),
)


def configure_logging(settings: ServiceSettings) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    for part in ("api", "core", "delivery", "sweeper", "web"):
        logging.getLogger(f"compass_{part}").setLevel(settings.log_level)


def serve_metrics(settings: ServiceSettings, registry: CollectorRegistry = REGISTRY) -> None:
    address = settings.metrics_address
    try:
        server, _ = start_http_server(address.port, address.host, registry)
    except OSError as error:
        raise StartupError(
            f"Cannot serve metrics on {address}: {error.strerror}. Change COMPASS_METRICS_ADDRESS."
        ) from None
    log.info("metrics at http://%s/metrics", address._replace(port=server.server_port))
