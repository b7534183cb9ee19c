"""Real SDK agents, overseen from the command line."""

import asyncio

import pytest

from compass_client import Listener
from tests.delivery.helpers import owed, query, routed
from tests.oversight.test_loops import notices
from tests.sdk.support import Script, soon, texts
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def cli(compass, monkeypatch):
    """In a thread, since a command runs an event loop of its own. A thread handles no signals."""
    monkeypatch.setattr(asyncio.SelectorEventLoop, "add_signal_handler", lambda *_: None)
    return lambda *arguments: asyncio.to_thread(compass, *arguments)


async def test_two_agents_that_answer_each_other_are_stopped_until_resumed(
    team, admin, runner, cli
):
    heard = []

    async def answer(turn):
        for delivery in turn.deliveries:
            heard.append(turn.agent.handle)
            await turn.reply(delivery, "And you?")

    await cli("hop-budget", "lead", "3")
    assert await cli("dm", "compass") == ""
    await runner.add(answer, team.dev.key)
    await runner.add(answer, team.qa.key)
    team.dev.post(team.channel, "How are you?")

    (notice,) = await eventually(lambda: notices(team.admin))
    (post,) = await admin.list_paused_posts()
    assert heard == ["qa", "dev", "qa", "dev"]
    assert f"`compass resume {post.message_id}`" in notice
    assert notice in await cli("dm", "compass")
    assert (await cli("dm")).endswith(", compass\n")
    assert "dev     #build  over its budget, at 4 hops" in await cli("paused")
    assert "over its hop budget" in await cli("explain", post.message_id, "qa")
    assert "It follows 4 hops" in await cli("receipts", post.message_id)

    assert await cli("resume", post.message_id[:8]) == "Resumed 1 post.\n"

    (again,) = await eventually(admin.list_paused_posts)
    assert (heard, again.hops) == (["qa", "dev"] * 4, 4)


async def test_two_agents_that_steer_each_other_within_one_turn_are_stopped(team, admin, runner):
    async def argue(turn):
        other = "qa" if turn.agent.handle == "dev" else "dev"
        steer = turn.deliveries[0]
        while True:
            await turn.reply(steer, f"@{other} no, you")
            steer = await turn.next_steer()

    await admin.set_hop_budget("lead", 4)
    await asyncio.gather(runner.add(argue, team.dev.key), runner.add(argue, team.qa.key))
    team.lead.post(team.world.tree_channel("debate", team.lead), "@dev go")

    (post,) = await eventually(admin.list_paused_posts)
    assert post.hops == 5


async def test_a_ring_that_acks_first_and_posts_later_is_stopped_too(team, admin):
    ring = {"lead": "dev", "dev": "qa", "qa": "lead"}
    room = team.world.tree_channel("ring", team.lead)
    await admin.set_hop_budget("lead", 4)
    heard = []

    async with Listener(admin) as listener:
        await asyncio.gather(*(listener.add(getattr(team, name).key) for name in ring))
        await admin.post(room, "@lead go")
        for _ in range(5):
            batch = await soon(anext(listener))
            (agent,) = batch.agents
            heard.append(agent.handle)
            listener.ack(batch)
            await listener.flush()
            last = await agent.client.post(room, f"@{ring[agent.handle]} your go")
        (post,) = await eventually(admin.list_paused_posts)

    assert heard == ["lead", "dev", "qa", "lead", "dev"]
    assert (post.message_id, post.hops, owed(team.qa)) == (last.id, 5, [])


async def test_a_manager_with_many_more_jobs_than_hops_is_left_alone(team, admin, runner):
    rounds, jobs = 4, ["@dev a job", "@qa a job"] * 5
    room = team.world.tree_channel("jobs", team.lead)
    answers = []

    async def work(turn):
        for job in turn.deliveries:
            await turn.reply(job, "@lead done")

    async def manage(turn):
        answers.extend(each for each in turn.deliveries if each.text == "@lead done")
        if len(answers) % len(jobs) == 0 and len(answers) < rounds * len(jobs):
            for job in jobs:
                await turn.agent.client.post(room, job)

    await admin.set_hop_budget("lead", 2 * rounds)
    for handler, agent in (manage, team.lead), (work, team.dev), (work, team.qa):
        await runner.add(handler, agent.key)
    await admin.post(room, "@lead go")

    await eventually(lambda: len(answers) == rounds * len(jobs))
    assert (await admin.get_receipts(answers[-1].id)).hops == 2 * rounds
    assert await admin.list_paused_posts() == []


async def test_a_message_that_breaks_the_handler_is_parked_and_the_rest_flows(team, runner, cli):
    handled, failures = [], []

    async def handle(turn):
        if "poison" in texts(turn.deliveries) and len(failures) < 2:
            failures.append(turn)
            # Three more failures would only add their backoffs.
            query(team.world, "UPDATE retries SET attempts = 4")
            raise ValueError("cannot parse it")
        handled.extend(texts(turn.deliveries))

    _, poison = team.post("good"), team.post("poison")
    routed(team.world)
    await runner.add(handle, team.dev.key)

    await eventually(lambda: team.admin.ListParked().messages)
    assert handled == ["good"]
    assert f"{poison.id}  poison  failed 5 turns: ValueError: cannot parse it" in await cli(
        "parked"
    )
    assert "/dev failed 5 turns on it" in await cli("explain", poison.id, "dev")

    await cli("parked", "retry", "dev", poison.id[:8])

    await eventually(lambda: handled == ["good", "poison"])
    assert await cli("parked", "list", "dev") == "Nothing is parked.\n"


async def test_every_job_is_done_after_an_outage_with_nobodys_help(team, runner):
    failures, done = [], []

    async def handle(turn):
        if len(failures) < 3:
            failures.append(len(turn.deliveries))
            raise ConnectionError("503")
        done.extend(texts(turn.deliveries))

    jobs = [team.post(f"job {n}").blocks[0].text for n in range(20)]
    routed(team.world)
    await runner.add(handle, team.dev.key)

    await eventually(lambda: len(done) >= 20, 40)
    assert (failures, sorted(done)) == ([20, 10, 10], sorted(jobs))


async def test_a_turn_rejects_one_message_and_acks_the_rest(team, admin, runner):
    bad, good = team.post("bad"), team.post("good")
    routed(team.world)
    script = Script()
    await runner.add(script, team.dev.key)
    turn = await script.turn()

    await turn.reject(turn.deliveries[0], "no\0way\ud800" + "!" * 300)
    script.finish()

    await eventually(lambda: not team.dev.PeekInbox().deliveries)
    assert "acknowledged" in (await admin.explain(good, "dev")).explanation
    (parked,) = await admin.list_parked()
    assert (parked.message_id, parked.reason) == (bad.id, "no way?".ljust(256, "!"))
    await admin.retry_parked("dev", bad.id)
    assert await script.handle() == ["bad"]


async def test_a_polling_agent_rejects_a_message_and_is_not_offered_it_again(team, admin):
    bad, _ = team.post("bad"), team.post("good")
    routed(team.world)
    dev = admin.with_key(team.dev.key)

    await dev.reject(bad.id, "not mine")

    assert texts((await dev.fetch()).deliveries) == ["good"]
    assert (await dev.peek_inbox()).parked == 1
    await admin.discard_parked("dev", bad.id)
    assert "discarded" in (await admin.explain(bad, "dev")).explanation


async def test_a_listeners_ack_leaves_out_what_it_rejected(team, admin):
    async with Listener(admin) as listener:
        await asyncio.gather(listener.add(team.dev.key), listener.add(team.qa.key))
        team.post("bad")
        team.post("good")
        offers = 0
        while offers < 4:
            batch = await soon(anext(listener))
            offers += len(batch.agents) * len(batch.deliveries)
            if batch.deliveries[0].text == "bad":
                await listener.reject(batch, batch.deliveries[0])
            listener.ack(batch)

    parked = sorted((each.agent_handle, each.preview) for each in await admin.list_parked())
    assert parked == [("dev", "bad"), ("qa", "bad")]
    assert owed(team.dev) == owed(team.qa) == []
