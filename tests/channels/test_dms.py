from functools import partial

from compass.v1 import comms_pb2
from tests.support.comms import ids, race, refusal, refusals
from tests.support.errors import refused


def dm(caller, peer):
    return caller.OpenDM(peer_handle=peer.ref).channel


def test_a_dm_holds_the_pair_and_their_users_in_the_openers_reserved_group(world):
    agent, person = world.agent("agent"), world.user()
    opened = agent.OpenDM(peer_handle=person.ref)
    again = person.OpenDM(peer_handle=agent.ref)
    channel = opened.channel

    assert (opened.created, again.created, again.channel.id) == (True, False, channel.id)
    assert (channel.kind, channel.mandatory_subscription) == (comms_pb2.CHANNEL_KIND_DM, True)
    assert set(channel.member_account_ids) == ids(agent, person, world.admin)
    assert agent.GetChannel(name=f"__dm__/dm--agent--{person.handle}").channel.id == channel.id
    assert not person.ListChannelGroups().groups


def test_the_peer_is_someone_else_whom_the_caller_sees(world):
    hidden = world.agent("hidden", owner=world.user())
    with refused("NOT_FOUND"):
        dm(world.admin, hidden)
    with refused("INVALID_ARGUMENT", "is you"):
        dm(world.admin, world.admin)


def test_racing_openers_get_one_dm(world):
    agent, person = world.agent("agent"), world.user()
    world.channel("acquainted", [agent, person])
    calls = [partial(a.OpenDM, peer_handle=b.ref) for a, b in [(agent, person), (person, agent)]]
    outcomes = race(*calls * 3)

    assert refusals(outcomes) == []
    assert len({each.channel.id for each in outcomes}) == 1
    assert sum(each.created for each in outcomes) == 1


def test_names_stay_distinct_and_within_the_limit(world):
    twins = [world.agent("twin"), world.agent("twin", owner=world.user())]
    twins[1].owner.CreateChannel(name="met", member_handles=[twins[1].ref, world.admin.ref])
    long = dm(world.agent("a" * 64), world.agent("b" * 64))

    assert len({dm(world.admin, twin).name for twin in twins}) == 2
    assert len(long.name) == 128


def test_members_policy_and_place_of_a_dm_are_fixed(team):
    channel_id = dm(team.lead, team.loner).id
    for call, fields in (
        (team.lead.UpdateChannelMembers, {"remove_member_handles": ["loner"]}),
        (team.lead.UpdateChannelMembers, {"unsubscribe_handles": ["lead"]}),
        (team.lead.UpdateChannelMembers, {"add_member_handles": ["chief"]}),
        (team.lead.SetChannelPolicy, {}),
        (team.lead.ReparentChannel, {"new_parent_agent_handle": "lead"}),
    ):
        assert refusal(call, channel_id=channel_id, **fields)[0] == "INVALID_ARGUMENT"
    unchanged = team.lead.UpdateChannelMembers(channel_id=channel_id, add_member_handles=["loner"])
    assert unchanged.channel.kind == comms_pb2.CHANNEL_KIND_DM


def test_a_third_party_turns_a_dm_into_a_channel_that_either_owner_may_attach(world, listen):
    person = world.user()
    mine, theirs = world.agent("mine"), world.agent("theirs", owner=person)
    person.CreateChannel(name="met", member_handles=[theirs.ref, world.admin.ref])
    world.admin.CreateChannel(name="all", member_handles=[theirs.ref, mine.ref])
    before, third = dm(mine, theirs), world.agent("third")
    mine.post(before, "before")

    after = mine.UpdateChannelMembers(
        channel_id=before.id, add_member_handles=["third"], convert_channel_name="trio"
    ).channel
    mine.post(after, "after")

    assert (after.id, after.name, after.group_id) == (before.id, "trio", "")
    assert (after.kind, after.mandatory_subscription) == (comms_pb2.CHANNEL_KIND_CHANNEL, False)
    assert set(after.member_account_ids) == ids(mine, theirs, third, person, world.admin)
    assert set(after.subscriber_account_ids) == ids(mine, theirs)
    assert listen(theirs).texts(theirs, 2) == ["before", "after"]
    assert dm(theirs, mine).id != before.id
    for agent in (mine, theirs):
        moved = agent.owner.ReparentChannel(channel_id=after.id, new_parent_agent_handle=agent.ref)
        assert moved.channel.parent_agent_id == agent.id
