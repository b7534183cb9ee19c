import pytest

from tests.queues.support import Pool
from tests.sdk.conftest import admin, runner

__all__ = ["admin", "runner"]


@pytest.fixture
def pool(world):
    return Pool(world)
