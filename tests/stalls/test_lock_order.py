"""What drops an agent's mail takes its locks as acks do, so that neither stalls the other."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from bench.systems import seed
from tests.delivery.helpers import query, routed
from tests.support.faults import SESSIONS
from tests.support.servers import owner_url
from tests.support.waiting import wait_until


@pytest.fixture
def world(own_fleet):
    """`a` and `b` have cursors, steers and group steers in `room`."""
    own_fleet.start_all()
    world = own_fleet.world()
    world.agents = [world.agent("a"), world.agent("b")]
    seeded = seed.Workspace(world.id, world.admin.id, "", owner_url(own_fleet.settings))
    members = ["a", "b", *seed.add_tree(seeded, "other", 40)]
    world.room = world.admin.CreateChannel(name="room", member_handles=members).channel
    world.admin.UpdateChannelMembers(channel_id=world.room.id, subscribe_handles=["a", "b"])
    for text in "@agents", "@a @b":
        world.admin.post(world.room, text)
    routed(world)
    return world


def lock(conn, table, agent):
    rows = sa.text(f"SELECT FROM {table} WHERE agent_id = :id FOR UPDATE NOWAIT")
    assert conn.execute(rows, {"id": agent.id}).rowcount


@pytest.mark.slow
@pytest.mark.parametrize("change", ["retirement", "removal"])
def test_an_ack_that_has_its_cursor_can_go_on(world, change):
    last = max(world.agents, key=lambda agent: agent.id)
    drop = {
        "retirement": lambda: world.admin.RetireAgent(agent_handle=last.ref),
        "removal": lambda: world.admin.UpdateChannelMembers(
            channel_id=world.room.id, remove_member_handles=["a", "b"]
        ),
    }[change]

    with ThreadPoolExecutor() as pool:
        with world.fleet.database.transaction(world.id) as conn:
            lock(conn, "cursors", last)
            dropping = pool.submit(drop)
            wait_until(lambda: query(world, f"{SESSIONS} AND wait_event_type = 'Lock'") != [(0,)])

            for table in "steers", "group_cursors":
                lock(conn, table, last)
        dropping.result()

    assert not query(world, "SELECT FROM steers WHERE agent_id = :id", id=last.id)


@pytest.mark.slow
def test_a_retirement_does_not_wait_for_a_turn_that_is_being_ended(world):
    agent = world.agents[0]
    agent.BeginTurn()

    with world.fleet.database.transaction(world.id) as conn:
        lock(conn, "turns", agent)
        world.admin.RetireAgent(agent_handle=agent.ref)
        conn.execute(sa.text("SELECT"))  # It raises if the server has had to end this transaction.

    assert not query(world, "SELECT FROM cursors WHERE agent_id = :id", id=agent.id)
