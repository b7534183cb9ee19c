"""Streams go on when the workers, or Redis, do not."""

from compass.v1 import delivery_pb2 as pb
from compass_cli.stack.ports import free_port
from compass_core.store.routing import routing
from tests.delivery.helpers import assert_nothing_before_marker, make_team, query
from tests.store.workspace import route_waiting
from tests.support.faults import family, frozen
from tests.support.servers import HURRIED
from tests.support.waiting import wait_until


def test_with_the_workers_frozen_every_kind_of_mail_still_comes(own_fleet, listen):
    own_fleet.start_all(reoffer_seconds=1, timings=HURRIED)
    team = make_team(own_fleet.world())
    stream = listen(team.dev, team.lead)
    for agent in team.dev, team.lead:
        assert_nothing_before_marker(stream, agent)

    with frozen(family(own_fleet.worker)):
        # Deep in a turn, a reader checks that it has not missed the turn's end.
        stream.begin(team.dev)
        wait_until(lambda: own_fleet.api.metric("compass_node_replays_total"))
        team.post("@dev mid-turn")
        team.admin.post(team.world.channel("new", subscribe=[team.lead]), "just joined")

        assert stream.texts(team.dev, 1) == ["@dev mid-turn"]
        assert listen(team.qa).texts(team.qa, 1) == ["@dev mid-turn"]
        (joined,) = stream.take(team.lead, 1)
        assert joined.text == "just joined"
        stream.ack(team.lead, [joined.id])

        with own_fleet.database.transaction(team.world.id) as conn:
            head = routing.lock_channel(conn, team.channel.id, wait=True)
            team.post("@lead unannounced")
            route_waiting(conn, team.channel.id, head)
        assert stream.texts(team.lead, 1) == ["@lead unannounced"]


def test_a_node_that_is_cut_off_from_redis_displaces_and_delivers(own_fleet, listen):
    own_fleet.start_all()
    team = make_team(own_fleet.world())
    cut_off = own_fleet.start_api(redis_url=f"redis://127.0.0.1:{free_port()}/0")
    older = listen(team.dev)
    assert_nothing_before_marker(older, team.dev)

    newer = listen(team.dev, address=cut_off.address)

    assert older.detached(team.dev).reason == pb.DETACH_REASON_DISPLACED
    team.post("without Redis")
    assert newer.texts(team.dev, 1, timeout=20) == ["without Redis"]
    assert query(team.world, "SELECT FROM displacements") == []
