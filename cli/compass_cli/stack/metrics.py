"""One `/metrics` endpoint for all the services of a local fleet."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

from compass_cli.common.scraping import SCRAPE_ERRORS
from compass_cli.stack.ports import HOST
from compass_cli.stack.service import Service


def _scrape(service: Service) -> str | None:
    try:
        return service.scrape()
    except SCRAPE_ERRORS:
        return None


class _Merged(Collector):
    def __init__(self, services: Sequence[Service]) -> None:
        self._services = services

    def collect(self) -> Iterable[Metric]:
        up = GaugeMetricFamily(
            "compass_service_up", "Whether the service answered this scrape.", labels=["service"]
        )
        merged: dict[str, Metric] = {}
        # All at once: two hung services in a row would outlast Prometheus's own timeout.
        with ThreadPoolExecutor() as threads:
            texts = list(threads.map(_scrape, self._services))
        for service, text in zip(self._services, texts, strict=True):
            up.add_metric([service.name], text is not None)
            for family in text_string_to_metric_families(text or ""):
                # The format allows each family once, and the services have some in common.
                into = merged.setdefault(
                    family.name, Metric(family.name, family.documentation, family.type)
                )
                for sample in family.samples:
                    labels = {**sample.labels, "service": service.name}
                    into.add_sample(sample.name, labels, sample.value)
        return [up, *merged.values()]


@contextmanager
def serving_metrics(services: Sequence[Service], port: int) -> Iterator[None]:
    registry = CollectorRegistry()
    registry.register(_Merged(services))
    server, _ = start_http_server(port, HOST, registry)
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
