import threading
from types import SimpleNamespace

from compass_cli.common.scraping import scrape
from compass_cli.stack.metrics import serving_metrics
from compass_cli.stack.ports import free_port


def test_hung_services_are_waited_for_together_and_hide_no_other():
    both_asked = threading.Barrier(2, timeout=2)

    def hang():
        both_asked.wait()
        raise TimeoutError

    services = [
        SimpleNamespace(name="worker", scrape=hang),
        SimpleNamespace(name="waker", scrape=hang),
        SimpleNamespace(name="api", scrape=lambda: "compass_ready 1\n"),
    ]
    port = free_port()
    with serving_metrics(services, port):
        lines = scrape(port).splitlines()

    assert [line for line in lines if not line.startswith("#")] == [
        'compass_service_up{service="worker"} 0.0',
        'compass_service_up{service="waker"} 0.0',
        'compass_service_up{service="api"} 1.0',
        'compass_ready{service="api"} 1.0',
    ]
