"""What a call costs must follow its job, not the size of the workspace.

Cost is counted in pages read and statements run, so these tests do not depend on the clock.
"""

from itertools import count

import pytest

from compass.v1 import comms_pb2 as pb
from compass_core.rules.paging import Paging
from compass_core.secrets import hash_secret
from compass_core.store.agents import agents
from compass_core.store.base import access, accounts, events, keys, sweep_set
from compass_core.store.channels import channel_members, channel_reads, channels, member_pages
from compass_core.store.identity import workspaces
from compass_core.store.messages import messages, posts, topics
from tests.support.comms import TREE, add_crowd
from tests.support.statements import counting_statements

pytestmark = pytest.mark.slow

CROWD = 20_000

PAGES_READ = """
    SELECT sum(pg_stat_get_xact_blocks_fetched(oid))::int FROM pg_class
    WHERE relnamespace = 'public'::regnamespace
"""

# Gives each agent of the crowd a home channel, a key, a topic, a numbered message, and its place
# in its manager's coordination channel.
FURNISH_CROWD = """
    WITH crowd AS (SELECT * FROM accounts WHERE handle LIKE 'drone-%%'),
    homes AS (INSERT INTO channels (id, name, purpose) SELECT id, handle, 'home' FROM crowd),
    members AS (
        INSERT INTO channel_members (channel_id, account_id, is_agent)
        SELECT id, id, true FROM crowd UNION ALL SELECT id, owner_id, false FROM crowd
    ),
    reports AS (
        INSERT INTO channel_members (channel_id, account_id, is_agent, owed_after)
        SELECT c.id, crowd.id, true, 0 FROM crowd JOIN channels c ON c.owner_id = crowd.parent_id
        RETURNING channel_id, account_id
    ),
    swept AS (
        INSERT INTO cursors (agent_id, channel_id, settled)
        SELECT account_id, channel_id, '{[0,1)}' FROM reports
    ),
    keyed AS (
        INSERT INTO keys (id, identity_id, owner_id, secret_hash, prefix)
        SELECT id, id, owner_id, uuid_send(id), '' FROM crowd
    ),
    topic AS (
        INSERT INTO topics (id, channel_id, name, folded_name, created_by)
        SELECT id, id, 'general', 'general', id FROM crowd
    ),
    message AS (
        INSERT INTO messages (id, channel_id, topic_id, author_id, body, client_request_id)
        SELECT id, id, id, owner_id, '', handle FROM crowd
    ),
    logged AS (
        INSERT INTO events (seq, kind, subject_id, at)
        SELECT head + row_number() OVER (), 'message_posted', id, now() FROM crowd, event_heads
    )
    UPDATE event_heads SET head = head + (SELECT count(*) FROM crowd)
"""


class Workspace:
    """One connection, so that plans made while it was small are still in use when it is large."""

    def __init__(self, fleet):
        self.limits = fleet.settings
        self.transaction = lambda: fleet.database.transaction(self.admin.workspace_id)
        self.names = (f"n{number}" for number in count())
        with fleet.database.transaction(None) as conn:
            credential = access.Credential(hash_secret(workspaces.bootstrap(conn, "w", "ana")), "")
            self.admin = access.authenticate(conn, [credential])[credential]
        with self.transaction() as conn:
            self.boss = self.agent(conn, "boss")
            self.agent(conn, "lead", "boss")
            self.big = self.channel(conn, parent_agent_handle="boss", membership_mode=TREE)
            self.small = self.channel(conn, parent_agent_handle="lead", membership_mode=TREE)

    def agent(self, conn, handle, parent=""):
        request = pb.CreateAgentRequest(handle=handle, parent_handle=parent)
        return agents.create_agent(conn, self.admin, request, self.limits)

    def channel(self, conn, **fields):
        request = pb.CreateChannelRequest(name=next(self.names), **fields)
        return channels.create_channel(conn, self.admin, request, self.limits)

    def draft(self, **fields):
        request = pb.PostMessageRequest(channel_id=self.big.id, blocks=[{"text": "a"}], **fields)
        return posts.draft(request, self.limits)

    def pages_read(self):
        """For each kind of call, on a part of the workspace that stays small."""
        me, limits, new, costs = self.admin, self.limits, next(self.names), {}

        def measure(function, *args):
            with self.transaction() as conn:
                before = conn.exec_driver_sql(PAGES_READ).scalar()
                result = function(conn, *args)
                cost = conn.exec_driver_sql(PAGES_READ).scalar() - before
            costs[function.__name__] = max(cost, costs.get(function.__name__, 0))
            return result

        measure(self.agent, new, "boss")
        move = pb.ReparentAgentRequest(agent_handle=new, new_parent_handle="lead")
        measure(agents.reparent_agent, me, move, limits)
        create = pb.CreateChannelRequest(name=new, member_handles=[new, "lead"])
        made = measure(channels.create_channel, me, create, limits).id
        for update in (
            {"channel_id": made, "subscribe_handles": [new], "remove_member_handles": ["lead"]},
            {"channel_id": self.small.id, "subscribe_handles": [new]},
        ):
            measure(
                channel_members.update_members, me, pb.UpdateChannelMembersRequest(**update), limits
            )
        measure(
            channels.set_policy,
            me,
            pb.SetChannelPolicyRequest(channel_id=made, mandatory_subscription=True),
        )
        measure(
            channels.reparent_channel,
            me,
            pb.ReparentChannelRequest(channel_id=made, new_parent_agent_handle=new),
        )
        measure(channel_reads.get_channel, me, pb.GetChannelRequest(name=f"@{new}/{new}"))
        for _ in range(2):
            posted = measure(posts.post, me, self.draft(client_request_id=new))
        measure(events.number_events, 10)
        for narrowed in ({"snapshot_seq": 1}, {"topic_id": posted.topic_id}):
            measure(
                messages.list_messages,
                me,
                pb.ListMessagesRequest(channel_id=self.big.id, **narrowed),
            )
        measure(topics.list_topics, me, pb.ListTopicsRequest(channel_id=self.big.id))
        measure(
            member_pages.list_members, me, pb.ListChannelMembersRequest(channel_id=self.small.id)
        )
        measure(accounts.list_accounts, me, Paging("accounts", 5, ""))
        after_the_large_channel = Paging("channels", 5, "").token_after(self.big.id)
        measure(channel_reads.list_channels, me, Paging("channels", 5, after_the_large_channel))
        measure(keys.create_key, me, new, 0)
        for handle in ("", new):
            measure(keys.list_keys, me, handle, Paging("keys", 5, ""))
        return costs


@pytest.fixture
def workspace(own_fleet):
    return Workspace(own_fleet)


@pytest.mark.parametrize("statistics", ["none", "from when it was small", "current"])
def test_small_jobs_stay_small_in_a_large_workspace(own_fleet, workspace, statistics):
    def analyze():
        with own_fleet.owner_engine.begin() as conn:
            conn.exec_driver_sql("ANALYZE")

    if statistics == "from when it was small":
        analyze()
    before = workspace.pages_read()
    with workspace.transaction() as conn:
        add_crowd(conn, workspace.admin.id, workspace.boss.id, CROWD)
        # Filling in the crowd is not under test, and a busy machine takes long over it.
        conn.exec_driver_sql("SET LOCAL statement_timeout = 0")
        conn.exec_driver_sql(FURNISH_CROWD, {})
    if statistics == "current":
        analyze()

    after = workspace.pages_read()

    # Indexes grow a level or two deeper. Reading any one of them through takes over 100 pages.
    grown = {
        name: (before[name], cost) for name, cost in after.items() if cost > 3 * before[name] + 60
    }
    assert grown == {}


def test_statements_per_call_do_not_grow(workspace):
    def statements(function, *args):
        with workspace.transaction() as conn, counting_statements() as run:
            function(conn, workspace.admin, *args)
            return len(run)

    for_two = statements(channel_reads.list_channels, Paging("channels", 0, ""))
    with workspace.transaction() as conn:
        for _ in range(500):
            workspace.channel(conn, parent_agent_handle="lead", membership_mode=TREE)
        posts.post(conn, workspace.admin, workspace.draft())

    assert statements(channel_reads.list_channels, Paging("channels", 0, "")) == for_two == 2
    assert statements(posts.post, workspace.draft(client_request_id="r")) == 1


def test_both_walks_stay_linear_when_one_agent_manages_all_the_others(own_fleet, workspace):
    with workspace.transaction() as conn:
        crowd = add_crowd(conn, workspace.admin.id, workspace.boss.id, CROWD)
    with own_fleet.owner_engine.begin() as conn:
        conn.exec_driver_sql("ANALYZE")

    with workspace.transaction() as conn:
        start = conn.exec_driver_sql(PAGES_READ).scalar()
        sweep_set.sweep_channels(conn, crowd[:1])
        after_ascent = conn.exec_driver_sql(PAGES_READ).scalar()
        assert after_ascent - start < 100

        assert channel_reads.load(conn, workspace.admin, workspace.big.id).member_count == CROWD + 3
        assert conn.exec_driver_sql(PAGES_READ).scalar() - after_ascent < 10 * CROWD
