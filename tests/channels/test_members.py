from functools import partial

from tests.support.comms import OWNER_ONLY, add_group, flat, ids, pages, race, refusals, sql
from tests.support.errors import refused


def update(caller, channel, add=(), remove=(), subscribe=(), unsubscribe=()):
    """The members and the subscribers afterwards."""
    updated = caller.UpdateChannelMembers(
        channel_id=getattr(channel, "id", channel),
        add_member_handles=[actor.ref for actor in add],
        remove_member_handles=[actor.ref for actor in remove],
        subscribe_handles=[actor.ref for actor in subscribe],
        unsubscribe_handles=[actor.ref for actor in unsubscribe],
    ).channel
    return set(updated.member_account_ids), set(updated.subscriber_account_ids)


def test_remove_wins_and_then_unsubscribe(world, team):
    trio = [team.chief, team.lead, team.worker]

    members, subscribers = update(
        team.admin,
        world.channel("c"),
        add=trio,
        subscribe=trio,
        unsubscribe=[team.lead],
        remove=[team.chief],
    )

    assert members == ids(team.admin, team.lead, team.worker)
    assert subscribers == ids(team.worker)


def test_adding_a_member_again_keeps_its_subscription_but_rejoining_does_not(world, team):
    channel = world.channel("c", subscribe=[team.lead])

    assert update(team.admin, channel, add=[team.lead])[1] == ids(team.lead)
    update(team.lead, channel, remove=[team.lead])
    assert update(team.admin, channel, add=[team.lead])[1] == set()


def test_a_refused_update_changes_nothing(world, team):
    channel = world.channel("c")

    for toggle in ("subscribe", "unsubscribe"):
        with refused("NOT_FOUND", "loner"):
            update(team.admin, channel, add=[team.lead], **{toggle: [team.loner]})

    assert team.admin.GetChannel(channel_id=channel.id).channel == channel


def test_an_agent_brings_its_user_who_cannot_leave_without_it(world):
    bob = world.user()
    guest = world.agent("guest", owner=bob)
    bob.CreateChannel(name="introductions", member_handles=["guest", world.admin.handle])
    channel = world.channel("c")

    with refused("INVALID_ARGUMENT", bob.handle):
        update(world.admin, channel, add=[guest], remove=[bob])
    assert update(world.admin, channel, add=[guest])[0] == ids(world.admin, bob, guest)
    with refused("INVALID_ARGUMENT", bob.handle):
        update(world.admin, channel, remove=[bob])
    assert update(world.admin, channel, remove=[bob, guest])[0] == ids(world.admin)


def test_an_agent_is_never_added_while_its_user_is_removed(world):
    bob, aide = world.user(), world.agent("aide")
    world.channel("introductions", [bob, aide])
    for _ in range(10):
        channel = world.channel("c", [bob])

        race(
            partial(update, bob, channel, add=[aide]),
            partial(update, bob, channel, remove=[world.admin]),
        )

        assert update(bob, channel)[0] == ids(bob, aide, world.admin)


def test_the_last_member_may_leave(world):
    assert update(world.admin, world.channel("c"), remove=[world.admin]) == (set(), set())
    assert world.admin.ListChannels().channels == []


def test_a_home_channel_keeps_its_agent_and_user_but_not_its_guests(team):
    home = team.lead.home_channel_id
    update(team.lead, home, add=[team.worker])

    for leaving in ([team.lead], [team.admin], [team.lead, team.admin, team.worker]):
        with refused("INVALID_ARGUMENT", "home channel"):
            update(team.admin, home, remove=leaving)

    assert update(team.lead, home, remove=[team.worker])[0] == ids(team.lead, team.admin)


def test_the_owner_stays_and_nobody_unsubscribes_from_a_mandatory_channel(team):
    news = team.lead.CreateChannel(
        name="news",
        member_handles=["worker"],
        post_policy=OWNER_ONLY,
        owner_handle="lead",
        mandatory_subscription=True,
    ).channel

    with refused("INVALID_ARGUMENT", "owns the channel"):
        update(team.admin, news, remove=[team.lead])
    with refused("INVALID_ARGUMENT", "mandatory"):
        update(team.worker, news, unsubscribe=[team.worker])
    assert (
        team.worker.id
        not in update(team.worker, news, remove=[team.worker], unsubscribe=[team.worker])[0]
    )


def test_a_tree_channel_takes_subscriptions_from_participants_and_no_members(team):
    for change in ({"add": [team.loner]}, {"add": [team.worker]}, {"remove": [team.worker]}):
        with refused("INVALID_ARGUMENT", "TREE"):
            update(team.lead, team.room, **change)
    with refused("NOT_FOUND", "chief"):
        update(team.lead, team.room, subscribe=[team.chief])
    with refused("NOT_FOUND", "Channel not found"):
        update(team.loner, team.room, add=[team.loner])

    everyone = [team.admin, team.lead, team.worker]
    assert update(team.worker, team.room, subscribe=everyone)[1] == ids(*everyone)
    assert update(team.worker, team.room, unsubscribe=everyone[:2])[1] == ids(team.worker)


def test_whoever_sees_an_explicit_channel_may_add_itself_and_do_nothing_else(fleet, world, team):
    bob = world.user()
    attached = team.lead.CreateChannel(name="a", parent_agent_handle="lead").channel
    group_id = add_group(fleet, world, "g", bob, shared=True)
    shared = bob.CreateChannel(name="s", group_id=group_id).channel
    me = [team.loner]

    for channel in (attached, shared):
        for change in (
            {},
            {"subscribe": me},
            {"add": [*me, team.chief]},
            {"add": me, "remove": [bob]},
        ):
            with refused("NOT_FOUND", "Channel not found"):
                update(team.loner, channel, **change)
        members, subscribers = update(team.loner, channel, add=me, subscribe=me)
        assert members >= ids(team.loner, team.admin)
        assert subscribers == ids(team.loner)
    with refused("NOT_FOUND"):
        update(team.loner, world.channel("private"), add=me)


def test_racing_updates_all_take_effect(world, team):
    channel, joining = world.channel("c"), [team.chief, team.lead, team.worker, team.loner]

    outcomes = race(
        *(partial(update, team.admin, channel, add=[a], subscribe=[a]) for a in joining * 2)
    )

    assert refusals(outcomes) == []
    assert update(team.admin, channel) == (ids(team.admin, *joining), ids(*joining))


def test_cursors_follow_subscription_policy_and_membership(fleet, world, team):
    channel = team.lead.CreateChannel(name="c", mandatory_subscription=True).channel

    def with_cursor(channel_id=channel.id):
        statement = "SELECT agent_id FROM cursors WHERE channel_id = :id"
        return {row.agent_id for row in sql(fleet, world, statement, id=channel_id)}

    assert with_cursor() == ids(team.lead)
    update(team.lead, channel, add=[team.worker, team.chief], subscribe=[team.chief])
    assert with_cursor() == ids(team.lead, team.worker, team.chief)
    team.lead.SetChannelPolicy(channel_id=channel.id)
    assert with_cursor() == ids(team.chief)
    update(team.lead, channel, remove=[team.chief])
    assert with_cursor() == set()
    update(team.lead, team.room, subscribe=[team.worker])
    assert with_cursor(team.room.id) == ids(team.worker)
    update(team.lead, team.lead.home_channel_id, unsubscribe=[team.lead])
    assert with_cursor(team.lead.home_channel_id) == ids(team.lead)


def test_pages_of_members_add_up_in_both_modes(world, team):
    for channel in (team.room, world.channel("c", [team.lead, team.worker])):
        members, subscribers = update(team.lead, channel, subscribe=[team.worker])
        for size in (0, 1, 2, 3):
            paged = flat(
                pages(
                    team.lead.ListChannelMembers, "members", channel_id=channel.id, page_size=size
                )
            )

            assert sorted(member.account_id for member in paged) == sorted(members)
            assert {member.account_id for member in paged if member.subscribed} == subscribers
