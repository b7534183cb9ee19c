from functools import partial

from tests.support.comms import OWNER_ONLY, coordination, ids, race, recorded, refusal, refusals
from tests.support.errors import refused


def members(manager):
    return set(coordination(manager).member_account_ids)


def test_a_first_child_makes_a_channel_that_only_the_manager_posts_to(team, listen):
    channel = coordination(team.chief)
    team.chief.post(channel, "orders")

    assert set(channel.member_account_ids) == ids(team.admin, team.chief, team.lead)
    assert (channel.post_policy, channel.owner_account_id) == (OWNER_ONLY, team.chief.id)
    assert channel.mandatory_subscription
    assert listen(team.lead).texts(team.lead, 1) == ["orders"]
    with refused("NOT_FOUND"):
        team.lead.post(channel, "no")
    with refused("NOT_FOUND"):
        coordination(team.worker)


def test_members_follow_every_write_of_a_parent(fleet, world, team):
    team.admin.ReparentAgent(agent_handle="worker", new_parent_handle="loner")
    team.admin.ReparentAgent(agent_handle="lead")
    new = world.agent("new", team.loner)

    assert members(team.lead) == ids(team.admin, team.lead)
    assert members(team.chief) == ids(team.admin, team.chief)
    assert members(team.loner) == ids(team.admin, team.loner, team.worker, new)
    changes = recorded(fleet, world, "channel_changed", coordination(team.lead).id)
    assert changes == [None, {"removed_account_ids": [team.worker.id]}]


def test_members_policy_and_place_are_the_servers(team):
    before = coordination(team.lead)
    for call, fields in (
        (team.lead.UpdateChannelMembers, {"add_member_handles": ["loner"]}),
        (team.worker.UpdateChannelMembers, {"remove_member_handles": ["worker"]}),
        (team.worker.UpdateChannelMembers, {"unsubscribe_handles": ["worker"]}),
        (team.lead.SetChannelPolicy, {}),
        (team.lead.ReparentChannel, {"new_parent_agent_handle": "chief"}),
        (team.lead.ConvertChannel, {}),
    ):
        assert refusal(call, channel_id=before.id, **fields)[0] == "INVALID_ARGUMENT"
    assert coordination(team.lead) == before


def test_racing_moves_and_new_agents_leave_the_members_true(team):
    managers = [team.chief, team.lead, team.loner]
    move = partial(team.admin.ReparentAgent, agent_handle="worker")
    outcomes = race(
        *(partial(move, new_parent_handle=each.ref) for each in managers),
        *(partial(team.admin.CreateAgent, handle=name, parent_handle="loner") for name in "abc"),
    )

    assert refusals(outcomes) == []
    accounts = team.admin.ListAccounts().accounts
    for manager in managers:
        reports = [each for each in accounts if each.agent.parent_agent_id == manager.id]
        assert members(manager) == ids(team.admin, manager, *reports)
