"""Any agent may rearrange the tree, so doing that must win it no say over another."""

from tests.agents.support import live, manager, spawn
from tests.support.errors import refused


def move(caller, agent, parent=None):
    caller.ReparentAgent(agent_handle=agent.ref, new_parent_handle=parent.ref if parent else "")


def cannot_retire(caller, *agents):
    for agent in agents:
        with refused("NOT_FOUND", "answer to you"):
            caller.RetireAgent(agent_handle=agent.ref)


def test_moving_a_peer_below_oneself_gives_no_say_over_it_until_the_owner_agrees(world):
    boss = world.agent("boss")
    rogue, peer = world.agent("rogue", boss), world.agent("peer", boss)
    aide, junior = world.agent("aide", rogue), world.agent("junior", peer)

    for parent in aide, rogue, rogue:
        move(rogue, peer, parent)
        cannot_retire(rogue, peer, junior)
        cannot_retire(aide, peer, junior)
        assert junior.GetCurrentIdentity().ancestor_agent_ids == [peer.id]

    move(world.admin, peer, rogue)
    move(aide, peer, rogue)
    assert set(peer.GetCurrentIdentity().ancestor_agent_ids) == {rogue.id, boss.id}
    rogue.RetireAgent(agent_handle="junior")
    boss.RetireAgent(agent_handle="peer")


def test_a_worker_cannot_retire_its_spawner_by_turning_the_tree_over(world):
    boss = manager(world)
    worker = spawn(boss, "worker")

    move(worker, worker)
    move(worker, boss, worker)

    cannot_retire(worker, boss, worker)


def test_a_retirement_passes_no_say_to_a_parent_that_a_peer_chose(world):
    rogue, peer = manager(world, handle="rogue"), manager(world, handle="peer")
    aide, worker = world.agent("aide", rogue), spawn(peer, "worker")
    move(rogue, peer, aide)

    rogue.RetireAgent(agent_handle="aide")
    cannot_retire(rogue, peer)
    world.admin.RetireAgent(agent_handle="peer")

    assert worker.GetCurrentIdentity().account.agent.parent_agent_id == rogue.id
    cannot_retire(rogue, worker)
    assert live(rogue) == 0


def test_a_superior_keeps_its_say_over_those_that_it_rearranges(world):
    boss = world.agent("boss")
    lead, worker = world.agent("lead", boss), world.agent("worker", boss)

    move(boss, worker, lead)

    lead.RetireAgent(agent_handle="worker")
    assert [each.handle for each in boss.GetRoster().entries] == ["boss", "lead"]


def test_a_worker_that_leaves_the_subtree_is_still_its_spawners_to_retire(world):
    boss = manager(world, 1)
    worker = spawn(boss, "worker")
    move(worker, worker)

    boss.RetireAgent(agent_handle="worker")

    assert live(boss) == 0
