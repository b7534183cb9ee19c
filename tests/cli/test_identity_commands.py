from tests.support.world import Actor


def test_a_workspace_is_created_chosen_staffed_and_left(compass, world):
    ana, slug = world.user(), f"{world.slug}-2"
    compass("workspace", "create", slug)
    code = compass("--workspace", slug, "user", "invite").strip()
    compass("user", "redeem", code, "--join", key=ana.key)

    compass("-w", slug, "user", "role", ana.handle, "Admin")
    compass("workspace", "leave", slug)

    assert [each["slug"] for each in compass.json("workspace", "list")] == [world.slug]
    assert compass("-w", slug, "user", "list", key=ana.key).split()[3:] == [ana.handle, "admin"]
    bob = world.user()
    compass("user", "remove", bob.handle)
    compass("org", "role", world.slug, ana.handle, "owner")
    compass("org", "remove", world.slug, world.admin.handle, key=ana.key)
    assert compass.json("org", "list") == []
    assert compass("org", "members", world.slug, key=ana.key).split()[3:] == [ana.handle, "owner"]


def test_a_lost_invite_is_replaced(compass, world):
    name = f"{world.slug}-guest"
    compass("user", "create", name)

    key = compass("user", "redeem", compass("user", "reinvite", name).strip()).strip()

    assert name in compass("whoami", key=key)


def test_an_agent_is_registered_granted_followed_and_suspended(compass):
    compass("agent", "register", "aide")
    assert compass("agent", "grants").split()[-2:] == ["active", "none"]
    compass("grant", "aide", "write")
    compass("post", "@aide", "hello", "--as", "aide")

    compass("agent", "suspend", "aide")

    assert compass("activity", "aide").split()[-3:] == ["PostMessage", "succeeded", "1"]
    assert compass.json("agent", "grants", "--mine")[0]["suspended"]


def test_a_service_key_is_created_listed_and_revoked(compass):
    key = compass("service-key", "create", "ci", "--expires", "30d").strip()
    assert "@ci.service (service)" in compass("whoami", key=key)
    assert key[:10] in compass("service-key", "list")

    compass("service-key", "revoke", key)

    assert compass.json("service-key", "list") == []


def test_recover_prints_a_new_key_for_a_locked_out_admin(compass, fleet, world):
    world.admin.RevokeKey(key_id=world.admin.ListKeys().keys[0].id)
    compass.env |= fleet.env

    key = compass("recover", "--workspace", world.slug, "--admin", world.admin.handle).strip()

    assert Actor(world, key).GetCurrentIdentity().account == world.admin.account


def test_acting_as_an_agent_stays_in_the_owners_workspace(compass, world):
    far = f"{world.slug}-far"
    compass("workspace", "create", far, "--new-org")
    compass("-w", far, "agent", "create", "aide")
    compass("grant", "aide", "write")

    compass("task", "create", "Ours", "--as", "aide")

    assert [task.title for task in world.admin.ListTasks().tasks] == ["Ours"]


def test_an_invite_is_listed_and_revoked(compass):
    code = compass("user", "invite").strip()
    assert "--join" in compass.invoke("user", "redeem", code).stderr
    listed = compass("user", "invites").splitlines()[1].split()[0]

    assert compass("user", "revoke-invite", listed) == f"Revoked {code[:13]}.\n"

    assert compass.json("user", "invites") == []
