from compass_core.store.oversight import gauges
from compass_core.store.routing import routing
from tests.delivery.helpers import make_team, move, query, routed
from tests.support.waiting import wait_until


def test_lag_is_what_each_agent_could_still_be_handed(world, listen):
    team = make_team(world)
    moved, resting = world.agent("moved", team.lead), world.agent("resting", team.lead)
    team.admin.UpdateChannelMembers(
        channel_id=team.channel.id, subscribe_handles=[moved.ref, resting.ref]
    )
    stream = listen(team.dev)
    posts = [team.post(text).id for text in "abcde"]
    team.admin.post(team.qa.home_channel_id, "f")
    stream.take(team.dev, 5)
    stream.ack(team.dev, posts[1:3])
    team.qa.Reject(message_ids=posts[:1], reason="no")
    move(moved, None)
    query(world, "UPDATE accounts SET paused = true WHERE id = :id", id=resting.id)
    routed(world)

    with world.fleet.database.transaction(world.id) as conn:
        lags = gauges.lag(
            conn, [each.id for each in (team.lead, team.dev, team.qa, moved, resting)]
        )

    assert sorted(lags) == [("absent", 3, 5, 5), ("listening", 1, 3, 3), ("paused", 1, 5, 5)]


def test_backlogs_show_with_no_redis_and_no_worker(own_fleet):
    own_fleet.start_api()
    sweeper = own_fleet.start_sweeper(sweep_interval_seconds=0.1)
    team = make_team(own_fleet.world())
    query(team.world, "UPDATE accounts SET paused = true WHERE id = :id", id=team.lead.id)
    team.lead.post(team.channel, "held")
    refused = team.post("refused")
    wait_until(lambda: sweeper.metric("compass_queue_depth", queue="route") >= 1)
    own_fleet.redis.kill()
    routed(team.world)
    team.dev.Reject(message_ids=[refused.id], reason="no")

    with own_fleet.owner_engine.connect() as conn:
        routing.lock_channel(conn, team.channel.id, wait=True)
        team.post("stuck")
        query(team.world, "UPDATE unrouted SET queued_at = now() - interval '1h'")

        wait_until(lambda: sweeper.metric("compass_oldest_unrouted_seconds") >= 3600)
        assert sweeper.metric("compass_unrouted_messages") == 1
    assert sweeper.metric("compass_parked_messages") == 1
    assert sweeper.metric("compass_paused_messages", reason="author_paused") == 1
    wait_until(lambda: sweeper.metric("compass_cursor_lag_max_messages", state="absent") == 2)
    assert sweeper.metric("compass_store_up", store="postgresql") == 1
    assert sweeper.metric("compass_store_up", store="redis") == 0
    assert "compass_queue_depth" not in sweeper.scrape()
