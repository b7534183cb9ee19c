from functools import partial

from compass.v1 import comms_pb2
from tests.support.comms import MADE_UP_ID, ids, race, recorded, refusal, refusals
from tests.support.errors import refused

SHARED = comms_pb2.CHANNEL_GROUP_VISIBILITY_SHARED


def group(caller, name, **fields):
    return caller.CreateChannelGroup(name=name, **fields).group


def test_a_group_and_its_channels_are_public_only_if_its_whole_path_is_shared(fleet, world):
    agent, stranger = world.agent("agent"), world.user()
    public = group(agent, " public ", visibility=SHARED)
    private = group(agent, "private", parent_group_id=public.id)
    inner = group(stranger, "inner", parent_group_id=public.id, visibility=SHARED)
    lobby = agent.CreateChannel(name="lobby", group_id=inner.id).channel
    agent.CreateChannel(name="den", group_id=private.id)

    assert (public.name, public.owner_user_id) == ("public", world.admin.id)
    assert ids(*world.admin.ListChannelGroups().groups) == ids(public, private, inner)
    assert ids(*stranger.ListChannelGroups().groups) == ids(public, inner)
    assert ids(*stranger.ListChannels().channels) == ids(lobby)
    assert recorded(fleet, world, "channel_group_changed", private.id) == [None]


def test_bad_groups_are_refused(world):
    private = group(world.admin, "private")
    for fields in (
        {"name": " "},
        {"name": "a/b"},
        {"name": "__dm__"},
        {"name": " __coordination__"},
        {"name": "x", "visibility": 7},
        {"name": "x", "visibility": SHARED, "parent_group_id": private.id},
    ):
        assert refusal(world.admin.CreateChannelGroup, **fields)[0] == "INVALID_ARGUMENT"
    assert list(world.admin.ListChannelGroups().groups) == [private]


def test_a_hidden_or_reserved_parent_looks_like_a_missing_one(world, team):
    (reserved,) = team.admin.ListChannelGroups().groups
    create = partial(refusal, team.admin.CreateChannelGroup, name="x", visibility=SHARED)
    missing = create(parent_group_id=MADE_UP_ID)

    assert missing[0] == "NOT_FOUND"
    assert create(parent_group_id=group(world.user(), "hidden").id) == missing
    assert create(parent_group_id=reserved.id) == missing
    assert refusal(team.admin.CreateChannel, name="x", group_id=reserved.id) == missing


def test_only_a_sibling_that_the_caller_sees_takes_a_name(world):
    ana, bo = world.user(), world.user()
    group(ana, "plans")
    group(bo, "plans")
    shared = group(world.admin, "plans", visibility=SHARED)
    group(ana, "plans", parent_group_id=shared.id)

    for caller in (ana, world.user()):
        for visibility in (0, SHARED):
            with refused("ALREADY_EXISTS", "'plans'"):
                group(caller, "plans", visibility=visibility)


def test_one_of_racing_shared_groups_gets_the_name(world):
    callers = [world.admin, world.user(), world.user()]
    outcomes = race(*(partial(group, each, "g", visibility=SHARED) for each in callers))

    assert refusals(outcomes) == ["ALREADY_EXISTS"] * 2
