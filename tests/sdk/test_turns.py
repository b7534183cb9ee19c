"""What a handler is promised."""

import asyncio
import time

import pytest

from compass_client import Client, Runner
from tests.sdk.support import Script, soon, texts
from tests.support.waiting import eventually


async def busy(admin, runner, scout, **budget):
    """Put scout into a turn on the message `first`, on record however little time has passed."""
    script = Script()
    await runner.add(script, scout.key, **budget)
    await admin.post("scout", "first")
    turn = await script.turn()
    await soon(turn.begin())
    return script, turn


async def steer_is_routed(admin, scout, text):
    """Routing keeps a channel's order, so earlier posts are routed by then too."""
    message = await admin.post("scout", text)
    await eventually(lambda: message.id in [each.message.id for each in scout.fetch().deliveries])


async def test_posts_during_a_turn_come_as_one_batch_after_it(admin, runner, scout):
    script, turn = await busy(admin, runner, scout)
    for text in ("second", "third"):
        await admin.post("scout", text)
    await admin.post("scout", "@scout now")

    steer = await soon(turn.next_steer())
    script.finish()

    assert (steer.text, steer.is_steer, steer.redelivered) == ("@scout now", True, False)
    following = await script.turn()
    assert texts(following.deliveries) == ["second", "third"]
    assert not any(each.redelivered or each.is_steer for each in following.deliveries)


async def test_a_turn_acks_its_batch_and_the_steers_that_it_read(admin, runner, scout):
    script, turn = await busy(admin, runner, scout)
    await admin.post("scout", "@scout now")
    assert texts(await eventually(turn.read_steers)) == ["@scout now"]
    assert turn.read_steers() == []

    script.finish()
    await runner.close()

    assert not scout.fetch().deliveries


async def test_an_unread_steer_starts_the_next_turn_as_new(link, world, admin, scout):
    async with Client(link.address, scout.key) as client, Runner(client) as runner:
        script, first_turn = await busy(admin, runner, scout)
        await admin.post("scout", "plain")
        await admin.post("scout", "@scout unread")
        await eventually(lambda: b"@scout unread" in link.passed)
        script.finish()

        turn = await script.turn()
        await steer_is_routed(admin, scout, "@scout for the second turn")

        assert texts(turn.deliveries) == ["@scout unread", "plain"]
        assert [each.redelivered for each in turn.deliveries] == [False, False]
        await eventually(lambda: b"for the second turn" in link.passed)
        assert first_turn.read_steers() == []
        assert (await soon(turn.next_steer())).text == "@scout for the second turn"
        script.finish()


async def test_the_messages_of_a_failed_turn_come_again_one_at_a_time(admin, runner, scout, caplog):
    for text in ("one", "two"):
        await admin.post("scout", text)
    await eventually(lambda: len(scout.fetch().deliveries) == 2)
    script = Script()
    await runner.add(script, scout.key)
    assert texts((await script.turn()).deliveries) == ["one", "two"]

    script.fail()

    for text in ("one", "two"):
        turn = await script.turn()
        assert [(each.text, each.redelivered) for each in turn.deliveries] == [(text, True)]
        script.finish()
    await runner.close()
    assert not scout.fetch().deliveries
    assert "the handler broke" in caplog.text


@pytest.mark.slow
async def test_a_handler_outlives_its_lease(admin, scout, caplog):
    async with Runner(admin, lease_seconds=3) as runner:
        script, _ = await busy(admin, runner, scout)
        await admin.post("scout", "second")

        # Had the turn lapsed, this long poll would have been handed the messages.
        started = time.monotonic()
        assert not (await admin.with_key(scout.key).fetch(wait=7)).deliveries
        assert time.monotonic() - started > 6

        script.finish()
        assert await script.handle() == ["second"]
    assert "lapsed" not in caplog.text


async def test_a_turn_takes_at_most_its_budget_steers_first(link, admin, scout):
    async with Client(link.address, scout.key) as client, Runner(client) as runner:
        script, _ = await busy(admin, runner, scout, max_messages=2)
        for text in ("a", "b", "c", "@scout d"):
            await admin.post("scout", text)
        await eventually(lambda: b"@scout d" in link.passed)
        script.finish()

        handled = [await script.handle()]
        while sum(map(len, handled)) < 4:
            handled.append(await script.handle())

    assert max(map(len, handled)) == 2
    assert [text for batch in handled for text in batch] == ["@scout d", "a", "b", "c"]


async def test_a_reply_lands_in_the_topic_of_the_message(admin, runner, scout):
    await runner.add(lambda turn: turn.reply(turn.deliveries[0], "pong"), scout.key)
    await admin.post("scout", "ping", topic="games", create_topic=True)

    async def replies():
        messages = await admin.list_messages("scout", topic="Games")
        return [each for each in messages if each.author_handle == "scout"]

    assert [reply.blocks[0].text for reply in await eventually(replies)] == ["pong"]


async def test_posts_that_race_both_ends_of_turns_are_each_handled_once(admin, runner, scout):
    handled = []

    async def handler(turn):
        handled.extend(turn.deliveries)
        await asyncio.sleep(0)
        handled.extend(turn.read_steers())

    await runner.add(handler, scout.key)
    posted = [f"@scout {n}" if n % 5 == 0 else str(n) for n in range(200)]
    for text in posted:
        await admin.post(scout.home_channel_id, text)
    await eventually(lambda: len(handled) >= len(posted), timeout=30)
    await runner.close()

    assert sorted(texts(handled)) == sorted(posted)
    assert [each.text for each in handled if not each.is_steer] == [
        text for text in posted if text.isdigit()
    ]
    assert not scout.fetch().deliveries
