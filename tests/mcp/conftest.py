import pytest

from tests.mcp.support import over_http, web_node


@pytest.fixture(scope="session")
def web(fleet, servers):
    node = web_node(fleet.api.address, fleet.folder, servers)
    fleet.services.append(node)
    node.start()
    return node


@pytest.fixture
def connect(web):
    return lambda actor, **options: over_http(web.url, actor.key, **options)
