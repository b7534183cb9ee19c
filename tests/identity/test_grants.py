from functools import partial

import pytest

from compass.v1 import comms_pb2, comms_pb2_grpc, identity_pb2, identity_pb2_grpc
from compass.v1.identity_pb2 import GRANT_LEVEL_NONE, GRANT_LEVEL_READ, GRANT_LEVEL_WRITE
from tests.support.comms import ids, race, refusal, refusals
from tests.support.errors import refused
from tests.support.world import Actor


def created_by(world, creator, owner, handle):
    account = creator.CreateAgent(handle=handle).account
    return Actor(world, owner.CreateKey(agent_handle=handle).secret, account, owner)


def reach(actor):
    return [(each.slug, each.level) for each in actor.GetCurrentIdentity().workspaces]


def in_workspace(actor, slug):
    return [("authorization", f"Bearer {actor.key}"), ("compass-workspace", slug)]


def test_only_an_agent_made_by_a_human_admin_starts_with_a_grant(world):
    bob = world.user()
    granted = created_by(world, world.admin, world.admin, "granted")

    assert reach(granted) == reach(bob) == [(world.slug, GRANT_LEVEL_WRITE)]
    for waiting in (created_by(world, bob, bob, "a"), created_by(world, granted, world.admin, "b")):
        assert reach(waiting) == []
        assert waiting.GetCurrentIdentity().account.agent.owner_user_id == waiting.owner.id
        with refused("NOT_FOUND", "grant"):
            waiting.ListChannels()
        world.admin.SetAgentGrant(agent_handle=waiting.ref, level=GRANT_LEVEL_WRITE)
        assert waiting.post(waiting.home_channel_id, "in").author_account_id == waiting.id


def test_a_lowered_or_removed_grant_bites_at_once(world):
    agent = world.agent("aide")
    home = agent.home_channel_id
    posted = agent.post(home, "before")

    world.admin.SetAgentGrant(agent_handle="aide", level=GRANT_LEVEL_READ)

    assert reach(agent) == [(world.slug, GRANT_LEVEL_READ)]
    assert agent.ListMessages(channel_id=home).messages == [posted]
    for write in (
        agent.PostMessage,
        agent.CreateAgent,
        agent.ReparentAgent,
        agent.CreateChannel,
        agent.UpdateChannelMembers,
        agent.ReparentChannel,
        agent.SetChannelPolicy,
    ):
        with refused("PERMISSION_DENIED"):
            write()

    world.admin.SetAgentGrant(agent_handle="aide", level=GRANT_LEVEL_NONE)

    with refused("NOT_FOUND"):
        agent.ListMessages(channel_id=home)


def test_only_a_human_admin_sets_grants(world):
    bob = world.user()
    theirs, aide = world.agent("theirs", owner=bob), world.agent("aide")

    for caller in (bob, theirs, aide):
        with refused("PERMISSION_DENIED"):
            caller.SetAgentGrant(agent_handle=theirs.ref, level=GRANT_LEVEL_READ)
    with refused("INVALID_ARGUMENT", "grant level"):
        world.admin.SetAgentGrant(agent_handle="aide", level=7)


def test_the_agent_of_a_non_member_is_answered_like_a_missing_one(fleet, world):
    abroad = fleet.world()
    grant = partial(
        world.admin.SetAgentGrant,
        agent_handle=f"{abroad.admin.handle}/envoy",
        level=GRANT_LEVEL_READ,
    )
    missing = refusal(grant)

    abroad.agent("envoy")

    assert refusal(grant) == missing
    assert missing[0] == "NOT_FOUND"


def test_a_grant_brings_a_members_agent_in_from_another_workspace(fleet, world):
    abroad = fleet.world()
    envoy = abroad.agent("envoy", abroad.agent("boss"))
    abroad.admin.RedeemInvite(
        invite_code=world.admin.CreateUser(handle=f"{world.slug}-x").invite_code
    )
    connection, here = world.connection(world.address), in_workspace(envoy, world.slug)
    whoami = partial(
        identity_pb2_grpc.IdentityServiceStub(connection).GetCurrentIdentity,
        identity_pb2.GetCurrentIdentityRequest(),
    )
    assert refusal(whoami, metadata=here) == refusal(whoami, metadata=in_workspace(envoy, "none"))

    grant = partial(world.admin.SetAgentGrant, agent_handle=envoy.ref, level=GRANT_LEVEL_READ)
    assert refusals(race(*[grant] * 4)) == []

    assert reach(envoy) == [(abroad.slug, GRANT_LEVEL_WRITE), (world.slug, GRANT_LEVEL_READ)]
    account = whoami(metadata=here).account
    assert (account.id, account.agent.parent_agent_id) == (envoy.id, "")
    listed = comms_pb2_grpc.CommsServiceStub(connection).ListChannels(
        comms_pb2.ListChannelsRequest(), metadata=here
    )
    assert ids(*listed.channels) == {account.agent.home_channel_id} != {envoy.home_channel_id}


@pytest.mark.parametrize("origin", ["created by an admin", "registered"])
def test_an_agent_that_loses_its_first_workspace_does_not_slide_into_another(world, origin):
    far = world.admin.CreateWorkspace(slug=f"{world.slug}-far", new_organization=True).slug
    if origin == "registered":
        world.admin.RegisterAgent(handle="aide")
        world.admin.SetAgentGrant(agent_handle="aide", level=GRANT_LEVEL_WRITE)
    else:
        world.admin.CreateAgent(handle="aide")
    aide = Actor(world, world.admin.CreateKey(agent_handle="aide").secret)
    world.admin.within(far).SetAgentGrant(agent_handle="aide", level=GRANT_LEVEL_WRITE)

    world.admin.SetAgentGrant(agent_handle="aide", level=GRANT_LEVEL_NONE)

    with refused("NOT_FOUND", "none was named"):
        aide.CreateTask(title="Meant for the first")
    assert not aide.within(far).ListTasks().tasks
    assert reach(aide) == [(far, GRANT_LEVEL_WRITE)]
    world.admin.SetAgentGrant(agent_handle="aide", level=GRANT_LEVEL_WRITE)
    assert aide.GetCurrentIdentity().workspace_slug == world.slug
