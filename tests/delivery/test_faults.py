"""Real processes, really killed. A listener waits ten seconds for each batch."""

import grpc
import pytest
import sqlalchemy as sa

from compass.v1 import delivery_pb2 as pb
from compass_core.store.routing import routing
from tests.delivery.helpers import assert_nothing_before_marker, make_team, owed, query, routed
from tests.store.workspace import route_waiting
from tests.support.waiting import wait_until


@pytest.fixture
def team(own_fleet):
    own_fleet.start_all()
    return make_team(own_fleet.world())


def test_a_worker_killed_mid_batch_loses_nothing(own_fleet, team, listen):
    stream = listen(team.dev)
    assert_nothing_before_marker(stream, team.dev)
    own_fleet.sweeper.stop()

    with own_fleet.owner_engine.begin() as conn:
        # The worker stops here, with positions given out and steers still to record.
        conn.execute(sa.text("LOCK TABLE steers IN SHARE MODE"))
        posts = [team.post(text).id for text in ("one", "@qa two", "three")]
        waiting = sa.text(
            "SELECT FROM pg_locks WHERE relation = 'steers'::regclass AND NOT granted"
        )
        wait_until(lambda: conn.execute(waiting).all())
        own_fleet.worker.kill()
    own_fleet.worker.start()
    own_fleet.sweeper.start()

    assert [each.id for each in stream.take(team.dev, 3)] == posts
    assert owed(team.qa) == ["!@qa two", "one", "three"]


def test_a_batch_that_was_routed_but_never_published_is_replayed(own_fleet, team, listen):
    stream = listen(team.dev, team.lead)
    for agent in team.dev, team.lead:
        assert_nothing_before_marker(stream, agent)

    with own_fleet.database.transaction(team.world.id) as conn:
        head = routing.lock_channel(conn, team.channel.id, wait=True)
        team.post("@lead unannounced")
        route_waiting(conn, team.channel.id, head)

    assert stream.texts(team.dev, 1) == stream.texts(team.lead, 1) == ["@lead unannounced"]
    # A part of a duty that ran long is counted at the next sweep.
    handled = "compass_sweeper_handled_total"
    wait_until(lambda: own_fleet.sweeper.metric(handled, duty="replay_missed") >= 2)


def test_a_later_steer_does_not_hide_one_that_was_never_published(team, listen):
    stream = listen(team.lead)
    assert_nothing_before_marker(stream, team.lead)
    with team.world.fleet.database.transaction(team.world.id) as conn:
        head = routing.lock_channel(conn, team.channel.id, wait=True)
        team.post("@lead one")
        route_waiting(conn, team.channel.id, head)

    team.post("@lead two")

    assert stream.texts(team.lead, 2) == ["@lead two", "@lead one"]


def test_a_gap_in_positions_is_filled_in_order_without_the_sweeper(own_fleet, team, listen):
    own_fleet.sweeper.stop()
    stream = listen(team.dev)
    assert_nothing_before_marker(stream, team.dev)
    with own_fleet.database.transaction(team.world.id) as conn:
        head = routing.lock_channel(conn, team.channel.id, wait=True)
        team.post("unannounced")
        route_waiting(conn, team.channel.id, head)

    team.post("announced")

    assert stream.texts(team.dev, 2) == ["unannounced", "announced"]


def test_emptying_redis_loses_nothing(own_fleet, team, listen):
    stream = listen(team.dev)
    own_fleet.worker.kill()
    team.post("queued")
    wait_until(lambda: own_fleet.redis.client().keys("*queue:route"))

    own_fleet.redis.client().flushall()
    own_fleet.worker.start()
    team.post("after")

    assert stream.texts(team.dev, 2) == ["queued", "after"]


def test_while_redis_is_down_posts_are_taken_and_can_be_fetched(own_fleet, team, listen):
    stream = listen(team.dev)
    assert_nothing_before_marker(stream, team.dev)

    own_fleet.redis.kill()
    team.post("one")
    team.post("two")
    assert owed(team.qa) == ["one", "two"]
    own_fleet.redis.start()

    assert stream.texts(team.dev, 2) == ["one", "two"]
    own_fleet.sweeper.stop()
    team.post("by the fast path again")
    assert stream.texts(team.dev, 1) == ["by the fast path again"]


def test_an_api_node_killed_before_it_could_enqueue_loses_nothing(own_fleet, team, listen):
    stream = listen(team.dev, reader_id="run")
    team.post("offered")
    stream.take(team.dev, 1)
    own_fleet.redis.kill()
    team.post("never enqueued")

    own_fleet.api.kill()
    own_fleet.redis.start()
    own_fleet.api.start()

    assert stream.ended()[0] == grpc.StatusCode.UNAVAILABLE
    again = listen(team.dev, reader_id="run", reconnect=True)
    assert again.texts(team.dev, 2) == ["offered", "never enqueued"]


def test_a_node_that_is_told_to_stop_ends_its_streams_first(own_fleet, team, listen):
    stream = listen(team.dev)

    own_fleet.api.stop()

    assert stream.ended() == (
        grpc.StatusCode.UNAVAILABLE,
        "This API node is shutting down. Connect again.",
    )
    assert query(team.world, "SELECT node_id FROM readers") == [(None,)]
    assert "Traceback" not in own_fleet.api.log()


def test_nodes_work_as_one(own_fleet, team, listen):
    other = own_fleet.start_api().address
    stream = listen(team.dev, address=other)

    first = team.post("across")
    assert stream.texts(team.dev, 1) == ["across"]

    turn_id = team.dev.BeginTurn(message_ids=[first.id]).turn_id
    team.post("kept")
    steer = team.post("@dev now")
    assert stream.texts(team.dev, 1) == ["@dev now"]
    team.dev.EndTurn(turn_id=turn_id, ack_message_ids=[first.id, steer.id])
    assert stream.texts(team.dev, 1) == ["kept"]

    listen(team.dev)
    assert stream.detached(team.dev).reason == pb.DETACH_REASON_DISPLACED


def test_services_outlive_their_database_connections(own_fleet, team, listen):
    stream = listen(team.dev)
    assert_nothing_before_marker(stream, team.dev)

    query(
        team.world,
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
        "WHERE datname = current_database() AND usename = current_user AND pid <> pg_backend_pid()",
    )

    def post():
        try:
            return team.admin.post(team.channel, "after", client_request_id="once")
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                raise

    wait_until(post)
    assert stream.texts(team.dev, 1) == ["after"]


def test_a_message_that_fails_alone_is_set_aside_and_its_channel_goes_on(own_fleet, team, listen):
    stream = listen(team.dev)
    with own_fleet.database.transaction(team.world.id) as conn:
        routing.lock_channel(conn, team.channel.id, wait=True)
        _, broken, _ = (team.post(text) for text in ("one", "two", "three"))
        where = "WHERE id = :id"
        ((body,),) = query(team.world, f"SELECT body FROM messages {where}", id=broken.id)
        query(team.world, f"UPDATE messages SET body = '\\xff' {where}", id=broken.id)

    assert stream.texts(team.dev, 2) == ["one", "three"]
    wait_until(lambda: own_fleet.sweeper.metric("compass_set_aside_messages") == 1)

    query(team.world, f"UPDATE messages SET body = :body {where}", id=broken.id, body=body)
    assert stream.texts(team.dev, 1, timeout=20) == ["two"]


def test_a_missing_cursor_is_restored_and_skips_nothing_owed(team, listen):
    team.post("before the subscription")
    routed(team.world)
    team.admin.UpdateChannelMembers(channel_id=team.channel.id, subscribe_handles=["lead"])
    team.post("owed")
    team.lead.post(team.channel, "its own")
    routed(team.world)

    query(team.world, "DELETE FROM cursors")

    stream = listen(team.lead)
    assert stream.texts(team.lead, 1) == ["owed"]
    assert_nothing_before_marker(stream, team.lead)


def test_every_service_reports_its_metrics(own_fleet, team, listen):
    stream = listen(team.dev)
    assert_nothing_before_marker(stream, team.dev)
    team.post("@dev at once")
    stream.take(team.dev, 1)
    turn_id = stream.begin(team.dev)
    team.post("kept")
    routed(team.world)
    stream.end(team.dev, turn_id)
    stream.take(team.dev, 2)

    def handed(kind, recipient):
        name = "compass_fanout_latency_seconds_count"
        return own_fleet.api.metric(name, kind=kind, recipient=recipient)

    assert [handed("deliver", "ready"), handed("steer", "ready")] == [1, 1]
    assert [handed("deliver", "waited"), handed("steer", "waited")] == [1, 0]
    assert own_fleet.api.metric("compass_redeliveries_total") == 1
    for name in "SubscribedAgents", "ChannelAgentMembers", "UndeliveredMessages":
        assert own_fleet.worker.metric("compass_delivery_query_seconds_count", query=name) > 0
        assert own_fleet.worker.metric("compass_delivery_query_seconds_sum", query=name) > 0
    assert own_fleet.sweeper.metric("compass_sweeper_last_success_timestamp_seconds") > 0
    assert own_fleet.sweeper.metric("compass_sweeper_failures_total") == 0
