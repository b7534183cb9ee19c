"""Allowances, and what a spawned agent's key may do."""

import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from compass.v1 import delivery_pb2
from tests.agents.support import NONE, READ, WRITE, join, level_of, live, manager, spawn
from tests.support.errors import refused
from tests.support.world import Actor

HOUR_MS = 3_600_000


def in_hours(hours):
    return int(time.time() * 1000) + hours * HOUR_MS


def test_spawning_is_off_until_the_owner_asks_and_an_admin_approves(world):
    owner = world.user()
    boss = world.agent("boss", owner=owner)
    with refused("FAILED_PRECONDITION", "no spawn allowance"):
        spawn(boss, "worker")
    with refused("FAILED_PRECONDITION", "asked for 0"):
        world.admin.ApproveSpawnAllowance(agent_handle=boss.ref, allowance=1)
    owner.SetSpawnAllowance(agent_handle="boss", allowance=1)
    with refused("FAILED_PRECONDITION", "not approved"):
        spawn(boss, "worker")
    (pending,) = world.admin.ListSpawnAllowances().allowances
    assert (pending.owner_handle, pending.requested, pending.approved) == (owner.handle, 1, 0)
    assert not world.user().ListSpawnAllowances().allowances

    world.admin.ApproveSpawnAllowance(agent_handle=boss.ref, allowance=1)
    worker = spawn(boss, "worker", role="tester")

    assert worker.account.agent.parent_agent_id == boss.id
    assert worker.account.agent.owner_user_id == owner.id
    boss.post(boss.GetChannel(name="boss-coordination").channel, "go")
    assert worker.fetch(5_000).deliveries[0].message.blocks[0].text == "go"


def test_only_the_owner_asks_only_an_admin_approves_and_only_an_agent_spawns(world):
    boss = manager(world, 1, owner=world.user())
    with refused("PERMISSION_DENIED"):
        boss.SetSpawnAllowance(agent_handle="boss", allowance=5)
    with refused("NOT_FOUND"):
        world.admin.SetSpawnAllowance(agent_handle=boss.ref, allowance=5)
    for caller in boss, boss.owner:
        with refused("PERMISSION_DENIED"):
            caller.ApproveSpawnAllowance(agent_handle="boss", allowance=1)
    with refused("PERMISSION_DENIED"):
        boss.owner.SpawnAgent(handle="worker")


def test_raising_an_allowance_needs_approval_again_and_approval_can_be_withdrawn(world):
    boss = manager(world, 1, owner=world.user())
    worker = spawn(boss, "worker")
    boss.owner.SetSpawnAllowance(agent_handle="boss", allowance=5)
    with refused("RESOURCE_EXHAUSTED", "'boss' is 1"):
        spawn(boss, "second")

    world.admin.ApproveSpawnAllowance(agent_handle=boss.ref, allowance=0)

    with refused("FAILED_PRECONDITION", "not approved"):
        spawn(worker, "second")


def test_descendants_count_against_every_allowance_above_them_wherever_they_move(world):
    boss = manager(world, 3)
    lead = spawn(boss, "lead")
    world.admin.SetSpawnAllowance(agent_handle="lead", allowance=1)
    worker = spawn(lead, "worker")
    with refused("RESOURCE_EXHAUSTED", "'lead' is 1"):
        spawn(worker, "extra")
    other = spawn(boss, "other")
    other.ReparentAgent(agent_handle="other")
    with refused("RESOURCE_EXHAUSTED", "'boss' is 3"):
        spawn(other, "extra")

    boss.RetireAgent(agent_handle="lead")

    assert live(boss) == 2
    spawn(worker, "extra")
    assert live(boss) == 3


def test_an_allowance_holds_in_a_race(world):
    boss = manager(world, 4)
    parents = [boss, spawn(boss, "lead")]

    def attempt(number):
        try:
            spawn(parents[number % 2], f"worker-{number}")
        except grpc.RpcError as error:
            return error.code().name
        return "OK"

    with ThreadPoolExecutor(12) as pool:
        codes = sorted(pool.map(attempt, range(12)))

    assert codes == ["OK"] * 3 + ["RESOURCE_EXHAUSTED"] * 9
    assert live(boss) == 4


def test_a_refused_spawn_uses_none_of_the_allowance(world):
    boss = manager(world)
    for code, fields in [
        ("ALREADY_EXISTS", {"handle": "boss"}),
        ("INVALID_ARGUMENT", {"handle": "Not a handle"}),
        ("INVALID_ARGUMENT", {"handle": "worker", "level": NONE}),
        ("INVALID_ARGUMENT", {"handle": "worker", "expires_at_unix_ms": 1}),
        ("INVALID_ARGUMENT", {"handle": "worker", "expires_at_unix_ms": in_hours(31 * 24)}),
    ]:
        with refused(code):
            boss.SpawnAgent(**fields)

    assert live(boss) == 0


def test_a_key_lasts_a_day_and_never_longer_than_its_parents(world):
    boss = manager(world)
    assert in_hours(23) < boss.SpawnAgent(handle="plain").expires_at_unix_ms <= in_hours(24)
    soon = in_hours(1)
    lead = spawn(boss, "lead", expires_at_unix_ms=soon)

    spawned = lead.SpawnAgent(handle="worker", expires_at_unix_ms=in_hours(5))

    (key,) = world.admin.ListKeys(agent_handle="worker").keys
    assert spawned.expires_at_unix_ms == key.expires_at_unix_ms == soon


def test_a_key_is_good_in_its_workspace_alone(fleet, world):
    worker, elsewhere = spawn(manager(world), "worker"), fleet.world()
    join(elsewhere, world.admin)
    elsewhere.admin.SetAgentGrant(agent_handle=worker.ref, level=WRITE)
    owners_key = Actor(world, world.admin.CreateKey(agent_handle="worker").secret)

    world.admin.SetAgentGrant(agent_handle="worker", level=NONE)

    assert (level_of(owners_key), level_of(worker)) == (WRITE, NONE)
    with refused("NOT_FOUND", "Workspace"):
        worker.ListChannels()


def test_a_child_can_be_given_less_than_its_parent(world):
    reader = spawn(manager(world), "reader", level=READ)

    assert level_of(reader) == READ
    with refused("PERMISSION_DENIED"):
        spawn(reader, "worker")


def test_descendants_are_lowered_and_raised_with_their_spawner(world):
    worker = spawn(spawn(manager(world), "lead"), "worker")

    world.admin.SetAgentGrant(agent_handle="boss", level=READ)
    with refused("PERMISSION_DENIED"):
        worker.post(worker.home_channel_id, "hello")

    world.admin.SetAgentGrant(agent_handle="boss", level=WRITE)
    assert worker.post(worker.home_channel_id, "hello").id


@pytest.mark.parametrize(
    "stop",
    [
        lambda admin: admin.SetAgentGrant(agent_handle="boss", level=NONE),
        lambda admin: admin.SetAgentSuspended(agent_handle="boss", suspended=True),
    ],
    ids=["no grant", "suspended"],
)
def test_stopping_a_spawner_stops_its_descendants_and_their_streams(world, listen, stop):
    worker = spawn(spawn(manager(world), "lead"), "worker")
    worker.ReparentAgent(agent_handle="worker")
    stream = listen(worker)

    stop(world.admin)

    with refused("NOT_FOUND", "Workspace"):
        worker.ListChannels()
    assert stream.detached(worker).reason == delivery_pb2.DETACH_REASON_NO_ACCESS


@pytest.mark.parametrize("level", [NONE, READ, WRITE])
def test_retiring_a_spawner_gives_its_children_nothing_that_it_lacked(world, level):
    worker = spawn(manager(world), "worker")
    world.admin.SetAgentGrant(agent_handle="boss", level=level)

    world.admin.RetireAgent(agent_handle="boss")

    assert level_of(worker) == level


def test_the_spawned_of_a_retired_manager_answer_to_its_parent(world):
    top = manager(world, 1, "top")
    worker = spawn(manager(world, parent=top), "worker")

    top.RetireAgent(agent_handle="boss")

    assert live(top) == 1
    world.admin.SetAgentGrant(agent_handle="top", level=READ)
    assert level_of(worker) == READ


def test_a_manager_under_its_own_spawned_agent_can_be_retired(world):
    worker = spawn(manager(world), "worker")
    worker.ReparentAgent(agent_handle="worker")
    worker.ReparentAgent(agent_handle="boss", new_parent_handle="worker")

    world.admin.RetireAgent(agent_handle="boss")

    assert level_of(worker) == WRITE
    with refused("FAILED_PRECONDITION", "no spawn allowance"):
        spawn(worker, "extra")


def test_a_spawned_agent_that_outlives_its_spawner_still_founds_no_workspace(world):
    worker = spawn(manager(world), "worker")
    world.admin.RetireAgent(agent_handle="boss")

    with refused("PERMISSION_DENIED", "spawned"):
        worker.CreateWorkspace(slug=f"{world.slug}-b")


def test_an_assignee_is_unavailable_while_its_spawner_is_suspended_and_once_retired(world):
    worker = spawn(manager(world), "worker")
    assignee = {"type": "ASSIGNEE_TYPE_AGENT", "id": worker.id}
    world.admin.CreateTask(title="Test it", assignee=assignee)

    def shown():
        (task,) = world.admin.ListTasks().tasks
        return task.assignee.id, task.assignee.available

    for suspended in True, False:
        world.admin.SetAgentSuspended(agent_handle="boss", suspended=suspended)
        assert shown() == (worker.id, not suspended)
    world.admin.RetireAgent(agent_handle="worker")
    assert shown() == (worker.id, False)


def test_an_allowance_does_not_come_back_with_a_removed_owner(world):
    ana = world.user()
    boss = manager(world, owner=ana)

    world.admin.RemoveMember(handle=ana.handle)
    ana.RedeemInvite(invite_code=world.admin.CreateInvite().invite_code)
    world.admin.SetAgentGrant(agent_handle=boss.ref, level=WRITE)

    assert not world.admin.ListSpawnAllowances().allowances
    ana.SetSpawnAllowance(agent_handle="boss", allowance=1)
    with refused("FAILED_PRECONDITION", "not approved"):
        spawn(boss, "worker")
