"""An answer and its ack are stored together, and an agent finishes a message once."""

import asyncio
import os
import sys

import pytest

from compass.v1 import comms_pb2, delivery_pb2
from compass_client import (
    Client,
    InvalidArgument,
    Listener,
    NotFound,
    PermissionDenied,
    Runner,
    ask,
    asks_of,
    text_of,
)
from tests.delivery.helpers import assert_nothing_before_marker, owed, query, routed
from tests.sdk.support import Script, soon, texts
from tests.support.waiting import eventually

DIES_AFTER_ANSWERING = """
import asyncio, os
from compass_client import run_agent

async def handle(turn):
    await turn.finish(turn.deliveries[0], "done")
    os._exit(7)

asyncio.run(run_agent(handle))
"""


@pytest.fixture
def as_scout(admin, scout):
    return admin.with_key(scout.key)


async def history(client, channel="scout"):
    return [text_of(each) for each in reversed(await client.list_messages(channel))]


async def test_a_reply_names_its_message_and_acks_nothing(admin, runner, scout):
    script = Script()
    await runner.add(script, scout.key)
    job = await admin.post("scout", "job", topic="work", create_topic=True)
    turn = await script.turn()

    reply = await turn.reply(turn.deliveries[0], "looking")

    assert (reply.reply_to_message_id, reply.topic_id) == (job.id, job.topic_id)
    assert await admin.get_message(reply) == reply
    script.fail()
    assert await script.handle() == ["job"]


async def test_an_agent_that_dies_after_finishing_is_not_asked_again(world, admin, scout, listen):
    await admin.post("scout", "job")
    env = os.environ | {"COMPASS_URL": world.address, "COMPASS_KEY": scout.key}
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", DIES_AFTER_ANSWERING, env=env
    )
    assert await soon(process.wait()) == 7

    assert_nothing_before_marker(listen(scout), scout)
    assert await history(admin) == ["job", "done", "marker"]


async def test_a_failed_turn_brings_back_only_what_it_did_not_finish(admin, runner, scout):
    for text in "first", "second":
        await admin.post("scout", text)
    assert owed(scout) == ["first", "second"]
    script = Script()
    await runner.add(script, scout.key)
    turn = await script.turn()

    await turn.finish(turn.deliveries[0], "done")
    script.fail()

    assert await script.handle() == ["second"]
    await admin.post("scout", "third")
    assert await script.handle() == ["third"]


@pytest.mark.parametrize("ending", [{}, {"failed": True}, {"interrupted": True}])
async def test_no_ending_of_a_turn_on_a_stream_takes_a_finished_message_back(
    listen, admin, scout, as_scout, ending
):
    stream = listen(scout)
    job = await admin.post("scout", "job")
    turn_id = stream.begin(scout, stream.batch(scout).ids)

    await as_scout.finish(job, "done")
    stream.operate(delivery_pb2.OPERATION_KIND_END_TURN, [scout], turn_ids=[turn_id], **ending)

    assert_nothing_before_marker(stream, scout)


async def test_finishing_outside_a_turn_frees_the_readers_budget(admin, scout, as_scout):
    async with Listener(admin) as listener:
        await listener.add(scout.key, max_messages=1)
        for text in "first", "second":
            await admin.post("scout", text)
        (first,) = (await soon(anext(listener))).deliveries

        await as_scout.finish(first.message, "done")

        assert texts((await soon(anext(listener))).deliveries) == ["second"]


async def test_of_many_finishes_in_other_words_and_places_one_is_stored(world, admin, scout):
    job = await admin.post("scout", "job")
    assert owed(scout) == ["job"]
    clients = [Client(world.address, scout.key) for _ in range(4)]
    try:
        answers = await asyncio.gather(
            *(each.finish(job, f"answer {n}") for n in range(5) for each in clients)
        )
        dm = await clients[0].open_dm(world.admin.handle)
        answers.append(await clients[0].post(dm, ask("Right?"), reply_to=job, finish=True))
        assert await history(clients[0], dm) == []
    finally:
        await asyncio.gather(*(each.close() for each in clients))

    assert {(each.id, text_of(each)) for each in answers} == {(answers[0].id, text_of(answers[0]))}
    assert await history(admin) == ["job", text_of(answers[0])]
    assert owed(scout) == []


async def test_each_recipient_finishes_a_steer_for_itself(world, admin):
    lead = world.agent("lead")
    first, second = world.agent("first", lead), world.agent("second", lead)
    job = await admin.post(world.tree_channel("team", lead), "@first @second go")
    assert owed(first) == owed(second) == ["!@first @second go"]

    one = await admin.with_key(first.key).finish(job, "one")
    assert (owed(first), owed(second)) == ([], ["!@first @second go"])
    two = await admin.with_key(second.key).finish(job.id, "two")

    assert (text_of(one), text_of(two), owed(second)) == ("one", "two", [])


async def test_a_refused_answer_acks_nothing_beside_one_that_is_stored(world, admin, scout):
    other = world.agent("other")
    job, others_job = await admin.post("scout", "job"), await admin.post("other", "job")
    assert owed(scout) == owed(other) == ["job"]

    refused, stored = await asyncio.gather(
        admin.with_key(scout.key).post(others_job.channel_id, "no", reply_to=job, finish=True),
        admin.with_key(other.key).finish(others_job, "yes"),
        return_exceptions=True,
    )

    assert (type(refused), text_of(stored)) == (NotFound, "yes")
    assert (owed(scout), owed(other)) == (["job"], [])
    assert text_of(await admin.with_key(scout.key).finish(job, "now")) == "now"


async def test_where_it_may_not_post_it_finishes_in_a_dm(world, admin, scout, as_scout):
    news = await admin.create_channel("news", members=["scout"])
    await admin.update_members(news, subscribe=["scout"])
    await admin.set_channel_policy(news, owner=world.admin.handle, mandatory=False)
    job = await admin.post(news, "job")
    assert owed(scout) == ["job"]

    answer = await as_scout.finish(job, "done")

    assert answer.channel_id == (await admin.open_dm("scout")).id
    assert (answer.reply_to_message_id, owed(scout)) == (job.id, [])
    assert await as_scout.finish(job, "again") == answer


async def test_an_edit_keeps_what_a_message_replies_to(world, admin, scout, as_scout):
    job = await admin.post("scout", "job")
    draft = await as_scout.reply(job, "wor", streaming=True)
    finished = await as_scout.update_message(draft, ["working", ask("Go on?")], final=True)
    await admin.answer(asks_of(finished)[0], "yes")
    remark = await admin.reply(draft, "good")
    routed(world)  # Or the edit could be in time to steer by itself.
    await admin.update_message(remark, "good, @scout")

    assert (await admin.get_message(draft)).reply_to_message_id == job.id
    assert (await admin.get_message(remark)).reply_to_message_id == draft.id
    assert "!good, @scout" in owed(scout)
    copies = [each.message for each in scout.fetch().deliveries if each.message.edited_message_id]
    assert [each.reply_to_message_id for each in copies] == [draft.id]


async def test_what_cannot_finish_a_message_is_refused_with_the_cause(admin, scout, as_scout):
    job = await admin.post("scout", "job")
    with pytest.raises(PermissionDenied, match="Only agents"):
        await admin.finish(job, "done")
    with pytest.raises(InvalidArgument, match="streaming"):
        await as_scout.post("scout", "done", reply_to=job, finish=True, streaming=True)
    with pytest.raises(InvalidArgument, match="reply_to_message_id"):
        await as_scout.post("scout", "done", finish=True)
    with pytest.raises(InvalidArgument, match="whole id"):
        await as_scout.finish(comms_pb2.Message(id="7", channel_id=job.channel_id), "done")
    with pytest.raises(NotFound, match="Message not found"):
        await as_scout.finish(job.channel_id, "done")
    with pytest.raises(InvalidArgument, match="no blocks"):
        await as_scout.finish(job, [])

    assert (await history(admin), owed(scout)) == (["job"], ["job"])


@pytest.mark.slow
async def test_two_agents_that_finish_each_others_answers_are_still_stopped(world, admin):
    lead = world.agent("lead")
    pair = world.agent("ping", lead), world.agent("pong", lead)
    channel = world.tree_channel("table", lead, subscribe=pair)

    async def answer(turn):
        for delivery in turn.deliveries:
            await turn.finish(delivery, "back")

    async with Runner(admin) as runner:
        for agent in pair:
            await runner.add(answer, agent.key)
        await admin.with_key(pair[0].key).post(channel, "serve")
        await eventually(lambda: query(world, "SELECT FROM paused_posts"), timeout=30)

    (held,) = query(world, "SELECT hops FROM messages JOIN paused_posts ON id = message_id")
    assert held.hops == world.fleet.settings.hop_budget + 1
