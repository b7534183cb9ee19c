import secrets
from functools import partial

import pytest

from compass_core.errors import AlreadyExists, InvalidArgument
from compass_core.store.identity import workspaces
from tests.delivery.helpers import query
from tests.support.comms import ids, race, refusal, refusals
from tests.support.errors import refused
from tests.support.world import Actor


def invite(world):
    return world.admin.CreateUser(handle=f"guest-{secrets.token_hex(4)}", display_name="Guest")


def slugs(actor):
    return [workspace.slug for workspace in actor.GetCurrentIdentity().workspaces]


def test_an_invite_yields_the_new_users_first_key_once(world):
    created, nobody = invite(world), Actor(world, None)

    redeemed = nobody.RedeemInvite(invite_code=created.invite_code)

    assert redeemed.workspace_slug == world.slug
    assert Actor(world, redeemed.secret).GetCurrentIdentity().account == created.account
    used = refusal(nobody.RedeemInvite, invite_code=created.invite_code)
    assert used == refusal(nobody.RedeemInvite, invite_code="cmpinv_0")
    assert used[0] == "NOT_FOUND"


def test_one_of_several_racing_redemptions_wins(world):
    code = invite(world).invite_code

    outcomes = race(*[lambda: Actor(world, None).RedeemInvite(invite_code=code)] * 6)

    assert refusals(outcomes) == ["NOT_FOUND"] * 5


def test_an_existing_person_joins_as_a_member_and_gets_no_key(fleet, world):
    home = fleet.world()
    code = invite(world).invite_code

    redeemed = home.admin.RedeemInvite(invite_code=code)

    assert (redeemed.secret, redeemed.workspace_slug) == ("", world.slug)
    assert slugs(home.admin) == [home.slug, world.slug]
    (joined,) = [a for a in world.admin.ListAccounts().accounts if a.id == home.admin.id]
    assert joined.user == invite(world).account.user
    with refused("NOT_FOUND"):
        Actor(world, None).RedeemInvite(invite_code=code)


def test_naming_a_person_of_another_workspace_does_not_bring_them_in(fleet, world):
    outsider = fleet.world().admin

    with refused("ALREADY_EXISTS"):
        world.admin.CreateUser(handle=outsider.handle)
    with refused("NOT_FOUND"):
        world.admin.CreateChannel(name="c", member_handles=[outsider.handle])

    assert ids(*world.admin.ListAccounts().accounts) == ids(world.admin)


def test_a_refused_redemption_does_not_use_the_invite_up(world):
    code = invite(world).invite_code

    for caller, status in [
        (world.agent("aide"), "PERMISSION_DENIED"),
        (world.admin, "ALREADY_EXISTS"),
        (Actor(world, "cmp_wrong"), "UNAUTHENTICATED"),
    ]:
        with refused(status) as answer:
            caller.RedeemInvite(invite_code=code)
        assert code not in answer.details

    assert Actor(world, None).RedeemInvite(invite_code=code).secret


def test_open_invites_are_listed_without_their_codes_and_in_their_own_workspace(fleet, world):
    world.user()
    fleet.world().admin.CreateInvite()
    lapsed = world.admin.CreateInvite().invite_code[:13]
    query(world, "UPDATE invites SET expires_at = now() WHERE prefix = :prefix", prefix=lapsed)
    created, code = invite(world), world.admin.CreateInvite().invite_code

    first = world.admin.ListInvites(page_size=1)
    second = world.admin.ListInvites(page_token=first.next_page_token)

    assert {
        (each.prefix, each.user_handle, each.created_by_handle, bool(each.expires_at_unix_ms))
        for each in (*first.invites, *second.invites)
    } == {
        (created.invite_code[:13], created.account.handle, world.admin.handle, True),
        (code[:13], "", world.admin.handle, True),
    }


def test_a_revoked_invite_lets_nobody_in_and_frees_its_handle(fleet, world):
    outsider, created = fleet.world().admin, invite(world)
    codes = created.invite_code, world.admin.CreateInvite().invite_code

    for each in world.admin.ListInvites().invites:
        with refused("NOT_FOUND"):
            outsider.RevokeInvite(invite_id=each.id)
        world.admin.RevokeInvite(invite_id=each.id)

    for code in codes:
        with refused("NOT_FOUND", "revoked"):
            outsider.RedeemInvite(invite_code=code)
    assert [each.handle for each in world.admin.ListMembers().members] == [world.admin.handle]
    assert world.admin.CreateUser(handle=created.account.handle).invite_code


def test_only_an_owner_revokes_the_invite_of_an_owner(world):
    ana, created = world.user(), invite(world)
    world.admin.SetMemberRole(handle=ana.handle, role="MEMBER_ROLE_ADMIN")
    world.admin.SetMemberRole(handle=created.account.handle, role="MEMBER_ROLE_OWNER")

    with refused("PERMISSION_DENIED", "owner"):
        ana.RevokeInvite(invite_id=ana.ListInvites().invites[0].id)

    assert Actor(world, None).RedeemInvite(invite_code=created.invite_code).secret


def test_an_invite_lasts_seven_days_and_another_replaces_it(world):
    created, nobody = invite(world), Actor(world, None)
    (listed,) = world.admin.ListInvites().invites
    assert listed.expires_at_unix_ms - listed.created_at_unix_ms == 7 * 86_400_000
    query(world, "UPDATE invites SET expires_at = now() WHERE id = :id", id=listed.id)
    with refused("NOT_FOUND", "expired"):
        nobody.RedeemInvite(invite_code=created.invite_code)

    lost = world.admin.ReissueInvite(handle=created.account.handle).invite_code
    code = world.admin.ReissueInvite(handle=created.account.handle).invite_code

    with refused("NOT_FOUND"):
        nobody.RedeemInvite(invite_code=lost)
    key = nobody.RedeemInvite(invite_code=code).secret
    assert Actor(world, key).GetCurrentIdentity().account == created.account
    with refused("FAILED_PRECONDITION", "has had a key"):
        world.admin.ReissueInvite(handle=created.account.handle)


def test_a_reissued_invite_gives_an_admin_no_higher_role(world):
    ana = world.user()
    owner, above = invite(world).account.handle, invite(world).account.handle
    world.admin.SetMemberRole(handle=ana.handle, role="MEMBER_ROLE_ADMIN")
    world.admin.SetMemberRole(handle=owner, role="MEMBER_ROLE_OWNER")
    world.admin.SetOrganizationRole(organization=world.slug, handle=above, role="MEMBER_ROLE_ADMIN")

    for handle in owner, above:
        with refused("PERMISSION_DENIED", "owner"):
            ana.ReissueInvite(handle=handle)
        assert world.admin.ReissueInvite(handle=handle).invite_code
    assert ana.ReissueInvite(handle=invite(world).account.handle).invite_code


def test_a_reissue_that_races_the_redemption_leaves_no_second_way_in(world):
    for _ in range(5):
        created = invite(world)

        outcomes = race(
            partial(Actor(world, None).RedeemInvite, invite_code=created.invite_code),
            partial(world.admin.ReissueInvite, handle=created.account.handle),
        )

        assert refusals(outcomes) in (["NOT_FOUND"], ["FAILED_PRECONDITION"])


def test_bootstrap_never_takes_over_a_workspace_or_a_person(fleet, world):
    fresh = f"fresh-{secrets.token_hex(4)}"

    def bootstrap(slug, handle):
        with fleet.database.transaction(None) as conn:
            return workspaces.bootstrap(conn, slug, handle)

    for slug, handle, error in [
        (world.slug, fresh, AlreadyExists),
        (fresh, world.admin.handle, AlreadyExists),
        ("No Slug", fresh, InvalidArgument),
        (fresh, "compass", InvalidArgument),
    ]:
        with pytest.raises(error):
            bootstrap(slug, handle)

    assert slugs(Actor(world, bootstrap(fresh, fresh))) == [fresh]


def test_a_repeat_after_a_lost_answer_replaces_the_first_keys_secret(world):
    created, nobody = invite(world), Actor(world, None)
    request = {"invite_code": created.invite_code, "client_request_id": secrets.token_hex(16)}
    lost = nobody.RedeemInvite(**request)

    again = nobody.RedeemInvite(**request)

    person = Actor(world, again.secret)
    assert (again.workspace_slug, person.GetCurrentIdentity().account) == (
        world.slug,
        created.account,
    )
    later = person.CreateKey().secret
    assert [key.prefix for key in person.ListKeys().keys] == [again.secret[:10], later[:10]]
    assert refusal(Actor(world, lost.secret).GetCurrentIdentity)[0] == "UNAUTHENTICATED"
    for other in "", secrets.token_hex(16):
        assert (
            refusal(nobody.RedeemInvite, **request | {"client_request_id": other})[0] == "NOT_FOUND"
        )


def test_a_request_id_that_could_be_guessed_spends_no_invite(world):
    code, nobody = invite(world).invite_code, Actor(world, None)

    status, text = refusal(nobody.RedeemInvite, invite_code=code, client_request_id="1")

    assert (status, "could be guessed" in text) == ("INVALID_ARGUMENT", True)
    assert nobody.RedeemInvite(invite_code=code).secret


@pytest.mark.parametrize("since", ["ten minutes", "revoked", "removed"])
def test_a_repeat_yields_nothing_later(world, since):
    created, nobody = invite(world), Actor(world, None)
    request = {"invite_code": created.invite_code, "client_request_id": secrets.token_hex(16)}
    person = Actor(world, nobody.RedeemInvite(**request).secret)
    (key,) = person.ListKeys().keys

    if since == "revoked":
        person.RevokeKey(key_id=key.id)
    elif since == "removed":
        world.admin.RemoveMember(handle=created.account.handle)
    else:
        with world.fleet.owner_engine.begin() as conn:
            age = "UPDATE keys SET created_at = now() - interval '10 minutes' WHERE id = %s"
            conn.exec_driver_sql(age, (key.id,))

    assert refusal(nobody.RedeemInvite, **request)[0] == "NOT_FOUND"
