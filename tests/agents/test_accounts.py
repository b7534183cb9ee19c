import pytest

from compass.v1 import comms_pb2
from tests.support.comms import flat, ids, pages, race, refusal, refusals
from tests.support.errors import refused


def test_an_agent_comes_with_a_home_channel_for_itself_and_its_user(world):
    account = world.admin.CreateAgent(handle="scout", display_name="Scout", role="recon").account
    home = world.admin.GetChannel(channel_id=account.agent.home_channel_id).channel

    assert (account.handle, account.display_name, account.agent.role) == ("scout", "Scout", "recon")
    assert (account.agent.owner_user_id, account.agent.parent_agent_id) == (world.admin.id, "")
    assert set(home.member_account_ids) == ids(account, world.admin)
    home.ClearField("member_account_ids")
    assert home == comms_pb2.Channel(
        id=home.id, name="scout", subscriber_account_ids=[account.id], member_count=2
    )


def test_an_agent_creates_agents_for_its_owner(world):
    chief = world.agent("chief")

    child = chief.CreateAgent(handle="child", parent_handle="chief").account.agent

    assert (child.owner_user_id, child.parent_agent_id) == (world.admin.id, chief.id)


def test_malformed_and_reserved_handles_are_refused(world):
    malformed = ["", "Upper", "-a", "a-", "a.", "a b", " a", "a\n", "a/b", "@a", "é", "a\0"]
    reserved = ["compass", "everyone", "agents", "users", "parent", "reports"]
    for handle in [*malformed, *reserved]:
        for create in (world.admin.CreateAgent, world.admin.CreateUser):
            with refused("INVALID_ARGUMENT"):
                create(handle=handle)
    with refused("INVALID_ARGUMENT", "limit is 64"):
        world.admin.CreateAgent(handle="a" * 65)

    for handle in ("a" * 64, "7", "v1.2_x-y"):
        assert world.admin.CreateAgent(handle=handle).account.handle == handle


def test_user_handles_are_unique_overall_and_agent_handles_per_owner(fleet, world):
    bob = world.user()
    world.admin.CreateAgent(handle="twin")

    assert bob.CreateAgent(handle="twin").account.agent.owner_user_id == bob.id
    with refused("ALREADY_EXISTS", "twin"):
        world.admin.CreateAgent(handle="twin")
    with refused("ALREADY_EXISTS"):
        fleet.world().admin.CreateUser(handle=bob.handle)


def test_one_of_several_racing_creations_takes_the_handle(world):
    outcomes = race(*[lambda: world.admin.CreateAgent(handle="twin")] * 6)

    assert refusals(outcomes) == ["ALREADY_EXISTS"] * 5
    assert len(world.admin.ListChannels().channels) == 1


def test_only_a_human_admin_creates_users(world):
    bob = world.user()

    assert bob.account.user.role == comms_pb2.USER_ROLE_MEMBER
    assert bob.account.HasField("user")
    assert world.admin.account.user.role == comms_pb2.USER_ROLE_ADMIN
    for caller in (bob, world.agent("aide")):
        with refused("PERMISSION_DENIED"):
            caller.CreateUser(handle="newcomer")


@pytest.mark.parametrize("typed", ["chief", " @Chief ", "{owner}/chief", "@{owner}/CHIEF"])
def test_a_handle_is_looked_up_loosely(world, typed):
    chief = world.admin.CreateAgent(handle="chief").account

    child = world.admin.CreateAgent(
        handle="child", parent_handle=typed.format(owner=world.admin.handle)
    )

    assert child.account.agent.parent_agent_id == chief.id


def test_a_bare_name_is_a_user_in_a_member_field_and_an_agent_in_an_agent_field(world):
    bob = world.user()
    namesake = world.agent(bob.handle)

    channel = world.admin.CreateChannel(
        name="c", member_handles=[bob.handle], parent_agent_handle=bob.handle
    ).channel

    assert set(channel.member_account_ids) == ids(world.admin, bob)
    assert channel.parent_agent_id == namesake.id


def test_every_miss_is_listed_as_typed(world):
    world.agent("real")

    with refused("NOT_FOUND", "'@Ghost ', 'a/b/c', 'compass'") as missing:
        world.admin.CreateChannel(name="c", member_handles=["@Ghost ", "real", "a/b/c", "compass"])

    assert "real" not in missing.details


def test_an_unseen_agent_is_answered_like_a_missing_one(world):
    bob = world.user()
    fields = {"name": "c", "member_handles": [f"{bob.handle}/spy"]}
    missing = refusal(world.admin.CreateChannel, **fields)

    bob.CreateAgent(handle="spy")

    assert refusal(world.admin.CreateChannel, **fields) == missing
    assert missing[0] == "NOT_FOUND"


def test_a_caller_sees_users_its_owners_agents_and_those_it_shares_a_channel_with(fleet, world):
    fleet.world().agent("elsewhere")
    bob, mine, sibling = world.user(), world.agent("mine"), world.agent("sibling")
    met = bob.CreateAgent(handle="met").account
    bob.CreateAgent(handle="unmet")
    base = ids(world.admin, bob, mine, sibling)
    assert ids(*mine.ListAccounts().accounts) == base

    shared = bob.CreateChannel(name="c", member_handles=["met", world.admin.handle]).channel
    world.admin.UpdateChannelMembers(channel_id=shared.id, add_member_handles=["mine"])

    assert ids(*mine.ListAccounts().accounts) == base | ids(met)
    assert ids(*sibling.ListAccounts().accounts) == base
    joint = mine.CreateChannel(name="d", member_handles=[f"{bob.handle}/met"]).channel
    assert set(joint.member_account_ids) == ids(mine, world.admin, met, bob)


def test_pages_of_accounts_add_up_to_the_whole_list(world):
    bob = world.user()
    for handle in "abc":
        world.admin.CreateAgent(handle=handle)
        bob.CreateAgent(handle=handle)
    for name in ("one", "two"):
        bob.CreateChannel(name=name, member_handles=[*"abc", world.admin.handle])
    everyone = list(world.admin.ListAccounts().accounts)

    assert len(everyone) == len(ids(*everyone)) == 8
    for size in range(1, 10):
        paged = pages(world.admin.ListAccounts, "accounts", page_size=size)
        assert flat(paged) == everyone
        assert all(1 <= len(page) <= size for page in paged)


def test_a_token_from_another_list_is_refused(world):
    world.agent("a")
    world.agent("b")
    token = world.admin.ListChannels(page_size=1).next_page_token

    with refused("INVALID_ARGUMENT", "page_token"):
        world.admin.ListAccounts(page_size=1, page_token=token)
