from contextlib import closing

import pytest

from compass_core.broker.broker import Broker
from compass_core.db.database import Database


@pytest.fixture
def broker(own_fleet):
    with closing(Broker(own_fleet.settings)) as broker:
        yield broker


@pytest.fixture
def database(own_fleet):
    """As a worker or a sweeper has it."""
    with closing(Database(own_fleet.settings, gives_way=True)) as database:
        yield database
