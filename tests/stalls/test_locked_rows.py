"""A row of one agent that stays locked keeps no other agent waiting."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
import sqlalchemy as sa

from compass_core.db.database import enter_workspace
from tests.delivery.helpers import make_team, owed, query
from tests.support.faults import SESSIONS, family, frozen
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def team(own_fleet):
    own_fleet.start_all()
    return make_team(own_fleet.world())


@contextmanager
def locked(fleet, agent, table):
    with fleet.owner_engine.begin() as conn:
        enter_workspace(conn, agent.world.id)
        lock = sa.text(f"SELECT FROM {table} WHERE agent_id = :id FOR UPDATE")
        assert conn.execute(lock, {"id": agent.id}).rowcount
        yield


def has_met_the_lock(world):
    return query(world, f"{SESSIONS} AND wait_event_type = 'Lock'") != [(0,)]


def test_acks(own_fleet, team, listen):
    streams = {agent: listen(agent) for agent in (team.dev, team.qa)}
    message = team.post("hello")
    for agent, stream in streams.items():
        stream.take(agent, 1)

    with ThreadPoolExecutor() as pool:
        with locked(own_fleet, team.dev, "cursors"):
            stuck = pool.submit(streams[team.dev].ack, team.dev, [message.id])
            wait_until(lambda: has_met_the_lock(team.world))

            streams[team.qa].ack(team.qa, [message.id])
            team.lead.Ack(message_ids=[message.id])
            assert not stuck.done()
        stuck.result()

    assert not any(map(owed, (team.dev, team.qa, team.lead)))


def test_routing(own_fleet, team):
    with locked(own_fleet, team.dev, "cursors"):
        team.dev.post(team.channel, "own")
        team.post("next")

        wait_until(lambda: owed(team.qa) == ["own", "next"])
        assert owed(team.dev) == ["next"]

    wait_until(lambda: query(team.world, "SELECT FROM retries WHERE owed_as IS NOT NULL"))
    assert owed(team.dev) == ["next"]
    assert list(team.admin.ListParked().messages) == []


def test_leases(own_fleet, team):
    def lapsed():
        return {
            id for (id,) in query(team.world, "SELECT agent_id FROM turns WHERE outcome = 'lapsed'")
        }

    for agent in team.dev, team.qa:
        agent.BeginTurn()

    with ExitStack() as holding:
        with frozen(family(own_fleet.sweeper)):
            query(team.world, "UPDATE turns SET expires_at = now()")
            holding.enter_context(locked(own_fleet, team.dev, "turns"))
        assert wait_until(lapsed) == {team.qa.id}

    wait_until(lambda: lapsed() == {team.dev.id, team.qa.id})


def test_detaches(own_fleet, team, listen):
    def gone():
        return {
            id for (id,) in query(team.world, "SELECT agent_id FROM readers WHERE node_id IS NULL")
        }

    first, second = listen(team.dev), listen(team.qa)

    with locked(own_fleet, team.dev, "readers"):
        first.close()
        wait_until(lambda: has_met_the_lock(team.world))
        second.close()
        assert wait_until(gone) == {team.qa.id}

    wait_until(lambda: gone() == {team.dev.id, team.qa.id})


def test_waiting_fetches(own_fleet, team):
    def present_until():
        return dict(query(team.world, "SELECT agent_id, polling_until FROM presences"))

    with ThreadPoolExecutor() as pool:
        fetches = [pool.submit(each.fetch, wait_ms=50_000) for each in (team.dev, team.qa)]
        wait_until(lambda: len(present_until()) == 2)

        with locked(own_fleet, team.dev, "presences"):
            before = present_until()[team.qa.id]
            wait_until(lambda: present_until()[team.qa.id] > before, 30)
        team.post("done")

        assert all(each.result().deliveries for each in fetches)
