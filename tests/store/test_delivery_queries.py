import pytest
from prometheus_client import REGISTRY

from bench.systems import seed
from compass_core.ids import NO_ID, new_id
from compass_core.store.base import sweep_set
from compass_core.store.delivery import inboxes
from compass_core.store.oversight import pauses
from compass_core.store.routing import routing, steering
from compass_core.store.turns import turns
from compass_core.store.turns.turns import Operation, Step
from tests.store.workspace import Workspace
from tests.support.servers import owner_url
from tests.support.statements import counting_statements


@pytest.fixture
def workspace(store):
    return Workspace(store)


def subscribed_tree(workspace, size):
    handles = [f"a{number}" for number in range(size)]
    agent_ids = [
        workspace.agent(handle, handles[(number - 1) // 8] if number else "").id
        for number, handle in enumerate(handles)
    ]
    channel_id = workspace.channel("all", handles[0])
    workspace.update(channel_id, subscribe_handles=handles)
    return channel_id, agent_ids


@pytest.mark.slow
def test_statements_do_not_grow_with_recipients(store, store_settings):
    counts = {}
    for size in 40, 2_000:
        workspace = Workspace(store)
        seeded = seed.Workspace(workspace.id, workspace.admin.id, "", owner_url(store_settings))
        handles = list(seed.add_tree(seeded, "a", size))
        agent_ids = [id for (id,) in workspace.sql("SELECT id FROM accounts WHERE kind = 'agent'")]
        channel_id = workspace.channel("all", handles[0])
        workspace.update(channel_id, subscribe_handles=handles)
        counts[size] = []
        for text in "a deliver", "@a-1, a steer", "@a-1 @nobody", "@agents":
            message_id = workspace.post(channel_id, text)
            with counting_statements() as statements:
                routed = workspace.route(channel_id)
            counts[size].append(len(statements))
            assert sum(len(each.agent_ids) for each in routed.audiences) == size
        acks = [Operation(Step.ACK, {each: NO_ID}, frozenset([message_id])) for each in agent_ids]
        for work, argument in (inboxes.load_inboxes, agent_ids), (turns.apply, acks):
            with counting_statements() as statements:
                workspace.run(work, argument)
            counts[size].append(len(statements))

    # Each count includes entering the workspace. A route looks, locks, takes and descends. A
    # name adds its look-up and its steers, and one that is not found the members and a second
    # look-up. A large group adds the members, its steers and two more.
    assert counts[40] == counts[2_000] == [5, 7, 9, 9, 3, 2]


def descents(workspace, channel_id):
    """How often routing what waits there runs each."""

    def counts():
        return [
            REGISTRY.get_sample_value("compass_delivery_query_seconds_count", {"query": name})
            for name in ("SubscribedAgents", "ChannelAgentMembers")
        ]

    before = counts()
    workspace.route(channel_id)
    return [now - then for now, then in zip(counts(), before, strict=True)]


@pytest.mark.parametrize("text", ["@a1", "@nobody", "@a1 @nobody", "@agents"])
def test_a_batch_with_mentions_counts_each_descent_once(workspace, text):
    channel_id, _ = subscribed_tree(workspace, 3)
    workspace.post(channel_id, text)

    assert descents(workspace, channel_id) == [1, 1]


def test_no_walk_is_made_for_what_no_subscriber_is_owed(workspace):
    channel_id, (_, worker_id, paused_id) = subscribed_tree(workspace, 3)
    queue_id = workspace.channel("jobs", "a0", queue=True)
    job_id = workspace.post(queue_id, "a job about @a1")
    assert descents(workspace, queue_id) == [1, 0]

    workspace.post(queue_id, "its answer", worker_id, reply_to_message_id=job_id)
    assert descents(workspace, queue_id) == [0, 0]

    workspace.run(pauses.set_all_paused, [paused_id], True)
    workspace.post(channel_id, "held, @a1", paused_id)
    assert descents(workspace, channel_id) == [0, 0]


def test_a_deliver_writes_no_row_for_a_recipient(workspace):
    channel_id, _ = subscribed_tree(workspace, 3)
    versions = "SELECT xmin::text FROM cursors UNION ALL SELECT xmin::text FROM steers ORDER BY 1"
    before = workspace.sql(versions)

    workspace.post(channel_id, "hello")

    assert workspace.route(channel_id).last == 1
    assert workspace.sql(versions) == before


def test_both_walks_end_on_cyclic_rows(workspace):
    top, middle, bottom = (
        workspace.agent(handle, parent).id
        for handle, parent in (("top", ""), ("middle", "top"), ("bottom", "middle"))
    )
    outsider = workspace.agent("outsider").id
    inside, outside = workspace.channel("in", "middle"), workspace.channel("out", "outsider")
    workspace.update(inside, subscribe_handles=["bottom"])
    workspace.sql(
        "UPDATE accounts SET parent_id = :up WHERE id = :top RETURNING 1", up=bottom, top=top
    )
    workspace.post(inside, "@agents", author_id=middle)
    workspace.route(inside)

    with workspace.database.transaction(workspace.id) as conn:
        assert {each.id for each in steering.channel_agent_members(conn, inside)} == {
            top,
            middle,
            bottom,
        }
        assert routing.subscribed_agents(conn, inside) == [bottom]
        pairs = [(top, inside), (bottom, inside), (top, outside), (outsider, inside)]
        assert sweep_set.in_sweep_set(conn, pairs) == {(top, inside): False, (bottom, inside): True}
        assert (bottom, inside, True) in sweep_set.sweep_channels(conn, [bottom])
        owed = [row for row in inboxes.undelivered_messages(conn, [top]) if row.steers != "{}"]
        assert [(row.channel_id, row.steers) for row in owed] == [(inside, "{[1,2)}")]


def test_a_post_that_commits_late_gets_a_later_position(workspace):
    channel_id, (agent_id,) = subscribed_tree(workspace, 1)
    slow, quick = workspace.post(channel_id, "slow"), workspace.post(channel_id, "quick")
    # As if the first post, with the lower seq, had not committed yet.
    (mark,) = workspace.sql("DELETE FROM unrouted WHERE message_id = :id RETURNING seq", id=slow)
    workspace.route(channel_id)
    workspace.operate(Step.ACK, agent_id, message_ids=[quick])
    workspace.sql(
        "INSERT INTO unrouted (channel_id, seq, message_id) VALUES (:c, :seq, :id) RETURNING 1",
        c=channel_id,
        seq=mark.seq,
        id=slow,
    )

    (message,) = workspace.route(channel_id).messages

    assert (message.message_id, message.location.position) == (slow, 2)
    rows = workspace.run(inboxes.undelivered_messages, [agent_id])
    assert {row.channel_id: row.delivers for row in rows}[channel_id] == "{[2,3)}"


def test_operations_committed_together_apply_in_each_agents_order(workspace):
    _, (one, two) = subscribed_tree(workspace, 2)
    first, second = new_id(), new_id()

    def operation(step, **turn_ids):
        agents = {"one": one, "two": two}
        return Operation(step, {agents[name]: id for name, id in turn_ids.items()}, frozenset(), 60)

    committed = workspace.run(
        turns.apply,
        [
            operation(Step.BEGIN, one=first, two=first),
            operation(Step.END, one=first),
            operation(Step.RENEW, one=first, two=first),
            operation(Step.BEGIN, one=second),
            operation(Step.FAIL, one=first, two=second),
        ],
    )

    assert [each.stale for each in committed] == [set(), set(), {one}, set(), {one, two}]
    assert workspace.run(turns.open_turns, [one, two]) == {one: second, two: first}
