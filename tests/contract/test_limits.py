import asyncio
from contextlib import closing
from functools import partial

import pytest
from google.rpc import error_details_pb2
from grpc_status import rpc_status
from pydantic import SecretStr

from compass_api.edge.post_rate import PostRate
from compass_cli.stack.ports import HOST, free_port
from compass_core.broker import redis_clients
from compass_core.broker.availability import Availability
from compass_core.errors import ResourceExhausted
from compass_core.ids import new_id
from tests.support.comms import add_crowd, flat, ids, pages, race, refusals, sql
from tests.support.errors import refused
from tests.support.fleet import Fleet
from tests.support.world import Actor

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def strict_fleet(servers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("strict")
    with closing(Fleet(servers, servers.redis, folder, redis_prefix="strict")) as fleet:
        fleet.start_api(max_tree_depth=3, max_agents_per_owner=6, post_rate=0.01, post_burst=3)
        yield fleet


def grow(admin, *chain):
    for parent, child in zip(["", *chain], chain, strict=False):
        admin.CreateAgent(handle=child, parent_handle=parent)


def test_depth_is_limited_on_create_and_on_move(strict_fleet):
    admin = strict_fleet.world().admin
    grow(admin, "a1", "a2", "a3")
    grow(admin, "b1", "b2")

    with refused("FAILED_PRECONDITION", "limit is 3"):
        admin.CreateAgent(handle="a4", parent_handle="a3")
    with refused("FAILED_PRECONDITION", "limit is 3"):
        admin.ReparentAgent(agent_handle="b1", new_parent_handle="a2")

    assert admin.ReparentAgent(
        agent_handle="b1", new_parent_handle="a1"
    ).account.agent.parent_agent_id
    assert admin.CreateAgent(handle="a4").account.handle == "a4"


def test_a_move_and_a_creation_cannot_pass_the_depth_together(strict_fleet):
    for _ in range(5):
        admin = strict_fleet.world().admin
        grow(admin, "a1", "a2")
        grow(admin, "b1")

        outcomes = race(
            partial(admin.ReparentAgent, agent_handle="b1", new_parent_handle="a2"),
            partial(admin.CreateAgent, handle="b2", parent_handle="b1"),
        )

        assert refusals(outcomes) == ["FAILED_PRECONDITION"]


def test_registered_agents_are_limited_even_in_a_race(strict_fleet):
    admin = strict_fleet.world().admin
    grow(admin, "a1", "a2")

    outcomes = race(*(partial(admin.RegisterAgent, handle=f"r{n}") for n in range(7)))

    assert refusals(outcomes) == ["RESOURCE_EXHAUSTED"] * 3
    with refused("RESOURCE_EXHAUSTED", "COMPASS_MAX_AGENTS_PER_OWNER"):
        admin.RegisterAgent(handle="more")
    admin.RetireAgent(agent_handle=admin.ListMyAgents().agents[-1].handle)
    assert admin.RegisterAgent(handle="more").agent.handle == "more"


def test_agents_per_owner_are_limited_even_in_a_race(strict_fleet):
    world = strict_fleet.world()

    outcomes = race(*(partial(world.admin.CreateAgent, handle=f"a{n}") for n in range(9)))

    assert refusals(outcomes) == ["RESOURCE_EXHAUSTED"] * 3
    assert len(world.admin.ListAccounts().accounts) == 1 + 6
    assert world.user().CreateAgent(handle="a0").account.handle == "a0"


def test_posts_are_limited_per_key_with_a_retry_delay(strict_fleet):
    world = strict_fleet.world()
    agent = world.agent("chatty")
    for number in range(3):
        agent.post(agent.home_channel_id, str(number))

    with refused("RESOURCE_EXHAUSTED", "bursts of 3") as limited:
        agent.post(agent.home_channel_id, "one too many")

    retry = error_details_pb2.RetryInfo()
    assert rpc_status.from_call(limited.error).details[0].Unpack(retry)
    assert 0 < retry.retry_delay.ToTimedelta().total_seconds() <= 100
    world.admin.post(agent.home_channel_id, "another key")
    assert len(agent.ListMessages(channel_id=agent.home_channel_id).messages) == 4


@pytest.fixture
async def post_rates(store_settings):
    """Makes the limiters of nodes that share a Redis, which may be down."""
    clients = []

    def make(rate, burst, *, redis_url=None, **options):
        changes = {"post_rate": rate, "post_burst": burst}
        changes |= {"redis_url": SecretStr(redis_url)} if redis_url else {}
        settings = store_settings.model_copy(update=changes)
        clients.append(redis_clients.asyncio_client(settings))
        return PostRate(settings, clients[-1], Availability(), **options)

    yield make
    for client in clients:
        await client.aclose()


async def test_without_redis_waiting_out_the_retry_delay_earns_exactly_one_post(post_rates):
    now = 0.0
    rate = post_rates(2, 2, redis_url=f"redis://{HOST}:{free_port()}", clock=lambda: now)
    await rate.take("key")
    await rate.take("key")
    with pytest.raises(ResourceExhausted) as limited:
        await rate.take("key")

    now += limited.value.retry_after
    await rate.take("key")

    with pytest.raises(ResourceExhausted):
        await rate.take("key")


async def test_nodes_share_a_keys_burst_and_what_one_spends_unasked_is_owed(
    post_rates, monkeypatch
):
    # On a busy machine Redis would seem to be down, and each node would then have a whole burst.
    monkeypatch.setattr("compass_api.edge.post_rate._CALL_SECONDS", 60)
    key_id, nodes = new_id(), [post_rates(0.001, 1_000) for _ in range(4)]

    async def admitted(some, posts):
        takes = (node.take(key_id) for _ in range(posts) for node in some)
        return (await asyncio.gather(*takes, return_exceptions=True)).count(None)

    assert 1_000 <= await admitted(nodes[:3], 1_000) <= 1_040
    assert await admitted(nodes[:3], 10) == 0
    assert await admitted(nodes[3:], 100) == 20
    with pytest.raises(ResourceExhausted) as limited:
        await nodes[3].take(key_id)
    assert limited.value.retry_after > 20_000


def test_handles_in_one_request_are_limited(world):
    agent = world.agent("a")
    channel = world.admin.CreateChannel(name="c", member_handles=["a"] * 1000).channel

    with refused("INVALID_ARGUMENT", "limit is 1000"):
        world.admin.CreateChannel(name="c", member_handles=["a"] * 1001)
    with refused("INVALID_ARGUMENT", "limit is 1000"):
        agent.UpdateChannelMembers(
            channel_id=channel.id, add_member_handles=["a"] * 501, subscribe_handles=["a"] * 500
        )


def test_member_lists_are_capped_with_the_caller_kept_and_the_rest_paged(fleet, world, team):
    with fleet.database.transaction(world.id) as conn:
        crowd = add_crowd(conn, team.admin.id, team.lead.id, 5_200)
    # The caller has the highest id, so a plain cut would drop it.
    last = max(crowd)
    sql(
        fleet,
        world,
        "INSERT INTO channel_subscriptions (channel_id, account_id, subscribed) "
        "SELECT :room, id, true FROM accounts WHERE parent_id = :lead",
        room=team.room.id,
        lead=team.lead.id,
    )
    handle = sql(fleet, world, "SELECT handle FROM accounts WHERE id = :id", id=last)[0].handle
    team.admin.SetAgentGrant(agent_handle=handle, level="GRANT_LEVEL_READ")
    caller = Actor(world, team.admin.CreateKey(agent_handle=handle).secret)

    room = caller.GetChannel(channel_id=team.room.id).channel
    paged = pages(caller.ListChannelMembers, "members", channel_id=room.id, page_size=10**6)

    assert room.member_count == 5_203
    for listed in (room.member_account_ids, room.subscriber_account_ids):
        assert len(set(listed)) == 5_000
        assert last in listed
    assert [len(page) for page in paged] == [5_000, 203]
    everyone = {*crowd, *ids(team.admin, team.lead, team.worker)}
    assert {member.account_id for member in flat(paged)} == everyone
    assert sum(member.subscribed for member in flat(paged)) == 5_201


def test_a_page_of_large_channels_stays_within_what_a_client_accepts(fleet, world):
    boss = world.agent("boss")
    rooms = [world.tree_channel(f"room-{number}", boss) for number in range(24)]
    with fleet.database.transaction(world.id) as conn:
        add_crowd(conn, world.admin.id, boss.id, 5_000)

    paged = pages(world.admin.ListChannels, "channels", page_size=100)

    assert len(paged) == 2
    assert sorted(c.id for c in flat(paged)) == sorted([*ids(*rooms), boss.home_channel_id])


def test_updates_and_answers_count_toward_the_post_rate(strict_fleet):
    admin = strict_fleet.world().admin
    channel = admin.CreateChannel(name="notes").channel
    blocks = [{"ask": {"questions": [{"question_id": "q"}]}}]
    message = admin.PostMessage(channel_id=channel.id, blocks=blocks).message
    admin.UpdateMessage(message_id=message.id, blocks=blocks)
    admin.RespondToAsk(ask_id=message.blocks[0].ask.ask_id, answers=[{"question_id": "q"}])

    with refused("RESOURCE_EXHAUSTED"):
        admin.post(channel, "one too many")
