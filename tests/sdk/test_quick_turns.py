"""A handler starts on its mail at once, and its turn goes on record when that comes to matter."""

import asyncio
import contextvars
import os
import sys
import time
from functools import partial

import pytest

from compass_client import Client, Runner
from compass_client._listen import runner as runner_module
from compass_client._listen import turn_cycle
from tests.delivery.helpers import query
from tests.sdk.support import Script, soon, texts
from tests.support.waiting import eventually

DIES = """
import asyncio, os
from compass_client import run_agent

async def handle(turn):
    os._exit(7)

asyncio.run(run_agent(handle))
"""


@pytest.fixture
def no_turn_is_slow(monkeypatch):
    """So that only the trigger under test can begin a turn, however busy the machine is."""
    monkeypatch.setattr(runner_module, "_QUICK_SECONDS", 600)
    monkeypatch.setattr(turn_cycle, "_BLOCKED_SECONDS", 600)


def open_turn(world):
    """The ids that it has taken, or None."""
    rows = query(world, "SELECT taken::text[] FROM turns WHERE outcome IS NULL")
    return set(rows[0][0]) if rows else None


def is_settled(agent):
    return not agent.PeekInbox().deliveries


@pytest.mark.usefixtures("no_turn_is_slow")
async def test_mail_that_comes_during_a_quick_turn_is_the_next_and_acks_end_both(
    world, admin, runner, scout
):
    script = Script()
    await runner.add(script, scout.key)
    await admin.post("scout", "first")
    turn = await script.turn()
    for text in "second", "third", "@scout now":
        await admin.post("scout", text)
    assert (await soon(turn.next_steer())).text == "@scout now"
    script.finish()

    following = await script.turn()
    script.finish()

    assert [(each.text, each.redelivered) for each in following.deliveries] == [
        ("second", False),
        ("third", False),
    ]
    await eventually(lambda: is_settled(scout))
    assert query(world, "SELECT * FROM turns") == []


async def test_a_turn_that_lasts_goes_on_record_by_itself(world, admin, runner, scout):
    script = Script()
    await runner.add(script, scout.key)

    message = await admin.post("scout", "first")

    assert await eventually(lambda: open_turn(world)) == {message.id}
    script.finish()
    await eventually(lambda: is_settled(scout) and open_turn(world) is None)


@pytest.mark.usefixtures("no_turn_is_slow")
@pytest.mark.parametrize("way", ["its own client", "another client", "another program"])
async def test_a_quick_reply_follows_what_its_turn_took(world, admin, runner, scout, way):
    script = Script()
    await runner.add(script, scout.key)
    elsewhere = world.channel("elsewhere", members=[scout])
    first = await admin.post("scout", "first")
    turn = await script.turn()
    steer = await admin.post("scout", "@scout and this")
    await soon(turn.next_steer())
    assert open_turn(world) is None

    if way == "its own client":
        reply = await turn.agent.client.post(elsewhere, "done")
    elif way == "another client":
        async with Client(world.address, scout.key) as other:
            reply = await other.post(elsewhere, "done")
    else:
        await turn.begin()
        reply = scout.post(elsewhere, "done")

    assert open_turn(world) == {first.id, steer.id}
    assert query(world, "SELECT hops FROM messages WHERE id = :id", id=reply.id) == [(1,)]
    causes = "SELECT cause_id::text FROM causes WHERE message_id = :id AND cause_id IS NOT NULL"
    assert (await eventually(lambda: query(world, causes, id=reply.id)))[0][0] in (
        first.id,
        steer.id,
    )


@pytest.mark.usefixtures("no_turn_is_slow")
@pytest.mark.parametrize(("way", "uncounted"), [("a task that outlives it", 0), ("a thread", 2)])
async def test_a_loop_is_counted_hop_by_hop_however_its_handlers_post(
    world, admin, runner, way, uncounted
):
    pair = world.agent("ping"), world.agent("pong")
    channel = world.channel("table", subscribe=pair)
    tasks = []

    async def post_as(agent):
        async with Client(world.address, agent.key) as client:
            await client.post(channel, "back")

    async def handle(agent, turn):
        if way == "a thread":
            await asyncio.to_thread(asyncio.run, post_as(agent))
        else:
            tasks.append(asyncio.create_task(turn.reply(turn.deliveries[0], "back")))

    for agent in pair:
        await admin.set_hop_budget(agent.handle, 8)
        await runner.add(partial(handle, agent), agent.key)
    pair[0].post(channel, "serve")
    await eventually(lambda: query(world, "SELECT FROM paused_posts"), timeout=30)
    await asyncio.gather(*tasks)

    hops = [each for (each,) in query(world, "SELECT hops FROM messages ORDER BY seq")]
    loop = hops[: hops.index(9) + 1]
    assert loop[-8:] == list(range(2, 10))
    assert len(loop) <= 10 + uncounted


@pytest.mark.usefixtures("no_turn_is_slow")
async def test_mail_that_is_dropped_as_a_turn_begins_is_counted_once(own_fleet):
    own_fleet.start_all()
    world = own_fleet.world()
    scout, script = world.agent("scout"), Script()
    async with Client(world.address, world.admin.key) as admin, Runner(admin) as runner:
        await runner.add(script, scout.key)
        await admin.post("scout", "first")
        turn = await script.turn()
        await admin.post("scout", "second")
        await eventually(lambda: own_fleet.api.metric("compass_deliveries_total") == 2)
        await turn.begin()
        script.finish()

        assert await script.handle() == ["second"]

    assert own_fleet.api.metric("compass_deliveries_total") == 2
    assert own_fleet.api.metric("compass_redeliveries_total") == 0


@pytest.mark.usefixtures("no_turn_is_slow")
async def test_a_quick_failure_counts_and_the_quick_turn_after_it_shows_recovery(
    world, admin, runner, scout
):
    async def handle(turn):
        if "bad" in texts(turn.deliveries):
            raise ValueError("cannot")

    await runner.add(handle, scout.key)
    bad = await admin.post("scout", "bad")
    errors = await eventually(lambda: query(world, "SELECT error FROM retries"))
    assert errors == [("ValueError: cannot",)]
    scout.Ack(message_ids=[bad.id])
    assert query(world, "SELECT failures > 0 FROM turns") == [(True,)]

    await admin.post("scout", "good")

    await eventually(lambda: query(world, "SELECT failures FROM turns") == [(0,)])


@pytest.mark.slow
async def test_a_message_that_kills_its_process_at_once_is_counted_against(world, admin, scout):
    await admin.post("scout", "poison")
    env = {**os.environ, "COMPASS_URL": world.address, "COMPASS_KEY": scout.key}

    async def live_and_die():
        process = await asyncio.create_subprocess_exec(sys.executable, "-c", DIES, env=env)
        assert await soon(process.wait()) == 7

    await live_and_die()
    await eventually(lambda: query(world, "SELECT FROM offers"))
    await live_and_die()
    await live_and_die()

    errors = query(world, "SELECT error FROM retries")
    assert errors == [("The agent restarted in the middle of the turn.",)]


async def test_an_agent_that_has_blocked_its_loop_begins_its_next_turn_first(
    world, admin, runner, scout, monkeypatch
):
    monkeypatch.setattr(turn_cycle, "_BLOCKED_SECONDS", 0.01)
    on_record = []

    async def handle(turn):
        on_record.append(open_turn(world) is not None)
        time.sleep(0.02)

    await runner.add(handle, scout.key)
    for turns in 1, 2, 3:
        await admin.post("scout", "work")
        await eventually(lambda turns=turns: len(on_record) == turns)

    assert on_record == [False, True, True]


async def test_one_handlers_variables_do_not_reach_the_next(world, admin):
    variable, seen = contextvars.ContextVar("variable", default=None), []
    agents = [world.agent(name) for name in "abc"]
    channel = world.channel("all", subscribe=agents)

    async def handle(turn):
        seen.append(variable.get())
        variable.set(turn.agent.handle)

    async with Runner(admin, max_turns=1) as runner:
        await asyncio.gather(*(runner.add(handle, each.key) for each in agents))
        await admin.post(channel, "hello")
        await eventually(lambda: len(seen) == 3)

    assert seen == [None] * 3


async def cause_and_hops(world, message):
    routed = """SELECT cause_id::text, l.hops FROM causes JOIN channel_log l USING (message_id)
                WHERE message_id = :id"""
    return (await eventually(lambda: query(world, routed, id=message.id)))[0]


@pytest.mark.usefixtures("no_turn_is_slow")
async def test_finishing_a_turns_only_message_needs_no_record_of_the_turn(
    world, admin, runner, scout
):
    script = Script()
    await runner.add(script, scout.key)
    await admin.post("scout", "earlier")
    await script.turn()
    asked = await admin.post("scout", "asked")
    script.finish()
    turn = await script.turn()
    await admin.post("scout", "unread")

    answer = await turn.finish(turn.deliveries[0], "answer")

    assert query(world, "SELECT * FROM turns") == []
    assert await cause_and_hops(world, answer) == (asked.id, 1)
    afterthought = await turn.agent.client.post("scout", "also")
    assert await cause_and_hops(world, afterthought) == (asked.id, 1)
    script.finish()
    assert texts((await script.turn()).deliveries) == ["unread"]


@pytest.mark.usefixtures("no_turn_is_slow")
async def test_finishing_one_of_two_messages_puts_the_turn_on_record(world, admin, runner, scout):
    script = Script()
    await runner.add(script, scout.key)
    first = await admin.post("scout", "first")
    turn = await script.turn()
    steer = await admin.post("scout", "@scout and this")
    await soon(turn.next_steer())

    await turn.finish(turn.deliveries[0], "answer")

    assert open_turn(world) == {first.id, steer.id}


@pytest.mark.usefixtures("no_turn_is_slow")
async def test_two_agents_that_finish_at_once_are_stopped_by_the_hop_budget(
    world, admin, runner, scout
):
    other = world.agent("other")
    room = world.channel("room", members=[scout, other])
    for name in "scout", "other":
        await admin.set_hop_budget(name, 4)

    async def answer(turn):
        for delivery in turn.deliveries:
            await turn.finish(delivery, "again")

    for agent in scout, other:
        await runner.add(answer, agent.key)
    await admin.update_members(room, subscribe=["scout", "other"])
    await admin.post(room, "go")

    held = await eventually(admin.list_paused_posts)
    assert {each.hops for each in held} == {5}


def test_an_answer_in_a_quick_turn_cannot_claim_a_cause_that_it_was_not_owed(world, scout):
    private = world.admin.post(world.channel("private"), "not for agents")

    answer = scout.PostMessage(
        channel_id=scout.home_channel_id,
        blocks=[{"text": "answer"}],
        reply_to_message_id=private.id,
        finish=True,
        in_quick_turn=True,
    ).message

    assert query(world, "SELECT * FROM causes WHERE message_id = :id", id=answer.id) == []
