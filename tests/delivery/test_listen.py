from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from compass.v1 import delivery_pb2 as pb
from compass_core.store.base import presence
from tests.delivery.helpers import (
    assert_nothing_before_marker,
    make_team,
    owed,
    query,
    routed,
    subscribe,
)
from tests.support.waiting import wait_until


def test_an_attach_brings_the_backlog_and_then_live_posts(team, listen):
    team.post("backlog")
    routed(team.world)

    stream = listen(team.dev)
    assert stream.texts(team.dev, 1) == ["backlog"]
    message = team.post("live")

    assert stream.take(team.dev, 1) == [(message.id, "live", False, False)]


def test_a_new_subscription_takes_effect_on_an_open_stream(team, listen):
    stream = listen(team.lead)
    assert_nothing_before_marker(stream, team.lead)

    subscribe(team, team.lead)
    team.post("hello")

    assert stream.texts(team.lead, 1) == ["hello"]


def test_a_busy_agent_gets_steers_at_once_and_delivers_as_one_batch_at_turn_end(team, listen):
    stream = listen(team.dev)
    first = team.post("first")
    turn_id = stream.begin(team.dev, stream.batch(team.dev).ids)

    team.post("kept one")
    team.post("kept two")
    steer = team.post("@dev now")
    assert stream.take(team.dev, 1) == [(steer.id, "@dev now", True, False)]
    stream.end(team.dev, turn_id, [first.id, steer.id])

    assert stream.batch(team.dev).texts == ["kept one", "kept two"]


def test_what_a_turn_left_unacked_comes_again_after_its_outcome(team, listen):
    stream = listen(team.dev)
    taken, raced = team.post("taken"), team.post("on its way")
    stream.take(team.dev, 2)
    turn_id = stream.begin(team.dev, [taken.id])
    steer = team.post("@dev unread")
    stream.take(team.dev, 1)

    stream.end(team.dev, turn_id, [taken.id])

    assert stream.batch(team.dev).got == [
        (steer.id, "@dev unread", True, True),
        (raced.id, "on its way", False, True),
    ]


def test_a_failed_turn_comes_again_one_message_at_a_time(team, listen):
    stream = listen(team.dev)
    ids = [team.post("one").id, team.post("two").id]
    stream.take(team.dev, 2)
    turn_id = stream.begin(team.dev, ids)
    team.post("three")

    stream.end(team.dev, turn_id, failed=True)

    seen = []
    for _ in range(3):
        batch = stream.batch(team.dev)
        seen.append((batch.texts, batch.retry))
        stream.end(team.dev, stream.begin(team.dev, batch.ids), batch.ids)
    assert seen == [(["one"], True), (["two"], True), (["three"], False)]


@pytest.mark.slow
def test_a_lapsed_turn_frees_a_listening_agent(team, listen):
    stream = listen(team.dev)
    message = team.post("one")

    stream.begin(team.dev, stream.batch(team.dev).ids, lease_seconds=1)

    assert stream.take(team.dev, 1) == [(message.id, "one", False, True)]


def test_unary_turns_and_acks_govern_a_stream_too(team, listen):
    stream = listen(team.dev)
    first = team.post("first")
    stream.take(team.dev, 1)
    turn_id = team.dev.BeginTurn(message_ids=[first.id]).turn_id

    team.post("kept")
    steer = team.post("@dev now")
    assert stream.texts(team.dev, 1) == ["@dev now"]
    team.dev.EndTurn(turn_id=turn_id, ack_message_ids=[first.id, steer.id])

    assert stream.texts(team.dev, 1) == ["kept"]


def test_a_unary_ack_or_a_forfeit_frees_the_budget_of_a_stream(team, listen):
    stream = listen(team.dev, max_messages=1)
    for text in "one", "two":
        team.post(text)

    team.dev.Ack(message_ids=stream.batch(team.dev).ids)
    assert stream.texts(team.dev, 1) == ["two"]
    subscribe(team, team.dev, on=False)

    assert_nothing_before_marker(stream, team.dev)


def test_a_unary_ack_of_one_retry_brings_the_next(team, listen):
    stream = listen(team.dev)
    ids = [team.post("one").id, team.post("two").id]
    stream.take(team.dev, 2)
    stream.end(team.dev, stream.begin(team.dev, ids), failed=True)

    team.dev.Ack(message_ids=stream.batch(team.dev).ids)

    assert stream.texts(team.dev, 1) == ["two"]


def test_the_budget_bounds_what_is_out_and_slows_nobody_else(team, listen):
    for number in range(5):
        team.post(str(number))
    routed(team.world)
    stream = listen(team.dev, max_messages=2).attach(team.qa)

    first = stream.batch(team.dev)
    team.post("5")
    assert stream.texts(team.qa, 6) == list("012345")
    assert (first.texts, first.remaining, stream.unread(team.dev)) == (["0", "1"], 3, [])
    team.post("@dev urgent")
    assert stream.texts(team.dev, 1) == ["@dev urgent"]

    stream.ack(team.dev, first.ids)
    second = stream.batch(team.dev)
    assert (second.texts, second.remaining) == (["2", "3"], 2)


def test_a_stream_that_confirms_nothing_gets_four_frames_and_then_one_batch(team, listen):
    stalled, healthy = listen(team.dev, confirm=False), listen(team.qa)
    for number in range(4):
        team.post(str(number))
        stalled.take(team.dev, 1)

    for number in range(4, 9):
        team.post(str(number))
    assert healthy.texts(team.qa, 9) == list("012345678")
    assert stalled.unread(team.dev) == []

    stalled.send(received=4)
    assert stalled.batch(team.dev).texts == list("45678")


def test_a_message_crosses_a_stream_once_for_all_its_agents(team, listen):
    stream = listen(team.dev, team.qa, team.lead)
    for agent in team.dev, team.qa, team.lead:
        assert_nothing_before_marker(stream, agent)

    team.post("@lead shared")

    assert [stream.take(each, 1)[0].is_steer for each in (team.dev, team.qa, team.lead)] == [
        0,
        0,
        1,
    ]
    sent = [each.message.blocks[0].text for frame in stream.frames for each in frame.envelopes]
    assert sent.count("@lead shared") == 1


def test_one_stream_serves_agents_of_two_workspaces_and_one_operation_both(team, fleet, listen):
    other = make_team(fleet.world())
    stream = listen(team.dev, other.dev)
    ids = [team.post("here").id, other.post("there").id]

    assert (stream.texts(team.dev, 1), stream.texts(other.dev, 1)) == (["here"], ["there"])
    stream.operate(pb.OPERATION_KIND_ACK, [team.dev, other.dev], message_ids=ids)
    assert owed(team.dev) == owed(other.dev) == []


def test_messages_too_large_to_publish_arrive_whole_and_in_order(team, listen):
    stream = listen(team.dev)
    texts = [letter * 250_000 for letter in "abcdefghijklmnopqrst"]
    with team.world.fleet.database.transaction(team.world.id) as conn:
        # Holding the head makes the first few one routed batch.
        conn.exec_driver_sql("SELECT FROM channel_heads FOR SHARE")
        for text in texts[:5]:
            team.post(text)
    for text in texts[5:]:
        team.post(text)

    got = []
    while len(got) < len(texts):
        batch = stream.batch(team.dev)
        assert len(batch.got) <= 4
        got += batch.texts
        stream.ack(team.dev, batch.ids)
    assert got == texts


def test_everyone_sees_one_order_that_keeps_each_authors(team, listen):
    streams = {agent: listen(agent) for agent in (team.dev, team.qa)}

    def write(author):
        for number in range(25):
            team.post(f"{author} {number}")

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, "abcd"))

    devs, qas = (stream.texts(agent, 100) for agent, stream in streams.items())
    assert devs == qas
    for author in "abcd":
        assert [text for text in devs if text[0] == author] == [f"{author} {n}" for n in range(25)]


def test_a_newer_attach_displaces_the_older_which_cannot_fight_back(team, listen):
    older = listen(team.dev, team.qa, reader_id="older")
    message = team.post("unacked")
    older.take(team.dev, 1)

    newer = listen(team.dev, reader_id="newer")

    assert older.detached(team.dev).reason == pb.DETACH_REASON_DISPLACED
    assert newer.take(team.dev, 1) == [(message.id, "unacked", False, True)]
    assert older.begin(team.dev) == ""
    again = listen(team.dev, reader_id="older", reconnect=True)
    assert again.detached(team.dev).reason == pb.DETACH_REASON_DISPLACED
    assert owed(team.dev) == ["unacked"]
    team.post("next")
    assert newer.texts(team.dev, 1) == ["next"]
    assert older.texts(team.qa, 2) == ["unacked", "next"]


def test_a_stream_that_ends_in_the_middle_of_an_attach_leaves_nobody_listening(team, fleet, listen):
    stream = listen(world=team.world)
    with fleet.database.transaction(team.world.id) as conn:
        presence.refresh(conn, [team.dev.id])  # Holds the row that the attach writes last.
        stream.send(attaches=[{"key": team.dev.key}])
        wait_until(lambda: query(team.world, "SELECT FROM pg_locks WHERE NOT granted"))
        ended = fleet.api.metric("compass_rpcs_total", method="Listen")
        stream.close()
        wait_until(lambda: fleet.api.metric("compass_rpcs_total", method="Listen") > ended)

    wait_until(lambda: query(team.world, "SELECT node_id FROM readers") == [(None,)])


def test_a_restart_fails_the_open_turn_and_a_reconnect_keeps_it(team, listen):
    first = listen(team.dev, reader_id="run-1")
    message = team.post("work")
    turn_id = first.begin(team.dev, first.batch(team.dev).ids)
    first.close()

    listen(team.dev, reader_id="run-1", reconnect=True, turn_id=turn_id).close()
    assert query(team.world, "SELECT outcome FROM turns") == [(None,)]

    restarted = listen(team.dev, reader_id="run-2")
    assert restarted.batch(team.dev) == ([(message.id, "work", False, True)], 0, True)


def test_a_turn_that_its_reader_never_heard_of_is_not_a_failure(team, listen):
    first = listen(team.dev, reader_id="run")
    team.post("work")
    first.begin(team.dev, first.batch(team.dev).ids)
    first.close()

    batch = listen(team.dev, reader_id="run", reconnect=True).batch(team.dev)

    assert (batch.texts, batch.retry) == (["work"], False)


def test_mail_offered_before_a_detach_is_flagged_on_the_next_attach(team, listen):
    stream = listen(team.dev)
    team.post("seen")
    stream.take(team.dev, 1)
    assert stream.detach(team.dev).reason == pb.DETACH_REASON_REQUESTED
    wait_until(lambda: query(team.world, "SELECT FROM offers"))
    team.post("unseen")

    got = stream.attach(team.dev).take(team.dev, 2)

    assert [(each.text, each.redelivered) for each in got] == [("seen", True), ("unseen", False)]


@pytest.mark.slow
def test_a_backlog_with_more_gaps_than_a_node_lists_arrives_whole(team, listen):
    stream = listen(team.dev)
    turn_id = stream.begin(team.dev)
    for number in range(300):
        team.post(str(number))
        team.dev.post(team.channel, "own")
    routed(team.world)
    assert team.qa.fetch().remaining == 500

    stream.end(team.dev, turn_id)

    got = []
    while len(got) < 300:
        batch = stream.batch(team.dev)
        got += batch.texts
        stream.ack(team.dev, batch.ids)
    assert got == [str(number) for number in range(300)]


def test_an_idle_agents_unacked_mail_is_offered_again(own_fleet, listen):
    own_fleet.start_all(reoffer_seconds=1)
    team = make_team(own_fleet.world())
    stream = listen(team.dev)
    message = team.post("ignored")

    assert stream.take(team.dev, 2) == [
        (message.id, "ignored", False, False),
        (message.id, "ignored", False, True),
    ]


def test_refused_attaches_say_why_and_leave_the_others(team, listen):
    forged = team.dev.at(None)
    forged.key = "cmp_wrong"

    stream = listen(team.dev, forged, team.admin).attach(team.qa, workspace="elsewhere")

    assert [stream.detached(each).reason for each in (forged, team.admin, team.qa)] == [
        pb.DETACH_REASON_UNAUTHENTICATED,
        pb.DETACH_REASON_NOT_AN_AGENT,
        pb.DETACH_REASON_NO_ACCESS,
    ]
    team.post("hello")
    assert stream.texts(team.dev, 1) == ["hello"]


def test_an_attach_may_use_the_key_of_the_call(team, listen):
    keyless = team.dev.at(None)
    keyless.key = ""

    stream = listen(keyless, metadata=[("authorization", f"Bearer {team.dev.key}")])
    team.post("hello")

    assert stream.texts(keyless, 1) == ["hello"]


@pytest.mark.parametrize("first_frame", [{}, {"attaches": [{"key": "cmp_wrong"}]}])
def test_a_stream_with_no_valid_key_is_ended(world, listen, first_frame):
    stream = listen(world=world)

    stream.send(**first_frame)

    assert stream.ended()[0] == grpc.StatusCode.UNAUTHENTICATED


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        ({"attaches": [{"slot": 1}]}, "Slot 1 is in use"),
        ({"attaches": [{"slot": 9, "reader_id": "\0"}]}, "NUL"),
        ({"operations": [{"kind": 77}]}, "kind 77"),
        ({"operations": [{"kind": pb.OPERATION_KIND_END_TURN, "slots": [1]}]}, "each slot"),
        ({"operations": [{"kind": pb.OPERATION_KIND_BEGIN_TURN, "lease_seconds": 10**6}]}, "7200"),
    ],
)
def test_a_malformed_frame_ends_the_stream_with_its_cause(team, listen, frame, cause):
    stream = listen(team.dev)

    stream.send(**frame)

    code, details = stream.ended()
    assert code == grpc.StatusCode.INVALID_ARGUMENT
    assert cause in details


def test_limits_on_streams_and_their_agents_are_named(own_fleet, listen):
    own_fleet.start_api(max_streams=1, max_agents_per_stream=1)
    team = make_team(own_fleet.world())

    stream = listen(team.dev, team.qa)

    assert stream.is_attached(team.dev)
    assert "at most 1 agents" in stream.detached(team.qa).detail
    code, details = listen(world=team.world).ended()
    assert (code, "limit of 1 streams" in details) == (grpc.StatusCode.RESOURCE_EXHAUSTED, True)
