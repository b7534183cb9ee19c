"""Many agents on one stream, coming and going."""

import asyncio

import pytest

from bench.systems import seed
from compass_client import (
    Client,
    Displaced,
    NotFound,
    PermissionDenied,
    Runner,
    Unauthenticated,
    Unavailable,
)
from tests.sdk.support import Script, soon, texts
from tests.support.servers import owner_url
from tests.support.waiting import eventually


@pytest.mark.slow
async def test_two_thousand_agents_share_a_stream_under_a_cap_on_turns(fleet, world, admin):
    workspace = seed.Workspace(world.id, world.admin.id, "", owner_url(fleet.settings))
    names, keys = zip(*seed.add_tree(workspace, "agent", 2_000).items(), strict=True)
    channel = await admin.create_channel("all", anchor=names[0], tree=True)
    for half in (names[:1_000], names[1_000:]):
        await admin.update_members(channel, subscribe=half)
    running, peak, handled, go = 0, 0, [], asyncio.Event()

    async def handler(turn):
        nonlocal running, peak
        running += 1
        peak = max(peak, running)
        await go.wait()
        handled.extend((turn.agent.handle, each.text) for each in turn.deliveries)
        running -= 1

    streams_before = fleet.api.metric("compass_streams")
    async with Runner(admin, max_turns=50) as runner:
        await asyncio.gather(*(runner.add(handler, key) for key in keys))
        await admin.post(channel, "a message for everybody")
        await eventually(lambda: running >= 50, timeout=60)
        assert fleet.api.metric("compass_streams") <= streams_before + 1
        go.set()
        await eventually(lambda: len(handled) >= len(names), timeout=60)

    assert peak == 50
    assert sorted(handled) == sorted((name, "a message for everybody") for name in names)


async def test_steers_keep_coming_while_another_agent_waits_for_a_place(world, admin):
    busy, waiting = Script(), Script()
    async with Runner(admin, max_turns=1) as runner:
        await runner.add(busy, world.agent("busy").key)
        await runner.add(waiting, world.agent("waiting").key)
        await admin.post("@busy", "job")
        turn = await busy.turn()
        await admin.post("@waiting", "next")

        for number in range(10):  # More frames than may be in flight.
            await admin.post("@busy", steer := f"@busy {number}")
            assert (await soon(turn.next_steer())).text == steer

        busy.finish()
        assert await waiting.handle() == ["next"]


async def test_a_displaced_agent_is_told_and_its_neighbour_goes_on(world, admin, runner, scout):
    old, neighbour, new = Script(), Script(), Script()
    agent = await runner.add(old, scout.key)
    await runner.add(neighbour, world.agent("neighbour").key)
    await admin.post("scout", "unfinished")
    await old.turn()

    async with Runner(admin) as successor:
        await successor.add(new, scout.key)
        with pytest.raises(Displaced):
            await soon(agent.wait())
        await soon(old.cancelled.wait())

        assert await new.handle() == ["unfinished"]
        await admin.post("neighbour", "still here")
        assert await neighbour.handle() == ["still here"]
        await admin.post("scout", "later")
        assert await new.handle() == ["later"]


async def test_a_refused_agent_is_told_why_and_the_runner_stays_usable(world, admin, runner, scout):
    script = Script()
    with pytest.raises(Unauthenticated):
        await soon(runner.add(script, "cmp_wrong"))
    with pytest.raises(PermissionDenied):
        await soon(runner.add(script, world.admin.key))
    with pytest.raises(NotFound):
        await soon(runner.add(script, scout.key, workspace="elsewhere"))

    agent = await soon(runner.add(script, scout.key))
    await admin.post("scout", "hello")

    assert await script.handle() == ["hello"]
    assert (agent.id, agent.handle, agent.workspace) == (scout.id, "scout", world.slug)
    assert scout.key not in repr(vars(agent)) + repr(vars(agent.client))


async def test_revoking_its_key_stops_an_agent(admin, runner, scout):
    key = await admin.create_key("scout")
    agent = await runner.add(Script(), key.secret)

    await admin.revoke_key(key.key_id)

    with pytest.raises(Unauthenticated):
        await soon(agent.wait())
    await soon(runner.wait())


async def test_a_removed_agent_finishes_its_turn_and_can_return(admin, runner, scout):
    script = Script()
    agent = await runner.add(script, scout.key)
    await admin.post("scout", "first")
    await script.turn()
    await admin.post("scout", "second")

    runner.remove(agent)
    script.finish()
    await soon(agent.wait())

    await runner.add(script, scout.key)
    assert await script.handle() == ["second"]


async def test_closing_cancels_a_slow_handler_and_leaves_its_mail_owed(admin, runner, scout):
    script = Script()
    await runner.add(script, scout.key)
    await admin.post("scout", "slow")
    await script.turn()

    await runner.close(grace=0)

    assert script.cancelled.is_set()
    assert texts((await admin.with_key(scout.key).fetch()).deliveries) == ["slow"]


async def test_closing_the_client_first_tells_its_agents(world, scout):
    client = Client(world.address, scout.key)
    async with Runner(client) as runner:
        agent = await runner.add(Script())
        await client.close()
        with pytest.raises(Unavailable, match="closed"):
            await soon(agent.wait())
