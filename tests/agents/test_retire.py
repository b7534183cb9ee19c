"""What goes, what moves and what stays when an agent is retired."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc

from compass.v1 import comms_pb2 as pb
from tests.agents.support import WRITE, join, manager, spawn
from tests.delivery.helpers import query, routed
from tests.support.errors import refused
from tests.support.subscriber import Subscriber, payloads
from tests.support.waiting import wait_until
from tests.support.world import Actor

DELIVERY_STATE = ("cursors", "steers", "retries", "offers", "turns", "readers", "presences")


def line(world):
    boss = manager(world)
    lead = spawn(boss, "lead")
    return boss, lead, spawn(lead, "worker")


def channel(actor, name):
    return actor.GetChannel(name=name).channel


def texts(agent):
    return [each.message.blocks[0].text for each in agent.fetch().deliveries]


def tables_holding(agent):
    return {
        table
        for table in DELIVERY_STATE
        if query(agent.world, f"SELECT FROM {table} WHERE agent_id = :id", id=agent.id)
    }


def test_only_the_owner_or_an_ancestor_retires(world):
    boss = manager(world, owner=world.user())
    lead, sibling = spawn(boss, "lead"), spawn(boss, "sibling")
    worker = spawn(lead, "worker")
    for caller in lead, sibling, worker, world.admin:
        with refused("NOT_FOUND"):
            caller.RetireAgent(agent_handle=lead.ref)

    boss.RetireAgent(agent_handle=" @Worker")
    boss.owner.RetireAgent(agent_handle="lead")

    assert [each.handle for each in boss.GetRoster().entries] == ["boss", "sibling"]


def test_its_key_and_streams_end_and_its_delivery_state_goes(world, listen):
    boss, lead, _ = line(world)
    stream, events = listen(lead), Subscriber(lead)
    world.admin.post(lead.home_channel_id, "@lead go")
    stream.end(lead, stream.begin(lead, stream.batch(lead).ids), failed=True)
    assert tables_holding(lead) >= set(DELIVERY_STATE) - {"offers"}

    boss.RetireAgent(agent_handle="lead")

    with refused("UNAUTHENTICATED"):
        lead.ListChannels()
    stream.detached(lead)
    events.ended()
    stream.close()
    wait_until(lambda: not tables_holding(lead))
    assert not [key for key in world.admin.ListKeys().keys if key.agent_handle == "lead"]


def test_it_leaves_every_list_look_up_and_mention(world):
    boss, lead, worker = line(world)
    guest = world.user()
    room = world.channel("room", [boss, lead, worker, guest])
    tree = world.tree_channel("all", boss, subscribe=[lead])

    boss.RetireAgent(agent_handle="lead")

    for person in world.admin, guest:
        assert lead.id not in [each.id for each in person.ListAccounts().accounts]
    for scope in pb.RosterScope.values():
        assert [each.handle for each in boss.GetRoster(scope=scope).entries] == ["boss", "worker"]
    with refused("NOT_FOUND"):
        boss.OpenDM(peer_handle="lead")
    with refused("NOT_FOUND"):
        world.admin.CreateKey(agent_handle="lead")
    for each in room, tree:
        assert lead.id not in channel(boss, each.name).member_account_ids
        boss.post(each, "@agents @reports @lead")
    routed(world)
    assert len(texts(worker)) == 2
    assert not tables_holding(lead)


def test_its_reports_join_its_parents_coordination_channel(world):
    boss, lead, worker = line(world)
    old = channel(lead, "lead-coordination")

    boss.RetireAgent(agent_handle="lead")

    assert worker.GetCurrentIdentity().account.agent.parent_agent_id == boss.id
    new = channel(boss, "boss-coordination")
    assert set(new.member_account_ids) == {world.admin.id, boss.id, worker.id}
    assert world.admin.GetChannel(channel_id=old.id).channel.member_account_ids == [world.admin.id]
    boss.post(new, "carry on")
    routed(world)
    assert texts(worker) == ["carry on"]


def test_its_channels_move_to_its_parent_and_are_renamed_where_names_clash(world):
    boss, lead, worker = line(world)
    for name in "plans", "notes", "notes-lead":
        world.tree_channel(name, boss)
    moving = [world.tree_channel(name, lead, [worker]) for name in ("free", "plans", "notes")]
    lead.post(moving[1], "owed")

    boss.RetireAgent(agent_handle="lead")

    moved = [boss.GetChannel(channel_id=each.id).channel for each in moving]
    assert [each.name for each in moved] == ["free", "plans-lead", f"notes-lead-{moved[2].id[-8:]}"]
    assert {each.parent_agent_id for each in moved} == {boss.id}
    routed(world)
    assert texts(worker) == ["owed"]


def test_a_roots_tree_channels_become_explicit_and_lose_no_mail(world):
    boss, lead, worker = line(world)
    tree = world.tree_channel("all", boss, subscribe=[boss, worker])
    boss.post(tree, "before")
    routed(world)

    world.admin.RetireAgent(agent_handle="boss")

    after = channel(worker, "all")
    assert after.membership_mode == pb.CHANNEL_MEMBERSHIP_MODE_EXPLICIT
    assert not after.parent_agent_id
    assert set(after.member_account_ids) == {world.admin.id, lead.id, worker.id}
    assert not lead.GetCurrentIdentity().account.agent.parent_agent_id
    lead.post(tree, "after")
    routed(world)
    assert texts(worker) == ["before", "after"]


def test_a_channel_that_only_it_could_post_in_passes_to_its_owner(world):
    boss, lead, _ = line(world)
    lead.CreateChannel(
        name="news", owner_handle="lead", post_policy=pb.CHANNEL_POST_POLICY_OWNER_ONLY
    )

    boss.RetireAgent(agent_handle="lead")

    assert channel(world.admin, "news").owner_account_id == world.admin.id


def test_its_history_stays_readable_and_its_last_words_still_arrive(world):
    boss, lead, _ = line(world)
    lead.post(lead.home_channel_id, "findings")
    lead.post(lead.OpenDM(peer_handle="boss").channel, "half a report", streaming=True)

    boss.RetireAgent(agent_handle="lead")

    (message,) = world.admin.ListMessages(channel_id=lead.home_channel_id).messages
    assert (message.author_account_id, message.author_handle) == (lead.id, "lead")
    assert [each.id for each in world.admin.SearchMessages(query="findings").messages] == [
        message.id
    ]
    routed(world)
    assert texts(boss) == ["half a report"]


def test_its_handle_and_channel_names_are_free_and_its_channels_are_listed_apart(world):
    boss = manager(world)
    for _ in range(2):
        lead = spawn(boss, "lead")
        spawn(lead, "worker")
        assert lead.OpenDM(peer_handle="boss").channel.name == "dm--boss--lead"
        assert channel(world.admin, "lead").id == lead.home_channel_id
        assert channel(world.admin, "lead-coordination").owner_account_id == lead.id
        boss.RetireAgent(agent_handle="worker")
        boss.RetireAgent(agent_handle="lead")

    for actor, left_behind in (world.admin, 8), (boss, 2):
        current = actor.ListChannels().channels
        everything = actor.ListChannels(include_retired=True).channels
        assert [each.name for each in current] == ["boss", "boss-coordination"]
        assert sorted(each.retired for each in everything) == [False] * 2 + [True] * left_behind


def test_it_lives_on_in_another_workspace_and_may_come_back(fleet, world):
    agent, elsewhere = world.agent("scout"), fleet.world()
    join(elsewhere, world.admin)
    elsewhere.admin.SetAgentGrant(agent_handle=agent.ref, level=WRITE)

    world.admin.RetireAgent(agent_handle="scout")

    assert [each.slug for each in agent.GetCurrentIdentity().workspaces] == [elsewhere.slug]
    with refused("ALREADY_EXISTS"):
        world.admin.CreateAgent(handle="scout")
    world.admin.SetAgentGrant(agent_handle="scout", level=WRITE)
    back = next(each for each in world.admin.ListAccounts().accounts if each.id == agent.id)
    assert channel(world.admin, "scout").id == back.agent.home_channel_id != agent.home_channel_id


def test_only_its_owner_retires_an_agent_that_is_in_no_workspace(world):
    ana = world.user()
    ana.RegisterAgent(handle="typo")
    typo = Actor(world, ana.CreateKey(agent_handle="typo").secret)
    for caller in world.admin, world.agent("aide", owner=ana):
        with refused("NOT_FOUND"):
            caller.RetireAgent(agent_handle=f"{ana.handle}/typo")

    ana.RetireAgent(agent_handle="typo")

    with refused("UNAUTHENTICATED"):
        typo.GetCurrentIdentity()
    assert ana.RegisterAgent(handle="typo").agent.handle == "typo"


def test_subscribers_hear_of_it(world):
    boss, lead, worker = line(world)
    room, tree = world.channel("room", [boss, lead]), world.tree_channel("all", boss)
    events = Subscriber(boss)

    boss.RetireAgent(agent_handle="lead")

    frames = events.through(lambda frame: frame.account_changed.account.agent.retired)
    events.close()
    assert [each.account.id for each in payloads(frames, "account_changed")] == [worker.id, lead.id]
    changes = payloads(frames, "channel_changed")
    assert {room.id, tree.id} <= {
        each.channel.id for each in changes if each.removed_account_ids == [lead.id]
    }


def test_nothing_that_races_a_retirement_is_left_hanging_on_the_agent(world):
    boss, room = manager(world, 50), world.channel("room")

    def attempt(call):
        with suppress(grpc.RpcError):
            call()

    for number in range(5):
        lead, name = spawn(boss, "lead"), f"n{number}"
        calls = [
            lambda: boss.RetireAgent(agent_handle="lead"),
            lambda lead=lead, name=name: spawn(lead, name),
            lambda name=name: boss.CreateChannel(name=name, parent_agent_handle="lead"),
            lambda: boss.OpenDM(peer_handle="lead"),
            lambda: world.admin.UpdateChannelMembers(
                channel_id=room.id, add_member_handles=["lead"]
            ),
        ]
        with ThreadPoolExecutor(len(calls)) as pool:
            list(pool.map(attempt, calls))

        assert not query(
            world,
            "SELECT FROM accounts WHERE parent_id = :id OR (id = :id AND kind = 'agent') "
            "UNION ALL SELECT FROM channels WHERE anchor_id = :id "
            "UNION ALL SELECT FROM channel_members WHERE account_id = :id",
            id=lead.id,
        )
