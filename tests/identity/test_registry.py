from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from compass.rpcs import RULES
from compass.v1 import delivery_pb2, options_pb2
from compass.v1 import identity_pb2 as pb
from tests.contract.rpcs import call
from tests.support.comms import race, refusal, refusals
from tests.support.errors import refused
from tests.support.subscriber import Subscriber
from tests.support.waiting import wait_until
from tests.support.world import Actor

READ, WRITE = pb.GRANT_LEVEL_READ, pb.GRANT_LEVEL_WRITE


@pytest.fixture(scope="module")
def second_node(fleet):
    node = fleet.start_api()
    yield node
    node.kill()


def test_a_registered_agent_is_in_no_workspace_until_an_admin_grants_it_one(world):
    ana = world.user()
    agent = ana.RegisterAgent(handle="aide", display_name="Engineering assistant").agent
    aide = Actor(world, ana.CreateKey(agent_handle="aide").secret)
    assert list(ana.ListMyAgents().agents) == [agent]
    assert list(world.admin.ListWorkspaceAgents().agents) == [agent]
    with refused("NOT_FOUND"):
        aide.ListChannels()

    world.admin.SetAgentGrant(agent_handle=f"{ana.handle}/aide", level=READ)

    assert [each.name for each in aide.ListChannels().channels] == ["aide"]
    assert ana.ListMyAgents().agents[0].grants[0].granted_by_handle == world.admin.handle


def test_an_admin_pages_through_every_members_agents_and_a_member_sees_their_own(world):
    ana = world.user()
    for owner in world.admin, ana:
        for handle in "ab":
            owner.RegisterAgent(handle=handle)

    seen, token = [], ""
    for _ in range(4):
        page = world.admin.ListWorkspaceAgents(page_size=1, page_token=token)
        seen, token = [*seen, *page.agents], page.next_page_token

    assert (len({each.account_id for each in seen}), token) == (4, "")
    assert list(ana.ListWorkspaceAgents().agents) == seen[2:]


def test_one_key_works_in_two_organizations_and_nothing_leaks_between_them(fleet, world):
    other, aide = fleet.world(), world.agent("aide")
    world.admin.RedeemInvite(invite_code=other.admin.CreateInvite().invite_code)
    other.admin.SetAgentGrant(agent_handle=aide.ref, level=WRITE)
    abroad = aide.within(other.slug)
    here = world.channel("here", subscribe=[aide])
    there = abroad.CreateChannel(name="there", member_handles=[other.admin.handle]).channel
    abroad.UpdateChannelMembers(channel_id=there.id, subscribe_handles=["aide"])

    world.admin.post(here, "pears")
    other.admin.post(there, "plums")

    for actor, mine, hidden, word, secret in [
        (aide, here, there, "pears", "plums"),
        (abroad, there, here, "plums", "pears"),
    ]:
        (got,) = actor.fetch(10_000).deliveries
        assert got.message.blocks[0].text == word
        assert {each.name for each in actor.ListChannels().channels} == {"aide", mine.name}
        assert not actor.SearchMessages(query=secret).messages
        with refused("NOT_FOUND"):
            actor.post(hidden, "hello")
    assert world.slug not in str(other.admin.ListWorkspaceAgents())
    assert [each.operation for each in world.admin.ListActivity().entries] == ["PostMessage"]
    with refused("NOT_FOUND"):
        other.admin.SetAgentSuspended(agent_handle=aide.ref, suspended=True)

    world.admin.SetAgentSuspended(agent_handle="aide", suspended=True)
    assert refusal(aide.ListChannels)[0] == refusal(abroad.ListChannels)[0] == "UNAUTHENTICATED"
    world.admin.SetAgentSuspended(agent_handle="aide", suspended=False)
    other.admin.SetAgentGrant(agent_handle=aide.ref, level=pb.GRANT_LEVEL_NONE)
    assert refusal(abroad.ListChannels)[0] == "NOT_FOUND"
    assert len(aide.fetch().deliveries) == 1


@pytest.mark.parametrize("change", ["suspension", "removal", "key", "grant"])
@pytest.mark.slow
def test_lost_access_ends_every_kind_of_call_on_another_node(world, second_node, listen, change):
    ana = world.user()
    aide = world.agent("aide", owner=ana).at(second_node.address)
    stream = listen(aide, address=second_node.address)
    code = "UNAUTHENTICATED" if change in ("suspension", "key") else "NOT_FOUND"

    with closing(Subscriber(aide)) as events, ThreadPoolExecutor() as pool:
        poll = pool.submit(refusal, aide.Fetch, wait_ms=20_000)
        if change == "suspension":
            ana.SetAgentSuspended(agent_handle="aide", suspended=True)
        elif change == "key":
            ana.RevokeKey(key_id=ana.ListKeys(agent_handle="aide").keys[0].id)
        elif change == "grant":
            world.admin.SetAgentGrant(agent_handle=aide.ref, level=pb.GRANT_LEVEL_NONE)
        else:
            with closing(Subscriber(ana.at(second_node.address))) as owners:
                world.admin.RemoveMember(handle=ana.handle)
                assert owners.ended().name == code

        assert events.ended().name == poll.result()[0] == code
    # That node may go on trusting the key for a moment.
    assert wait_until(lambda: refusals(race(aide.ListChannels))) == [code]
    assert stream.detached(aide).reason == (
        delivery_pb2.DETACH_REASON_NO_ACCESS
        if code == "NOT_FOUND"
        else delivery_pb2.DETACH_REASON_UNAUTHENTICATED
    )


def test_neither_an_admins_agent_nor_a_service_administers_anything(world):
    service_key = world.admin.CreateServiceKey(name="ci").secret
    for_people = {
        options_pb2.Permission.Value(f"PERMISSION_{each}") for each in ("PERSON", "MEMBER", "ADMIN")
    }
    names = [name for name, rules in RULES.items() if rules.permission in for_people]

    for key, extra in [
        (world.agent("aide").key, []),
        (service_key, ["CreateAgent", "CreateWorkspace", "RedeemInvite", "Fetch"]),
    ]:
        codes = {name: call(world, key, name, {}).code for name in [*names, *extra]}
        assert codes == dict.fromkeys(codes, "PERMISSION_DENIED")


def test_a_reading_agent_is_refused_every_change(world):
    aide = world.agent("aide")
    world.admin.SetAgentGrant(agent_handle="aide", level=READ)

    changes = [name for name in RULES if RULES[name].effect == options_pb2.EFFECT_CHANGES_DATA]
    codes = {name: call(world, aide.key, name, {}).code for name in changes}

    assert codes == dict.fromkeys(codes, "PERMISSION_DENIED")
    assert {each.operation for each in aide.ListActivity().entries} == set(codes)


def test_a_service_works_in_one_workspace_and_outlasts_its_keys_and_its_maker(fleet, world):
    ana, other = world.user(), fleet.world()
    world.admin.SetMemberRole(handle=ana.handle, role=pb.MEMBER_ROLE_ADMIN)
    old, new = (ana.CreateServiceKey(name="ci") for _ in range(2))
    ana.LeaveWorkspace()
    channel = world.admin.CreateChannel(name="builds", member_handles=["ci.service"]).channel
    first = Actor(world, old.secret).post(channel, "red")

    with refused("NOT_FOUND"):
        other.admin.RevokeServiceKey(key_id=old.key_id)
    world.admin.RevokeServiceKey(key_id=old.key_id)

    service = Actor(world, new.secret)
    assert service.post(channel, "green").author_account_id == first.author_account_id
    assert service.GetCurrentIdentity().account.user.service
    assert service.CreateTask(title="Fix the build").task.id
    assert refusal(Actor(world, old.secret).ListChannels)[0] == "UNAUTHENTICATED"
    assert refusal(service.within(other.slug).ListChannels)[0] == "NOT_FOUND"
    assert [key.service_handle for key in world.admin.ListServiceKeys().keys] == ["ci.service"] * 2
    assert not other.admin.ListServiceKeys().keys
    with refused("INVALID_ARGUMENT"):
        world.admin.CreateUser(handle="ci.service")


def test_a_keys_last_use_is_listed_without_a_write_for_each_request(world):
    aide = world.agent("aide")
    # A READ key is looked up on every request.
    world.admin.SetAgentGrant(agent_handle="aide", level=READ)

    def last_used():
        return world.admin.ListKeys(agent_handle="aide").keys[0].last_used_at_unix_ms

    assert last_used() == 0
    aide.ListChannels()
    first = last_used()
    aide.ListChannels()
    assert last_used() == first > 0


@pytest.mark.slow
def test_turning_agents_off_refuses_them_and_new_work_but_keeps_every_record(fleet, world, listen):
    aide = world.agent("aide")
    task = world.admin.CreateTask(title="Plan", assignee={"handle": aide.ref}).task
    node = fleet.start_api(agents_enabled=0)
    admin = world.admin.at(node.address)
    try:
        with refused("UNAUTHENTICATED", "COMPASS_AGENTS_ENABLED"):
            aide.at(node.address).ListChannels()
        assert not listen(aide, address=node.address).is_attached(aide)
        for rpc, fields in [
            (admin.CreateAgent, {"handle": "new"}),
            (admin.RegisterAgent, {"handle": "new"}),
            (admin.CreateKey, {"agent_handle": "aide"}),
            (admin.SetAgentGrant, {"agent_handle": "aide", "level": WRITE}),
            (admin.CreateTask, {"title": "More", "assignee": {"handle": aide.ref}}),
        ]:
            with refused("FAILED_PRECONDITION", "COMPASS_AGENTS_ENABLED"):
                rpc(**fields)
        assert [each.assignee.id for each in admin.ListTasks().tasks] == [task.assignee.id]
        assert admin.ListMyAgents().agents[0].grants
        assert admin.CreateKey().secret
    finally:
        node.kill()
    assert aide.ListChannels().channels


def test_no_secret_reaches_a_log_an_error_or_a_stored_row(fleet, world):
    aide = world.agent("aide")
    secrets = [
        aide.key,
        world.admin.key,
        world.admin.CreateServiceKey(name="ci").secret,
        world.admin.CreateInvite().invite_code,
    ]
    seen = []
    for secret in secrets:
        seen += refusal(aide.RedeemInvite, invite_code=secret)
        seen += refusal(world.admin.RevokeKey, key_id=secret)
        seen += refusal(world.admin.RevokeServiceKey, key_id=secret)
        seen += refusal(world.admin.CreateKey, agent_handle=secret)
        seen += refusal(world.admin.RemoveMember, handle=secret)
        seen += refusal(aide.CreateTask, title="Ship", assignee={"handle": secret})
        seen += refusal(Actor(world, secret + "0").ListChannels)

    assert wait_until(lambda: world.admin.ListActivity().entries)
    seen += (service.log() for service in fleet.services)
    with fleet.owner_engine.connect() as conn:
        for table in "activity", "keys", "invites":
            seen += conn.scalars(sa.text(f"SELECT t::text FROM {table} t"))
    assert not [secret for secret in secrets if any(secret in text for text in seen)]


def test_a_service_cannot_give_a_human_approval(world):
    service = Actor(world, world.admin.CreateServiceKey(name="ci").secret)
    channel = world.admin.CreateChannel(name="releases", member_handles=["ci.service"]).channel
    ask = {"human_approval": True, "questions": [{"question_id": "q", "question": "Ship?"}]}
    posted = world.admin.PostMessage(channel_id=channel.id, blocks=[{"ask": ask}]).message

    with refused("FAILED_PRECONDITION"):
        service.RespondToAsk(ask_id=posted.blocks[0].ask.ask_id, answers=[{"question_id": "q"}])
