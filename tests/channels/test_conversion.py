from functools import partial

from compass.v1 import comms_pb2
from tests.support.comms import MADE_UP_ID, TREE, add_group, ids, race, refusal, refusals, sql
from tests.support.errors import refused


def convert(caller, channel, group_id=""):
    return caller.ConvertChannel(channel_id=channel.id, shared_group_id=group_id).channel


def test_participants_become_members_and_no_longer_follow_the_tree(fleet, world, team):
    gone = world.agent("gone", team.lead)
    channel = world.tree_channel("c", team.lead, subscribe=[team.worker, gone])
    team.admin.ReparentAgent(agent_handle="gone")

    converted = convert(team.worker, channel)
    team.admin.ReparentAgent(agent_handle="worker")

    assert converted.membership_mode == comms_pb2.CHANNEL_MEMBERSHIP_MODE_EXPLICIT
    assert converted.parent_agent_id == team.lead.id
    assert set(converted.member_account_ids) == ids(team.admin, team.lead, team.worker)
    assert set(converted.subscriber_account_ids) == ids(team.worker)
    assert team.worker.GetChannel(channel_id=channel.id).channel == converted
    cursors = sql(fleet, world, "SELECT agent_id FROM cursors WHERE channel_id = :c", c=channel.id)
    assert cursors == [(team.worker.id,)]
    assert sql(fleet, world, "SELECT 1 FROM channel_subscriptions") == []
    with refused("INVALID_ARGUMENT", "EXPLICIT already"):
        convert(team.lead, channel)


def test_the_anchor_may_share_a_channel_with_the_workspace(fleet, world, team):
    stranger = world.user()
    group_id = add_group(fleet, world, "public", stranger, shared=True)

    converted = convert(team.lead, team.room, group_id)

    assert (converted.group_id, converted.parent_agent_id) == (group_id, "")
    assert stranger.GetChannel(name="public/room").channel.id == team.room.id


def test_a_refused_conversion_changes_nothing(fleet, world, team):
    shared = add_group(fleet, world, "public", team.admin, shared=True)
    private = add_group(fleet, world, "private", team.admin, shared=False)
    team.admin.CreateChannel(name="room", group_id=shared)
    for caller, group_id, code in (
        (team.chief, private, "NOT_FOUND"),
        (team.lead, MADE_UP_ID, "NOT_FOUND"),
        (team.lead, private, "INVALID_ARGUMENT"),
        (team.worker, shared, "FAILED_PRECONDITION"),
        (team.admin, shared, "ALREADY_EXISTS"),
    ):
        fields = {"channel_id": team.room.id, "shared_group_id": group_id}
        assert refusal(caller.ConvertChannel, **fields)[0] == code
    assert team.admin.GetChannel(channel_id=team.room.id).channel.membership_mode == TREE


def test_posts_in_flight_are_neither_lost_nor_repeated(world, team, listen):
    channel = world.tree_channel("c", team.lead, subscribe=[team.lead, team.worker])
    listener = listen(team.worker)
    team.admin.post(channel, "acked")
    listener.ack(team.worker, listener.batch(team.worker).ids)

    def posts(numbers):
        return [team.admin.post(channel, str(number)) for number in numbers]

    outcomes = race(
        partial(posts, range(10)),
        partial(posts, range(10, 20)),
        lambda: (posts([20]), convert(team.lead, channel)),
    )
    posts([21])

    assert refusals(outcomes) == []
    assert sorted(map(int, listener.texts(team.worker, 22))) == list(range(22))
    assert sorted(map(int, listen(team.worker).texts(team.worker, 22))) == list(range(22))
    assert listen(team.lead).texts(team.lead, 23)[0] == "acked"


def test_a_conversion_that_races_with_others_and_with_the_tree_happens_once(team):
    outcomes = race(
        partial(convert, team.lead, team.room),
        partial(convert, team.admin, team.room),
        partial(team.admin.ReparentAgent, agent_handle="worker"),
        partial(team.admin.CreateAgent, handle="new", parent_handle="lead"),
    )

    assert refusals(outcomes) == ["INVALID_ARGUMENT"]
    # Each caller is first in its own list of members.
    winner = team.admin if outcomes[0] == "INVALID_ARGUMENT" else team.lead
    assert winner.GetChannel(channel_id=team.room.id).channel in outcomes[:2]
