from functools import partial

from tests.support.comms import ids, race, refusal, refusals, sql
from tests.support.errors import refused


def test_the_owner_or_any_of_its_agents_moves_an_agent(team):
    moved = team.loner.ReparentAgent(agent_handle="lead", new_parent_handle="loner").account
    assert moved.agent.parent_agent_id == team.loner.id

    assert team.admin.ReparentAgent(agent_handle="lead").account.agent.parent_agent_id == ""


def test_foreign_agents_are_neither_moved_nor_parents_even_when_seen(world, team):
    bob = world.user()
    ref = f"{bob.handle}/theirs"
    attempts = [
        partial(team.admin.ReparentAgent, agent_handle=ref),
        partial(team.admin.ReparentAgent, agent_handle="lead", new_parent_handle=ref),
        partial(team.admin.CreateAgent, handle="child", parent_handle=ref),
        partial(team.admin.CreateChannel, name="c", parent_agent_handle=ref),
        partial(team.admin.ReparentChannel, channel_id=team.room.id, new_parent_agent_handle=ref),
    ]
    missing = [refusal(attempt) for attempt in attempts]

    bob.CreateAgent(handle="theirs")
    bob.CreateChannel(name="c", member_handles=["theirs", team.admin.handle])

    assert [refusal(attempt) for attempt in attempts] == missing
    assert {code for code, _ in missing} == {"NOT_FOUND"}


def test_an_agent_cannot_move_under_itself_or_a_descendant(team):
    for parent in ("chief", "lead", "worker"):
        with refused("FAILED_PRECONDITION", "descendant"):
            team.admin.ReparentAgent(agent_handle="chief", new_parent_handle=parent)


def test_racing_moves_never_close_a_cycle(world):
    for attempt in range(10):
        ring = [f"{letter}{attempt}" for letter in "abc"]
        for handle in ring:
            world.admin.CreateAgent(handle=handle)

        outcomes = race(
            *(
                partial(world.admin.ReparentAgent, agent_handle=child, new_parent_handle=parent)
                for child, parent in zip(ring, [*ring[1:], ring[0]], strict=True)
            )
        )

        assert refusals(outcomes) == ["FAILED_PRECONDITION"]


def test_a_move_changes_who_may_post_and_writes_no_membership(fleet, world, team):
    team.worker.UpdateChannelMembers(channel_id=team.room.id, subscribe_handles=["worker"])
    stored = (
        "SELECT channel_id, account_id, subscribed FROM channel_members WHERE channel_id NOT IN "
        "(SELECT id FROM channels WHERE purpose = 'coordination') UNION ALL "
        "SELECT channel_id, account_id, subscribed FROM channel_subscriptions ORDER BY 1, 2"
    )
    before = sql(fleet, world, stored)

    team.admin.ReparentAgent(agent_handle="worker")

    with refused("NOT_FOUND"):
        team.worker.post(team.room, "still here?")
    room = team.admin.GetChannel(channel_id=team.room.id).channel
    assert set(room.member_account_ids) == ids(team.admin, team.lead)
    assert room.subscriber_account_ids == []
    assert sql(fleet, world, stored) == before

    team.admin.ReparentAgent(agent_handle="worker", new_parent_handle="lead")

    assert team.worker.post(team.room, "back").author_handle == "worker"
    assert team.admin.GetChannel(name="room").channel.subscriber_account_ids == [team.worker.id]


def test_calls_end_on_cyclic_rows_and_a_move_repairs_them(fleet, world, team):
    close_the_loop = "UPDATE accounts SET parent_id = :worker WHERE id = :chief"
    sql(fleet, world, close_the_loop, worker=team.worker.id, chief=team.chief.id)
    away = world.tree_channel("away", team.loner)

    assert team.admin.GetChannel(name="room").channel.member_count == 4
    with refused("NOT_FOUND"):
        team.worker.post(away, "hello")
    for parent, child in [("loner", "d1"), ("d1", "d2"), ("d2", "d3"), ("worker", "leaf")]:
        team.admin.CreateAgent(handle=child, parent_handle=parent)
    team.admin.ReparentAgent(agent_handle="chief", new_parent_handle="d3")

    assert team.admin.GetChannel(name="room").channel.member_count == 4
    assert team.worker.post(away, "hello").channel_id == away.id


def test_two_tree_channels_in_one_list_each_hold_their_own_subtree(world):
    expected = {}
    for name in "left", "right":
        top = world.agent(name)
        under = world.agent(f"{name}-hand", top)
        expected[world.tree_channel("team", top).id] = {world.admin.id, top.id, under.id}

    listed = world.admin.ListChannels().channels

    assert {e.id: set(e.member_account_ids) for e in listed if e.name == "team"} == expected
