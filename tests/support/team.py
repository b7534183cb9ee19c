"""The `team` of the tests of channels, messages and agents."""

from types import SimpleNamespace

import pytest


@pytest.fixture
def team(world):
    """chief > lead > worker, and a root `loner`, all the admin's; `room` is a TREE on lead."""
    chief = world.agent("chief")
    lead = world.agent("lead", chief)
    return SimpleNamespace(
        admin=world.admin,
        chief=chief,
        lead=lead,
        worker=world.agent("worker", lead),
        loner=world.agent("loner"),
        room=world.tree_channel("room", lead),
    )
