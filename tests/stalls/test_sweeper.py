"""One bad channel, workspace or duty stops no other, and what has stopped shows."""

import threading
from collections import Counter
from contextlib import suppress
from datetime import timedelta

import pytest

from compass_core.ids import new_id
from compass_core.store.delivery import sweeps
from compass_core.store.turns import turns
from compass_sweeper.duties import Duties
from compass_sweeper.parts import Part, PartResult, Parts, PartsFailed
from tests.delivery.helpers import make_team, query, routed
from tests.store.workspace import Workspace
from tests.support.faults import SLEEP, raising, slow_or_failing
from tests.support.servers import impatient
from tests.support.waiting import wait_until

OPEN_TURNS = "SELECT FROM turns WHERE outcome IS NULL"


@pytest.fixture
def duties(own_fleet, database, broker):
    return Duties(impatient(own_fleet.settings), database, broker)


def with_expired_turns(fleet, count):
    workspace = Workspace(fleet.database)
    for number in range(count):
        workspace.operate(turns.Step.BEGIN, workspace.agent(f"a{number}").id, new_id())
    workspace.sql("UPDATE turns SET expires_at = now() RETURNING 1")
    return workspace


def until(duty, condition):
    def sweep():
        with suppress(PartsFailed):
            duty()
        return condition()

    wait_until(sweep)


@pytest.mark.parametrize("action", [SLEEP, raising("57014"), raising("XX001")])
def test_a_bad_workspace_keeps_no_other_from_lapsing(own_fleet, duties, action, monkeypatch):
    monkeypatch.setattr("compass_sweeper.duties._MOST_TURNS", 2)
    bad, good = with_expired_turns(own_fleet, 3), with_expired_turns(own_fleet, 2)

    with slow_or_failing(own_fleet, "UPDATE", "turns", action, f"current_tenant() = '{bad.id}'"):
        until(duties.lapse_turns, lambda: not good.sql(OPEN_TURNS))
        assert len(bad.sql(OPEN_TURNS)) == 3

    until(duties.lapse_turns, lambda: not bad.sql(OPEN_TURNS))


def test_a_stuck_channel_keeps_no_other_from_being_routed(own_fleet, duties):
    workspace = Workspace(own_fleet.database)
    stuck, *others = (workspace.channel(f"c{number}") for number in range(6))
    for channel_id in stuck, *others:
        workspace.post(channel_id, "hello")

    def waiting():
        return workspace.run(sweeps.overdue_channels, timedelta(0), 10)

    when = f"'{stuck}' IN (SELECT channel_id FROM changed)"
    with slow_or_failing(own_fleet, "INSERT", "channel_log", when=when):
        until(duties.route_overdue, lambda: len(waiting()) == 1)
        assert waiting() == [(workspace.id, stuck)]


def test_workspaces_take_turns_in_what_retention_finds(own_fleet):
    first, last = Workspace(own_fleet.database), Workspace(own_fleet.database)
    for workspace in first, last:
        author = workspace.agent("paused").id
        workspace.sql("UPDATE accounts SET paused = true WHERE kind = 'agent' RETURNING 1")
        for name in "abc":
            workspace.post(channel_id := workspace.channel(name, "paused"), "held", author)
            workspace.route(channel_id)

    for finder in "channels_due_for_retention", "long_held_posts":
        found = first.sql(f"SELECT workspace_id FROM {finder}('0 s', 3)")
        assert {first.id, last.id} <= {workspace_id for (workspace_id,) in found}


def test_a_slow_part_goes_on_until_another_needs_its_place_and_a_hung_one_fails(monkeypatch):
    parts, stuck = Parts("test"), threading.Event()
    endless = [Part("w", "one"), Part("w", "two")]
    steps = Counter()

    def step(part):
        steps[part] += 1
        stuck.wait(30 if part.workspace_id == "hung" else 0.01)
        return PartResult(1, has_more=part in endless)

    parts.run(endless, step)
    taken = steps.copy()
    wait_until(lambda: all(steps[part] > taken[part] + 3 for part in endless))
    until(lambda: parts.run([*endless, Part("w", "quiet")], step), lambda: steps["w", "quiet"])
    endless.clear()

    parts.run([Part("hung")], step)
    monkeypatch.setattr("compass_sweeper.parts._HUNG_SECONDS", 0)
    with pytest.raises(PartsFailed):
        parts.run([Part("hung")], step)
    stuck.set()


def test_a_steer_held_beside_a_flow_of_delivers_is_reported_as_out(world, listen):
    team = make_team(world)
    stream = listen(team.dev)
    team.post("@dev a long job")
    team.post("first")
    out = stream.take(team.dev, 2)[1]

    def is_reported():
        nonlocal out
        team.post("next")
        acked, (out,) = out, stream.take(team.dev, 1)
        stream.ack(team.dev, [acked.id])
        ((unacked,),) = query(world, "SELECT unacked FROM readers")
        return unacked.get(team.channel.id, "").startswith("{[1,2)")

    wait_until(is_reported)


def test_a_failing_duty_shows_and_a_stuck_one_stops_no_other(own_fleet):
    bad = with_expired_turns(own_fleet, 1)
    with (
        slow_or_failing(own_fleet, "UPDATE", "turns", raising("XX001")),
        slow_or_failing(own_fleet, "DELETE", "api_nodes"),
    ):
        sweeper = own_fleet.start_sweeper(sweep_interval_seconds=0.1)

        wait_until(lambda: sweeper.metric("compass_sweeper_failures_total", duty="lapse_turns") > 5)
        wait_until(lambda: sweeper.metric("compass_stalled_seconds", stage="leases") > 1)
        finished = "compass_sweeper_last_success_timestamp_seconds"
        assert [
            bool(sweeper.metric(finished, duty=duty))
            for duty in ("lapse_turns", "prune", "prune_activity")
        ] == [False, False, True]
        assert sweeper.log().count("lapse_turns failed") == 1
        assert f"workspace_id={bad.id}" in sweeper.log()

    wait_until(lambda: sweeper.metric("compass_stalled_seconds", stage="leases") == 0)


def test_mail_that_is_not_handed_over_is_a_stall_unless_the_agent_is_the_cause(own_fleet, listen):
    own_fleet.start_api()
    own_fleet.start_worker()
    team = make_team(own_fleet.world())
    full = listen(team.dev, max_messages=1)
    unread = listen(team.qa, confirm=False)
    for number in range(6):
        team.post(str(number))
        if number < 4:
            unread.ack(team.qa, [unread.take(team.qa, 1)[0].id])
    routed(team.world)
    held = "SELECT held_back FROM readers ORDER BY 1"
    wait_until(lambda: query(team.world, held) == [("all",), ("delivers",)])
    query(team.world, "UPDATE channel_log SET routed_at = now() - interval '1 hour'")

    def missed():
        with own_fleet.database.transaction(team.world.id) as conn:
            rows = sweeps.unoffered_mail(conn, [team.dev.id, team.qa.id], timedelta(0))
        return [row.agent_id for row in rows]

    assert missed() == []

    # A sweeper that cannot reach the node's Redis tells it of an ack in vain.
    sweeper = own_fleet.start_sweeper(sweep_interval_seconds=0.2, redis_prefix="elsewhere")
    query(team.world, "UPDATE cursors SET settled = settled + '{[1,2)}'")
    assert missed() == [team.dev.id]
    wait_until(lambda: sweeper.metric("compass_stalled_seconds", stage="hand_over") > 1)
    assert team.admin.GetFleetHealth().stalls.hand_over_seconds > 1

    own_fleet.start_sweeper()
    assert full.texts(team.dev, 2) == ["0", "1"]
    wait_until(lambda: sweeper.metric("compass_stalled_seconds", stage="hand_over") == 0)
