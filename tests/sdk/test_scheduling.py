"""Posts that wait, reminders and schedules."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from bench.systems import seed
from compass.v1 import oversight_pb2
from compass_client import (
    AlreadyExists,
    Client,
    InvalidArgument,
    NotFound,
    ask,
    asks_of,
    data_of,
    text_of,
)
from compass_core.broker.broker import Broker
from compass_core.store.messages import firing
from compass_sweeper.parts import PartsFailed
from compass_sweeper.timers import Timers
from tests.delivery.helpers import owed, query, routed
from tests.oversight.test_loops import notices
from tests.sdk.support import Script
from tests.support.servers import owner_url
from tests.support.timers import make_due
from tests.support.waiting import eventually

HOUR = 3_600


async def history(client, channel="scout"):
    return [text_of(each) for each in reversed(await client.list_messages(channel))]


async def test_a_delayed_post_comes_once_whole_and_not_early(admin, runner, scout):
    script = Script()
    await runner.add(script, scout.key)

    waiting = await admin.post(
        "scout", "@scout go", delay=1, topic="later", create_topic=True, data=1, files={"f": b"x"}
    )

    (delivery,) = (await script.turn()).deliveries
    assert (delivery.id, delivery.is_steer, delivery.topic_name) == (waiting.id, True, "later")
    assert delivery.message.at_unix_ms >= waiting.at_unix_ms - 1
    assert (delivery.data, await delivery.files[0].read()) == (1, b"x")
    assert (await admin.list_scheduled(), await history(admin)) == ([], ["@scout go"])


async def test_until_its_time_a_post_leaves_no_trace_and_can_be_cancelled(world, admin, scout):
    at = datetime.now(UTC).replace(microsecond=0) + timedelta(hours=1)
    kept = await admin.post("scout", "kept", at=at)
    gone = await admin.post(
        "scout", "gone", delay=timedelta(hours=2), topic="t", create_topic=True, files={"f": b"x"}
    )

    assert kept.at_unix_ms == pytest.approx(at.timestamp() * 1000, abs=1)
    assert [each.message for each in await admin.list_scheduled()] == [kept, gone]
    assert (await history(admin), await admin.list_topics("scout"), owed(scout)) == ([], [], [])
    with pytest.raises(NotFound):
        await admin.files_of(gone)[0].read()
    await admin.cancel_scheduled(gone)
    make_due(world)

    assert owed(scout) == ["kept"]
    with pytest.raises(NotFound, match="may have been posted"):
        await admin.cancel_scheduled(kept)
    await eventually(lambda: not query(world, "SELECT FROM files"))


async def test_only_its_author_and_that_agents_owner_see_and_cancel_it(world, admin, scout):
    sibling, colleague = world.agent("sibling"), world.user()
    waiting = await admin.with_key(scout.key).post("scout", "mine", delay=HOUR)

    for other in admin.with_key(sibling.key), admin.with_key(colleague.key):
        assert await other.list_scheduled() == []
        with pytest.raises(NotFound):
            await other.cancel_scheduled(waiting)
    (listed,) = await admin.with_key(scout.key).list_scheduled()
    assert await admin.list_scheduled() == [listed]
    await admin.cancel_scheduled(listed)
    assert await admin.list_scheduled() == []


async def test_a_list_of_large_posts_comes_in_pages_that_fit(admin, scout):
    posted = [await admin.post("scout", f"{n}" + "x" * 250_000, delay=HOUR) for n in range(18)]

    assert [each.message.id for each in await admin.list_scheduled()] == [p.id for p in posted]


async def test_a_repeat_is_one_post_before_its_time_and_after(world, admin, scout):
    def post(client, text="once"):
        return client.post("scout", text, delay=HOUR, client_request_id="job")

    async with Client(world.address, world.admin.key) as other:
        racing = await asyncio.gather(*(post(each) for each in [admin, other] * 4))
    with pytest.raises(AlreadyExists):
        await post(admin, "other words")
    make_due(world)

    assert {each.id for each in racing} == {(await post(admin)).id}
    assert (await admin.list_scheduled(), await history(admin)) == ([], ["once"])


@pytest.mark.parametrize("text", ["later", "other words"])
async def test_a_post_cannot_take_the_request_id_of_one_that_waits(world, admin, scout, text):
    waiting = await admin.post("scout", "later", delay=HOUR, client_request_id="job")

    with pytest.raises(AlreadyExists, match="'job'"):
        await admin.post("scout", text, client_request_id="job")
    make_due(world)

    assert text_of(await admin.get_message(waiting.id)) == "later"
    assert await history(admin) == ["later"]


async def test_a_zone_may_be_given_as_an_object(admin, scout):
    await admin.add_schedule("scout", "tick", cron="@yearly", tz=ZoneInfo("Asia/Tokyo"))
    await admin.remind("tick", cron="@yearly", tz=UTC)

    assert [each.time_zone for each in await admin.list_scheduled()] == ["Asia/Tokyo", "UTC"]


async def test_what_could_not_be_posted_now_is_refused_now(world, admin, scout):
    hidden = world.agent("hidden", owner=world.user()).home_channel_id
    with pytest.raises(NotFound, match="Channel not found"):
        await admin.post(hidden, "x", delay=1)
    with pytest.raises(NotFound, match="no topic"):
        await admin.post("scout", "x", delay=1, topic="typo")
    for wrong, cause in (
        ({"delay": -1}, "from 0"),
        ({"delay": float("nan")}, "from 0"),
        ({"delay": 1, "at": 1}, "Choose one"),
        ({"at": 30}, "use `delay`"),
        ({"at": 2e12}, "unit"),
        ({"delay": float("inf")}, "unit"),
        ({"expires_in": 1e12}, "unit"),
        ({"delay": 1, "streaming": True}, "streaming"),
    ):
        with pytest.raises(InvalidArgument, match=cause):
            await admin.post("scout", "x", **wrong)
    with pytest.raises(TypeError, match="not str"):
        await admin.post("scout", "x", delay="30s")

    assert (await admin.list_scheduled(), await history(admin)) == ([], [])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("removed", "not a participant"),
        ("suspended", "was suspended"),
        ("read only", "could not write"),
        ("keys revoked", "no working key"),
        ("retired", "retired"),
    ],
)
@pytest.mark.slow
async def test_access_is_judged_when_it_fires(world, admin, scout, change, cause):
    channel = world.channel("team", members=[scout])
    await admin.with_key(scout.key).post(channel, "too late", delay=HOUR)

    if change == "removed":
        await admin.update_members(channel, remove=["scout"])
    elif change == "suspended":
        await admin.set_agent_suspended("scout", True)
    elif change == "read only":
        await admin.set_grant("scout", "read")
    elif change == "retired":
        await admin.retire_agent("scout")
    else:
        for key in await admin.list_keys("scout"):
            await admin.revoke_key(key.id)
    make_due(world)

    (refused,) = await admin.list_scheduled()
    assert cause in refused.refusal
    if change == "removed":
        (notice,) = await eventually(lambda: notices(world.admin))
        assert "A scheduled post of `scout` could not be made" in notice
    make_due(world, ago="1 s")
    assert (await admin.list_scheduled(), await history(admin, channel)) == ([], [])


async def test_it_carries_the_hops_and_the_cause_of_when_it_was_made(world, admin, scout):
    agent = admin.with_key(scout.key)

    async def in_a_turn_on(text, hops):
        job = await admin.post("scout", text)
        routed(world)
        query(world, "UPDATE channel_log SET hops = :n WHERE message_id = :id", n=hops, id=job.id)
        return job, await agent.begin_turn([job.id])

    job, turn_id = await in_a_turn_on("first", hops=6)
    waiting = await agent.post("scout", "later", delay=HOUR)
    await agent.end_turn(turn_id, ack=[job.id])
    await in_a_turn_on("second", hops=40)
    make_due(world)

    receipts = world.admin.GetReceipts(message_id=waiting.id)
    assert (receipts.hops, receipts.cause_message_id) == (7, job.id)


async def test_a_reminder_steers_its_own_agent_until_that_acks_it(world, admin, scout):
    other, agent = world.agent("other"), admin.with_key(scout.key)
    await admin.update_members("scout", add=["other"])
    reminder = await agent.remind("ask @other", delay=HOUR, data=[1])
    make_due(world)

    (delivery,) = (await agent.fetch()).deliveries
    assert (delivery.is_steer, delivery.message.reminder, delivery.data) == (True, True, [1])
    assert owed(other) == []
    await agent.ack([reminder.id])

    (receipt,) = world.admin.GetReceipts(message_id=reminder.id).receipts
    assert (receipt.agent_handle, receipt.state) == ("scout", oversight_pb2.RECEIPT_STATE_ACKED)
    assert owed(scout) == []


async def test_reminders_that_breed_reach_a_stream_and_are_stopped(world, admin, runner, scout):
    async def again(turn):
        await turn.agent.client.remind("again", delay=0)

    await admin.set_hop_budget("scout", 3)
    await runner.add(again, scout.key)
    await admin.post("scout", "start")

    await eventually(lambda: query(world, "SELECT FROM paused_posts"), timeout=30)
    assert await history(admin) == ["start"] + ["again"] * 4


@pytest.mark.parametrize("way", ["remind", "add_schedule"])
async def test_an_agents_schedule_for_itself_reaches_it_each_time(world, admin, scout, way):
    agent = admin.with_key(scout.key)
    where = ["scout"] * (way == "add_schedule")
    await admin.set_hop_budget("scout", 1)
    await getattr(agent, way)(*where, "tick", cron="@yearly")

    for _ in range(3):
        make_due(world, "1 min")
        (delivery,) = (await agent.fetch()).deliveries
        assert (delivery.text, delivery.message.reminder) == ("tick", True)
        await agent.ack([delivery.id])


async def test_a_request_id_is_not_reused_for_other_times(admin, scout):
    same = {"cron": "0 8 * * *", "client_request_id": "daily"}
    first = await admin.add_schedule("scout", "tick", **same)
    await admin.post("scout", "tick", client_request_id="once")

    assert await admin.add_schedule("scout", "tick", **same, tz="utc") == first
    for other in {"cron": "0 9 * * *"}, {"tz": "Asia/Tokyo"}, {"client_request_id": "once"}:
        with pytest.raises(AlreadyExists):
            await admin.add_schedule("scout", "tick", **same | other)
    with pytest.raises(AlreadyExists):
        await admin.post("scout", "tick", delay=HOUR, client_request_id="daily")


async def test_a_persons_reminder_comes_among_their_notices(world, admin):
    reminder = await admin.remind("water the plants", delay=HOUR)
    make_due(world)

    assert await history(admin, reminder.channel_id) == ["water the plants"]
    assert "compass" in (await admin.get_channel(reminder.channel_id)).name


async def test_a_schedule_posts_once_for_all_that_an_outage_missed(world, admin, scout):
    added = await admin.add_schedule(
        "scout", ask("Deploy?"), cron="0 8 1 1 *", tz="europe/berlin", data={"n": 1}
    )
    first_due = datetime.fromtimestamp(added.message.at_unix_ms / 1000, UTC)

    for ago in "3 years", "1 min":
        make_due(world, ago)

    second, first = await admin.list_messages("scout")
    assert (f"{first_due:%m-%d %H:%M}", added.time_zone) == ("01-01 07:00", "Europe/Berlin")
    assert asks_of(first)[0].ask_id != asks_of(second)[0].ask_id
    assert (data_of(second), len(owed(scout))) == ({"n": 1}, 2)
    assert await admin.list_scheduled() == [added]


async def test_a_retired_agents_schedule_ends(world, admin, scout):
    await admin.with_key(scout.key).add_schedule("scout", "tick", cron="@yearly")
    await admin.retire_agent("scout")

    for _ in "refused", "forgotten":
        make_due(world, "1 min")

    assert await admin.list_scheduled() == []


async def test_a_reminder_that_an_owner_set_needs_no_key_of_its_agent(world, admin):
    await admin.create_agent("keyless")
    key = await admin.create_key("keyless", temporary=True)
    reminder = await admin.with_key(key.secret).remind("tea", delay=HOUR)
    await admin.revoke_key(key.key_id)

    make_due(world)

    assert text_of(await admin.get_message(reminder)) == "tea"


@pytest.mark.parametrize("state", ["suspended", "paused"])
async def test_a_schedule_that_is_refused_says_why_and_goes_on(world, admin, scout, state):
    await admin.with_key(scout.key).add_schedule("scout", "tick", cron="@yearly")
    set_state = getattr(admin, f"set_agent_{state}")
    await set_state("scout", True)
    make_due(world, "1 min")
    assert state in (await admin.list_scheduled())[0].refusal

    await set_state("scout", False)
    make_due(world, "1 min")

    assert ((await admin.list_scheduled())[0].refusal, await history(admin)) == ("", ["tick"])


@pytest.fixture
def waiting_world(own_fleet):
    """With no sweeper of its own, and with 30 posts and 30 schedules that are due."""
    own_fleet.start_api()
    world = own_fleet.world()
    home = world.agent("scout").home_channel_id
    for number in range(60):
        when = {"cron": "@yearly"} if number % 2 else {"delay_ms": 1000 * HOUR}
        world.admin.SchedulePost(
            post={"channel_id": home, "blocks": [{"text": f"{number}"}]}, **when
        )
    query(world, "UPDATE scheduled_posts SET visit_at = now()")
    return world


def sweep(fleet):
    with closing(Broker(fleet.settings)) as broker:
        return Timers(fleet.settings, fleet.database, broker).fire_due_posts()


def test_several_sweepers_post_each_firing_once(waiting_world, own_fleet, monkeypatch):
    monkeypatch.setattr("compass_sweeper.parts._PATIENCE_SECONDS", 60)

    with ThreadPoolExecutor(4) as sweepers:
        assert sum(sweepers.map(sweep, [own_fleet] * 4)) == 60

    assert query(waiting_world, "SELECT count(*), count(DISTINCT body) FROM messages") == [(60, 60)]


def test_a_post_that_fails_is_kept_and_stops_no_other(waiting_world, own_fleet, monkeypatch):
    monkeypatch.setattr("compass_sweeper.parts._PATIENCE_SECONDS", 60)
    monkeypatch.setattr(firing, "_AFTER_FAILURE", timedelta(hours=1))
    ((broken,),) = query(
        waiting_world,
        "UPDATE scheduled_posts SET request = '\\xff', visit_at = now() - interval '1 day' "
        "WHERE id = (SELECT id FROM scheduled_posts WHERE cron IS NULL LIMIT 1) RETURNING id",
    )

    with pytest.raises(PartsFailed):
        sweep(own_fleet)

    assert sweep(own_fleet) == 59
    assert query(waiting_world, "SELECT id FROM scheduled_posts WHERE cron IS NULL") == [(broken,)]


def test_a_look_for_due_posts_reads_none_that_are_not(own_fleet):
    own_fleet.start_api()
    world = own_fleet.world()
    workspace = seed.Workspace(world.id, world.admin.id, "", owner_url(own_fleet.settings))
    read = (
        "SELECT sum(pg_stat_get_xact_tuples_returned(indexrelid)) FROM pg_index "
        "WHERE indrelid = 'scheduled_posts'::regclass"
    )

    with own_fleet.database.transaction(None) as conn:
        # First while there are none, since that plan is kept.
        assert [firing.workspaces_with_due_posts(conn) for _ in range(3)] == [[]] * 3
        seed.add_waiting_posts(workspace, 1_000)
        assert firing.workspaces_with_due_posts(conn) == []
        assert conn.exec_driver_sql(read).scalar() == 0
