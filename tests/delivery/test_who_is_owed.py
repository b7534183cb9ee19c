import pytest

from compass.v1 import delivery_pb2 as pb
from tests.delivery.helpers import move, owed, query, routed, subscribe


def test_subscribers_are_owed_a_post_and_other_participants_are_not(team):
    team.post("hello")

    assert [owed(team.dev), owed(team.qa), owed(team.lead)] == [["hello"], ["hello"], []]


def test_a_delivery_says_where_it_came_from(team):
    posted = team.admin.post(team.channel, "hi", topic_name="Release", create_topic=True)

    (delivery,) = team.dev.fetch(wait_ms=10_000).deliveries

    assert delivery == pb.Delivery(
        message=posted, kind=pb.DELIVERY_KIND_DELIVER, channel_name="build", topic_name="Release"
    )


def test_the_author_is_never_owed_its_own_post(team):
    team.dev.post(team.channel, "mine, @dev and @agents")
    team.dev.post(team.channel, "mine too")

    assert owed(team.dev) == []
    assert owed(team.qa) == ["!mine, @dev and @agents", "mine too"]


def test_a_cursor_stays_one_range_through_own_posts_and_acks_in_any_order(team):
    theirs = []
    for number in range(5):
        team.dev.post(team.channel, f"own {number}")
        theirs.append(team.post(f"theirs {number}").id)
    routed(team.world)

    for message_id in reversed(theirs):
        team.dev.Ack(message_ids=[message_id])

    sql = "SELECT settled::text FROM cursors WHERE agent_id = :agent AND channel_id = :channel"
    assert query(team.world, sql, agent=team.dev.id, channel=team.channel.id) == [("{[0,11)}",)]


def test_delivers_are_owed_from_the_subscription_on(team):
    team.post("before")
    routed(team.world)
    subscribe(team, team.lead)
    team.post("after")

    assert owed(team.lead) == ["after"]


def test_subscribing_again_moves_nothing(team):
    team.post("still owed")
    routed(team.world)

    subscribe(team, team.dev)

    assert owed(team.dev) == ["still owed"]


def test_unsubscribing_forfeits_delivers_but_not_steers(team):
    team.post("forfeited")
    team.post("@dev kept")
    routed(team.world)

    subscribe(team, team.dev, on=False)
    subscribe(team, team.dev)

    assert owed(team.dev) == ["!@dev kept"]


def test_removal_forfeits_everything(world):
    agent = world.agent("dev")
    channel = world.channel("ops", subscribe=[agent])
    world.admin.post(channel, "deliver")
    world.admin.post(channel, "@dev steer")
    assert len(owed(agent)) == 2

    world.admin.UpdateChannelMembers(channel_id=channel.id, remove_member_handles=["dev"])
    world.admin.UpdateChannelMembers(
        channel_id=channel.id, add_member_handles=["dev"], subscribe_handles=["dev"]
    )

    assert owed(agent) == []


def test_the_home_channel_always_delivers(world):
    agent = world.agent("dev")
    world.admin.post(agent.home_channel_id, "first")

    world.admin.UpdateChannelMembers(channel_id=agent.home_channel_id, unsubscribe_handles=["dev"])
    world.admin.post(agent.home_channel_id, "second")

    assert owed(agent) == ["first", "second"]


def test_a_channel_delivers_to_every_member_while_it_is_mandatory(world):
    quiet, keen = world.agent("quiet"), world.agent("keen")
    channel = world.channel("news", members=[quiet], subscribe=[keen])
    world.admin.post(channel, "before")
    routed(world)

    world.admin.SetChannelPolicy(channel_id=channel.id, mandatory_subscription=True)
    world.admin.post(channel, "during")
    assert (owed(quiet), owed(keen)) == (["during"], ["before", "during"])

    world.admin.SetChannelPolicy(channel_id=channel.id, mandatory_subscription=False)
    world.admin.post(channel, "after")
    assert (owed(quiet), owed(keen)) == ([], ["before", "during", "after"])


def test_a_move_withholds_and_a_return_resumes_from_the_cursor(team):
    team.post("@dev before")
    routed(team.world)

    move(team.dev, None)
    team.post("@dev while out")
    assert owed(team.dev) == []

    move(team.dev, team.qa)
    assert owed(team.dev) == ["!@dev before", "@dev while out"]


def test_moving_the_channel_cuts_off_the_old_subtree(team):
    team.post("owed")
    routed(team.world)

    team.admin.ReparentChannel(channel_id=team.channel.id, new_parent_agent_handle="qa")

    assert (owed(team.dev), owed(team.qa)) == ([], ["owed"])


def test_an_agent_that_acks_a_message_of_another_workspace_changes_nothing(team, fleet):
    stranger = fleet.world().agent("dev")
    message = team.post("private")
    routed(team.world)

    stranger.Ack(message_ids=[message.id])

    assert (owed(stranger), owed(team.dev)) == ([], ["private"])


@pytest.mark.parametrize(
    ("author", "text", "steered"),
    [
        ("admin", "@dev, a word", {"dev"}),
        ("admin", "not subscribed, @LEAD?", {"lead"}),
        ("admin", "@dev @dev and **@qa**.", {"dev", "qa"}),
        ("admin", "@agents", {"lead", "dev", "qa"}),
        ("dev", "@everyone", {"lead", "qa"}),
        ("admin", "@users @nobody @outsider @de @dev2 `@dev`", set()),
        ("dev", "@parent", {"lead"}),
        ("lead", "@parent", set()),
        ("lead", "@reports", {"dev", "qa"}),
        ("admin", "@parent @reports", set()),
    ],
)
def test_mentions_steer_participating_agents(team, author, text, steered):
    agents = {"lead": team.lead, "dev": team.dev, "qa": team.qa}
    agents["outsider"] = team.world.agent("outsider")

    getattr(team, author).post(team.channel, text)

    for name, agent in agents.items():
        is_delivered = name in {"dev", "qa"} - {author}
        assert owed(agent) == ([f"!{text}"] if name in steered else [text] * is_delivered)


def test_a_bare_name_prefers_the_authors_own_agent_and_never_guesses(world):
    one, two = world.user("one"), world.user("two")
    ones, twos = world.agent("bot", owner=one), world.agent("bot", owner=two)
    only = world.agent("only", owner=two)
    channel = one.CreateChannel(name="x", member_handles=[ones.ref, two.handle]).channel
    two.UpdateChannelMembers(
        channel_id=channel.id, add_member_handles=[twos.ref, only.ref, world.admin.handle]
    )

    one.post(channel, "@bot mine")
    one.post(channel, f"@{twos.ref} yours")
    one.post(channel, "@only the one")
    world.admin.post(channel, "@bot which?")

    assert owed(ones) == ["!@bot mine"]
    assert owed(twos) == [f"!@{twos.ref} yours"]
    assert owed(only) == ["!@only the one"]
