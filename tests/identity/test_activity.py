from datetime import timedelta

import grpc
import sqlalchemy as sa

from compass.v1 import comms_pb2
from compass.v1 import identity_pb2 as pb
from compass_core.store.base import activity
from tests.delivery.helpers import make_team, query
from tests.support.errors import refused
from tests.support.waiting import wait_until


def listed(viewer, **request):
    return [
        (each.agent_handle, each.operation, pb.ActivityOutcome.Name(each.outcome)[17:], each.status)
        for each in reversed(viewer.ListActivity(**request).entries)
    ]


def test_each_change_that_an_agent_attempts_is_recorded_with_its_outcome(world):
    dev = world.agent("dev")
    for _ in range(2):
        message = dev.post(dev.home_channel_id, "confidential", client_request_id="once")
    dev.CreateChannel(name="confidential")
    with refused("NOT_FOUND"):
        dev.post(dev.id, "confidential")
    with refused("PERMISSION_DENIED"):
        dev.CreateKey()
    dev.ListChannels()
    dev.fetch()
    dev.EndTurn(turn_id=dev.BeginTurn().turn_id)
    dev.Ack(message_ids=[message.id])
    world.admin.post(dev.home_channel_id, "a person's")

    assert listed(world.admin) == [
        ("dev", "PostMessage", "SUCCEEDED", ""),
        ("dev", "PostMessage", "SUCCEEDED", ""),
        ("dev", "CreateChannel", "SUCCEEDED", ""),
        ("dev", "PostMessage", "REFUSED", "NOT_FOUND"),
        ("dev", "CreateKey", "REFUSED", "PERMISSION_DENIED"),
    ]
    stored = str(query(world, "SELECT activity::text FROM activity"))
    assert "confidential" not in stored
    assert dev.key not in stored


def test_a_request_is_one_entry_and_so_is_its_repeat(world):
    dev, _ = world.agent("dev"), world.agent("scout")
    dm_id = dev.OpenDM(peer_handle="scout").channel.id
    for _ in range(2):
        dev.PostRequest(channel_id=dm_id, blocks=[{"text": "Go"}], timeout_ms=60_000, key="once")
    with refused("INVALID_ARGUMENT"):
        dev.PostRequest(channel_id=dev.home_channel_id, blocks=[{"text": "Go"}], timeout_ms=1)

    assert listed(world.admin)[1:] == [
        ("dev", "PostRequest", "SUCCEEDED", ""),
        ("dev", "PostRequest", "SUCCEEDED", ""),
        ("dev", "PostRequest", "REFUSED", "INVALID_ARGUMENT"),
    ]


def test_a_post_records_its_success_in_its_own_transaction(world):
    dev = world.agent("dev")

    dev.post(dev.home_channel_id, "hello")

    assert query(world, "SELECT a.xmin = m.xmin FROM activity a, messages m") == [(True,)]


def test_viewers_see_what_their_access_allows_page_by_page(world):
    member = world.user()
    mine, sibling, theirs = (
        world.agent("a", owner=member),
        world.agent("b", owner=member),
        world.agent("c"),
    )
    for agent in mine, sibling, theirs:
        agent.post(agent.home_channel_id, "hello")

    def agents(viewer, **request):
        return "".join(each[0] for each in listed(viewer, **request))

    assert [agents(world.admin), agents(member), agents(mine)] == ["abc", "ab", "a"]
    assert agents(world.admin, agent_handle=sibling.ref) == "b"
    for viewer, hidden in (member, theirs), (mine, sibling):
        with refused("NOT_FOUND"):
            viewer.ListActivity(agent_handle=hidden.ref)
    token = world.admin.ListActivity(page_size=2).next_page_token
    assert agents(world.admin, page_size=2, page_token=token) == "a"


def test_old_activity_is_pruned(world, fleet):
    dev = world.agent("dev")
    dev.CreateChannel(name="old")
    query(world, "UPDATE activity SET at = at - interval '31 days'")
    dev.post(dev.home_channel_id, "new")

    wait_until(lambda: [each[1] for each in listed(dev)] == ["PostMessage"])
    with fleet.database.transaction(world.id) as conn:
        assert activity.prune(conn, timedelta(days=30), 100) == 0


def test_throttled_failed_and_unfinished_attempts(own_fleet):
    own_fleet.start_api(post_rate=0.001, post_burst=1)
    team = make_team(own_fleet.world())
    team.dev.post(team.channel, "allowed")
    for _ in range(20):
        with refused("RESOURCE_EXHAUSTED"):
            team.dev.post(team.channel, "too many")
    wait_until(lambda: [each.count for each in team.dev.ListActivity().entries] == [20, 1])

    with own_fleet.owner_engine.begin() as conn:
        conn.execute(sa.text("ALTER TABLE channel_groups ADD CHECK (name <> 'broken')"))
    with refused("INTERNAL"):
        team.qa.CreateChannelGroup(name="broken")
    with own_fleet.owner_engine.begin() as conn:
        conn.execute(sa.text("LOCK TABLE channels IN SHARE MODE"))
        call = team.world.connection(team.qa.address).unary_unary(
            "/compass.v1.CommsService/CreateChannel"
        )
        request = comms_pb2.CreateChannelRequest(name="cut short").SerializeToString()
        pending = call.future(request, metadata=[("authorization", f"Bearer {team.qa.key}")])
        wait_until(lambda: len(listed(team.qa)) == 2)
        own_fleet.api.kill()
    assert pending.code() == grpc.StatusCode.UNAVAILABLE
    own_fleet.api.start()

    assert [each[1:3] for each in listed(team.qa)] == [
        ("CreateChannelGroup", "FAILED"),
        ("CreateChannel", "UNKNOWN"),
    ]
