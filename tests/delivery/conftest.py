from types import SimpleNamespace

import pytest

from tests.delivery.helpers import make_team


@pytest.fixture
def team(world) -> SimpleNamespace:
    return make_team(world)
