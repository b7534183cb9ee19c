from functools import partial

import grpc

from compass.v1 import comms_pb2
from tests.support.comms import MADE_UP_ID, add_group, flat, ids, pages, refusal, sql
from tests.support.errors import refused


def finds(caller, channel):
    try:
        return caller.GetChannel(channel_id=channel.id).channel.id == channel.id
    except grpc.RpcError as error:
        if error.code() is not grpc.StatusCode.NOT_FOUND:
            raise
        return False


def test_listing_and_getting_agree_on_who_sees_what(fleet, world, team):
    bob = world.user()
    theirs, abroad = world.agent("theirs", owner=bob), fleet.world().admin
    owner_set = [team.admin, team.chief, team.lead, team.worker, team.loner]

    def create(**fields):
        return team.lead.CreateChannel(name="c", **fields).channel

    def in_group(shared):
        return create(group_id=add_group(fleet, world, f"g-{shared}", team.admin, shared=shared))

    for channel, seers in [
        (team.room, owner_set),
        (create(parent_agent_handle="lead", member_handles=[bob.handle]), [*owner_set, bob]),
        (create(), [team.admin, team.lead]),
        (in_group(shared=False), [team.admin, team.lead]),
        (in_group(shared=True), [*owner_set, bob, theirs]),
    ]:
        for caller in [*owner_set, bob, theirs, abroad]:
            listed = channel.id in ids(*caller.ListChannels().channels)
            assert listed == finds(caller, channel) == (caller in seers), (caller, channel)


def test_seeing_a_channel_is_not_reading_or_posting(team):
    posted = team.worker.post(team.room, "from below")
    assert team.admin.post(team.room, "from the owner").channel_id == team.room.id

    assert team.worker.ListMessages(channel_id=team.room.id).messages[-1] == posted
    assert ids(*team.worker.ListTopics(channel_id=team.room.id).topics) == {posted.topic_id}
    for outsider in (team.chief, team.loner):
        assert finds(outsider, team.room)
        assert outsider.ListMessages(channel_id=team.room.id).messages == []
        with refused("NOT_FOUND"):
            outsider.ListTopics(channel_id=team.room.id)
        with refused("NOT_FOUND"):
            outsider.post(team.room, "let me in")


def test_hidden_and_nonexistent_channels_get_the_same_answer_from_every_rpc(fleet, world, team):
    posted = team.lead.post(team.room, "secret")
    hidden = [team.room.id, team.lead.home_channel_id, "not-an-id"]
    other_fields = {
        "PostMessage": {"blocks": [{"text": "hi"}], "topic_id": posted.topic_id},
        "UpdateChannelMembers": {"add_member_handles": ["ghost"]},
        "UpdatePinnedBoard": {"pin": {"message_id": posted.id}},
        "SetChannelPolicy": {"owner_handle": "ghost", "mandatory_subscription": True},
    }
    methods = comms_pb2.DESCRIPTOR.services_by_name["CommsService"].methods
    names = {m.name for m in methods if "channel_id" in m.input_type.fields_by_name}

    for stranger in (world.user(), fleet.world().admin):
        for name in names - {"ListMessages", "SearchMessages"}:
            call = partial(getattr(stranger, name), **other_fields.get(name, {}))
            missing = refusal(call, channel_id=MADE_UP_ID)
            assert missing[0] == "NOT_FOUND", name
            assert {refusal(call, channel_id=each) for each in hidden} == {missing}, name
        for each in [*hidden, MADE_UP_ID]:
            assert stranger.ListMessages(channel_id=each, before_message_id="x").messages == []
            assert stranger.SearchMessages(channel_id=each, query="secret").messages == []
        assert refusal(stranger.GetChannel, name="room") == refusal(stranger.GetChannel, name="no")


def test_another_workspace_reads_none_of_the_subscriptions(fleet, world, team):
    team.lead.UpdateChannelMembers(channel_id=team.room.id, subscribe_handles=["lead"])
    everything = "SELECT account_id FROM channel_subscriptions"

    assert sql(fleet, world, everything) == [(team.lead.id,)]
    assert sql(fleet, fleet.world(), everything) == []


def test_pages_of_channels_add_up_to_the_whole_list(fleet, world, team):
    group_id = add_group(fleet, world, "g", team.admin, shared=True)
    for name in "abc":
        team.lead.CreateChannel(name=name, parent_agent_handle="lead")
        team.lead.CreateChannel(name=name)
        team.admin.CreateChannel(name=name, group_id=group_id)
    everything = list(team.lead.ListChannels().channels)

    assert len(ids(*everything)) == len(everything) == 13
    for size in (1, 2, 5, 13, 14):
        paged = pages(team.lead.ListChannels, "channels", page_size=size)
        assert flat(paged) == everything
        assert all(1 <= len(page) <= size for page in paged)


def test_a_channel_is_found_by_name_anchor_or_group(fleet, world, team):
    assert team.loner.GetChannel(name="room").channel.id == team.room.id
    group_id = add_group(fleet, world, "eng", team.admin, shared=False)
    grouped = team.admin.CreateChannel(name="room", group_id=group_id).channel
    slashed = team.admin.CreateChannel(name="ci/cd", parent_agent_handle="lead").channel

    for name, channel in [
        ("@lead/room", team.room),
        (f"@{team.admin.handle}/Lead/room", team.room),
        ("eng/room", grouped),
        ("ci/cd", slashed),
        ("@lead/ci/cd", slashed),
    ]:
        assert team.admin.GetChannel(name=name).channel.id == channel.id
    for name in ("@chief/room", "@ghost/room", "lead/room", "ops/room"):
        with refused("NOT_FOUND"):
            team.admin.GetChannel(name=name)
    with refused("INVALID_ARGUMENT"):
        team.admin.GetChannel()


def test_an_ambiguous_name_lists_only_what_the_caller_sees(world, team):
    bob = world.user()
    bob.CreateAgent(handle="spy")
    hidden = bob.CreateChannel(name="room").channel
    joined = bob.CreateChannel(
        name="room", parent_agent_handle="spy", member_handles=[team.admin.handle]
    ).channel

    with refused("FAILED_PRECONDITION", f"@lead/room ({team.room.id})") as ambiguous:
        team.admin.GetChannel(name="room")

    assert joined.id in ambiguous.details
    assert hidden.id not in ambiguous.details
    assert "spy" not in ambiguous.details
