"""Agents that multiply each other's posts are held, and every answer is traced to its cause."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from compass.v1 import comms_pb2
from compass.v1 import oversight_pb2 as pb
from compass_client import Client, Listener, Runner
from compass_core.ids import new_id
from tests.delivery.helpers import owed, query, routed
from tests.oversight.test_loops import answer, hops, notices
from tests.support.errors import refused
from tests.support.waiting import eventually, wait_until

pytestmark = pytest.mark.slow


def gather(world, size):
    lead = world.agent("a0")
    agents = [lead, *(world.agent(f"a{n}", lead) for n in range(1, size))]
    channel = world.admin.CreateChannel(
        name="hall",
        parent_agent_handle="a0",
        membership_mode=comms_pb2.CHANNEL_MEMBERSHIP_MODE_TREE,
    ).channel
    handles = [f"a{n}" for n in range(size)]
    world.admin.UpdateChannelMembers(channel_id=channel.id, subscribe_handles=handles)
    return agents, channel


def stored(world, channel):
    return query(world, "SELECT count(*) FROM messages WHERE channel_id = :id", id=channel.id)[0][0]


def is_at_rest(world):
    routed(world)
    behind = """
        SELECT FROM cursors c JOIN channel_heads h USING (channel_id)
        WHERE NOT c.settled @> int8range(0, h.head + 1)
        UNION ALL SELECT FROM unrouted UNION ALL SELECT FROM steers
    """
    return not query(world, behind)


def assert_held(world, channel, most):
    held = world.admin.ListPausedPosts().posts
    assert held
    assert all(each.storm and each.over_budget for each in held)
    assert stored(world, channel) <= most
    (notice,) = wait_until(lambda: notices(world.admin))
    assert "multiplying each other's posts in `hall`: `a0`, `a1`, `a" in notice


@pytest.mark.parametrize(
    ("size", "most", "text"),
    [(3, 500, "yes"), (3, 500, "@agents yes"), (3, 500, "@a0 @a1 @a2 yes"), (30, 5_000, "yes")],
)
async def test_runners_that_answer_every_post_are_held(world, size, most, text):
    agents, channel = gather(world, size)

    async def echo(turn):
        for delivery in turn.deliveries:
            await turn.reply(delivery, text)

    async with Client(world.address, agents[0].key) as client, Runner(client) as runner:
        for agent in agents:
            await runner.add(echo, agent.key)
        world.admin.post(channel, "hello")
        await eventually(lambda: world.admin.ListPausedPosts().posts, 60)
        await eventually(lambda: is_at_rest(world), 100)

    assert_held(world, channel, most)


@pytest.mark.parametrize("batch", [1, 5])
async def test_runners_that_steers_keep_in_pairs_are_held(world, batch):
    agents, channel = gather(world, 3)
    handles = {agent.id: f"@a{n}" for n, agent in enumerate(agents)}

    async def echo(turn):
        for each in turn.deliveries:
            await turn.reply(each, handles.get(each.message.author_account_id, "") + " yes")

    async with Client(world.address, agents[0].key) as client, Runner(client) as runner:
        for agent in agents:
            await runner.add(echo, agent.key, max_messages=batch)
        world.admin.post(channel, "hello")
        await eventually(lambda: world.admin.ListPausedPosts().posts and is_at_rest(world), 100)

    assert_held(world, channel, 500)


async def test_runners_that_post_once_a_turn_are_held_while_they_fall_behind(world):
    agents, channel = gather(world, 3)

    async def echo(turn):
        await turn.reply(turn.deliveries[0], "yes")

    async with Client(world.address, agents[0].key) as client, Runner(client) as runner:
        for agent, batch in zip(agents, (1, 2, 2), strict=True):
            await runner.add(echo, agent.key, max_messages=batch)
        world.admin.post(channel, "hello")
        await eventually(lambda: world.admin.ListPausedPosts().posts and is_at_rest(world), 100)

    assert_held(world, channel, 500)


async def test_listeners_that_answer_before_they_ack_are_held(world):
    agents, channel = gather(world, 3)

    async def echo(agent):
        async with Client(world.address, agent.key) as client, Listener(client) as listener:
            await listener.add()
            async for batch in listener:
                for _ in batch.deliveries:
                    await client.post(channel.id, "yes")
                listener.ack(batch)

    world.admin.post(channel, "hello")
    echoing = asyncio.gather(*map(echo, agents))
    await eventually(lambda: world.admin.ListPausedPosts().posts and is_at_rest(world), 60)
    echoing.cancel()
    await asyncio.gather(echoing, return_exceptions=True)

    assert_held(world, channel, 500)


def echo_by_fetch(world, agents, channel):
    def echo(agent):
        deliveries = agent.fetch().deliveries
        for each in deliveries:
            agent.post(channel, "yes")
            agent.Ack(message_ids=[each.message.id])
        return len(deliveries)

    with ThreadPoolExecutor() as pool:
        while routed(world) or sum(pool.map(echo, agents)):
            assert stored(world, channel) < 2_000


def test_a_storm_of_pollers_is_dropped_or_resumed_by_its_owner(world, compass):
    agents, channel = gather(world, 3)
    hello = world.admin.post(channel, "hello")
    echo_by_fetch(world, agents, channel)
    assert_held(world, channel, 500)
    first, second, *others = (
        each.message_id for each in world.admin.ListPausedPosts(page_size=500).posts
    )
    assert world.admin.GetReceipts(message_id=first).root_message_id == hello.id

    with refused("NOT_FOUND", "none was dropped"):
        world.user().DropPosts(message_ids=[first])
    world.admin.ResumePosts(message_ids=[first])
    assert f"Dropped {len(others) + 1} posts" in compass("drop", "--in", "hall")

    routed(world)
    assert sorted(len(owed(each)) for each in agents) == [0, 1, 1]
    assert list(world.admin.ListPausedPosts().posts) == []
    states = {each.state for each in world.admin.GetReceipts(message_id=second).receipts}
    assert states == {pb.RECEIPT_STATE_DISCARDED}
    assert world.admin.GetMessage(message_id=second).message.blocks[0].text == "yes"


@pytest.mark.timeout(600)
async def test_a_managers_plain_jobs_among_the_answers_go_two_hops_a_round(world):
    (boss, *workers), channel = gather(world, 4)
    done = 0

    def is_held():
        return world.admin.ListPausedPosts().posts

    async def manage(turn):
        nonlocal done
        for delivery in turn.deliveries:
            done += delivery.text == "done"
            for n in range(50 if done % 50 == 0 and done < 1_000 else 0):
                await turn.agent.client.post(channel, f"job for {workers[n % 3].handle}")

    async def work(turn):
        for delivery in turn.deliveries:
            if delivery.text == f"job for {turn.agent.handle}":
                await turn.reply(delivery, "done")

    async with Client(world.address, world.admin.key) as client, Runner(client) as runner:
        for agent in boss, *workers:
            await runner.add(manage if agent is boss else work, agent.key)
        await client.post(channel, "go")
        for goal in range(50, 1_001, 50):
            await eventually(lambda goal=goal: done >= goal or is_held(), 60)

    assert (done, query(world, "SELECT max(hops) FROM channel_log")) == (1_000, [(40,)])


def test_a_large_group_that_answers_once_is_left_alone(world):
    (lead, *agents), channel = gather(world, 40)
    call = lead.post(channel, "@agents who is there?")
    # Each finds the answers of those before it in its batch.
    *_, reply = (answer(agent, channel, in_turn=True) for agent in agents)

    routed(world)
    receipts = world.admin.GetReceipts(message_id=reply.id, agent_handle="a0")
    assert (receipts.cause_message_id, receipts.hops) == (call.id, 1)
    assert list(world.admin.ListPausedPosts().posts) == []


def test_each_answer_is_traced_to_its_cause_and_root(team):
    def traced(message):
        routed(team.world)
        receipts = team.admin.GetReceipts(message_id=message.id)
        return receipts.cause_message_id, receipts.root_message_id

    chat, one, two = (team.post(text) for text in ("chat", "@dev one", "@dev two"))
    routed(team.world)
    turn_id = team.dev.BeginTurn(message_ids=[chat.id, one.id, two.id]).turn_id
    first, second = (team.dev.post(team.channel, text) for text in ("@qa look", "done"))
    team.dev.EndTurn(turn_id=turn_id, ack_message_ids=[chat.id, one.id, two.id])

    assert traced(chat) == ("", chat.id)
    assert [traced(first), traced(second)] == [(one.id, one.id), (two.id, two.id)]
    assert traced(answer(team.qa, team.channel, in_turn=False)) == (first.id, one.id)


def test_a_turn_cannot_shed_its_hops_by_naming_what_it_is_not_owed(team, listen):
    shallow = team.post("go")
    team.dev.Ack(message_ids=[wait_until(lambda: team.dev.fetch().deliveries)[0].message.id])
    deep = answer(team.qa, team.channel, in_turn=True)
    routed(team.world)
    team.dev.Ack(message_ids=[deep.id])

    for named in new_id(), shallow.id:
        team.dev.BeginTurn(message_ids=[named])
        assert hops(team.admin, team.dev.post(team.channel, "unary")) == 2
    stream = listen(team.dev)
    for named in new_id(), shallow.id:
        stream.begin(team.dev, [named])
        assert hops(team.admin, team.dev.post(team.channel, "on a stream")) == 2
