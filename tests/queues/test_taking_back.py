"""Jobs whose worker fails, puts them off, or goes away."""

import pytest

from compass.v1 import delivery_pb2, identity_pb2, request_pb2
from tests.delivery.helpers import move, query
from tests.queues.support import HOUR, Pool, do, fail, finish, take, taken
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


def parked(pool):
    return [(m.preview, m.attempts, m.reason) for m in pool.admin.ListParked().messages]


def test_a_job_that_failed_goes_to_another_worker_as_a_repeat(pool):
    assert taken(pool.w2) == []  # It is online now.
    pool.post("a")
    fail(pool.w1)
    wait_until(lambda: pool.counts() == {"waiting": 1})

    assert taken(pool.w1) == []
    assert take(pool.w2).redelivered


def test_with_no_other_worker_online_it_comes_back_to_the_same(pool):
    pool.post("a")
    fail(pool.w1)
    assert do(pool.w1) == "a"


def test_a_job_whose_turn_lapses_goes_to_another_and_a_late_ack_still_counts(pool):
    job = pool.post("a")
    pool.w1.BeginTurn(message_ids=[take(pool.w1).message.id], lease_seconds=1)
    assert take(pool.w2).message.id == job.id

    pool.w1.Ack(message_ids=[job.id])

    assert pool.counts() == {}
    wait_until(lambda: not taken(pool.w2))


def test_a_worker_that_finishes_second_is_rid_of_the_job_and_gets_the_first_answer(pool):
    job = pool.post("a")
    fail(pool.w1)
    take(pool.w2)
    first = finish(pool.w1, job, "first")

    assert finish(pool.w2, job, "second").id == first.id
    assert (pool.answers(job), taken(pool.w2)) == (["first"], [])


@pytest.mark.parametrize("loss", ["moved", "removed", "retired", "suspended", "paused", "grant"])
def test_a_job_whose_worker_loses_access_goes_to_another(world, loss):
    pool = Pool(world, tree=loss == "moved")
    job = pool.post("a")
    take(pool.w1)
    handle = {"agent_handle": pool.w1.ref}

    {
        "moved": lambda: move(pool.w1, None),
        "removed": lambda: pool.update(remove_member_handles=[pool.w1.ref]),
        "retired": lambda: pool.admin.RetireAgent(**handle),
        "suspended": lambda: pool.admin.SetAgentSuspended(**handle, suspended=True),
        "paused": lambda: pool.admin.SetAgentPaused(**handle, paused=True),
        "grant": lambda: pool.admin.SetAgentGrant(**handle, level=identity_pb2.GRANT_LEVEL_NONE),
    }[loss]()

    assert take(pool.w2).message.id == job.id


def test_a_worker_that_may_now_only_read_loses_its_request_and_keeps_its_job(pool):
    pool.request("asked")
    pool.post("plain")
    assert taken(pool.w1, max_jobs=2) == ["asked", "plain"]

    pool.let_only_read(pool.w1)

    assert (do(pool.w2), taken(pool.w1), taken(pool.w2)) == ("asked", ["plain"], [])
    assert query(pool.world, "SELECT max(attempts) FROM jobs") == [(0,)]


def test_a_request_that_failed_waits_for_no_worker_that_only_reads(pool):
    pool.let_only_read(pool.w2)
    assert taken(pool.w2) == []  # It is online now.
    pool.request("a")
    fail(pool.w1)
    wait_until(lambda: pool.counts() == {"waiting": 1})

    assert taken(pool.w1) == ["a"]


def test_a_worker_that_unsubscribes_finishes_its_job_and_gets_no_more(pool):
    pool.post("a", "b")
    job = take(pool.w1).message
    turn_id = pool.w1.BeginTurn(message_ids=[job.id]).turn_id

    pool.update(unsubscribe_handles=[pool.w1.ref])
    assert pool.counts() == {"waiting": 1, "running": 1}
    pool.w1.EndTurn(turn_id=turn_id, ack_message_ids=[job.id])

    assert (taken(pool.w1), taken(pool.w2)) == ([], ["b"])


def test_a_job_goes_to_another_once_its_worker_has_been_disconnected_for_ten_seconds(pool, listen):
    job = pool.post("a")
    stream = listen(pool.w1)
    wait_until(lambda: pool.counts() == {"running": 1})
    pool.w1.BeginTurn(message_ids=[job.id])

    stream.close()

    assert take(pool.w2).message.id == job.id
    since = "SELECT dealt_at - left_at >= '10 s', attempts FROM jobs, readers"
    assert query(pool.world, since) == [(True, 1)]


def test_a_job_that_crossed_the_start_of_another_turn_does_not_wait_for_its_end(pool, listen):
    listen(pool.w1)
    job = pool.post("a")
    wait_until(lambda: pool.counts() == {"running": 1})

    pool.w1.BeginTurn()

    assert take(pool.w2).message.id == job.id


def test_a_fetched_job_that_is_neither_acked_nor_in_a_turn_goes_to_another_after_a_lease(pool):
    job = pool.post("a")
    take(pool.w1)

    query(pool.world, "UPDATE jobs SET dealt_at = now() - interval '5 minutes'")

    assert take(pool.w2).message.id == job.id


def test_a_job_that_keeps_failing_while_others_succeed_is_parked_after_five_attempts_in_all(pool):
    job = pool.request("poison")
    pool.post("good")
    fail(pool.w1)
    assert do(pool.w2) == "good"

    for worker in pool.w2, pool.w1, pool.w2, pool.w1:
        assert not parked(pool)
        pool.skip_rests()
        assert fail(worker, "it is bad") == "poison"

    assert (parked(pool), pool.counts()) == ([("poison", 5, "it is bad")], {"parked": 1})
    (outcome,) = pool.admin.WaitForAnswers(message_ids=[job.id]).outcomes
    assert (outcome.state, outcome.reason) == (request_pb2.REQUEST_STATE_FAILED, "it is bad")
    pool.post("next")
    assert do(pool.w1) == "next"
    pool.admin.RetryParked(agent_handle=pool.w1.ref, message_ids=[job.id])
    assert (taken(pool.w2), taken(pool.w1), parked(pool)) == (["poison"], [], [])


def test_nothing_is_parked_while_every_job_fails_and_the_owner_is_told(pool):
    pool.post("a", "b")
    for worker in pool.workers * 7:
        pool.skip_rests()
        fail(worker, "the model is down")

    def notices():
        channels = pool.admin.ListChannels().channels
        return [
            message.blocks[0].text
            for channel in channels
            for message in pool.admin.ListMessages(channel_id=channel.id).messages
            if message.author_handle == "compass"
        ]

    assert not parked(pool)
    assert "the model is down" in wait_until(notices, timeout=20)[0]
    pool.skip_rests()
    assert sorted([do(pool.w1), do(pool.w2)]) == ["a", "b"]


def test_bad_jobs_at_the_front_keep_no_good_one_from_a_lone_worker(world):
    pool, tried = Pool(world, workers=1), []
    pool.post("Bad 1", "Bad 2", "Bad 3", *"abcd")

    while pool.counts() != {"parked": 3} and len(tried) < 60:
        pool.skip_rests()
        wait_until(lambda: "resting" not in pool.counts())
        if len(tried) % 5 == 4:
            pool.post("more")
        is_bad = take(pool.w1).message.blocks[0].text.startswith("Bad")
        tried.append((fail if is_bad else do)(pool.w1))

    assert tried[:4] == ["Bad 1", "Bad 2", "Bad 3", "a"]
    assert [each[:2] for each in parked(pool)] == [("Bad 1", 5), ("Bad 2", 5), ("Bad 3", 5)]


def test_a_job_that_began_before_an_outage_does_not_get_the_others_parked(world):
    pool = Pool(world, workers=3)
    long = pool.post("long")
    take(pool.workers[2])
    pool.post("a", "b")
    fail(pool.w1), fail(pool.w2)
    finish(pool.workers[2], long, "done")

    for worker in pool.workers * 5:
        pool.skip_rests()
        fail(worker)

    assert not parked(pool)


def test_a_failed_job_does_not_wait_long_for_a_busy_worker_and_is_not_parked_untried(pool):
    pool.post("flaky")
    fail(pool.w1)
    pool.post("good")
    assert do(pool.w1) == "good"

    for _ in range(5):
        pool.w2.BeginTurn()
        assert taken(pool.w2) == []  # It is online.
        pool.skip_rests()
        assert fail(pool.w1) == "flaky"

    assert not parked(pool)


def test_a_worker_that_fails_at_one_job_after_another_rests(pool):
    assert taken(pool.w2) == []
    pool.post("a", "b", "c")
    assert [fail(pool.w1), fail(pool.w1)] == ["a", "b"]
    query(pool.world, "UPDATE turns SET expires_at = now() + interval '1 hour'")

    assert taken(pool.w1) == []
    pool.skip_rests()
    assert taken(pool.w1) == ["c"]


def test_a_job_that_failed_among_others_comes_alone(pool):
    pool.post("a", "b", "c")
    ids = [each.message.id for each in pool.w1.fetch(max_jobs=2).deliveries]
    pool.w1.EndTurn(turn_id=pool.w1.BeginTurn(message_ids=ids).turn_id, failed=True)
    wait_until(lambda: pool.counts() == {"waiting": 3})

    assert taken(pool.w2, max_jobs=3) == ["a"]


@pytest.mark.parametrize("end", ["discarded", "removed", "retired"])
def test_a_rejected_job_is_parked_until_it_is_discarded_or_its_worker_goes(pool, end):
    job = pool.post("a")
    pool.w1.Reject(message_ids=[take(pool.w1).message.id], reason="no")
    pool.w1.Ack(message_ids=[job.id])
    assert (parked(pool), taken(pool.w2)) == ([("a", 0, "no")], [])

    if end == "discarded":
        pool.admin.DiscardParked(agent_handle=pool.w1.ref, message_ids=[job.id])
        assert (pool.counts(), taken(pool.w1), taken(pool.w2)) == ({}, [], [])
        assert "discarded" in pool.admin.GetReceipts(message_id=job.id).job
        return
    if end == "removed":
        pool.update(remove_member_handles=[pool.w1.ref])
    else:
        pool.admin.RetireAgent(agent_handle=pool.w1.ref)
    assert take(pool.w2).message.id == job.id


@pytest.mark.parametrize("finisher", ["w1", "w2"])
def test_a_rejected_job_that_is_then_finished_is_done(pool, finisher):
    job = pool.post("a")
    fail(pool.w1)
    pool.w2.Reject(message_ids=[take(pool.w2).message.id], reason="no")

    finish(getattr(pool, finisher), job, "after all")

    assert pool.counts() == {}
    wait_until(lambda: not parked(pool))
    assert (taken(pool.w1), taken(pool.w2), pool.counts()) == ([], [], {})


def test_a_snoozed_job_frees_its_worker_and_spends_no_attempt(pool):
    pool.post("a", "b")
    job = take(pool.w1).message
    turn_id = pool.w1.BeginTurn(message_ids=[job.id]).turn_id
    pool.w1.Snooze(message_ids=[job.id], delay_ms=HOUR * 1_000)
    pool.w1.EndTurn(turn_id=turn_id)

    assert (do(pool.w1), pool.counts(), taken(pool.w2)) == ("b", {"resting": 1}, [])
    pool.skip_rests()
    again = take(pool.w1)
    assert (again.message.id, again.kind) == (job.id, delivery_pb2.DELIVERY_KIND_DELIVER)
    assert query(pool.world, "SELECT max(attempts) FROM jobs") == [(0,)]


def test_a_job_past_its_deadline_is_dealt_to_nobody_and_holds_up_no_worker(pool):
    pool.post("held", expires_in_ms=HOUR * 1_000)
    take(pool.w1)
    waiting = pool.post("waiting", expires_in_ms=HOUR * 1_000)
    pool.post("a", "b")

    query(pool.world, "UPDATE expirations SET due_at = now()")

    assert taken(pool.w2) == ["a"]
    wait_until(lambda: taken(pool.w1) == ["b"])
    assert "deadline" in pool.admin.GetReceipts(message_id=waiting.id).job


def test_a_job_is_not_lost_with_its_workers_cursor(pool):
    job = pool.post("a")
    take(pool.w1)

    query(pool.world, "DELETE FROM cursors WHERE agent_id = :id", id=pool.w1.id)

    assert take(pool.w2).message.id == job.id
