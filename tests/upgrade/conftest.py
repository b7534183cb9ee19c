import pytest

from tests.deployment.conftest import site
from tests.upgrade.released import install
from tests.webhooks.conftest import endpoint

__all__ = ["endpoint", "site"]


@pytest.fixture(scope="session")
def released():
    return install()
