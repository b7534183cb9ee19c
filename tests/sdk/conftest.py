import pytest

from compass_client import Client, Runner
from tests.sdk.support import Link


@pytest.fixture
async def admin(world):
    async with Client(world.address, world.admin.key) as client:
        yield client


@pytest.fixture
async def runner(admin):
    runner = Runner(admin)
    yield runner
    await runner.close(grace=0)


@pytest.fixture
def scout(world):
    return world.agent("scout")


@pytest.fixture
async def link(world):
    async with Link(world.address) as link:
        yield link
