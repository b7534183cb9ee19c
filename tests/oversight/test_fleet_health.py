import pytest
import sqlalchemy as sa

from compass.v1 import oversight_pb2 as pb
from compass_core.store.oversight import fleet_health
from tests.delivery.helpers import routed
from tests.store.workspace import Workspace
from tests.support.errors import refused
from tests.support.waiting import wait_until


def waiting(backlog):
    return {each.agent.handle: each.messages for each in backlog.longest_waiting}


def test_a_member_sees_their_own_agents_and_an_admin_the_workspace(world, fleet):
    member = world.user()
    theirs, mine = world.agent("theirs", owner=member), world.agent("mine")
    steered = world.agent("steered")
    channel = world.channel("all", [steered, member], subscribe=[mine])
    member.UpdateChannelMembers(
        channel_id=channel.id, add_member_handles=["theirs"], subscribe_handles=["theirs"]
    )
    first = world.admin.post(channel, "one")
    world.admin.post(channel, "two, @steered and @mine")
    routed(world)
    theirs.Ack(message_ids=[theirs.fetch().deliveries[0].message.id])
    world.admin.SetAgentPaused(agent_handle="mine", paused=True)

    whole, own = world.admin.GetFleetHealth(), member.GetFleetHealth()

    assert waiting(whole.backlog) == {"mine": 2, "theirs": 1, "steered": 1}
    assert (whole.backlog.messages, whole.backlog.agents) == (4, 3)
    oldest = whole.backlog.longest_waiting[0]
    assert (oldest.agent.handle, oldest.agent.paused, oldest.online) == ("mine", True, False)
    assert oldest.oldest_at_unix_ms == pytest.approx(first.at_unix_ms, abs=1_000)
    assert [each.handle for each in whole.paused_agents] == ["mine"]
    assert (waiting(own.backlog), own.backlog.messages) == ({"theirs": 1}, 1)
    assert (own.paused_agent_count, whole.paused_agent_count) == (0, 1)
    elsewhere = fleet.world().admin.GetFleetHealth()
    assert (elsewhere.backlog.messages, elsewhere.paused_agent_count) == (0, 0)
    with refused("PERMISSION_DENIED"):
        theirs.GetFleetHealth()
    with refused("INVALID_ARGUMENT"):
        member.GetFleetHealth(minutes=1_441)

    for owner_id, expected in (None, 4), (world.admin.id, 3):
        with fleet.database.transaction(world.id) as conn:
            backlog, after = fleet_health.add_backlog(conn, pb.Backlog(), owner_id, "", 1)
            while after:
                backlog, after = fleet_health.add_backlog(conn, backlog, owner_id, after, 1)
        assert (backlog.messages, backlog.longest_waiting[0].agent.handle) == (expected, "mine")


def test_a_hand_over_reaches_the_latency_of_its_workspace_alone(world, fleet, listen):
    other = fleet.world()
    agent = world.agent("scout")
    listen(agent)
    world.admin.post(agent.home_channel_id, "hello")

    wait_until(lambda: world.admin.GetFleetHealth().latency.overall.p50_seconds, timeout=20)

    latency = world.admin.GetFleetHealth().latency
    assert len(latency.points) == 60
    assert [each.p99_seconds for each in latency.points if each.HasField("p99_seconds")] == [
        latency.overall.p99_seconds
    ]
    assert not other.admin.GetFleetHealth().latency.overall.HasField("p50_seconds")


def test_the_histograms_of_nodes_add_up_and_are_dropped_after_a_day(world, fleet):
    with fleet.database.transaction(world.id) as conn:
        fleet_health.record_latency(conn, {(5, 10): 1_000})
        conn.execute(sa.text("UPDATE fanout_latency SET minute = minute - interval '25 hours'"))
        fleet_health.record_latency(conn, {(0, 0.5): 40, (300, float("inf")): 2})
        fleet_health.record_latency(conn, {(0, 0.5): 10, (0.5, 1): 48})

        assert conn.scalar(sa.text("SELECT sum(hand_overs) FROM fanout_latency")) == 100

    for minutes, points in (1, 1), (61, 30), (1_440, 60):
        latency = world.admin.GetFleetHealth(minutes=minutes).latency
        assert len(latency.points) == points
    assert (latency.overall.p50_seconds, latency.overall.p99_seconds) == (0.5, 300)


def test_posts_that_wait_for_routing_count_in_their_own_workspace(store):
    here, there = Workspace(store), Workspace(store)
    agent = here.agent("top")
    here.post(here.channel("all", "top"), "stuck")

    def unrouted(workspace, owner_id):
        with store.transaction(workspace.id) as conn:
            health = fleet_health.without_backlog(conn, owner_id, 60)
        return health.unrouted_posts, health.oldest_unrouted_at_unix_ms > 0

    assert unrouted(here, None) == unrouted(here, here.admin.id) == (1, True)
    assert unrouted(here, agent.id) == unrouted(there, None) == (0, False)
