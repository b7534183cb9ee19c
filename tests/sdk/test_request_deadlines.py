"""Requests that run out of time, and answers that come late."""

import asyncio
import time
from contextlib import AsyncExitStack

import pytest

from compass_client import Client
from tests.delivery.helpers import owed, query, routed
from tests.sdk.asking import HOUR, handed, shout
from tests.sdk.support import Script, soon
from tests.support.waiting import eventually


@pytest.mark.slow
async def test_after_its_deadline_a_request_is_not_handed_over_and_an_answer_is_late(world, admin):
    lead, absent, tardy = map(world.agent, ("lead", "absent", "tardy"))
    asking = admin.with_key(lead.key).gather({"absent": "a", "tardy": "b"}, timeout=2, key="k")

    results, (job,) = await soon(asyncio.gather(asking, handed(tardy)))
    assert time.time() >= job.deadline.timestamp()
    answer = await admin.with_key(tardy.key).finish(job.message, "sorry")

    assert [each.state for each in results.values()] == ["expired", "expired"]
    assert (owed(absent), owed(lead)) == ([], ["sorry"])
    assert lead.fetch().deliveries[0].message.late
    assert (await admin.get_message(answer)).late
    assert (await admin.with_key(lead.key).request("tardy", "b", key="k")).state == "expired"


async def test_two_agents_that_wait_for_each_other_end_at_their_deadlines(world, admin, runner):
    scripts = {name: Script() for name in ("left", "right")}
    for name, script in scripts.items():
        await runner.add(script, world.agent(name).key)
        await admin.post(name, "go")
    left, right = [await each.turn() for each in scripts.values()]

    results = await soon(
        asyncio.gather(left.request("right", "?", timeout=1), right.request("left", "?", timeout=1))
    )

    assert [each.state for each in results] == ["expired", "expired"]


@pytest.fixture
async def on_another_node(fleet):
    async with AsyncExitStack() as stack:

        async def connect(key):
            stack.callback((node := await asyncio.to_thread(fleet.start_api)).kill)
            return await stack.enter_async_context(Client(node.address, key))

        yield connect


@pytest.mark.parametrize(
    "asker", ["turn", "client", pytest.param("other node", marks=pytest.mark.slow)]
)
async def test_the_last_reply_of_a_turn_that_ends_too_late_comes_as_mail(
    world, admin, runner, on_another_node, asker
):
    await runner.add(worker := Script(), world.agent("worker").key)
    await runner.add(script := Script(), (lead := world.agent("lead")).key)
    await admin.post("lead", "job")
    managing = await script.turn()
    requester = managing if asker == "turn" else admin.with_key(lead.key)
    if asker == "other node":
        requester = await on_another_node(lead.key)
    asking = asyncio.create_task(requester.request("worker", "map", timeout=HOUR))
    turn = await worker.turn()
    note = await turn.reply(turn.deliveries[0], "looking")
    await turn.reply(turn.deliveries[0], "the map")
    await asyncio.to_thread(routed, world)

    query(world, "UPDATE requests SET deadline = now()")
    result = await soon(asking)
    script.finish()

    assert (result.state, result.other_reply_ids) == ("expired", [note.id])
    (answer,) = (await script.turn()).deliveries
    assert (answer.text, answer.is_answer, answer.message.late) == ("the map", True, True)
    stored = [await admin.get_message(each) for each in (note, answer.message)]
    assert [each.late for each in stored] == [False, True]
    script.finish()
    worker.finish()


@pytest.mark.parametrize("ends_in_time", [False, True])
async def test_a_reply_is_marked_late_though_nobody_waits_at_the_deadline(
    world, admin, runner, ends_in_time
):
    await runner.add(worker := Script(), (scout := world.agent("worker")).key)
    await runner.add(script := Script(), (lead := world.agent("lead")).key)
    await admin.post("lead", "job")
    await script.turn()
    requester = admin.with_key(lead.key)
    await requester.post_request(await requester.open_dm("worker"), "map", timeout=HOUR, key="k")
    turn = await worker.turn()
    await turn.reply(turn.deliveries[0], "the map")
    await asyncio.to_thread(routed, world)
    if ends_in_time:
        worker.finish()
        ended = "SELECT FROM turns WHERE agent_id = :id AND outcome = 'done'"
        await eventually(lambda: query(world, ended, id=scout.id))

    query(world, "UPDATE requests SET deadline = now()")
    query(world, "UPDATE expirations SET due_at = now()")
    await eventually(lambda: query(world, "SELECT FROM requests WHERE state IS NOT NULL"))
    script.finish()

    (answer,) = (await script.turn()).deliveries
    assert (answer.text, answer.message.late) == ("the map", not ends_in_time)
    result = await requester.request("worker", "map", key="k")
    assert result.state == ("answered" if ends_in_time else "expired")
    script.finish()
    worker.finish()


async def test_a_clock_that_is_ahead_drops_no_request(admin, runner, scout, monkeypatch):
    monkeypatch.setattr("compass_client._listen.held_mail.time", lambda: time.time() + HOUR)
    await runner.add(shout, scout.key)

    assert (await soon(admin.request("scout", "map"))).text == "MAP"
