"""Listing, getting and the event stream must never disagree on who sees a channel."""

import random

import grpc
import pytest

from compass.v1 import comms_pb2 as pb
from tests.delivery.helpers import query
from tests.support.subscriber import payloads

pytestmark = pytest.mark.slow


def random_change(rng, actors, groups, channels):
    actor, other = rng.choice(actors), rng.choice(actors)
    channel_id = rng.choice(channels) if channels else ""
    name = f"n{rng.getrandbits(32)}"
    anchor = other.ref if other.owner else ""

    def create(**fields):
        channels.append(actor.CreateChannel(name=name, **fields).channel.id)

    def group():
        request = {"parent_group_id": rng.choice(groups), "visibility": rng.randrange(2)}
        groups.append(actor.CreateChannelGroup(name=name, **request).group.id)

    def members(field, who):
        actor.UpdateChannelMembers(channel_id=channel_id, convert_channel_name="", **{field: [who]})

    return rng.choice(
        [
            group,
            lambda: create(group_id=rng.choice(groups), member_handles=[other.ref]),
            lambda: create(parent_agent_handle=anchor),
            lambda: create(
                parent_agent_handle=anchor, membership_mode=pb.CHANNEL_MEMBERSHIP_MODE_TREE
            ),
            lambda: channels.append(actor.OpenDM(peer_handle=other.ref).channel.id),
            lambda: members("add_member_handles", other.ref),
            lambda: members("remove_member_handles", other.ref),
            lambda: actor.ReparentChannel(channel_id=channel_id, new_parent_agent_handle=anchor),
            lambda: actor.ConvertChannel(channel_id=channel_id, shared_group_id=rng.choice(groups)),
            lambda: actor.ReparentAgent(agent_handle=actor.ref, new_parent_handle=anchor),
        ]
    )


def is_refused(call, *codes):
    try:
        call()
    except grpc.RpcError as error:
        if error.code().name not in codes:
            raise
        return True
    return False


@pytest.mark.parametrize("seed", range(3))
def test_a_channel_is_listed_exactly_when_it_is_found_and_announced(world, subscribe, seed):
    rng = random.Random(seed)
    other = world.user()
    actors = [world.admin, other]
    for owner in world.admin, other:
        boss = world.agent("boss", owner=owner)
        actors += [boss, world.agent("hand", boss)]
    groups, channels = [""], []
    for _ in range(120):
        refusals = "NOT_FOUND", "INVALID_ARGUMENT", "FAILED_PRECONDITION"
        is_refused(random_change(rng, actors, groups, channels), *refusals)
    streams = {actor: subscribe(actor) for actor in actors}

    touch = """
        INSERT INTO pending_events (kind, subject_id) SELECT 'channel_changed', id FROM channels
        RETURNING subject_id
    """
    everything = {channel_id for (channel_id,) in query(world, touch)}

    for actor, stream in streams.items():
        listed = {each.id: each for each in actor.ListChannels().channels}
        found = {
            each
            for each in everything
            if not is_refused(lambda: actor.GetChannel(channel_id=each), "NOT_FOUND")  # noqa: B023
        }
        announced = payloads(stream.drained(world.admin), "channel_changed")
        assert {each.channel.id: each.channel for each in announced} == listed
        assert listed.keys() == found
        assert set() < found < everything
