"""A web node behind an HTTP balancer."""

import http.client
import select
from contextlib import closing

from compass_cli.stack.ports import HOST
from tests.support.waiting import wait_until

_UVICORNS_KEEP_ALIVE_SECONDS = 5


def test_a_balancer_checks_a_node_by_address_and_keeps_its_connection(site, servers):
    (api,) = site.start("api", COMPASS_DATABASE_URL=servers.migrated_database().service)
    (web,) = site.start("web", COMPASS_URL=api.address)
    with closing(http.client.HTTPConnection(HOST, web.web_port, timeout=10)) as connection:

        def status(path, host):
            connection.request("GET", path, headers={"Host": host})
            response = connection.getresponse()
            response.read()
            return response.status

        for address in "10.1.2.3", "10.1.2.3:8080", "[fd00::1]:8080":
            assert status("/healthz", address) == 200
            wait_until(lambda address=address: status("/readyz", address) == 200)
            for path in "/", "/mcp", "/sign-in", "/healthz/../mcp":
                assert status(path, address) == 421
        for name in "rebound.example", "10.1.2.3.rebound.example", "[", "":
            assert status("/healthz", name) == 421

        closed, _, _ = select.select([connection.sock], [], [], _UVICORNS_KEEP_ALIVE_SECONDS + 1)
        assert not closed

        api.kill()
        wait_until(lambda: status("/readyz", "10.1.2.3") == 503)
        assert status("/healthz", "10.1.2.3") == 200
