import time

import grpc
import pytest

from tests.support.comms import MADE_UP_ID, flat, pages, refusal, sql
from tests.support.errors import refused
from tests.support.waiting import wait_until
from tests.support.world import Actor


def is_refused(actor):
    try:
        actor.GetCurrentIdentity()
    except grpc.RpcError as error:
        return error.code() is grpc.StatusCode.UNAUTHENTICATED
    return False


def test_a_key_speaks_for_its_holder(world):
    agent = world.agent("aide")

    for handle, holder in [("", world.admin), (" @Aide", agent), (agent.ref, agent)]:
        key = world.admin.CreateKey(agent_handle=handle).secret
        assert Actor(world, key).GetCurrentIdentity().account == holder.account


def test_a_missing_or_wrong_key_is_refused(world):
    assert is_refused(Actor(world, None))
    assert is_refused(Actor(world, world.admin.key[:-1]))


def test_secrets_are_neither_stored_nor_logged(fleet, world):
    code = world.admin.CreateUser(handle=f"{world.slug}-guest").invite_code
    stored = sql(fleet, world, "SELECT k::text FROM keys k UNION ALL SELECT i::text FROM invites i")

    for secret in (world.admin.key, code):
        assert secret[-24:] not in str(stored) + str(world.admin.ListKeys()) + fleet.api.log()


def test_revoking_ends_that_key_at_once_and_no_other(world):
    agent = world.agent("aide")
    second = world.admin.CreateKey(agent_handle="aide")
    holder = Actor(world, second.secret)
    assert not is_refused(holder)

    world.admin.RevokeKey(key_id=second.key_id)

    assert is_refused(holder)
    assert not is_refused(agent)
    listed = world.admin.ListKeys(agent_handle="aide")
    assert [key.id for key in listed.keys if key.revoked_at_unix_ms] == [second.key_id]
    world.admin.RevokeKey(key_id=second.key_id)
    assert world.admin.ListKeys(agent_handle="aide") == listed


@pytest.mark.slow
def test_a_key_expires(world):
    expiry = int(time.time() * 1000) + 2_000
    key = world.admin.CreateKey(expires_at_unix_ms=expiry)

    wait_until(lambda: is_refused(Actor(world, key.secret)))

    assert time.time() * 1000 >= expiry
    assert {k.id: k.expires_at_unix_ms for k in world.admin.ListKeys().keys}[key.key_id] == expiry
    for impossible in (expiry, -1, 2**62):
        with refused("INVALID_ARGUMENT", "expiry"):
            world.admin.CreateKey(expires_at_unix_ms=impossible)


def test_not_even_an_admin_manages_the_keys_of_others(world):
    bob = world.user()
    ref = f"{bob.handle}/theirs"
    calls = (world.admin.CreateKey, world.admin.ListKeys)
    missing = [refusal(call, agent_handle=ref) for call in calls]
    world.agent("theirs", owner=bob)

    assert [refusal(call, agent_handle=ref) for call in calls] == missing
    with refused("NOT_FOUND"):
        world.admin.CreateKey(agent_handle=bob.handle)
    key_ids = [MADE_UP_ID, *(key.id for key in bob.ListKeys().keys)]
    answers = {refusal(world.admin.RevokeKey, key_id=key_id) for key_id in key_ids}
    assert [code for code, _ in answers] == ["NOT_FOUND"]
    assert len(world.admin.ListKeys().keys) == 1


def test_an_agent_manages_no_keys(world):
    agent = world.agent("aide")

    for call in (agent.CreateKey, agent.ListKeys, agent.RevokeKey):
        with refused("PERMISSION_DENIED"):
            call()


def test_keys_are_listed_by_prefix_in_pages(world):
    holders = [world.admin, world.agent("a"), world.agent("b")]

    paged = pages(world.admin.ListKeys, "keys", page_size=2)

    assert [len(page) for page in paged] == [2, 1]
    assert [key.agent_handle for key in flat(paged)] == ["", "a", "b"]
    assert [key.prefix for key in flat(paged)] == [holder.key[:10] for holder in holders]
