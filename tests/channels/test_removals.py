"""A person's removal of an agent stands until a person undoes it."""

import pytest

from tests.support.errors import refused
from tests.support.world import Actor


@pytest.fixture
def plans(team):
    return team.admin.CreateChannel(
        name="plans", parent_agent_handle="chief", member_handles=["lead", "worker"]
    ).channel


def add(caller, channel, agent):
    changed = caller.UpdateChannelMembers(channel_id=channel.id, add_member_handles=[agent.ref])
    return changed.channel.member_account_ids


def remove(caller, channel, agent):
    caller.UpdateChannelMembers(channel_id=channel.id, remove_member_handles=[agent.ref])


def spawn(spawner, handle):
    spawned = spawner.SpawnAgent(handle=handle)
    return Actor(spawner.world, spawned.secret, spawned.account, spawner.owner)


def test_neither_the_agent_nor_a_sibling_nor_a_service_undoes_it(world, team, plans):
    service = Actor(world, team.admin.CreateServiceKey(name="ci").secret)
    team.admin.UpdateChannelMembers(channel_id=plans.id, add_member_handles=["ci.service"])
    team.admin.UpdateChannelMembers(
        channel_id=team.worker.home_channel_id, add_member_handles=["ci.service"]
    )
    remove(team.admin, plans, team.worker)
    team.admin.post(plans, "secret")

    for caller in team.worker, team.lead, service:
        with refused("NOT_FOUND", "Ask a person"):
            add(caller, plans, team.worker)

    assert team.worker.ListMessages(channel_id=plans.id).messages == []
    assert team.loner.id in add(team.loner, plans, team.loner)
    other = team.admin.CreateChannel(name="other", parent_agent_handle="chief").channel
    assert team.worker.id in add(team.worker, other, team.worker)


def test_a_person_undoes_it_and_an_agents_removal_binds_nobody(team, plans):
    remove(team.admin, plans, team.worker)

    assert team.worker.id in add(team.admin, plans, team.worker)

    remove(team.lead, plans, team.worker)
    assert team.worker.id in add(team.worker, plans, team.worker)


def test_leaving_first_does_not_dodge_it(team, plans):
    remove(team.worker, plans, team.worker)
    remove(team.admin, plans, team.worker)

    with refused("NOT_FOUND", "a person removed"):
        add(team.worker, plans, team.worker)


def test_it_keeps_out_what_the_agent_spawns_even_once_that_is_retired(team, plans):
    team.admin.SetSpawnAllowance(agent_handle="worker", allowance=5)
    remove(team.admin, plans, team.worker)
    child = spawn(team.worker, "child")
    grandchild = spawn(child, "grandchild")

    with refused("NOT_FOUND", "spawned"):
        add(grandchild, plans, grandchild)
    team.lead.RetireAgent(agent_handle="worker")
    for each in child, grandchild:
        with refused("NOT_FOUND", "spawned"):
            add(each, plans, each)

    assert grandchild.id in add(team.admin, plans, grandchild)
    assert grandchild.id in add(grandchild, plans, grandchild)


def test_an_agent_cannot_stay_by_making_itself_the_owner(world):
    agent, sibling = world.agent("usurper"), world.agent("sibling")
    channel = world.channel("plans", [agent, sibling])
    agent.SetChannelPolicy(
        channel_id=channel.id, post_policy="CHANNEL_POST_POLICY_OWNER_ONLY", owner_handle="usurper"
    )

    with refused("NOT_FOUND"):
        sibling.SetChannelPolicy(channel_id=channel.id)
    world.admin.SetChannelPolicy(channel_id=channel.id)
    world.admin.UpdateChannelMembers(channel_id=channel.id, remove_member_handles=["usurper"])

    with refused("NOT_FOUND"):
        agent.post(channel, "still here")
