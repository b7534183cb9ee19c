from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import grpc
import pytest

from compass.v1 import comms_pb2 as pb
from compass.v1 import identity_pb2
from compass_core.store.base import events
from tests.delivery.helpers import make_team, move
from tests.support.subscriber import payloads


def texts(frames):
    return [each.message.blocks[0].text for each in payloads(frames, "message_posted")]


def resume_point(subscriber, frame=None):
    seq = frame.seq if frame else subscriber.first.snapshot_seq
    return {"since_seq": seq, "instance_epoch": subscriber.first.instance_epoch}


def test_the_first_frame_marks_a_snapshot_that_the_events_continue(team, subscribe):
    team.post("before")
    stream = subscribe(team.dev)
    message = team.post("after")

    (frame,) = stream.drained(team.admin)

    assert (stream.first.seq, stream.first.WhichOneof("payload")) == (0, None)
    assert (frame.message_posted.message, frame.seq) == (message, stream.first.snapshot_seq + 1)
    assert frame.instance_epoch == stream.first.instance_epoch > 0
    history = team.dev.ListMessages(
        channel_id=team.channel.id, snapshot_seq=stream.first.snapshot_seq
    )
    assert [each.blocks[0].text for each in history.messages] == ["before"]


def test_a_snapshot_counts_its_own_workspace_alone(team, fleet, subscribe):
    before = subscribe(team.dev).first.snapshot_seq

    make_team(fleet.world()).post("elsewhere")

    assert subscribe(team.dev).first.snapshot_seq == before


def test_messages_and_topics_reach_participants_only(team, subscribe):
    sibling, stranger = team.world.agent("sibling"), team.world.user()
    streams = [subscribe(each) for each in (team.lead, team.admin, sibling, stranger)]

    team.post("hello")

    seen = [[f.WhichOneof("payload") for f in each.drained(team.admin)] for each in streams]
    told = [[kind for kind in kinds if kind != "account_changed"] for kinds in seen]
    assert told == [["topic_upserted", "message_posted"]] * 2 + [[]] * 2


def test_creating_and_moving_a_channel_each_emit_once_to_those_who_see_it(team, subscribe):
    sibling, stranger = team.world.agent("sibling"), team.world.user()
    streams = {each: subscribe(each) for each in (sibling, stranger)}

    created = team.world.tree_channel("new", team.lead)
    assert payloads(streams[sibling].drained(team.admin), "channel_changed") == [
        pb.ChannelChanged(channel=created)
    ]
    moved = team.dev.ReparentChannel(channel_id=created.id, new_parent_agent_handle="dev").channel

    (event,) = payloads(streams[sibling].drained(team.admin), "channel_changed")
    assert (event.channel.parent_agent_id, event.channel.member_count) == (moved.parent_agent_id, 2)
    assert set(event.removed_account_ids) == {team.lead.id, team.qa.id}
    assert payloads(streams[stranger].drained(team.admin), "channel_changed") == []
    assert payloads(streams[stranger].frames, "channel_changed") == []


def test_moving_an_agent_tells_who_left_each_tree_channel(team, subscribe):
    stream = subscribe(team.admin)

    move(team.dev, None)

    frames = stream.drained(team.admin)
    changes = [e for e in payloads(frames, "channel_changed") if e.channel.id == team.channel.id]
    assert [list(each.removed_account_ids) for each in changes] == [[team.dev.id]]
    assert [each.account.id for each in payloads(frames, "account_changed")] == [team.dev.id]


def test_whoever_loses_sight_of_a_channel_is_told_its_id_and_no_more(team, subscribe):
    channel = team.world.channel("ops", members=[team.dev])
    team.admin.ReparentChannel(channel_id=channel.id, new_parent_agent_handle="lead")
    member, onlooker = subscribe(team.dev), subscribe(team.qa)

    team.admin.ReparentChannel(channel_id=channel.id)
    assert payloads(member.drained(team.admin), "channel_changed")[0].channel.name == "ops"
    team.admin.UpdateChannelMembers(channel_id=channel.id, remove_member_handles=["dev"])
    team.admin.SetChannelPolicy(channel_id=channel.id, mandatory_subscription=True)
    team.admin.post(channel, "secret")

    bare = pb.Channel(id=channel.id)
    assert [each.channel_changed for each in member.drained(team.admin)] == [
        pb.ChannelChanged(channel=bare, removed_account_ids=[team.dev.id])
    ]
    onlooker.drained(team.admin)
    assert payloads(onlooker.frames, "channel_changed") == [pb.ChannelChanged(channel=bare)]


def test_a_replay_tells_of_every_merge_in_a_chain(team, subscribe):
    a, b, c = (
        team.admin.post(team.channel, "hi", topic_name=name, create_topic=True).topic_id
        for name in "abc"
    )
    point = resume_point(subscribe(team.dev))
    team.admin.UpdateTopic(topic_id=a, name="b")
    team.admin.UpdateTopic(topic_id=b, name="c")

    merges = payloads(subscribe(team.dev, **point).drained(team.admin), "topic_upserted")

    assert [(each.merged_topic_id, each.topic.id) for each in merges] == [(a, c), (b, c)]


def test_another_owners_agents_are_not_announced(team, subscribe):
    stranger = team.world.user()
    stream = subscribe(stranger)

    team.world.agent("private").SetActivityNote(activity="hidden")

    assert stream.drained(team.admin) == []


def test_concurrent_posts_are_each_sent_once_in_rising_order(team, subscribe):
    team.post("opens the topic")
    stream = subscribe(team.dev)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(team.post, map(str, range(250))))

    frames = stream.drained(team.admin)
    start = stream.first.snapshot_seq + 1
    assert [frame.seq for frame in frames] == list(range(start, start + 250))
    assert sorted(map(int, texts(frames))) == list(range(250))
    assert subscribe(team.dev, **resume_point(stream)).drained(team.admin)[:250] == frames


@pytest.mark.parametrize("fault", ["wrong epoch", "ahead of the log", "pruned"])
def test_what_cannot_be_replayed_is_one_resync_and_a_clean_end(team, fleet, subscribe, fault):
    point = resume_point(subscribe(team.dev))
    team.post("missed")
    if fault == "pruned":
        subscribe(team.dev)
        with fleet.database.transaction(team.world.id) as conn:
            events.prune_events(conn, timedelta(0), 1_000)
    else:
        point["instance_epoch" if fault == "wrong epoch" else "since_seq"] += 2**62

    stream = subscribe(team.dev, **point)

    assert stream.ended() == grpc.StatusCode.OK
    assert [frame.WhichOneof("payload") for frame in stream.frames] == ["resync_required"]


def test_a_revoked_grant_ends_the_stream(team, subscribe):
    stream = subscribe(team.dev)

    team.admin.SetAgentGrant(agent_handle="dev", level=identity_pb2.GRANT_LEVEL_NONE)
    team.post("secret")

    assert stream.ended() == grpc.StatusCode.NOT_FOUND
    assert texts(stream.frames) == []


def test_events_outlive_their_node_and_need_no_redis(own_fleet, subscribe):
    first = own_fleet.start_api()
    team = make_team(own_fleet.world())
    second = own_fleet.start_api()
    stream = subscribe(team.dev.at(second.address))
    team.post("across nodes")
    seen = stream.through(lambda frame: frame.HasField("message_posted"))[-1]
    second.stop()
    assert stream.ended() == grpc.StatusCode.UNAVAILABLE

    own_fleet.redis.kill()
    team.post("just before the crash")
    first.kill()
    second.start()

    resumed = subscribe(team.dev.at(second.address), **resume_point(stream, seen))
    assert texts(resumed.through(lambda frame: frame.seq)) == ["just before the crash"]


def test_an_edit_that_changes_nothing_is_no_event(team, subscribe):
    message = team.post("same")
    stream = subscribe(team.dev)

    team.admin.UpdateMessage(message_id=message.id, blocks=message.blocks)
    team.admin.UpdateMessage(message_id=message.id, final=True)

    assert stream.drained(team.admin) == []
