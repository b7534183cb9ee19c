"""Who gets a job, and when."""

import asyncio
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from compass.v1 import comms_pb2
from compass.v1 import oversight_pb2 as pb
from compass_client import AlreadyExists, Listener, NotFound, text_of
from compass_core.rules.jobs import Taker
from compass_core.store.work import dealing
from tests.delivery.helpers import labels, owed, routed
from tests.queues.support import Pool, do, finish, take, taken
from tests.sdk.support import Script, soon, texts
from tests.support.waiting import eventually


@pytest.mark.parametrize("tree", [False, True])
async def test_four_workers_run_twenty_jobs_twenty_times(world, admin, runner, tree):
    pool, done = Pool(world, tree=tree, workers=4), []

    async def work(turn):
        (job,) = turn.deliveries
        await turn.reply(job, "on it")
        await turn.finish(job, "done")
        done.append((job.text, turn.agent.handle))

    for worker in pool.workers:
        await runner.add(work, worker.key)
    for number in range(20):
        await admin.post("#jobs", str(number))
    await eventually(lambda: len(done) >= 20 and not pool.counts())

    assert sorted(int(text) for text, _ in done) == list(range(20))
    assert {handle for _, handle in done} == {"w1", "w2", "w3", "w4"}
    assert [owed(worker) for worker in pool.workers] == [[]] * 4


async def test_jobs_wait_for_a_subscriber_and_come_oldest_first_one_to_a_turn(world, runner):
    pool, script = Pool(world, workers=0), Script()
    last = pool.post("a", "b", "c")
    await runner.add(script, pool.lead.key)
    assert pool.counts() == {"waiting": 3}
    assert "waits for a worker" in pool.admin.GetReceipts(message_id=last.id).job

    pool.update(subscribe_handles=[pool.lead.ref])

    assert [await script.handle() for _ in range(3)] == [["a"], ["b"], ["c"]]


async def test_a_busy_worker_is_passed_over(pool, admin, runner):
    busy, free = Script(), Script()
    await runner.add(busy, pool.w1.key)
    await admin.post("@w1", "other work")
    await (await busy.turn()).begin()
    await runner.add(free, pool.w2.key)

    pool.post("a", "b", "c")

    assert [await free.handle() for _ in range(3)] == [["a"], ["b"], ["c"]]


async def test_a_worker_may_ask_for_more(pool, runner):
    pool.post(*"abcde")
    await runner.add(script := Script(), pool.w1.key, max_jobs=3)

    assert texts((await script.turn()).deliveries) == ["a", "b", "c"]
    assert taken(pool.w2, max_jobs=5) == ["d", "e"]


async def test_a_listener_gets_its_next_job_when_it_acks(pool, admin):
    pool.post("a", "b")
    async with Listener(admin) as listener:
        await listener.add(pool.w1.key)
        first = await soon(anext(listener))
        assert (texts(first.deliveries), first.deliveries[0].is_job) == (["a"], True)
        assert pool.counts() == {"waiting": 1, "running": 1}
        listener.ack(first)
        assert texts((await soon(anext(listener))).deliveries) == ["b"]


def test_a_fetch_takes_one_job_and_keeps_it_until_it_is_acked(pool):
    pool.post("a", "b", "c")
    first = take(pool.w1).message

    assert (taken(pool.w1), taken(pool.w2)) == (["a"], ["b"])
    pool.w2.Ack(message_ids=[first.id])  # It never had that one.
    assert taken(pool.w1) == ["a"]
    pool.w1.Ack(message_ids=[first.id])
    assert taken(pool.w1) == ["c"]


def test_a_waiting_fetch_is_woken_by_a_job(pool):
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(taken, pool.w1, wait_ms=20_000)
        pool.post("a")
        assert waiting.result() == ["a"]


def test_a_worker_of_two_queues_gets_the_oldest_job_of_either(world, pool):
    other = pool.admin.CreateChannel(name="other", queue=True, member_handles=[pool.w1.ref]).channel
    pool.admin.UpdateChannelMembers(channel_id=other.id, subscribe_handles=[pool.w1.ref])
    for channel, text in (pool.id, "a"), (other, "b"), (pool.id, "c"), (other, "d"):
        pool.admin.post(channel, text)
    routed(world)

    assert [do(pool.w1) for _ in range(4)] == ["a", "b", "c", "d"]


@pytest.mark.parametrize("group", ["everyone", "agents", "reports"])
def test_a_group_in_a_reply_is_reported_beside_a_name(pool, group):
    reply = pool.lead.post(pool.id, f"@{group} @w2", reply_to_message_id=pool.post("job").id)

    assert reply.unresolved_mentions == [group]


def test_a_job_that_waits_is_told_that_its_mentions_steer_nobody(pool):
    post = {"channel_id": pool.id, "blocks": [{"text": "@w2"}]}

    for _ in "first", "repeat":
        scheduled = pool.admin.SchedulePost(post=post, delay_ms=3_600_000, client_request_id="k")

        job = scheduled.scheduled.message
        assert (job.is_job, job.unresolved_mentions) == (True, ["w2"])
    pool.admin.SchedulePost(post=post | {"reply_to_message_id": job.id}, delay_ms=3_600_000)
    listed = pool.admin.ListScheduledPosts().scheduled
    assert [each.message.is_job for each in listed] == [True, False]


def test_a_worker_that_only_reads_gets_jobs_but_no_requests(pool):
    pool.let_only_read(pool.w1)
    pool.request("asked")
    pool.post("plain")

    assert (do(pool.w1), taken(pool.w1), taken(pool.w2)) == ("plain", [], ["asked"])


def test_a_request_gets_past_any_number_of_workers_that_only_read(world):
    pool = Pool(world, workers=20)
    for worker in pool.workers[:-1]:
        pool.let_only_read(worker)
    asked = [pool.request(text) for text in "ab"]
    plain = pool.post("plain")
    takers = [Taker(each.id, [pool.id], 1) for each in pool.workers]

    with world.fleet.database.transaction(world.id) as conn:
        dealt = dealing.deal(conn, takers, by_fetch=True).jobs

    assert {worker: [job.message_id for job in jobs] for worker, jobs in dealt.items()} == {
        pool.w1.id: [plain.id],
        pool.workers[-1].id: [asked[0].id],
    }


def test_a_job_steers_nobody_and_a_reply_only_those_whom_it_mentions(pool):
    job = pool.post("@everyone and @w2")
    assert set(job.unresolved_mentions) == {"everyone", "w2"}
    pool.admin.UpdateMessage(message_id=job.id, blocks=[{"text": "now @w2 and @lead"}])
    assert take(pool.w1).message.is_job

    quoting = pool.w1.post(pool.id, "on @everyone", reply_to_message_id=job.id)
    assert quoting.unresolved_mentions == ["everyone"]
    finish(pool.w1, job, "done, @lead")

    assert (owed(pool.w1), owed(pool.w2), owed(pool.lead)) == ([], [], ["!done, @lead"])
    assert pool.counts() == {}


def test_its_author_gets_a_job_only_if_no_other_worker_takes_it(world, pool):
    pool.w1.post(pool.id, "mine")
    pool.post("theirs")

    assert do(pool.w1) == "theirs"
    assert taken(pool.w1) == []
    pool.skip_rests()
    assert do(pool.w1) == "mine"
    pool.update(unsubscribe_handles=[pool.w2.ref])
    pool.w1.post(pool.id, "again")
    assert owed(pool.w1) == ["again"]


def test_of_workers_that_finish_one_job_at_once_one_answer_is_stored(world):
    pool = Pool(world, workers=6)
    for number in range(5):
        job = pool.post(f"job {number}")
        with ThreadPoolExecutor(6) as threads:
            answers = list(threads.map(lambda w, job=job: finish(w, job, w.handle), pool.workers))

        assert len({each.id for each in answers}) == 1
        assert pool.answers(job) == [answers[0].blocks[0].text]
    assert pool.counts() == {}


async def test_a_worker_that_was_removed_cannot_answer_in_a_dm_instead(pool, admin):
    job = pool.post("a")
    (delivery,) = (await (worker := admin.with_key(pool.w1.key)).fetch()).deliveries
    pool.update(remove_member_handles=[pool.w1.ref])

    with pytest.raises(NotFound):
        await worker.finish(delivery.message, "late")
    pool.w1.post(pool.w1.home_channel_id, "elsewhere", reply_to_message_id=job.id)
    assert take(pool.w2).message.id == job.id


def test_an_outsider_can_neither_ack_nor_finish_a_job(world, pool):
    job, outsider = pool.post("a"), world.agent("outsider")

    outsider.Ack(message_ids=[job.id])
    outsider.post(outsider.home_channel_id, "done", reply_to_message_id=job.id, finish=True)

    assert taken(pool.w1) == ["a"]


def test_in_an_owner_only_queue_workers_answer_and_cannot_post_jobs(world):
    policy = comms_pb2.CHANNEL_POST_POLICY_OWNER_ONLY
    pool = Pool(world, post_policy=policy, owner_handle=world.admin.ref)
    job = pool.post("a")

    finish(pool.w1, take(pool.w1).message, "done")

    assert pool.answers(job) == ["done"]
    with pytest.raises(grpc.RpcError, match="OWNER_ONLY"):
        pool.w1.post(pool.id, "a job of my own")


def test_receipts_name_the_worker(pool):
    job = pool.post("a")

    def states():
        receipts = pool.admin.GetReceipts(message_id=job.id).receipts
        return {each.agent_handle: each.state for each in receipts}

    def explained(worker):
        return pool.admin.GetReceipts(message_id=job.id, agent_handle=worker.ref).receipts[0]

    assert (states(), explained(pool.w2).state) == ({}, pb.RECEIPT_STATE_QUEUED)
    take(pool.w1)
    assert states() == {"w1": pb.RECEIPT_STATE_OFFERED}
    answer = finish(pool.w1, job, "done")
    assert states() == {"w1": pb.RECEIPT_STATE_ACKED}
    assert explained(pool.w2).explanation.endswith("it is a job, which has been done.")
    routed(pool.world)
    assert not pool.admin.GetReceipts(message_id=answer.id).receipts


async def test_exist_ok_does_not_pass_off_a_channel_as_a_queue(admin):
    await admin.create_channel("plain")
    with pytest.raises(AlreadyExists, match="no queue"):
        await admin.create_channel("plain", queue=True, exist_ok=True)


async def test_a_list_of_jobs_is_gathered_in_order(pool, admin, runner):
    workers = Counter()

    async def work(turn):
        (job,) = turn.deliveries
        workers[job.text] += 1
        if job.text == "bad":
            await turn.reject(job, "no good")
        elif job.text == "plain":
            await turn.reply(job, "looking")
            await turn.reply(job, "PLAIN")
        elif job.text != "silent":
            await turn.finish(job, job.text.upper())

    for worker in pool.workers:
        await runner.add(work, worker.key)
    jobs = ["a", "bad", "plain", "silent", "a"]

    results = await soon(admin.gather("#jobs", jobs, key="k"))

    assert [each.state for each in results] == ["answered", "failed"] * 2 + ["answered"]
    assert [results[at].text for at in (0, 1, 2, 4)] == ["A", "no good", "PLAIN", "A"]
    assert await soon(admin.gather({"#jobs": jobs}, key="k")) == {"#jobs": results}
    assert workers == Counter(jobs)
    assert (await soon(admin.request("#jobs", ["one", "job"]))).text == "ONE\n\nJOB"


@pytest.mark.parametrize("tree", [False, True])
async def test_answers_that_a_requester_did_not_take_come_as_mail(world, admin, tree):
    pool = Pool(world, tree=tree)
    lead = admin.with_key(pool.lead.key)
    blocks = [{"text": "a"}]
    job = pool.lead.PostRequest(
        channel_id=pool.id, blocks=blocks, timeout_ms=60_000, key="k"
    ).message
    finish(pool.w1, take(pool.w1).message, "A")

    mail = take(pool.lead)
    assert (text_of(mail.message), mail.message.is_answer) == ("A", True)
    assert mail.message.reply_to_message_id == job.id
    assert owed(pool.w2) == []
    assert (await soon(lead.request("#jobs", "again", key="k"))).text == "A"
    assert labels(pool.lead.fetch()) == []


@pytest.mark.slow
async def test_hundreds_of_jobs_from_one_turn_are_no_storm(world, admin, runner):
    pool, script = Pool(world, workers=4), Script()

    async def work(turn):
        await turn.finish(turn.deliveries[0], turn.deliveries[0].text)

    for worker in pool.workers:
        await runner.add(work, worker.key)
    await runner.add(script, pool.lead.key)
    await admin.post("@lead", "go")
    jobs = [str(number) for number in range(250)]

    results = await asyncio.wait_for((await script.turn()).gather("#jobs", jobs), 90)

    assert [each.text for each in results] == jobs
    script.finish()
    await admin.post("@lead", "marker")
    assert await script.handle() == ["marker"]


@pytest.mark.slow
async def test_jobs_that_branch_to_an_end_all_run_and_those_that_never_end_are_held(
    world, admin, runner
):
    pool, done = Pool(world, workers=3), Counter()

    async def work(turn):
        (job,) = turn.deliveries
        for _ in range(1 if job.text == "for ever" else 2 if len(job.text) < 8 else 0):
            await turn.agent.client.post(pool.id, job.text + "x" * (job.text != "for ever"))
        done[job.text] += 1

    for worker in pool.workers:
        await runner.add(work, worker.key)
    await admin.post("#jobs", "x")
    await eventually(lambda: done.total() == 255, timeout=90)
    assert not await admin.list_paused_posts()

    await admin.post("#jobs", "for ever")
    (held,) = await eventually(admin.list_paused_posts, timeout=60)
    assert done["for ever"] <= held.hops
