from functools import partial

from compass.v1 import comms_pb2
from tests.support.comms import (
    MADE_UP_ID,
    OWNER_ONLY,
    TREE,
    add_group,
    ids,
    race,
    refusal,
    refusals,
    sql,
)
from tests.support.errors import refused


def test_members_are_the_caller_those_listed_and_their_users_with_nobody_subscribed(world, team):
    bob = world.user()

    channel = team.chief.CreateChannel(
        name=" plans ", member_handles=["worker", bob.handle], parent_agent_handle="lead"
    ).channel

    assert set(channel.member_account_ids) == ids(team.chief, team.worker, team.admin, bob)
    assert (channel.name, channel.parent_agent_id) == ("plans", team.lead.id)
    assert channel.membership_mode == comms_pb2.CHANNEL_MEMBERSHIP_MODE_EXPLICIT
    assert (channel.subscriber_account_ids, channel.member_count) == ([], 4)


def test_a_tree_channel_derives_its_members_and_stores_none(fleet, world, team):
    listed = {channel.id: channel for channel in team.admin.ListChannels().channels}

    assert listed[team.room.id] == team.room
    assert set(team.room.member_account_ids) == ids(team.admin, team.lead, team.worker)
    assert (team.room.membership_mode, team.room.parent_agent_id) == (TREE, team.lead.id)
    stored = "SELECT FROM channel_members WHERE channel_id = :id"
    assert sql(fleet, world, stored, id=team.room.id) == []


def test_creating_a_tree_channel_on_a_sibling_does_not_let_the_creator_in(team):
    created = team.loner.CreateChannel(name="c", parent_agent_handle="lead", membership_mode=TREE)

    assert team.loner.id not in created.channel.member_account_ids


def test_incoherent_channels_are_refused_and_leave_nothing(fleet, world, team):
    tree = {"membership_mode": TREE, "parent_agent_handle": "lead"}
    group_id = add_group(fleet, world, "g", team.admin, shared=True)
    before = team.admin.ListChannels()
    for fields, cause in [
        ({"name": " "}, "blank"),
        ({"name": "x" * 129}, "limit is 128"),
        ({"name": "a\0b"}, "NUL"),
        ({"kind": comms_pb2.CHANNEL_KIND_DM}, "kind"),
        ({"kind": 2}, "kind"),
        ({"membership_mode": 9}, "membership mode"),
        ({"post_policy": 9}, "post policy"),
        ({"group_id": group_id, "parent_agent_handle": "lead"}, "not both"),
        ({"membership_mode": TREE}, "needs an anchor"),
        ({**tree, "member_handles": ["worker"]}, "member_handles"),
        ({**tree, "mandatory_subscription": True}, "mandatory"),
        ({**tree, "post_policy": OWNER_ONLY, "owner_handle": "lead"}, "OWNER_ONLY"),
        ({"post_policy": OWNER_ONLY}, "needs an owner"),
        ({"owner_handle": team.admin.handle}, "has no owner"),
        ({"post_policy": OWNER_ONLY, "owner_handle": "lead"}, "not a member"),
    ]:
        with refused("INVALID_ARGUMENT", cause):
            team.admin.CreateChannel(**{"name": "c", **fields})

    assert team.admin.ListChannels() == before


def test_a_name_is_unique_per_anchor_and_per_group_but_not_at_the_root(fleet, world, team):
    group_id = add_group(fleet, world, "g", team.admin, shared=False)
    for place in ({"parent_agent_handle": "chief"}, {"group_id": group_id}):
        outcomes = race(*[partial(team.admin.CreateChannel, name="room", **place)] * 4)
        assert refusals(outcomes) == ["ALREADY_EXISTS"] * 3

    assert len(ids(world.channel("room"), world.channel("room"))) == 2


def test_a_channel_goes_only_in_a_shared_group_or_an_unreserved_one_of_the_owner(fleet, world):
    bob, aide = world.user(), world.agent("aide")
    create = partial(aide.CreateChannel, name="c")
    missing = refusal(create, group_id=MADE_UP_ID)

    for owner, shared in ((bob, True), (world.admin, False)):
        group_id = add_group(fleet, world, "open", owner, shared=shared)
        assert create(group_id=group_id).channel.group_id == group_id
    for name, owner in (("private", bob), ("__dm__", world.admin)):
        assert (
            refusal(create, group_id=add_group(fleet, world, name, owner, shared=False)) == missing
        )
    assert missing[0] == "NOT_FOUND"


def test_a_descendant_may_move_its_ancestors_channel_and_the_participants_follow(team):
    moved = team.worker.ReparentChannel(channel_id=team.room.id, new_parent_agent_handle="loner")

    assert moved.channel.membership_mode == TREE
    assert set(moved.channel.member_account_ids) == ids(team.admin, team.loner)
    assert team.loner.post(team.room, "mine now").channel_id == team.room.id
    with refused("NOT_FOUND"):
        team.worker.post(team.room, "hello?")


def test_a_channel_is_a_leaf_so_it_may_move_down_its_own_subtree(team):
    moved = team.lead.ReparentChannel(channel_id=team.room.id, new_parent_agent_handle="worker")

    assert set(moved.channel.member_account_ids) == ids(team.admin, team.worker)


def test_each_owner_may_attach_a_joint_channel_which_changes_only_who_sees_it(world):
    bob = world.user()
    mine, theirs = world.agent("mine"), world.agent("theirs", owner=bob)
    joint = world.channel("joint", [bob])

    for mover, anchor, seers in [
        (world.admin, "mine", [mine]),
        (bob, "theirs", [theirs]),
        (bob, "", []),
    ]:
        moved = mover.ReparentChannel(channel_id=joint.id, new_parent_agent_handle=anchor).channel

        assert set(moved.member_account_ids) == ids(world.admin, bob)
        assert moved.membership_mode == comms_pb2.CHANNEL_MEMBERSHIP_MODE_EXPLICIT
        assert [a for a in (mine, theirs) if joint.id in ids(*a.ListChannels().channels)] == seers


def test_channels_that_cannot_move_say_so_only_to_participants(fleet, world, team):
    group_id = add_group(fleet, world, "g", team.admin, shared=True)
    grouped = team.lead.CreateChannel(name="c", group_id=group_id).channel
    for channel_id, anchor in [
        (grouped.id, "chief"),
        (team.lead.home_channel_id, "chief"),
        (team.room.id, ""),
    ]:
        with refused("INVALID_ARGUMENT"):
            team.lead.ReparentChannel(channel_id=channel_id, new_parent_agent_handle=anchor)
        with refused("NOT_FOUND"):
            team.loner.ReparentChannel(channel_id=channel_id, new_parent_agent_handle=anchor)
        with refused("NOT_FOUND"):
            team.lead.ReparentChannel(channel_id=channel_id, new_parent_agent_handle="ghost")


def test_a_channel_cannot_move_onto_a_taken_name(world, team):
    world.tree_channel("room", team.chief)

    with refused("ALREADY_EXISTS", "'room'"):
        team.lead.ReparentChannel(channel_id=team.room.id, new_parent_agent_handle="chief")

    stayed = team.admin.ReparentChannel(channel_id=team.room.id, new_parent_agent_handle="lead")
    assert stayed.channel == team.room
