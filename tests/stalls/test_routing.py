"""No batch, however heavy, stops its channel."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from compass.v1 import oversight_pb2
from compass_core.db.errors import Contention, Outage
from compass_core.routing import Router
from compass_core.store.oversight import pauses
from compass_core.store.routing import batches, routing
from compass_core.store.turns.turns import Step
from tests.store.workspace import Workspace
from tests.support.faults import SESSIONS, SLEEPING, raising, slow_or_failing
from tests.support.waiting import wait_until

TOO_HEAVY = ["57014", "25P03", "53200", "54000"]


@pytest.fixture
def workspace(own_fleet):
    workspace = Workspace(own_fleet.database)
    workspace.agent("dev")
    workspace.channel_id = workspace.channel("all", "dev")
    return workspace


@pytest.fixture
def route_all(workspace, database, broker):
    router = Router(database, broker, 100)

    def route_all():
        for _ in range(100):
            if not router.route(workspace.id, workspace.channel_id, wait=True).more_waiting:
                return [id for (id,) in workspace.sql(ROUTED)]
        pytest.fail("it never finished")

    return route_all


ROUTED = "SELECT message_id FROM channel_log ORDER BY position"
SET_ASIDE = "SELECT message_id FROM unrouted WHERE retry_at IS NOT NULL"


def post(workspace, texts):
    return [workspace.post(workspace.channel_id, str(text)) for text in texts]


@pytest.mark.parametrize("sqlstate", TOO_HEAVY)
def test_a_batch_that_is_too_heavy_is_halved(own_fleet, workspace, route_all, sqlstate):
    posted = post(workspace, range(20))
    when = "(SELECT count(*) > 3 FROM changed)"

    with slow_or_failing(own_fleet, "INSERT", "channel_log", raising(sqlstate), when):
        assert route_all() == posted


def test_a_message_that_is_too_heavy_alone_is_set_aside(own_fleet, workspace, route_all):
    posted = post(workspace, range(20))
    heavy = posted.pop(7)
    when = f"'{heavy}' IN (SELECT message_id FROM changed)"

    with slow_or_failing(own_fleet, "INSERT", "channel_log", raising("57014"), when):
        assert route_all() == posted
    assert workspace.sql(SET_ASIDE) == [(heavy,)]


def test_one_timeout_sets_nothing_aside(own_fleet, workspace, database, broker):
    post(workspace, ["alone"])

    with slow_or_failing(own_fleet, "INSERT", "channel_log", raising("25P03")):
        progress = Router(database, broker, 100).route(
            workspace.id, workspace.channel_id, wait=True
        )

    assert (progress, workspace.sql(SET_ASIDE)) == ((0, True), [])


@pytest.mark.parametrize("sqlstate", ["53100", "57P01", "25006", "08006"])
def test_an_outage_sets_nothing_aside(own_fleet, workspace, route_all, sqlstate):
    posted = post(workspace, ["alone"])

    with (
        slow_or_failing(own_fleet, "INSERT", "channel_log", raising(sqlstate)),
        pytest.raises(Outage),
    ):
        route_all()

    assert route_all() == posted


def test_a_router_gives_up_a_channel_that_stays_locked(own_fleet, workspace, route_all):
    posted = post(workspace, ["waits"])

    with own_fleet.owner_engine.begin() as conn:
        routing.lock_channel(conn, workspace.channel_id, wait=True)
        with pytest.raises(Contention):
            route_all()

    assert route_all() == posted


def test_mentions_are_parsed_with_no_lock_and_long_ones_in_no_transaction(
    own_fleet, workspace, route_all, monkeypatch
):
    posted = post(workspace, ["- " * 131_000 + "@dev"] * 2 + ["@dev short"])
    seen = []

    def mentions_in(texts):
        with own_fleet.database.transaction(workspace.id) as conn:
            is_free = routing.lock_channel(conn, workspace.channel_id, wait=False) is not None
            idling = sa.text(f"{SESSIONS} AND state = 'idle in transaction'")
            seen.append((is_free, conn.scalar(idling)))
        return {"dev"}

    monkeypatch.setattr(batches, "mentions_in", mentions_in)

    assert route_all() == posted
    assert seen == [(True, 0), (True, 0), (True, 1)]
    assert len(workspace.sql("SELECT FROM steers")) == 3


@pytest.mark.parametrize("verb", ["INSERT", "DELETE"])
def test_a_resume_that_races_routing_keeps_its_authors_order(own_fleet, workspace, route_all, verb):
    ((dev,),) = workspace.sql("SELECT id FROM accounts WHERE handle = 'dev'")

    def set_paused(paused):
        request = oversight_pb2.SetAgentPausedRequest(agent_handle="dev", paused=paused)
        workspace.run(pauses.set_paused, workspace.admin, request)

    set_paused(True)
    posted = [workspace.post(workspace.channel_id, "put by", dev)]
    route_all()
    posted.append(workspace.post(workspace.channel_id, "racing", dev))
    racers = [lambda: workspace.route(workspace.channel_id), lambda: set_paused(False)]
    first, second = racers if verb == "INSERT" else reversed(racers)

    with ThreadPoolExecutor() as pool, slow_or_failing(own_fleet, verb, "paused_posts"):
        pool.submit(first)
        wait_until(lambda: workspace.sql(SLEEPING) == [(1,)])
        pool.submit(second)
        wait_until(lambda: workspace.sql(f"{SESSIONS} AND wait_event_type = 'Lock'") == [(1,)])
    posted.append(workspace.post(workspace.channel_id, "after", dev))

    assert route_all() == posted


def test_a_slow_batch_keeps_no_ack_of_its_author_waiting(own_fleet, workspace, route_all):
    workspace.update(workspace.channel_id, subscribe_handles=["dev"])
    ((dev_id,),) = workspace.sql("SELECT id FROM accounts WHERE handle = 'dev'")
    (earlier,) = post(workspace, ["earlier"])
    route_all()
    workspace.post(workspace.channel_id, "@nobody", dev_id)

    with ThreadPoolExecutor() as pool, slow_or_failing(own_fleet, "INSERT", "mentions"):
        pool.submit(route_all)
        wait_until(lambda: workspace.sql(SLEEPING) == [(1,)])
        pool.submit(workspace.operate, Step.ACK, dev_id, message_ids=[earlier]).result(10)

    settled = "SELECT settled::text FROM cursors WHERE channel_id = :id"
    assert workspace.sql(settled, id=workspace.channel_id) == [("{[0,3)}",)]


def test_a_batch_is_bounded_by_its_mentions(workspace):
    post(workspace, [" ".join(f"@n{number}" for number in range(1_500))] * 5)

    assert len(workspace.route(workspace.channel_id).messages) == 2
