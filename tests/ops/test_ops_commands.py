"""`compass ops`, with nothing but the database's URL."""

import json
from contextlib import closing

import grpc
import pytest
import sqlalchemy as sa
from click.testing import CliRunner

from compass_cli.main import compass
from compass_core.broker.broker import Broker
from compass_core.errors import InvalidArgument, NotFound
from compass_core.store.oversight import load_stats
from compass_sweeper.duties import Duties
from tests.store.workspace import Workspace, route_waiting
from tests.support.servers import impatient
from tests.support.waiting import wait_until
from tests.support.world import Actor


class Ops:
    def __init__(self, settings, slug):
        self._env = {"COMPASS_DATABASE_URL": settings.database_url.get_secret_value()}
        self._scope = ["-w", slug] if slug else []

    def __call__(self, *arguments, status=0):
        runner = CliRunner(catch_exceptions=False)
        result = runner.invoke(compass, ["ops", *arguments, *self._scope], env=self._env)
        assert result.exit_code == status, result.output
        return result.output

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options))


@pytest.fixture
def ops(world):
    return Ops(world.fleet.settings, world.slug)


@pytest.fixture
def idle(store):
    """A workspace that no service touches."""
    return Workspace(store)


@pytest.fixture
def idle_ops(store_settings, idle):
    return Ops(store_settings, idle.admin.workspace_slug)


def release(ops, world, name):
    """Resume, and route at once what the fleet's sweeper would in a few seconds."""
    ops("resume", name)
    fleet = world.fleet
    with closing(Broker(fleet.settings)) as broker:
        Duties(impatient(fleet.settings), fleet.database, broker).route_overdue()


def counts(rows, name):
    return {row[name]: (row["unrouted"], row["held"], row["owed"]) for row in rows}


def test_top_ranks_backlog_and_rate_while_no_service_runs(idle, idle_ops):
    owner = idle.admin.handle
    loud = idle.agent("loud").id
    idle.agent("slow", "loud")
    idle.agent("moved", "loud")
    team = idle.channel("team", "loud")
    idle.update(team, subscribe_handles=["slow", "moved"])
    for _ in range(4):
        idle.post(team, "classified @slow", loud)
    idle.route(team)
    idle.move("moved", "")
    idle.post(team, "classified", loud)
    idle.post(team, "classified")

    top = idle_ops.json("top")

    assert counts(top["workspaces"], "workspace") == {idle.admin.workspace_slug: (2, 0, 4)}
    assert counts(top["channels"], "channel") == {f"{owner}/loud#team": (2, 0, 4)}
    assert counts(top["accounts"], "account") == {
        f"{owner}/slow": (0, 0, 4),
        f"{owner}/loud": (1, 0, 0),
        owner: (1, 0, 0),
    }
    (fastest,) = idle_ops.json("top", "--by", "rate", "-n", "1", "--seconds", "50")["accounts"]
    assert (fastest["account"], fastest["posts_per_second"]) == (f"{owner}/loud", 0.1)
    assert "classified" not in idle_ops("top")


def test_top_says_where_a_bound_cut_it_short(idle, idle_ops, monkeypatch):
    monkeypatch.setattr(load_stats, "_MOST_POSTS", 2)
    monkeypatch.setattr(load_stats, "_MOST_SECONDS", -1)
    idle.agent("any")
    channel = idle.channel("busy")
    for _ in range(3):
        idle.post(channel, "hello")

    printed = idle_ops("top")

    assert "newest 2 posts" in printed
    assert "Only 2 unrouted" in printed
    assert "for only 0 agents" in printed


def test_a_name_cannot_drive_the_terminal(idle, idle_ops):
    channel = idle.channel("plain")
    idle.post(channel, "hello")
    idle.sql("UPDATE channels SET name = :n WHERE id = :id RETURNING id", n="a\x1b[2J", id=channel)

    assert "#a\\x1b[2J" in idle_ops("top")


def test_a_pause_holds_an_agent_whatever_its_owner_does(world, ops, listen):
    loud, reader = world.agent("loud"), world.agent("reader")
    channel = world.channel("all", members=[loud], subscribe=[reader])
    stream = listen(reader)

    ops("pause", "@Loud")
    loud.post(channel, "held")
    with pytest.raises(grpc.RpcError, match="An operator of this service paused"):
        world.admin.SetAgentPaused(agent_handle="loud", paused=False)
    child = world.agent("child", loud)
    assert [each["account"] for each in ops.json("paused")] == [child.ref, loud.ref]
    world.admin.RetireAgent(agent_handle="child")
    world.admin.RetireAgent(agent_handle="loud")
    world.admin.post(channel, "passes")
    assert stream.texts(reader, 1) == ["passes"]
    assert counts(ops.json("top")["accounts"], "account")[loud.ref] == (0, 1, 0)

    release(ops, world, loud.ref)
    assert stream.texts(reader, 1) == ["held"]


def test_an_owners_own_pause_outlasts_the_operators(world, ops):
    boss = world.agent("boss")
    for name in "before", "during", "never":
        world.agent(name, boss)
    world.admin.SetAgentPaused(agent_handle="before", paused=True)

    assert ops.json("pause", world.admin.handle, "--subtree")["changed"] == 5
    world.admin.SetAgentPaused(agent_handle="during", paused=True)
    ops("resume", world.admin.handle, "--subtree")

    paused = {each.handle for each in world.admin.ListAccounts().accounts if each.agent.paused}
    assert paused == {"before", "during"}


def test_the_posts_of_a_person_and_of_a_service_are_held_too(world, ops, listen):
    reader, person = world.agent("reader"), world.user()
    key = world.admin.CreateServiceKey(name="deploy").secret
    service = Actor(world, key, Actor(world, key).GetCurrentIdentity().account)
    channel = world.channel("all", members=[person, service], subscribe=[reader])
    stream = listen(reader)

    for flooder in person, service:
        ops("pause", flooder.handle)
        flooder.post(channel, flooder.handle)
    world.admin.post(channel, "passes")
    assert stream.texts(reader, 1) == ["passes"]

    for flooder in person, service:
        release(ops, world, flooder.handle)
    assert stream.texts(reader, 2) == [person.handle, service.handle]


def test_routing_goes_on_past_a_whole_batch_of_held_posts(idle, idle_ops):
    loud = idle.agent("loud").id
    channel = idle.channel("team", "loud")
    idle_ops("pause", "loud")
    for author in loud, loud, None:
        idle.post(channel, "hello", author)

    assert idle.run(route_waiting, channel, 0, 1) == (None, True)


def test_a_name_that_is_unknown_or_unclear_is_refused(world, ops):
    world.agent("twin")
    world.agent("twin", owner=world.user())
    world.fleet.world()

    with pytest.raises(InvalidArgument, match="Several agents are called"):
        ops("pause", "twin")
    with pytest.raises(NotFound, match="no agent, person or service"):
        ops("pause", "nobody")
    with pytest.raises(InvalidArgument, match="--workspace"):
        Ops(world.fleet.settings, None)("pause", "twin")
    with pytest.raises(NotFound, match="no workspace"):
        Ops(world.fleet.settings, "nowhere")("top")
    assert ops.json("paused") == []


@pytest.mark.slow
def test_a_set_aside_message_is_listed_and_goes_once_its_cause_is_mended(world, ops, listen):
    reader = world.agent("reader")
    channel = world.channel("all", subscribe=[reader])
    stream = listen(reader)
    ops("pause", world.admin.handle)
    message = world.admin.post(channel, "classified")

    def change(sql):
        with world.fleet.database.transaction(world.id) as conn:
            conn.execute(sa.text(sql), {"id": message.id})

    change("UPDATE messages SET body = '\\xff' || body WHERE id = :id")
    release(ops, world, world.admin.handle)
    (listed,) = wait_until(lambda: ops.json("set-aside"))
    assert (listed["message_id"], listed["channel"]) == (message.id, "#all")
    assert "classified" not in ops("set-aside")
    change("UPDATE unrouted SET attempts = 20 WHERE message_id = :id")
    assert ops.json("retry", status=1) == {"routed": 0, "failed": 1, "untried": 0}
    assert "No set-aside message" in ops("retry", "ffff", status=1)

    change("UPDATE messages SET body = substring(body FROM 2) WHERE id = :id")
    assert ops("retry", message.id[:13]) == "Routed 1 of 1.\n"
    assert stream.texts(reader, 1) == ["classified"]
