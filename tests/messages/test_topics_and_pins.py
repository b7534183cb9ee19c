from contextlib import closing
from functools import partial

import pytest

from tests.support.comms import MADE_UP_ID, OWNER_ONLY, race, refusal, refusals
from tests.support.errors import refused
from tests.support.subscriber import Subscriber, payloads


@pytest.fixture(params=["tree", "explicit"])
def room(request, world, team):
    return team.room if request.param == "tree" else world.channel("hall", [team.lead, team.worker])


def start(actor, room, name):
    return actor.post(room, name, topic_name=name, create_topic=True)


def topic_names(actor, room, **fields):
    return [topic.name for topic in actor.ListTopics(channel_id=room.id, **fields).topics]


def test_a_participant_renames_and_archives_and_a_post_unarchives(team, room):
    topic_id = start(team.lead, room, "plan").topic_id

    topic = team.worker.UpdateTopic(topic_id=topic_id, name=" PLAN ", archived=True).topic

    assert (topic.id, topic.name, topic.archived) == (topic_id, "PLAN", True)
    assert topic_names(team.lead, room) == []
    assert team.lead.post(room, "again", topic_name="plan").topic_id == topic_id
    assert topic_names(team.lead, room) == ["PLAN"]
    with refused("INVALID_ARGUMENT"):
        team.worker.UpdateTopic(topic_id=topic_id, name=" ")
    hidden = refusal(team.loner.UpdateTopic, topic_id=topic_id, archived=True)
    assert hidden == refusal(team.loner.UpdateTopic, topic_id=MADE_UP_ID, archived=True)
    assert hidden[0] == "NOT_FOUND"


def test_a_merge_keeps_every_post_that_races_with_it(team, room):
    old, kept = (start(team.lead, room, name).topic_id for name in ("old", "kept"))
    post = partial(team.worker.post, room, "racing", topic_id=old)
    merge = partial(team.lead.UpdateTopic, topic_id=old, name="KEPT")

    with closing(Subscriber(team.worker)) as events:
        assert refusals(race(*[post] * 4, merge, *[post] * 4)) == []
        (event,) = payloads(events.drained(team.admin), "topic_upserted")

    assert (event.topic.id, event.merged_topic_id) == (kept, old)
    assert post().topic_id == kept
    assert len(team.lead.ListMessages(channel_id=room.id, topic_id=kept).messages) == 11
    assert topic_names(team.lead, room, include_archived=True) == ["kept"]


def test_renames_onto_one_name_race_with_its_creation(team):
    topic_ids = [start(team.lead, team.room, name).topic_id for name in "abc"]
    renames = [partial(team.lead.UpdateTopic, topic_id=each, name="z") for each in topic_ids]

    assert refusals(race(*renames, partial(start, team.worker, team.room, "z"))) == []

    assert topic_names(team.lead, team.room) == ["z"]
    assert len(team.lead.ListMessages(channel_id=team.room.id).messages) == 4


def pin(actor, room, message_id, replace=""):
    op = {"message_id": message_id, "replace_message_id": replace}
    return actor.UpdatePinnedBoard(channel_id=room.id, pin=op).channel


def board(channel):
    return [(entry.position, entry.message_id) for entry in channel.pinned_entries]


def test_pins_keep_their_positions_on_every_channel(team, room):
    a, b, c = (team.lead.post(room, text).id for text in "abc")
    pin(team.worker, room, a)
    pin(team.worker, room, b)

    assert board(pin(team.lead, room, c, replace=a)) == [(0, c), (1, b)]
    for message_id, replace in (b, ""), (b, c), (a, MADE_UP_ID):
        with refused("ALREADY_EXISTS"):
            pin(team.lead, room, message_id, replace)
    with refused("NOT_FOUND"):
        pin(team.lead, room, team.lead.post(team.lead.home_channel_id, "elsewhere").id)
    with refused("NOT_FOUND"):
        pin(team.loner, room, a)
    with refused("INVALID_ARGUMENT"):
        team.lead.UpdatePinnedBoard(channel_id=room.id)
    with closing(Subscriber(team.worker)) as events:
        for _ in range(2):
            channel = team.lead.UpdatePinnedBoard(channel_id=room.id, unpin_message_id=c).channel
        (event,) = payloads(events.drained(team.admin), "channel_changed")
    assert board(channel) == board(event.channel) == [(1, b)]
    assert channel.pinned_entries[0].pinned_by_account_id == team.worker.id
    assert channel in team.lead.ListChannels().channels


def test_racing_pins_stop_at_five(team):
    message_ids = [team.lead.post(team.room, "x").id for _ in range(8)]

    outcomes = race(*(partial(pin, team.lead, team.room, each) for each in message_ids))

    assert refusals(outcomes) == ["FAILED_PRECONDITION"] * 3
    entries = team.lead.GetChannel(channel_id=team.room.id).channel.pinned_entries
    assert [entry.position for entry in entries] == [0, 1, 2, 3, 4]


def test_owner_only_binds_pins(world, team):
    room = world.channel("orders", [team.lead, team.worker])
    team.admin.SetChannelPolicy(
        channel_id=room.id, post_policy=OWNER_ONLY, owner_handle=team.lead.ref
    )
    message_id = team.lead.post(room, "rules").id

    with refused("NOT_FOUND", "OWNER_ONLY"):
        pin(team.worker, room, message_id)
    assert board(pin(team.lead, room, message_id)) == [(0, message_id)]
