"""Posts that are made together share a call, and a channel's name is looked up once."""

import asyncio
import sys

import grpc
import pytest

from compass.v1 import comms_pb2, comms_pb2_grpc
from compass_client import Client, InvalidArgument, NotFound, Unauthenticated, text_of
from tests.support.command import run_compass
from tests.support.errors import refused


def calls(fleet, *methods):
    return [fleet.api.metric("compass_rpcs_total", method=each) for each in methods]


async def test_posts_made_together_share_calls_and_keep_their_order(fleet, admin, scout):
    await admin.post(scout.home_channel_id, "opens the topic")
    before = calls(fleet, "PostMessages", "PostMessage")
    posted = [str(number) for number in range(60)]

    messages = await asyncio.gather(*(admin.post(scout.home_channel_id, each) for each in posted))

    await admin.whoami()  # The node counts a call just after its last frame.
    after = calls(fleet, "PostMessages", "PostMessage")
    assert [now - then for now, then in zip(after, before, strict=True)] == [1, 60]
    assert list(map(text_of, messages)) == posted
    assert (await admin.list_messages(scout.home_channel_id, limit=60))[::-1] == messages


async def test_each_post_of_a_call_has_its_own_author_and_its_own_fate(world, admin, scout):
    home, outsider = scout.home_channel_id, world.user()

    own, hidden, keyless, empty, mention = await asyncio.gather(
        admin.with_key(scout.key).post(home, "mine"),
        admin.with_key(outsider.key).post(home, "not mine"),
        admin.with_key("cmp_" + "0" * 40).post(home, "nobody's"),
        admin.post(home, []),
        admin.post(home, "@scout @nobody"),
        return_exceptions=True,
    )

    assert (own.author_handle, mention.unresolved_mentions) == ("scout", ["nobody"])
    assert list(map(type, (hidden, keyless, empty))) == [NotFound, Unauthenticated, InvalidArgument]
    assert "no blocks" in str(empty)
    assert {each.id for each in await admin.list_messages(home)} == {own.id, mention.id}


async def test_a_post_that_waits_for_a_lock_holds_up_no_other_of_its_call(fleet, world, admin):
    locked, free = (world.channel(name) for name in ("locked", "free"))
    topic_id = (await admin.post(locked, "opens the topic")).topic_id
    other = admin.with_key(world.admin.CreateKey().secret)

    with fleet.owner_engine.begin() as owner:
        owner.exec_driver_sql("SELECT FROM topics WHERE id = %s FOR UPDATE", (topic_id,))
        waiting = asyncio.create_task(admin.post(locked, "late"))
        assert text_of(await asyncio.create_task(other.post(free, "prompt"))) == "prompt"
        assert not waiting.done()

    assert text_of(await waiting) == "late"


async def test_posts_whose_shared_call_breaks_are_each_stored_once(world, admin, link, scout):
    home = scout.home_channel_id
    async with Client(link.address, world.admin.key) as client:
        await client.post(home, "opens the topic")
        link.losing_responses = True
        posting = asyncio.gather(*(client.post(home, text) for text in "abc"))
        while len(await admin.list_messages(home)) < 4:
            await asyncio.sleep(0)
        link.cut()
        messages = await posting

    assert (await admin.list_messages(home))[:-1] == messages[::-1]


def test_a_call_holds_at_most_100_posts(world, scout):
    post = {"channel_id": scout.home_channel_id, "blocks": [{"text": "hello"}]}
    request = comms_pb2.PostMessagesRequest(posts=[{"key": scout.key, "post": post}] * 101)
    stub = comms_pb2_grpc.CommsServiceStub(world.connection(world.address))

    with refused(grpc.StatusCode.INVALID_ARGUMENT.name, "limit is 100"):
        list(stub.PostMessages(request))

    assert not scout.ListMessages(channel_id=scout.home_channel_id).messages


async def test_a_name_is_looked_up_once_and_again_when_it_means_another_channel(
    fleet, world, admin, scout, monkeypatch
):
    monkeypatch.setattr("compass_client._channel_ids._MEMORY_SECONDS", 600)
    before = calls(fleet, "GetChannel")[0]
    for text in "abc":
        assert (await admin.post("#scout", text)).channel_id == scout.home_channel_id
    assert calls(fleet, "GetChannel") == [before + 1]

    await admin.retire_agent("scout")
    with pytest.raises(NotFound):
        await admin.post("scout", "to nobody")
    successor = world.agent("scout")

    assert (await admin.post("scout", "d")).channel_id == successor.home_channel_id


CLOSES_UNDER_ITS_POSTS = """
import asyncio, sys
from compass_client import Client

async def main(channel_id, posts, steps):
    async with Client() as client:
        await client.whoami()
        tasks = [asyncio.create_task(client.post(channel_id, "x")) for _ in range(posts)]
        for _ in range(steps):
            await asyncio.sleep(0)
    ends = await asyncio.gather(*tasks, client.list_tasks(), return_exceptions=True)
    print(*(type(each).__name__ for each in ends))

# One loop, since gRPC may deliver the end of a cancelled call to a loop that has closed.
with asyncio.Runner() as runner:
    for posts in 1, 2:
        for steps in range(5):
            runner.run(main(sys.argv[1], posts, steps))
"""


def test_calls_of_a_client_that_closes_end_in_an_error_and_not_in_a_crash(world, scout):
    result = run_compass(
        scout.home_channel_id,
        command=[sys.executable, "-c", CLOSES_UNDER_ITS_POSTS],
        env={"COMPASS_URL": world.address, "COMPASS_KEY": world.admin.key},
    )

    assert (result.returncode, result.stderr) == (0, "")
    assert "CompassError" in (ends := set(result.stdout.split()))
    assert ends <= {"CompassError", "CancelledError"}


async def test_half_a_surrogate_pair_is_refused_with_its_place(admin, scout):
    with pytest.raises(InvalidArgument, match="index 2"):
        await admin.post("scout", "ab\ud83d")
