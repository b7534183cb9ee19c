"""What one key or workspace does to an API node costs the others no more than their turn."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from bench.systems import seed
from compass.v1 import comms_pb2
from compass.v1 import delivery_pb2 as pb
from compass_client import Client
from compass_core.ids import new_id
from compass_core.store.routing import routing
from tests.delivery.helpers import assert_nothing_before_marker, labels, make_team, query
from tests.store.workspace import route_waiting
from tests.support.errors import refused
from tests.support.faults import SLEEPING, raising, slow_or_failing
from tests.support.servers import owner_url
from tests.support.waiting import eventually, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def team(own_fleet):
    own_fleet.start_all()
    return make_team(own_fleet.world())


def looks(fleet):
    return fleet.api.metric("compass_delivery_query_seconds_count", query="UndeliveredMessages")


def in_workspace(world):
    return f"current_tenant() = '{world.id}'"


async def test_waiting_fetches_read_nothing_stay_present_and_are_woken_together(own_fleet, team):
    world = team.world
    seeded = seed.Workspace(world.id, world.admin.id, "", owner_url(own_fleet.settings))
    keys = list(seed.add_tree(seeded, "a", 300).values())
    channel = world.admin.CreateChannel(
        name="all",
        parent_agent_handle="a-0",
        membership_mode=comms_pb2.CHANNEL_MEMBERSHIP_MODE_TREE,
    ).channel

    def present_until():
        ((count, until),) = query(
            world, "SELECT count(*), min(polling_until) FROM presences WHERE state = 'idle'"
        )
        return until if count == len(keys) else None

    async def all_are_renewed_with_no_look():
        await eventually(present_until, 30)
        before = looks(own_fleet)
        ((latest,),) = query(world, "SELECT max(polling_until) FROM presences")
        await eventually(lambda: (present_until() or latest) > latest, 30)
        return looks(own_fleet) == before

    async with Client(world.address, keys[0], retry_for=0) as client:
        waiting = asyncio.gather(
            *(client.with_key(key).fetch(wait=100) for key in keys + keys[:1] * 300)
        )
        # Each Fetch looks once as it arrives, and the second 300 may come after all are present.
        await eventually(all_are_renewed_with_no_look, 30)
        assert await all_are_renewed_with_no_look()
        before = looks(own_fleet)

        world.admin.post(channel, "@agents go")

        assert {batch.deliveries[0].text for batch in await waiting} == {"@agents go"}
        assert looks(own_fleet) - before < 30


def test_a_waiting_fetch_learns_of_unannounced_mail_and_of_a_revocation(own_fleet, team):
    own_fleet.sweeper.stop()
    with ThreadPoolExecutor() as pool:
        dev, lead = (pool.submit(each.fetch, wait_ms=50_000) for each in (team.dev, team.lead))
        wait_until(lambda: len(query(team.world, "SELECT FROM presences")) == 2)

        with own_fleet.database.transaction(team.world.id) as conn:
            head = routing.lock_channel(conn, team.channel.id, wait=True)
            team.post("unannounced")
            route_waiting(conn, team.channel.id, head)
        (key,) = team.admin.ListKeys(agent_handle="lead").keys
        team.admin.RevokeKey(key_id=key.id)

        assert labels(dev.result(10)) == ["unannounced"]
        with refused("UNAUTHENTICATED"):
            lead.result(10)


def test_slow_calls_leave_connections_for_other_keys_and_workspaces(own_fleet, team, listen):
    other = make_team(own_fleet.world())
    streams = {each.dev: listen(each.dev) for each in (team, other)}

    for agent, stream in streams.items():
        assert_nothing_before_marker(stream, agent)

    def sleeping(count):
        wait_until(lambda: query(other.world, SLEEPING) == [(count,)])

    def slow_calls(agent):
        return [pool.submit(agent.Reject, message_ids=[]) for _ in range(12)]

    with (
        ThreadPoolExecutor(24) as pool,
        slow_or_failing(own_fleet, "INSERT", "retries", when=in_workspace(team.world)),
    ):
        slow_calls(team.qa)
        sleeping(3)
        team.lead.ListMessages(channel_id=team.channel.id)
        slow_calls(team.lead)
        sleeping(4)

        other.lead.ListMessages(channel_id=other.channel.id)
        for agent, stream in streams.items():
            assert_nothing_before_marker(stream, agent)
        sleeping(4)


def test_a_flood_of_acks_is_left_unread_or_refused(own_fleet, team, listen):
    stream = listen(team.dev)
    ids = [new_id() for _ in range(10_000)]

    def ack():
        try:
            team.qa.Ack(message_ids=ids)
        except grpc.RpcError as error:
            return error.code().name, error.details()

    with ThreadPoolExecutor(20) as pool:
        with slow_or_failing(own_fleet, "INSERT", "cursors", when=in_workspace(team.world)):
            for number in range(1, 11):
                flood = pb.Operation(
                    id=1_000 + number, kind=pb.OPERATION_KIND_ACK, slots=[1], message_ids=ids
                )
                stream.send(operations=[flood])
            stream.send(attaches=[pb.Attach(slot=99, key=team.lead.key)])
            calls = [pool.submit(ack) for _ in range(20)]
            wait_until(lambda: sum(call.done() for call in calls) >= 5, 30)
            code, details = next(call.result() for call in calls if call.done())
            assert code == "RESOURCE_EXHAUSTED"
            assert "too many acks and turns" in details
            assert len(query(team.world, "SELECT FROM readers")) == 1

        stream.wait(lambda: any(each.slot == 99 for f in stream.frames for each in f.attached), 30)
    assert sum(call.result() is None for call in calls) >= 10


def test_an_ack_that_fails_ends_no_other_stream(own_fleet, team, listen):
    streams = {agent: listen(agent) for agent in (team.dev, team.qa)}
    message = team.post("hello")
    for agent, stream in streams.items():
        stream.take(agent, 1)
    when = f"'{team.dev.id}' IN (SELECT agent_id FROM changed)"

    with slow_or_failing(own_fleet, "UPDATE", "cursors", raising("57014"), when):
        # A first ack holds the queue, so that the next two share a batch.
        with ThreadPoolExecutor() as pool, slow_or_failing(own_fleet, "INSERT", "depths"):
            pool.submit(team.lead.Ack, message_ids=[message.id])
            wait_until(lambda: query(team.world, SLEEPING) == [(1,)])
            for stream in streams.values():
                ack = pb.Operation(
                    id=7, kind=pb.OPERATION_KIND_ACK, slots=[1], message_ids=[message.id]
                )
                stream.send(operations=[ack], attaches=[pb.Attach(slot=9, key="wrong")])
                stream.wait(lambda stream=stream: stream.frames[-1].detached)

        assert streams[team.dev].ended()[0] == grpc.StatusCode.UNAVAILABLE
        assert streams[team.qa].wait(lambda: streams[team.qa].frames[-1].outcomes)[0].id == 7


def test_a_stream_with_no_key_is_heard_out_only_as_far_as_a_stream_holds(own_fleet, listen):
    own_fleet.start_api(max_agents_per_stream=1_000)
    world = own_fleet.world()
    dev = world.agent("dev")

    def made_up(count):
        return [pb.Attach(slot=slot, key=f"key {slot}") for slot in range(1, count + 1)]

    stranger, known = listen(world=world), listen(world=world)
    stranger.send(attaches=made_up(50_000))
    known.send(attaches=[*made_up(900), pb.Attach(slot=0, key=dev.key)])

    assert stranger.ended()[0] == grpc.StatusCode.UNAUTHENTICATED
    assert sum(len(frame.detached) for frame in stranger.frames) == 1_000
    known.wait(lambda: any(frame.attached for frame in known.frames))


def test_an_idle_stream_gets_empty_frames(team, listen):
    stream = listen(team.dev)

    stream.wait(lambda: stream.frames.count(pb.ListenResponse()))

    assert_nothing_before_marker(stream, team.dev)
