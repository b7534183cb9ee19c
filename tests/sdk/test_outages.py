"""Lost frames, lost answers and restarts."""

import asyncio

import pytest

from compass_client import (
    Client,
    Displaced,
    Listener,
    ResourceExhausted,
    Runner,
    Unavailable,
    text_of,
)
from tests.delivery.helpers import query
from tests.sdk.support import Link, Script, soon, texts
from tests.support.faults import SLEEPING, slow_or_failing
from tests.support.waiting import eventually


@pytest.fixture
async def fragile(link, scout):
    """A runner for scout that goes through the link."""
    async with Client(link.address, scout.key) as client:
        runner = Runner(client)
        yield runner
        await runner.close(grace=0)


async def test_an_api_restart_mid_turn_repeats_nothing(own_fleet):
    # Starting a fleet takes longer than either case, so they share one.
    api = own_fleet.start_all()
    await restart_mid_turn(api, own_fleet.world(), ends_while_down=False)
    await restart_mid_turn(api, own_fleet.world(), ends_while_down=True)


async def restart_mid_turn(api, world, *, ends_while_down):
    scout, script = world.agent("scout"), Script()
    async with Client(world.address, world.admin.key) as admin, Runner(admin) as runner:
        await runner.add(script, scout.key)
        await admin.post("scout", "first")
        turn = await script.turn()
        await admin.post("scout", "@scout read before")
        await soon(turn.next_steer())
        await admin.post("scout", "kept back")

        api.kill()
        if ends_while_down:
            script.finish()
        await asyncio.to_thread(api.start)
        if not ends_while_down:
            await admin.post("scout", "@scout read after")
            assert (await soon(turn.next_steer())).text == "@scout read after"
            script.finish()

        assert await script.handle() == ["kept back"]
        await admin.post("scout", "last")
        assert await script.handle() == ["last"]
    assert not scout.fetch().deliveries


@pytest.mark.parametrize("direction", ["losing_requests", "losing_responses"])
async def test_a_lost_turn_end_is_sent_again(admin, link, fragile, scout, direction):
    script = Script()
    await fragile.add(script)
    message = await admin.post("scout", "first")
    await (await script.turn()).begin()  # Or "second" may cross before the link is lossy.
    await admin.post("scout", "second")

    setattr(link, direction, True)
    script.finish()
    await eventually(lambda: message.id.encode() in link.lost or b"second" in link.lost)
    link.cut()

    assert await script.handle() == ["second"]
    await fragile.close()
    assert not scout.fetch().deliveries


async def test_a_lost_turn_start_loses_no_mail(admin, link, fragile):
    script = Script()
    await fragile.add(script)

    link.losing_requests = True
    message = await admin.post("scout", "first")
    await eventually(lambda: message.id.encode() in link.lost)
    link.cut()

    turn = await script.turn()
    assert [(each.text, each.redelivered) for each in turn.deliveries] == [("first", False)]


@pytest.mark.slow
async def test_a_turn_that_lapsed_before_its_handler_began_keeps_its_place(
    fleet, world, admin, link, scout
):
    script = Script()
    await admin.post("scout", "first")
    # Offered before, so its turn must commit before its handler starts.
    await eventually(lambda: scout.fetch().deliveries)
    async with Client(link.address, scout.key) as client, Runner(client, lease_seconds=1) as runner:
        with slow_or_failing(fleet, "INSERT", "turns"):
            await runner.add(script)
            await eventually(lambda: query(world, SLEEPING) == [(1,)])
            link.losing_responses = True
        rest = "UPDATE retries SET retry_at = now() + interval '1 minute' RETURNING position"
        await eventually(lambda: query(world, rest))
        await admin.post("scout", "second")
        link.cut()

        assert [await script.handle(), await script.handle()] == [["first"], ["second"]]
    assert query(world, "SELECT * FROM retries") == []


async def test_an_agent_replaced_during_an_outage_does_not_fight_back(admin, link, fragile, scout):
    agent = await fragile.add(Script())
    link.losing_responses = True
    async with Runner(admin) as runner:
        script = Script()
        await runner.add(script, scout.key)
        link.cut()

        with pytest.raises(Displaced):
            await soon(agent.wait())
        await admin.post("scout", "for the new one")
        assert await script.handle() == ["for the new one"]


async def test_a_listener_sends_a_lost_ack_again(admin, link, scout):
    async with Client(link.address, scout.key) as client, Listener(client) as listener:
        await listener.add()
        message = await admin.post("scout", "once")
        batch = await soon(anext(listener))

        link.losing_requests = True
        listener.ack(batch)
        await eventually(lambda: message.id.encode() in link.lost)
        link.cut()
        await soon(listener.flush())

        assert texts(batch.deliveries) == ["once"]
        assert not scout.fetch().deliveries


async def test_a_post_whose_answer_is_lost_is_stored_once(world, admin, link, scout):
    async with Client(link.address, world.admin.key) as client:
        await client.whoami()
        link.losing_responses = True
        posting = asyncio.create_task(client.post(scout.home_channel_id, "once"))
        await eventually(lambda: admin.list_messages("scout"))
        link.cut()
        message = await soon(posting)

    assert [each.id for each in await admin.list_messages("scout")] == [message.id]


async def test_a_post_waits_out_the_rate_limit(own_fleet):
    own_fleet.start_api(post_rate=2, post_burst=1)
    world = own_fleet.world()
    home = world.agent("scout").home_channel_id
    async with Client(world.address, world.admin.key) as client:
        for text in "abc":
            await client.post(home, text)
        assert [text_of(each) for each in await client.list_messages(home)] == list("cba")

    async with Client(world.address, world.admin.key, retry_for=0) as impatient:
        with pytest.raises(ResourceExhausted) as refusal:
            await asyncio.gather(*(impatient.post(home, text) for text in "def"))
    assert 0 < refusal.value.retry_after <= 1


async def test_a_server_that_never_answers_is_reported(world):
    async with Link(world.address) as gone:
        pass
    async with Client(gone.address, "cmp_key", retry_for=0.3) as client, Runner(client) as runner:
        with pytest.raises(Unavailable, match=gone.address):
            await client.whoami()
        with pytest.raises(Unavailable, match="compass up"):
            await soon(runner.add(Script()))
