"""Mail that is past its deadline, and mail that an agent puts off."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

import pytest

from compass.v1 import oversight_pb2
from compass_client import Client, text_of
from tests.delivery.helpers import assert_nothing_before_marker, owed, query, routed
from tests.sdk.support import Script, texts
from tests.support.waiting import eventually, wait_until

HOUR = 3_600


def states(world, message):
    return {
        each.agent_handle: oversight_pb2.ReceiptState.Name(each.state).split("_", 2)[2]
        for each in world.admin.GetReceipts(message_id=message.id).receipts
    }


def expire_all(world):
    """For the sweeper. The messages themselves still have their deadlines."""
    routed(world)
    query(world, "UPDATE expirations SET due_at = now()")
    wait_until(lambda: not query(world, "SELECT FROM expirations WHERE due_at IS NOT NULL"))


async def test_a_message_has_its_deadline_and_an_edit_keeps_it(admin, scout):
    posted = await admin.post("scout", "soon", expires_in=HOUR)
    await admin.update_message(posted, "sooner")
    await admin.post("scout", "whenever")
    routed(scout.world)

    soon, whenever = (await admin.with_key(scout.key).fetch()).deliveries

    assert timedelta(minutes=59) < soon.deadline - datetime.now(UTC) <= timedelta(hours=1)
    assert (soon.text, whenever.deadline) == ("sooner", None)


@pytest.mark.parametrize("text", ["deliver", "@late @prompt", "@agents"])
@pytest.mark.slow
async def test_what_expires_unacked_is_owed_no_more_and_its_receipt_says_so(world, admin, text):
    late, prompt = world.agent("late"), world.agent("prompt")
    crowd = [world.agent(f"crowd{n}") for n in range(32 * (text == "@agents"))]
    channel = world.channel("team", members=crowd, subscribe=[late, prompt])
    posted = await admin.post(channel, text, expires_in=HOUR)
    await admin.post(channel, "lasting")
    routed(world)
    prompt.Ack(message_ids=[posted.id])

    expire_all(world)

    assert owed(late) == ["lasting"]
    assert states(world, posted) == {"prompt": "ACKED"} | {
        each.handle: "EXPIRED" for each in [late, *crowd]
    }
    assert text_of(await admin.get_message(posted)) == text


async def test_with_no_sweeper_nothing_expired_is_handed_over_or_stands_in_the_way(
    own_fleet, listen
):
    own_fleet.start_api()
    own_fleet.start_worker()
    world = own_fleet.world()
    busy, polling = world.agent("busy"), world.agent("polling")
    channel = world.channel("team", subscribe=[busy, polling])
    stream = listen(busy, max_messages=1)
    turn_id = stream.begin(busy)
    async with Client(world.address, world.admin.key) as admin:
        stale = await asyncio.gather(
            *(admin.post(channel, "stale", expires_in=1) for _ in range(150))
        )
        await admin.post(channel, "fresh", expires_in=HOUR)
    await eventually(lambda: time.time() * 1000 > max(each.deadline_unix_ms for each in stale))

    stream.end(busy, turn_id)

    batch = stream.batch(busy)
    assert (batch.texts, batch.remaining) == (["fresh"], 0)
    assert owed(polling, max_messages=1) == ["fresh"]


async def test_a_failed_message_that_expires_frees_its_agent(world, admin, runner, scout):
    script = Script()
    await runner.add(script, scout.key)
    await admin.post("scout", "doomed", expires_in=HOUR)
    turn = await script.turn()
    await turn.begin()
    script.fail()
    await eventually(
        lambda: query(world, "UPDATE retries SET retry_at = now() + '1 h' RETURNING 1")
    )

    await asyncio.to_thread(expire_all, world)

    assert query(world, "SELECT * FROM retries") == []
    assert not scout.PeekInbox().deliveries


async def test_a_parked_message_stays_parked_and_expires_again_if_it_is_retried(
    world, admin, scout
):
    posted = await admin.post("scout", "poison", expires_in=HOUR)
    routed(world)
    scout.Reject(message_ids=[posted.id], reason="cannot")
    expire_all(world)
    assert states(world, posted) == {"scout": "PARKED"}

    await admin.retry_parked("scout", [posted.id])

    await eventually(lambda: states(world, posted) == {"scout": "EXPIRED"})
    assert owed(scout) == []


async def test_a_post_that_fires_late_lives_no_longer_for_it(world, admin, scout):
    waiting = await admin.post("scout", "stale", delay=HOUR, expires_in=60)

    query(world, "UPDATE scheduled_posts SET due_at = now() - interval '2 min', visit_at = now()")

    await eventually(lambda: query(world, "SELECT FROM missed_mail"))
    assert (states(world, waiting), owed(scout)) == ({"scout": "EXPIRED"}, [])


@pytest.mark.slow
async def test_a_snoozed_message_comes_again_and_is_never_parked_for_it(
    world, admin, runner, scout
):
    began, left = [], asyncio.Queue()

    async def handle(turn):
        for delivery in turn.deliveries:
            began.append((time.monotonic(), delivery.redelivered))
            if len(began) <= 2:
                await turn.snooze(delivery, 1)
            else:
                left.put_nowait(query(world, "SELECT attempts, error FROM retries"))

    await runner.add(handle, scout.key)
    await admin.post("scout", "not yet")

    assert await asyncio.wait_for(left.get(), 30) == [(0, None)]
    assert [is_repeat for _, is_repeat in began] == [False, True, True]
    assert began[2][0] - began[0][0] >= 2
    assert query(world, "SELECT failures FROM turns") == [(0,)]
    await eventually(lambda: not query(world, "SELECT FROM retries"))


@pytest.mark.parametrize("ending", ["finish", "fail"])
@pytest.mark.slow
async def test_a_snooze_outlasts_its_turn_and_later_ones(world, admin, runner, scout, ending):
    snoozed = await admin.post("scout", "snoozed")
    await admin.post("scout", "beside it")
    routed(world)
    script = Script()
    await runner.add(script, scout.key)
    turn = await script.turn()

    await turn.snooze(turn.deliveries[0], timedelta(hours=1))
    getattr(script, ending)()

    if ending == "fail":
        assert await script.handle() == ["beside it"]
    await admin.post("scout", "newer")
    turn = await script.turn()
    await turn.begin()
    script.finish()
    assert (texts(turn.deliveries), turn.remaining) == (["newer"], 0)
    await eventually(lambda: query(world, "SELECT outcome FROM turns") == [("done",)])
    assert query(world, "SELECT attempts, retry_at > now() + '59 min' FROM retries") == [(0, True)]
    assert states(world, snoozed) == {"scout": "SNOOZED"}
    assert (await admin.get_fleet_health()).backlog.messages == 0


async def test_a_snooze_outside_a_turn_frees_the_streams_budget(admin, scout, listen):
    stream = listen(scout, max_messages=1)
    await admin.post("scout", "snoozed")

    await admin.with_key(scout.key).snooze(stream.batch(scout).ids, HOUR)

    assert_nothing_before_marker(stream, scout)
    assert owed(scout) == []
