import httpx2
import pytest

from compass.rpcs import METHODS
from compass_web.rpcs.proxy import path_of
from tests.mcp.conftest import web  # noqa: F401


@pytest.fixture
def http(web):  # noqa: F811
    with httpx2.Client(base_url=web.url.removesuffix("/mcp"), timeout=60, trust_env=False) as http:
        yield http


@pytest.fixture
def send(http):
    def send(key, name, headers=(), **options):
        bearer = {"Authorization": f"Bearer {key}"} if key else {}
        return http.post(path_of(METHODS[name]), headers=bearer | dict(headers), **options)

    return send


@pytest.fixture
def call(send):
    def call(actor, name, /, **fields):
        response = send(actor.key, name, json=fields)
        assert response.status_code == 200, response.text
        return response.json()

    return call
