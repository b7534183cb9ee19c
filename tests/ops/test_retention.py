"""Retention removes what nobody needs, and leaves no gap to wait on."""

from contextlib import closing
from datetime import timedelta

import grpc
import pytest
import sqlalchemy as sa
from pydantic import ValidationError

from compass.v1 import identity_pb2
from compass_core.broker.broker import Broker
from compass_core.secrets import hash_secret
from compass_core.settings import Settings
from compass_core.store.base import sweep_set
from compass_core.store.base.access import Credential, authenticate
from compass_core.store.delivery import fetch, retention
from compass_core.store.delivery.retention import Policy
from compass_sweeper.retention import Retention
from tests.delivery.helpers import routed
from tests.queues.support import Pool, finish, take
from tests.store.workspace import BUDGET
from tests.support.errors import refused
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

DAY = timedelta(days=1)
KEEP_OWED = Policy(DAY)
TWO_DAYS_AT_MOST = Policy(DAY, 2 * DAY)
HELD = "SELECT seq FROM paused_posts"


def sql(world, text, **parameters):
    with world.fleet.database.transaction(world.id) as conn:
        result = conn.execute(sa.text(text), parameters)
        return list(result.scalars()) if result.returns_rows else None


def age(world, days=3):
    """Let everything so far be routed, and then that many days pass for it."""
    wait_until(lambda: not sql(world, "SELECT seq FROM unrouted WHERE retry_at IS NULL"))
    for change in (
        "channel_log SET routed_at = routed_at - :by",
        "paused_posts SET paused_at = paused_at - :by",
        "unrouted SET queued_at = queued_at - :by",
        "channel_retention SET fresh_since = fresh_since - :by, review_at = review_at - :by",
    ):
        sql(world, f"UPDATE {change}", by=days * DAY)


def sweep(world, policy=KEEP_OWED):
    with closing(Broker(world.fleet.settings)) as broker:
        return Retention(world.fleet.database, broker, policy).expire_messages()


@pytest.fixture(autouse=True)
def _whole_sweeps_of_this_workspace_alone(world, monkeypatch):
    monkeypatch.setattr("compass_sweeper.retention._SECONDS", 60)
    monkeypatch.setattr("compass_sweeper.parts._PATIENCE_SECONDS", 60)
    yield
    sql(world, "UPDATE channel_retention SET fresh_since = now(), review_at = NULL")
    sql(world, "UPDATE paused_posts SET paused_at = now()")


def history(world, channel):
    messages = world.admin.ListMessages(channel_id=channel.id).messages
    return {each.blocks[0].text or "ask" for each in messages}


def texts(fetched):
    return [each.message.blocks[0].text for each in fetched.deliveries]


def grant(agent, level):
    agent.world.admin.SetAgentGrant(agent_handle=agent.ref, level=level)


@pytest.fixture
def crowded(world):
    """A channel with an old message for each reason to keep one, and one with none."""
    reader, named, loud = (world.agent(name) for name in ("reader", "named", "loud"))
    channel = world.channel("all", members=[named, loud], subscribe=[reader])
    world.admin.SetAgentPaused(agent_handle="loud", paused=True)
    posted = {
        text: world.admin.post(channel, text).id
        for text in ("done @reader", "pinned", "owed", "@named", "parked")
    }
    ask = {"ask": {"questions": [{"question_id": "go", "question": "Go?"}]}}
    posted["ask"] = named.PostMessage(channel_id=channel.id, blocks=[ask]).message.id
    loud.post(channel, "paused")
    world.admin.post(channel, "streaming", streaming=True)
    world.admin.UpdatePinnedBoard(channel_id=channel.id, pin={"message_id": posted["pinned"]})
    age(world)
    reader.Ack(message_ids=[posted[each] for each in ("done @reader", "pinned", "@named", "ask")])
    reader.Reject(message_ids=[posted["parked"]], reason="no")
    world.admin.post(channel, "young")
    age(world, days=0)
    return channel, reader, named, posted


def test_it_is_off_by_default(world, crowded):
    assert world.fleet.settings.message_retention_seconds is None
    assert sweep(world, None) == 0


def test_a_message_stays_while_anyone_needs_it(world, crowded):
    channel, reader, named, posted = crowded
    untouchable = {"paused", "streaming", "young"}

    assert sweep(world) == 1
    assert history(world, channel) == untouchable | {"pinned", "owed", "@named", "parked", "ask"}

    reader.Ack(message_ids=[posted["owed"]])
    world.admin.DiscardParked(agent_handle=reader.handle, message_ids=[posted["parked"]])
    named.Ack(message_ids=[posted["@named"]])
    world.admin.UpdatePinnedBoard(channel_id=channel.id, unpin_message_id=posted["pinned"])
    sql(world, "UPDATE asks SET answered = true")
    age(world, days=0.5)
    assert sweep(world) == 5
    assert history(world, channel) == untouchable
    assert sql(world, "SELECT count(review_at) FROM channel_retention") == [0]


def test_an_interrupted_post_goes_after_the_retention_time(world):
    dev = world.agent("dev")
    channel = world.channel("work", subscribe=[dev])
    job = world.admin.post(channel, "job")
    routed(world)
    turn_id = dev.BeginTurn(message_ids=[job.id]).turn_id
    dev.post(channel, "half a w", streaming=True)
    dev.EndTurn(turn_id=turn_id, failed=True)
    sweep(world)
    assert history(world, channel) == {"job", "half a w"}

    sql(world, "UPDATE abandoned_posts SET at = now() - interval '100 days'")

    assert sweep(world) == 1
    assert history(world, channel) == {"job"}
    assert sql(world, "SELECT count(*) FROM causes") == [0]


def test_past_the_maximum_age_only_a_pin_keeps_it_and_nothing_hangs_on(world, crowded):
    channel, reader, named, posted = crowded

    # A held post waits for the next sweep if a worker has its channel locked.
    wait_until(lambda: sweep(world, TWO_DAYS_AT_MOST) == 0 and not sql(world, HELD))

    assert history(world, channel) == {"pinned", "streaming", "young"}
    for table in "mentions", "steers", "retries", "asks", "paused_posts":
        assert sql(world, f"SELECT count(*) FROM {table}") == [0], table
    assert texts(reader.fetch(wait_ms=5_000)) == ["young"]
    assert texts(named.fetch()) == []
    assert sql(world, "SELECT count(*) FROM channel_log") == [2]
    reader.Ack(message_ids=[posted["owed"]])
    with pytest.raises(grpc.RpcError, match="not found"):
        world.admin.GetReceipts(message_id=posted["owed"])


def test_a_set_aside_message_goes_only_at_the_maximum_age(world):
    channel = world.channel("all")
    world.admin.post(channel, "stuck", streaming=True)
    sql(
        world,
        """WITH post AS (DELETE FROM streaming_posts RETURNING *)
        INSERT INTO unrouted (channel_id, seq, message_id, attempts, retry_at)
        SELECT channel_id, seq, message_id, 9, now() + '1 hour' FROM post""",
    )
    age(world)

    assert sweep(world) == 0
    assert wait_until(lambda: sweep(world, TWO_DAYS_AT_MOST)) == 1
    assert sql(world, "SELECT seq FROM unrouted UNION SELECT seq FROM messages") == []


@pytest.mark.parametrize("lost", ["grant", "place", "grant and cursor"])
def test_an_agent_that_regains_access_flows_on(world, lost):
    boss = world.agent("boss")
    away = world.agent("away", boss)
    channel = world.tree_channel("team", boss, subscribe=[away])
    for text in "old", "old @away":
        world.admin.post(channel, text)
    age(world)
    for text in "one", "two":
        world.admin.post(channel, text)
    age(world, days=0)
    if lost == "place":
        world.admin.ReparentAgent(agent_handle="away")
    else:
        grant(away, identity_pb2.GRANT_LEVEL_NONE)

    assert sweep(world) == 2

    if lost == "grant and cursor":
        with world.fleet.database.transaction(world.id) as conn:
            conn.execute(sa.text("DELETE FROM cursors WHERE channel_id = :id"), {"id": channel.id})
            sweep_set.restore_cursors(conn, channel.id, [away.id])
    world.admin.ReparentAgent(agent_handle="away", new_parent_handle="boss")
    grant(away, identity_pb2.GRANT_LEVEL_WRITE)
    fetched = away.fetch(max_messages=1)
    assert (texts(fetched), fetched.remaining) == (["one"], 1)


def test_a_connected_agent_flows_on(world, listen):
    slow = world.agent("slow")
    channel = world.channel("all", subscribe=[slow])
    for _ in range(4):
        world.admin.post(channel, "old")
    age(world)
    for text in "one", "two":
        world.admin.post(channel, text)
    age(world, days=0)
    stream = listen(slow, max_messages=1)
    assert stream.batch(slow).remaining == 5

    assert sweep(world, TWO_DAYS_AT_MOST) == 4

    batch = stream.batch(slow)
    assert (batch.texts, batch.remaining) == (["one"], 1)


def test_a_fetch_that_a_removal_overtakes_reads_again(world, monkeypatch):
    slow = world.agent("slow")
    channel = world.channel("all", subscribe=[slow])
    world.admin.post(channel, "old")
    age(world)
    world.admin.post(channel, "new")
    age(world, days=0)
    load_encoded = fetch.load_encoded

    def load_after_a_sweep(conn, locations):
        sweep(world, TWO_DAYS_AT_MOST)
        return load_encoded(conn, locations)

    monkeypatch.setattr(fetch, "load_encoded", load_after_a_sweep)
    credential = Credential(hash_secret(slow.key), "")
    with world.fleet.database.transaction(world.id) as conn:
        request = fetch.Request(authenticate(conn, [credential])[credential], BUDGET, False)
        offer = fetch.fetch(conn, [request])[0].offer

    assert [message.location.position for message in offer.delivers.messages] == [2]


def test_kept_messages_are_not_read_again_and_hold_up_no_others(world, monkeypatch):
    monkeypatch.setattr(retention, "_BATCH_MESSAGES", 4)
    slow = world.agent("slow")
    channel = world.channel("all", subscribe=[slow])
    ask = {"ask": {"questions": [{"question_id": "go", "question": "Go?"}]}}
    for _ in range(5):
        slow.PostMessage(channel_id=channel.id, blocks=[ask])
    ids = [world.admin.post(channel, "hello").id for _ in range(25)]
    age(world)
    slow.Ack(message_ids=ids[-6:])

    assert sweep(world) == 6

    with world.fleet.database.transaction(world.id) as conn:
        reads = sa.text(
            """SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables
            WHERE relname IN ('messages', 'channel_log')"""
        )
        before = conn.scalar(reads)
        assert retention.due_channels(conn, KEEP_OWED, 10) == []
        assert retention.expire(conn, channel.id, Policy(DAY, 9 * DAY)).messages == 0
        assert conn.scalar(reads) - before <= 3


@pytest.mark.parametrize("retention_seconds", [None, 61])
def test_a_maximum_age_needs_a_retention_that_is_no_longer(retention_seconds):
    with pytest.raises(ValidationError, match="COMPASS_MESSAGE_RETENTION_SECONDS"):
        Settings(
            database_url="postgresql://db/compass",
            message_retention_seconds=retention_seconds,
            message_max_age_seconds=60,
        )


def test_a_file_goes_with_its_message_and_frees_its_quota(world):
    channel = world.channel("logs")
    old = {"id": world.admin.WriteFile(data=b"old").file_id, "name": "log", "size": 3}
    world.admin.PostMessage(channel_id=channel.id, blocks=[{"file": old}])
    age(world)
    new = {"id": world.admin.WriteFile(data=b"newer").file_id, "name": "log", "size": 5}
    world.admin.PostMessage(channel_id=channel.id, blocks=[{"file": new}])

    assert sweep(world) == 1

    with refused("NOT_FOUND"):
        world.admin.ReadFile(file_id=old["id"])
    wait_until(lambda: sql(world, "SELECT bytes FROM file_usage") == [5])
    assert sql(world, "SELECT data FROM file_chunks") == [b"newer"]


def test_a_job_is_kept_until_it_is_done_and_an_answer_until_its_requester_has_it(world):
    pool = Pool(world, tree=True)
    pool.lead.PostRequest(channel_id=pool.id, blocks=[{"text": "done"}], timeout_ms=3_600_000)
    pool.post("held", "waiting")
    finish(pool.w1, take(pool.w1).message, "answer")
    take(pool.w1)
    age(world)

    sweep(world)
    assert history(world, pool) == {"held", "waiting", "answer"}

    age(world)
    sweep(world, TWO_DAYS_AT_MOST)
    pool.post("new")
    assert history(world, pool) == {"new"}
    assert (texts(pool.w1.fetch()), texts(pool.lead.fetch())) == (["new"], [])
    assert pool.counts() == {"running": 1}
