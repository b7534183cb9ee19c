from contextlib import closing

import pytest

from tests.cli.conftest import compass
from tests.webhooks.endpoint import Endpoint

__all__ = ["compass"]


@pytest.fixture
def endpoint():
    with closing(Endpoint()) as endpoint:
        yield endpoint
