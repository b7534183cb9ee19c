"""Access is judged when mail is handed over, not when it is posted."""

import time

import pytest

from compass.v1 import delivery_pb2 as pb
from compass.v1 import identity_pb2
from tests.delivery.helpers import (
    assert_nothing_before_marker,
    make_team,
    move,
    query,
    routed,
    subscribe,
)
from tests.support.waiting import wait_until


def revoke_key(team):
    (key,) = team.admin.ListKeys(agent_handle="dev").keys
    team.admin.RevokeKey(key_id=key.id)
    return pb.DETACH_REASON_UNAUTHENTICATED


def revoke_grant(team):
    team.admin.SetAgentGrant(agent_handle="dev", level=identity_pb2.GRANT_LEVEL_NONE)
    return pb.DETACH_REASON_NO_ACCESS


def test_an_agent_moved_out_is_cut_off_and_resumes_when_moved_back(team, listen):
    stream = listen(team.dev)

    move(team.dev, None)
    team.post("@dev while out")
    assert_nothing_before_marker(stream, team.dev)

    move(team.dev, team.lead)
    assert stream.texts(team.dev, 1) == ["@dev while out"]


@pytest.mark.slow
def test_mail_that_was_offered_before_a_move_comes_again_on_return(team, listen):
    stream = listen(team.dev)
    team.post("offered")
    turn_id = stream.begin(team.dev, stream.batch(team.dev).ids)
    wait_until(lambda: query(team.world, "SELECT FROM readers WHERE unacked <> '{}'"))
    move(team.dev, None)
    stream.end(team.dev, turn_id)
    assert_nothing_before_marker(stream, team.dev)

    move(team.dev, team.lead)

    assert stream.texts(team.dev, 1) == ["offered"]


@pytest.mark.parametrize(
    "lose_access",
    [lambda team: move(team.dev, None), lambda team: subscribe(team, team.dev, on=False)],
    ids=["moved", "unsubscribed"],
)
def test_mail_kept_for_turn_end_is_withheld_from_an_agent_that_lost_it(team, listen, lose_access):
    stream = listen(team.dev, team.qa)
    turn_id = stream.begin(team.dev)
    team.post("kept")
    stream.take(team.qa, 1)

    lose_access(team)
    stream.end(team.dev, turn_id)

    assert_nothing_before_marker(stream, team.dev)


@pytest.mark.parametrize("revoke", [revoke_key, revoke_grant])
def test_a_revoked_agent_gets_nothing_posted_afterwards(team, listen, revoke):
    stream = listen(team.dev, team.qa)
    assert_nothing_before_marker(stream, team.dev)

    reason = revoke(team)
    team.post("@dev secret")

    assert stream.texts(team.qa, 1) == ["@dev secret"]
    assert stream.detached(team.dev).reason == reason
    assert stream.unread(team.dev) == []


def test_revoking_an_old_key_leaves_a_stream_on_the_new_one(team, listen):
    (old,) = team.admin.ListKeys(agent_handle="dev").keys
    team.dev.key = team.admin.CreateKey(agent_handle="dev").secret
    stream = listen(team.dev)

    team.admin.RevokeKey(key_id=old.id)
    team.post("still here")

    assert stream.texts(team.dev, 1) == ["still here"]


@pytest.mark.slow
def test_a_key_that_expires_ends_its_attach(team, listen):
    soon = int(time.time() * 1000) + 3_000
    team.dev.key = team.admin.CreateKey(agent_handle="dev", expires_at_unix_ms=soon).secret

    stream = listen(team.dev)

    assert stream.detached(team.dev).reason == pb.DETACH_REASON_UNAUTHENTICATED


def test_changes_of_access_bite_on_another_node_with_redis_down(own_fleet, listen):
    own_fleet.start_all()
    team = make_team(own_fleet.world())
    subscribe(team, team.lead)
    other = own_fleet.start_api().address
    stalled = listen(team.dev, team.qa, team.lead, address=other, confirm=False)
    for number in range(4):
        team.post(str(number))
        stalled.take(team.qa, 1)
    team.post("@qa held by the node")
    routed(team.world)
    assert listen(team.dev, address=other).texts(team.dev, 5)[-1] == "@qa held by the node"
    watched = listen(team.dev, address=other)

    own_fleet.redis.kill()
    move(team.qa, None)
    moved_at = time.monotonic()
    reason = revoke_key(team)
    assert watched.detached(team.dev).reason == reason
    # The promise is about two seconds from the change, so here the time itself is the condition.
    time.sleep(max(0, moved_at + 2 - time.monotonic()))
    stalled.confirm = True
    stalled.send(received=4)
    own_fleet.redis.start()

    assert stalled.texts(team.lead, 5)[-1] == "@qa held by the node"
    assert_nothing_before_marker(stalled, team.qa)
