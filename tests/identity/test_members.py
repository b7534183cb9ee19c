import secrets

import pytest

from compass.v1 import identity_pb2 as pb
from compass_core.errors import NotFound
from compass_core.store.identity import workspaces
from tests.support.comms import ids, race, refusal, refusals
from tests.support.errors import refused
from tests.support.world import Actor

MEMBER, ADMIN, OWNER = pb.MEMBER_ROLE_MEMBER, pb.MEMBER_ROLE_ADMIN, pb.MEMBER_ROLE_OWNER
READ, WRITE = pb.GRANT_LEVEL_READ, pb.GRANT_LEVEL_WRITE


def fresh():
    return f"fresh-{secrets.token_hex(4)}"


def slugs(actor):
    return [each.slug for each in actor.GetCurrentIdentity().workspaces]


def roles(actor):
    return {each.handle: each.role for each in actor.ListMembers().members}


def join(person, admin):
    person.RedeemInvite(invite_code=admin.CreateInvite().invite_code)


def test_a_new_workspace_enables_no_agent(world):
    aide = world.agent("aide")

    made = world.admin.CreateWorkspace(slug=fresh())

    assert made.organization == world.slug
    assert roles(world.admin.within(made.slug)) == {world.admin.handle: OWNER}
    assert slugs(aide) == [world.slug]
    with refused("ALREADY_EXISTS"):
        world.admin.CreateWorkspace(slug=made.slug)


def test_an_agent_creates_a_workspace_only_while_its_owner_administers_the_organization(world):
    ana = world.user()
    aide, slug = world.agent("aide", owner=ana), fresh()
    with refused("PERMISSION_DENIED"):
        aide.CreateWorkspace(slug=slug)
    world.admin.SetOrganizationRole(organization=world.slug, handle=ana.handle, role=ADMIN)

    aide.CreateWorkspace(slug=slug)

    (listed,) = ana.within(slug).ListWorkspaceAgents().agents
    assert list(listed.grants) == [
        pb.AgentGrant(workspace_slug=slug, level=WRITE, granted_by_handle=ana.handle)
    ]
    assert aide.within(slug).CreateChannel(name="plans").channel.id
    with refused("PERMISSION_DENIED"):
        aide.CreateWorkspace(slug=fresh(), new_organization=True)
    ana.SetAgentGrant(agent_handle="aide", level=READ)
    with refused("PERMISSION_DENIED"):
        aide.CreateWorkspace(slug=fresh())


def test_a_member_may_start_an_organization_and_outsiders_cannot_find_it(world):
    ana, slug = world.user(), fresh()
    with refused("PERMISSION_DENIED"):
        ana.CreateWorkspace(slug=slug)
    before = refusal(world.admin.ListOrganizationMembers, organization=slug)

    ana.CreateWorkspace(slug=slug, new_organization=True)

    mine = {each.slug: each.role for each in ana.ListOrganizations().organizations}
    assert mine == {world.slug: MEMBER, slug: OWNER}
    assert refusal(world.admin.ListOrganizationMembers, organization=slug) == before
    with refused("NOT_FOUND"):
        world.admin.CreateWorkspace(slug=fresh(), organization=slug)


def test_an_organization_admin_administers_only_workspaces_that_they_are_in(world):
    ana, other = world.user(), world.admin.CreateWorkspace(slug=fresh()).slug

    world.admin.SetOrganizationRole(organization=world.slug, handle=ana.handle, role=ADMIN)

    assert ana.CreateInvite().invite_code
    with refused("NOT_FOUND"):
        ana.within(other).ListMembers()
    with refused("FAILED_PRECONDITION", "organization"):
        world.admin.SetMemberRole(handle=ana.handle, role=MEMBER)


def test_only_an_owner_makes_or_unmakes_an_owner(world):
    ana, boss = world.user(), world.admin.handle
    world.admin.SetOrganizationRole(organization=world.slug, handle=ana.handle, role=ADMIN)

    for call, fields in [
        (ana.SetMemberRole, {"handle": ana.handle, "role": OWNER}),
        (ana.RemoveMember, {"handle": boss}),
        (ana.SetOrganizationRole, {"organization": world.slug, "handle": boss, "role": MEMBER}),
        (ana.RemoveOrganizationMember, {"organization": world.slug, "handle": boss}),
    ]:
        with refused("PERMISSION_DENIED", "owner"):
            call(**fields)


def test_the_last_admin_and_the_last_owner_stay(world):
    invited = world.admin.CreateUser(handle=fresh()).account.handle
    world.admin.SetMemberRole(handle=invited, role=ADMIN)

    with refused("FAILED_PRECONDITION", "last admin"):
        world.admin.LeaveWorkspace()
    with refused("FAILED_PRECONDITION", "last owner"):
        world.admin.RemoveOrganizationMember(organization=world.slug, handle=world.admin.handle)


def test_of_admins_who_all_leave_at_once_one_stays(world):
    admins = [world.admin, *(world.user() for _ in range(4))]
    for each in admins[1:]:
        world.admin.SetMemberRole(handle=each.handle, role=ADMIN)

    outcomes = race(*[each.LeaveWorkspace for each in admins])

    assert refusals(outcomes) == ["FAILED_PRECONDITION"]
    assert sum(bool(slugs(each)) for each in admins) == 1


def test_removal_takes_a_member_and_their_agents_out_and_rejoining_restores_no_grant(world):
    ana = world.user()
    aide = world.agent("aide", owner=ana)
    channel = ana.CreateChannel(name="plans", member_handles=[aide.ref, world.admin.handle]).channel
    world.admin.SetChannelPolicy(channel_id=channel.id, post_policy=1, owner_handle=aide.ref)
    said = aide.post(channel, "hello")
    world.admin.OpenDM(peer_handle=aide.ref)

    world.admin.RemoveMember(handle=f" @{ana.handle.upper()}")

    assert slugs(ana) == slugs(aide) == []
    assert ids(*world.admin.ListAccounts().accounts) == ids(world.admin)
    assert not world.admin.ListWorkspaceAgents().agents
    assert not ana.ListOrganizations().organizations
    left = world.admin.GetChannel(channel_id=channel.id).channel
    assert (left.member_account_ids, left.owner_account_id) == ([world.admin.id], "")
    assert ids(*world.admin.ListMessages(channel_id=channel.id).messages) == ids(said)

    join(ana, world.admin)
    assert (slugs(ana), slugs(aide)) == ([world.slug], [])
    world.admin.SetAgentGrant(agent_handle=aide.ref, level=WRITE)
    assert aide.post(aide.home_channel_id, "back").id


def test_removal_from_an_organization_covers_its_workspaces_and_no_others(fleet, world):
    home = fleet.world()
    join(home.admin, world.admin)
    join(home.admin, world.admin.within(world.admin.CreateWorkspace(slug=fresh()).slug))

    world.admin.RemoveOrganizationMember(organization=world.slug, handle=home.admin.handle)

    assert slugs(home.admin) == [home.slug]


def test_a_removed_admin_cannot_return_by_their_own_invite(world):
    ana = world.user()
    world.admin.SetMemberRole(handle=ana.handle, role=ADMIN)
    codes = ana.CreateInvite().invite_code, ana.CreateUser(handle=fresh()).invite_code

    world.admin.RemoveMember(handle=ana.handle)

    for code in codes:
        with refused("NOT_FOUND"):
            ana.RedeemInvite(invite_code=code)


def test_an_invite_for_an_existing_person_never_yields_a_key(fleet, world):
    guest, code = fleet.world().admin, world.admin.CreateInvite().invite_code

    with refused("FAILED_PRECONDITION"):
        Actor(world, None).RedeemInvite(invite_code=code)

    assert guest.RedeemInvite(invite_code=code).secret == ""
    assert roles(world.admin) == {world.admin.handle: OWNER, guest.handle: MEMBER}


def test_a_placeholder_goes_when_an_existing_person_takes_its_invite(fleet, world):
    guest, handle = fleet.world().admin, fresh()

    guest.RedeemInvite(invite_code=world.admin.CreateUser(handle=handle).invite_code)

    assert ids(*world.admin.ListAccounts().accounts) == ids(world.admin, guest)
    assert len(world.admin.ListOrganizationMembers(organization=world.slug).members) == 2
    assert world.admin.CreateUser(handle=handle).account.handle == handle


def test_the_operator_recovers_a_member_as_an_admin_but_no_outsider(fleet, world):
    ana, outsider = world.user(), fleet.world().admin

    with fleet.database.transaction(None) as conn:
        key = workspaces.recover(conn, world.slug, ana.handle, revoke_keys=True)
        with pytest.raises(NotFound):
            workspaces.recover(conn, world.slug, outsider.handle, revoke_keys=False)

    assert roles(Actor(world, key))[ana.handle] == ADMIN
    with refused("UNAUTHENTICATED"):
        ana.ListMembers()
