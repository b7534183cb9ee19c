from concurrent.futures import ThreadPoolExecutor

import pytest

from compass.v1 import identity_pb2
from tests.delivery.helpers import labels, owed, query, routed
from tests.support.errors import refused
from tests.support.waiting import wait_until


def test_fetch_consumes_nothing_and_flags_a_repeat(team):
    message = team.post("hello")

    first = team.dev.fetch(wait_ms=10_000).deliveries
    second = team.dev.fetch().deliveries
    team.dev.Ack(message_ids=[message.id, message.id.upper(), "junk", "\0", team.dev.id])

    assert [(each.message.id, each.redelivered) for each in [*first, *second]] == [
        (message.id, False),
        (message.id, True),
    ]
    assert (owed(team.dev), owed(team.qa)) == ([], ["hello"])


def test_a_long_poll_is_answered_by_a_later_post(team):
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(team.dev.fetch, wait_ms=30_000)
        team.post("wake up")

        assert labels(poll.result()) == ["wake up"]


def test_a_batch_puts_steers_first_and_says_what_remains(team):
    for text in "one", "two", "@dev three", "four":
        team.post(text)
    routed(team.world)

    response = team.dev.fetch(max_messages=2)

    assert (labels(response), response.remaining) == (["!@dev three", "one"], 2)


def test_acking_a_steer_skips_no_older_deliver_and_brings_no_twin(team):
    team.post("older")
    steer = team.post("@dev newer")
    routed(team.world)

    team.dev.Ack(message_ids=[steer.id])

    assert owed(team.dev) == ["older"]


def test_a_message_larger_than_the_budget_comes_alone(team):
    texts = ["a" * 100, "b" * 100, "c" * 5_000, "d" * 100]
    for text in texts:
        team.post(text)
    routed(team.world)

    batches = []
    while (response := team.dev.fetch(max_bytes=1_000)).deliveries:
        batches.append((labels(response), response.remaining))
        team.dev.Ack(message_ids=[each.message.id for each in response.deliveries])

    assert batches == [(texts[:2], 2), (texts[2:3], 1), (texts[3:], 0)]


def test_a_flood_in_one_channel_does_not_starve_another(team):
    for number in range(5):
        team.post(f"flood {number}")
    team.admin.post(team.dev.home_channel_id, "direct")

    assert owed(team.dev, max_messages=3) == ["flood 0", "flood 1", "direct"]


def test_during_a_turn_fetch_returns_steers_only(team):
    first = team.post("first")
    routed(team.world)
    turn_id = team.dev.BeginTurn(message_ids=[first.id]).turn_id
    for text in "kept one", "@dev now", "kept two":
        team.post(text)

    assert owed(team.dev) == ["!@dev now"]
    team.dev.EndTurn(turn_id=turn_id, ack_message_ids=[first.id])
    assert owed(team.dev) == ["!@dev now", "kept one", "kept two"]


def test_a_stale_turn_id_acks_but_neither_renews_nor_ends(team):
    message = team.post("@dev steer")
    team.post("kept")
    routed(team.world)
    replaced = team.dev.BeginTurn().turn_id
    current = team.dev.BeginTurn().turn_id

    for stale in replaced, "junk":
        with refused("FAILED_PRECONDITION", "no longer open"):
            team.dev.BeginTurn(turn_id=stale)
    with refused("FAILED_PRECONDITION"):
        team.qa.BeginTurn(turn_id=current)
    team.dev.EndTurn(turn_id=replaced, ack_message_ids=[message.id])

    assert owed(team.dev) == []
    assert team.dev.BeginTurn(turn_id=current).turn_id == current
    team.dev.EndTurn(turn_id=current)
    assert owed(team.dev) == ["kept"]


def test_after_a_failed_turn_its_messages_come_one_at_a_time(team):
    taken = [team.post("one").id, team.post("@dev two").id]
    routed(team.world)
    turn_id = team.dev.BeginTurn(message_ids=taken).turn_id
    team.post("three")
    team.post("four")
    routed(team.world)

    team.dev.EndTurn(turn_id=turn_id, failed=True)

    batches = []
    for _ in range(3):
        response = team.dev.fetch(wait_ms=10_000)
        batches.append((labels(response), response.remaining))
        team.dev.Ack(message_ids=[each.message.id for each in response.deliveries])
    assert batches == [(["one"], 3), (["!@dev two"], 2), (["three", "four"], 0)]


def test_backoff_doubles_to_a_minute_holds_mail_back_and_resets_on_success(team):
    together = [team.post("one").id, team.post("two").id]
    routed(team.world)

    def backoff_after_failing():
        turn_id = team.dev.BeginTurn(message_ids=together).turn_id
        before = query(team.world, "SELECT now()")[0][0]
        team.dev.EndTurn(turn_id=turn_id, failed=True)
        retry_at, after = query(team.world, "SELECT retry_at, now() FROM turns")[0]
        return (retry_at - after).total_seconds(), (retry_at - before).total_seconds()

    for expected in 1, 2, 4, 8, 16, 32, 60, 60:
        least, most = backoff_after_failing()
        assert least <= expected * 1.25
        assert most >= expected
    team.post("@dev urgent")
    assert owed(team.dev) == ["!@dev urgent"]

    urgent = [team.dev.fetch().deliveries[0].message.id]
    team.dev.EndTurn(turn_id=team.dev.BeginTurn(message_ids=urgent).turn_id, ack_message_ids=urgent)
    assert query(team.world, "SELECT failures, retry_at <= now() FROM turns") == [(0, True)]
    assert len(team.dev.fetch(wait_ms=10_000).deliveries) == 1


@pytest.mark.slow
def test_a_turn_that_lapses_counts_as_failed(team):
    taken = [team.post("one").id, team.post("two").id]
    routed(team.world)

    turn_id = team.dev.BeginTurn(message_ids=taken, lease_seconds=1).turn_id

    (delivery,) = team.dev.fetch(wait_ms=20_000).deliveries
    assert (delivery.message.id, delivery.redelivered) == (taken[0], True)
    assert query(team.world, "SELECT outcome, failures FROM turns") == [("lapsed", 1)]
    with refused("FAILED_PRECONDITION"):
        team.dev.BeginTurn(turn_id=turn_id)


def test_renewal_extends_the_lease_and_adds_to_what_the_turn_took(team):
    first, second = team.post("one").id, team.post("two").id
    routed(team.world)
    turn_id = team.dev.BeginTurn(message_ids=[first], lease_seconds=60).turn_id

    team.dev.BeginTurn(turn_id=turn_id, message_ids=[first, second], lease_seconds=7_200)

    sql = "SELECT taken::text[], expires_at - now() > interval '1 hour' FROM turns"
    ((taken, is_extended),) = query(team.world, sql)
    assert (sorted(taken), is_extended) == (sorted([first, second]), True)


def test_limits_are_named(team):
    with refused("INVALID_ARGUMENT", "7200"):
        team.dev.BeginTurn(lease_seconds=7_201)
    with refused("INVALID_ARGUMENT", "10000"):
        team.dev.Ack(message_ids=[team.dev.id] * 10_001)
    with refused("PERMISSION_DENIED", "agent's key"):
        team.admin.fetch()


def test_a_read_grant_is_enough_to_fetch_ack_and_take_turns(team):
    team.admin.SetAgentGrant(agent_handle="dev", level=identity_pb2.GRANT_LEVEL_READ)
    message = team.post("hello")
    assert owed(team.dev) == ["hello"]

    team.dev.EndTurn(turn_id=team.dev.BeginTurn().turn_id, ack_message_ids=[message.id])

    assert owed(team.dev) == []


def test_a_waiting_poll_gets_nothing_posted_after_its_grant_went(team, fleet):
    asked = fleet.api.metric("compass_delivery_query_seconds_count", query="UndeliveredMessages")
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(team.dev.fetch, wait_ms=30_000)
        wait_until(
            lambda: (
                fleet.api.metric(
                    "compass_delivery_query_seconds_count", query="UndeliveredMessages"
                )
                > asked
            )
        )

        team.admin.SetAgentGrant(agent_handle="dev", level=identity_pb2.GRANT_LEVEL_NONE)
        team.post("secret")

        with refused("NOT_FOUND"):
            poll.result()
