from datetime import timedelta
from functools import partial

import pytest

from compass_core.store.base import events
from tests.support.comms import MADE_UP_ID, coordination, race, sql
from tests.support.errors import refused


@pytest.fixture
def news(fleet, world):
    """Call it for the events recorded since the last call, as sorted (kind, subject, detail)."""
    seen = set()

    def news():
        rows = sql(
            fleet,
            world,
            "SELECT at, kind, subject_id, detail FROM pending_events "
            "UNION ALL SELECT at, kind, subject_id, detail FROM events ORDER BY 2, 3",
        )
        fresh = [row for row in rows if row[:3] not in seen]
        seen.update(row[:3] for row in rows)
        return [tuple(row[1:]) for row in fresh]

    return news


@pytest.fixture
def unswept(own_fleet):
    """A world whose events only the test numbers and prunes."""
    own_fleet.start_api()
    return own_fleet.world()


def duty(fleet, world, function, *args):
    with fleet.database.transaction(world.id) as conn:
        return function(conn, *args)


def test_a_new_agent_changes_the_tree_channels_above_it(world, team, news):
    world.tree_channel("below", team.worker)
    team.admin.CreateChannel(name="explicit", parent_agent_handle="lead")
    news()

    agent = team.admin.CreateAgent(handle="new", parent_handle="lead").account

    assert news() == [
        ("account_changed", agent.id, None),
        ("channel_changed", coordination(team.lead).id, None),
        ("channel_changed", team.room.id, {"entered_subtree": agent.id}),
        ("channel_changed", agent.agent.home_channel_id, None),
    ]


def test_a_move_changes_only_the_tree_channels_that_it_leaves_and_enters(world, team, news):
    peer = world.agent("peer", team.chief)
    entered = world.tree_channel("entered", peer)
    world.tree_channel("above both", team.chief)
    world.tree_channel("its own", team.worker)
    news()

    team.admin.ReparentAgent(agent_handle="worker", new_parent_handle="peer")

    assert news() == [
        ("account_changed", team.worker.id, None),
        ("channel_changed", coordination(team.lead).id, {"removed_account_ids": [team.worker.id]}),
        ("channel_changed", team.room.id, {"left_subtree": team.worker.id}),
        ("channel_changed", entered.id, {"entered_subtree": team.worker.id}),
        ("channel_changed", coordination(peer).id, None),
    ]


def test_channel_events_keep_what_is_needed_to_tell_those_who_lost_sight(world, team, news):
    channel = world.channel("c", [team.worker])
    news()

    team.admin.UpdateChannelMembers(channel_id=channel.id, remove_member_handles=["worker"])
    assert news() == [("channel_changed", channel.id, {"removed_account_ids": [team.worker.id]})]
    team.admin.ReparentChannel(channel_id=team.room.id, new_parent_agent_handle="loner")
    assert news() == [("channel_changed", team.room.id, {"old_anchor_id": team.lead.id})]
    team.admin.SetChannelPolicy(channel_id=channel.id, mandatory_subscription=True)
    assert news() == [("channel_changed", channel.id, None)]


def test_what_changes_nothing_records_nothing(team, news):
    news()
    first = team.lead.post(team.room, "a", client_request_id="r")
    assert news() == [("message_posted", first.id, None), ("topic_upserted", first.topic_id, None)]

    team.lead.post(team.room, "a", client_request_id="r")
    team.admin.ReparentAgent(agent_handle="worker", new_parent_handle="lead")
    team.admin.ReparentChannel(channel_id=team.room.id, new_parent_agent_handle="lead")
    team.admin.SetChannelPolicy(channel_id=team.room.id)
    team.admin.UpdateChannelMembers(channel_id=team.room.id, unsubscribe_handles=["lead"])
    team.admin.UpdateChannelMembers(
        channel_id=team.lead.home_channel_id, add_member_handles=["lead"]
    )
    team.admin.SetAgentGrant(agent_handle="lead", level="GRANT_LEVEL_WRITE")

    assert news() == []


def test_events_are_numbered_densely_in_commit_order_by_racing_sweepers(own_fleet, unswept):
    number = partial(duty, own_fleet, unswept, events.number_events)
    with own_fleet.database.transaction(unswept.id) as late:
        events.record(late, "channel_changed", MADE_UP_ID)
        sql(
            own_fleet,
            unswept,
            "INSERT INTO pending_events (kind, subject_id) "
            "SELECT 'channel_changed', gen_random_uuid() FROM generate_series(1, 39)",
        )
        assert sorted(race(*[partial(number, 15)] * 4)) == [0, 10, 15, 15]

    assert number(15) == 1
    log = sql(own_fleet, unswept, "SELECT seq, subject_id FROM events ORDER BY seq")
    assert [row.seq for row in log] == list(range(1, 42))
    assert log[-1].subject_id == MADE_UP_ID


def test_a_snapshot_holds_the_messages_that_existed_then_until_it_is_pruned(own_fleet, unswept):
    channel, admin = unswept.channel("c"), unswept.admin

    def numbered_post(text):
        admin.post(channel, text)
        duty(own_fleet, unswept, events.number_events, 100)
        return sql(own_fleet, unswept, "SELECT head FROM event_heads")[0].head

    def texts(snapshot_seq):
        found = admin.ListMessages(channel_id=channel.id, snapshot_seq=snapshot_seq).messages
        return "".join(message.blocks[0].text for message in found)

    first, second, third = map(numbered_post, "abc")
    admin.post(channel, "d")
    assert [texts(seq) for seq in (first - 1, first, second, third)] == ["", "a", "ba", "cba"]
    assert texts(0) == texts(2**64 - 1) == "dcba"

    prune = partial(duty, own_fleet, unswept, events.prune_events, timedelta(days=1))
    age = "UPDATE events SET at = at - interval '2 days' WHERE seq <> :young"
    sql(own_fleet, unswept, age, young=second)
    assert [prune(1), prune(100), prune(100)] == [1, first - 1, 0]

    assert [texts(seq) for seq in (first, second)] == ["a", "ba"]
    with refused("FAILED_PRECONDITION", "older than the event log"):
        texts(first - 1)
