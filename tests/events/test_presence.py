import pytest

from compass.v1 import comms_pb2 as pb
from compass_core.ids import new_id
from compass_core.store.agents import roster
from compass_core.store.base import presence
from compass_core.store.delivery import sweeps
from compass_core.store.turns.turns import Step
from tests.delivery.helpers import make_team, owed, query
from tests.store.workspace import Workspace
from tests.support.errors import refused
from tests.support.subscriber import payloads
from tests.support.waiting import wait_until

IDLE, WORKING = pb.AGENT_PRESENCE_IDLE, pb.AGENT_PRESENCE_WORKING
WAITING, OFFLINE = pb.AGENT_PRESENCE_WAITING, pb.AGENT_PRESENCE_OFFLINE


def presence_of(agent, viewer=None):
    entries = (viewer or agent.owner).GetRoster(scope=pb.ROSTER_SCOPE_OWNER).entries
    return next(each.presence for each in entries if each.agent_account_id == agent.id)


def handles(actor, scope, **request):
    return [each.handle for each in actor.GetRoster(scope=scope, **request).entries]


def test_each_change_of_presence_is_one_event(team, listen, subscribe):
    events = subscribe(team.lead)

    stream = listen(team.dev)
    turn_id = stream.begin(team.dev)
    team.dev.BeginTurn(turn_id=turn_id)
    assert presence_of(team.dev) == WORKING
    question = {"question_id": "q", "question": "Ship it?"}
    asked = team.dev.PostMessage(
        channel_id=team.channel.id, blocks=[{"ask": {"questions": [question]}}]
    ).message
    stream.end(team.dev, turn_id)
    assert presence_of(team.dev) == WAITING
    team.admin.RespondToAsk(
        ask_id=asked.blocks[0].ask.ask_id, answers=[{"question_id": "q", "custom_text": "yes"}]
    )
    stream.close()
    wait_until(lambda: presence_of(team.dev) == OFFLINE)

    changes = payloads(events.drained(team.admin), "agent_presence_changed")
    assert [each.presence for each in changes] == [IDLE, WORKING, WAITING, IDLE, OFFLINE]
    assert {each.agent_account_id for each in changes} == {team.dev.id}


def test_a_turn_is_an_event_only_if_it_lasts(store):
    workspace = Workspace(store)
    agent_id, turn_id = workspace.agent("dev").id, new_id()

    def recorded():
        with store.transaction(workspace.id) as conn:
            presence.refresh(conn, sweeps.outdated_presences(conn, 1_000)[workspace.id])
        events = "SELECT detail ->> 'state' FROM pending_events WHERE detail ? 'state' ORDER BY id"
        return [state for (state,) in workspace.sql(events)]

    def move(column, seconds):
        workspace.sql(f"UPDATE turns SET {column} = now() + interval '{seconds} s' RETURNING 1")

    workspace.operate(Step.BEGIN, agent_id, turn_id)
    move("began_at", 60)
    assert recorded() == []
    move("began_at", -2)
    assert recorded() == ["working"]
    workspace.operate(Step.END, agent_id, turn_id)
    workspace.operate(Step.BEGIN, agent_id, turn_id)
    workspace.operate(Step.END, agent_id, turn_id)
    assert workspace.sql("SELECT expires_at <= now() FROM turns") == [(True,)]
    move("expires_at", -2)
    assert recorded() == ["working", "offline"]


def test_whoever_was_shown_a_turn_is_told_of_its_end(team, subscribe):
    turn_id = team.dev.BeginTurn().turn_id
    assert presence_of(team.dev) == WORKING
    events = subscribe(team.admin)

    team.dev.EndTurn(turn_id=turn_id)

    frames = events.through(lambda frame: frame.agent_presence_changed.presence == OFFLINE)
    assert frames[-1].agent_presence_changed.agent_account_id == team.dev.id


def test_a_polling_agent_is_idle_until_it_stops(team):
    assert presence_of(team.dev) == OFFLINE
    team.dev.fetch()
    assert presence_of(team.dev) == IDLE

    query(team.world, "UPDATE presences SET polling_until = now()")

    wait_until(lambda: presence_of(team.dev) == OFFLINE)


def test_presence_is_the_same_on_every_node_and_ends_with_a_killed_one(own_fleet, listen):
    own_fleet.start_all()
    team = make_team(own_fleet.world())
    doomed = own_fleet.start_api()
    listen(team.dev, team.qa, address=doomed.address).begin(team.qa)
    listen(team.lead)
    agents = team.dev, team.qa, team.lead
    for viewer in team.admin, team.admin.at(doomed.address):
        assert [presence_of(each, viewer) for each in agents] == [IDLE, WORKING, IDLE]

    doomed.kill()

    wait_until(lambda: presence_of(team.dev) == OFFLINE, timeout=20)
    assert [presence_of(each) for each in agents] == [
        OFFLINE,
        pb.AGENT_PRESENCE_DISCONNECTED,
        IDLE,
    ]


def test_an_activity_note_shows_and_wakes_nobody(team, subscribe):
    events = subscribe(team.admin)

    team.dev.SetActivityNote(activity="é" * 140)

    (entry,) = team.dev.GetRoster(scope=pb.ROSTER_SCOPE_SUBTREE).entries
    assert (entry.activity, entry.parent_agent_id) == ("é" * 140, team.lead.id)
    assert entry.activity_at_unix_ms >= events.first.at_unix_ms
    (change,) = payloads(events.drained(team.admin), "agent_presence_changed")
    assert (change.activity, owed(team.lead), owed(team.qa)) == ("é" * 140, [], [])
    with refused("INVALID_ARGUMENT", "140"):
        team.dev.SetActivityNote(activity="x" * 141)
    with refused("PERMISSION_DENIED"):
        team.admin.SetActivityNote(activity="a person")


def test_scopes(team):
    team.world.agent("intern", team.dev)
    team.world.agent("tester", team.qa)
    team.world.agent("solo")
    near, under, owner = pb.RosterScope.values()

    assert handles(team.dev, near) == ["dev", "intern", "lead", "qa"]
    assert handles(team.lead, near) == ["dev", "lead", "qa", "solo"]
    assert handles(team.admin, near) == ["lead", "solo"]
    assert handles(team.dev, under, vantage_handle="@QA") == ["qa", "tester"]
    everyone = ["dev", "intern", "lead", "qa", "solo", "tester"]
    assert handles(team.dev, owner) == handles(team.admin, under) == everyone
    first = team.dev.GetRoster(scope=owner, page_size=4)
    assert handles(team.dev, owner, page_size=4, page_token=first.next_page_token) == everyone[4:]


@pytest.mark.parametrize("scope", [pb.ROSTER_SCOPE_NEIGHBORHOOD, pb.ROSTER_SCOPE_SUBTREE])
def test_a_large_scope_holds_the_same_agents_as_a_walked_one(store, monkeypatch, scope):
    workspace = Workspace(store)
    for handle, parent in zip("abcdef", ["", "a", "a", "b", "d", "c"], strict=True):
        workspace.agent(handle, parent)
    request = pb.GetRosterRequest(scope=scope, vantage_handle="b")
    walked = workspace.run(roster.get_roster, workspace.admin, request).items

    monkeypatch.setattr(roster, "_MOST_WALKED", 1)

    assert workspace.run(roster.get_roster, workspace.admin, request).items == walked
    assert "".join(each.handle for each in walked) == ["abcd", "bde"][scope]


def test_the_roster_holds_only_agents_that_the_caller_sees(team):
    stranger = team.world.user()
    with refused("NOT_FOUND"):
        stranger.GetRoster(vantage_handle=team.dev.ref)

    team.world.channel("shared", members=[team.dev, stranger])

    for scope in pb.RosterScope.values():
        assert handles(stranger, scope, vantage_handle=team.dev.ref) == ["dev"]
