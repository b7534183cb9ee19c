"""What an agent has parked, and the turns that it has taken, do not weigh on what it does next."""

from datetime import timedelta

from compass.v1 import comms_pb2, oversight_pb2
from compass_core.broker.redis_keys import RedisKeys
from compass_core.mail.announcements import decode
from compass_core.store.base import events
from compass_core.store.delivery import inboxes, retention
from compass_core.store.oversight import event_feed
from compass_delivery.tasks import Tasks
from tests.delivery.helpers import make_team, owed, query, routed, subscribe
from tests.store.workspace import Workspace
from tests.support.subscriber import Subscriber, payloads
from tests.support.waiting import wait_until


def test_parked_messages_leave_no_holes_and_are_still_owed(world):
    team = make_team(world)
    ids = [team.post(f"@dev {n}" if n == 2 else str(n)).id for n in range(8)]
    routed(world)
    team.dev.Reject(message_ids=ids[::2], reason="no")
    team.dev.Ack(message_ids=ids[1::2])
    team.qa.Ack(message_ids=ids)

    cursor = "SELECT settled::text FROM cursors WHERE agent_id = :a AND channel_id = :c"
    wait_until(lambda: query(world, cursor, a=team.dev.id, c=team.channel.id) == [("{[0,9)}",)])
    with world.fleet.database.transaction(world.id) as conn:
        assert retention.expire(conn, team.channel.id, retention.Policy(timedelta(0))).messages == 4

    def state(message_id):
        (receipt,) = team.admin.GetReceipts(message_id=message_id, agent_handle="dev").receipts
        return oversight_pb2.ReceiptState.Name(receipt.state).removeprefix("RECEIPT_STATE_")

    assert (owed(team.dev), state(ids[0]), state(ids[2])) == ([], "PARKED", "PARKED")
    team.admin.RetryParked(agent_handle="dev", message_ids=[ids[0]])
    team.admin.DiscardParked(agent_handle="dev", message_ids=[ids[4]])
    assert (owed(team.dev), state(ids[0]), state(ids[4])) == (["0"], "OFFERED", "DISCARDED")
    team.dev.Ack(message_ids=[ids[0]])
    assert (owed(team.dev), state(ids[0])) == ([], "ACKED")

    subscribe(team, team.dev, on=False)
    (parked,) = team.admin.ListParked().messages
    team.admin.RetryParked(agent_handle="dev", message_ids=[parked.message_id])
    assert owed(team.dev) == ["!@dev 2"]


def test_old_turns_leave_one_presence_event_and_a_subscriber_still_resumes(world):
    dev = world.agent("dev")
    before = Subscriber(world.admin)
    before.close()
    for _ in range(5):
        # Whatever a roster shows goes on record.
        turn_id = dev.BeginTurn().turn_id
        dev.GetRoster()
        dev.EndTurn(turn_id=turn_id)
        dev.GetRoster()
    dev.BeginTurn()
    dev.GetRoster()
    world.admin.post(dev.home_channel_id, "kept")

    with world.fleet.database.transaction(world.id) as conn:
        event_feed.catch_up(conn)
        assert events.drop_overtaken_presence(conn, timedelta(hours=1), 100) == 0
        assert events.drop_overtaken_presence(conn, timedelta(0), 100) == 10

    first = before.first
    after = Subscriber(
        world.admin, since_seq=first.snapshot_seq, instance_epoch=first.instance_epoch
    )
    frames = after.drained(world.admin)
    after.close()
    presences = [each.presence for each in payloads(frames, "agent_presence_changed")]
    assert presences == [comms_pb2.AGENT_PRESENCE_WORKING]
    assert len(payloads(frames, "message_posted")) == 1


def test_a_replay_is_bounded_by_its_channels_and_its_bytes(own_fleet, monkeypatch):
    workspace = Workspace(own_fleet.database)
    agent_ids = [workspace.agent(f"a{number}").id for number in range(8)]

    def answer():
        with own_fleet.redis.client().pubsub(ignore_subscribe_messages=True) as pubsub:
            pubsub.subscribe(RedisKeys("compass").node_topic("node"))
            pubsub.get_message(timeout=10)
            Tasks(own_fleet.settings).replay(workspace.id, agent_ids, [], "node", 1)
            return len(decode(pubsub.get_message(timeout=10)["data"]).inboxes)

    assert answer() == 8
    monkeypatch.setattr(inboxes, "_MOST_LANES", 6)
    assert answer() == 6
    monkeypatch.setattr("compass_delivery.tasks._MOST_ANSWER_BYTES", 500)
    assert answer() == 3
