"""Private channels, and agents that are denied or only read."""

from contextlib import closing

import pytest

from tests.cli.conftest import compass
from tests.delivery.helpers import assert_nothing_before_marker, make_team, move, owed, routed
from tests.support.errors import refused
from tests.support.subscriber import Subscriber, payloads

__all__ = ["compass"]

ASK = {"ask": {"questions": [{"question_id": "q", "question": "Go?"}]}}


@pytest.fixture(params=["TREE", "EXPLICIT"])
def team(request, world):
    team = make_team(world)
    if request.param == "EXPLICIT":
        team.admin.ConvertChannel(channel_id=team.channel.id)
    team.set = lambda **fields: (
        team.admin.SetChannelAccess(channel=team.channel.id, **fields).access
    )
    return team


def sees(agent, channel):
    return channel.id in [each.id for each in agent.ListChannels().channels]


def spawn(spawner, handle):
    spawner.owner.SetSpawnAllowance(agent_handle=spawner.ref, allowance=10)
    made = spawner.SpawnAgent(handle=handle)
    return type(spawner)(spawner.world, made.secret, made.account, spawner.owner)


def test_a_group_of_denied_agents_is_a_mention_that_does_nothing(team):
    team.set(deny_handles=["dev", "qa"])

    assert team.lead.post(team.channel, "@agents").unresolved_mentions == ["agents"]


def test_a_denied_agent_gets_nothing_of_the_channel_by_any_call(team):
    qa, channel_id = team.qa, team.channel.id
    file = {"id": team.admin.WriteFile(data=b"x").file_id, "name": "log", "size": 1}
    blocks = [{"text": "quokka @qa"}, {"file": file}, ASK]
    message = team.admin.PostMessage(channel_id=channel_id, blocks=blocks).message
    team.admin.UpdatePinnedBoard(channel_id=channel_id, pin={"message_id": message.id})
    routed(team.world)

    team.set(deny_handles=["qa"])
    team.post("quokka @agents")

    assert owed(qa, include_pins=True) == []
    assert len(owed(team.dev)) == 2
    assert not sees(qa, team.channel)
    assert not qa.ListMessages(channel_id=channel_id).messages
    assert not qa.SearchMessages(query="quokka").messages
    assert not qa.ListAsks().messages
    for call, fields in (
        (qa.GetChannel, {"name": "build"}),
        (qa.GetChannelAccess, {"channel": channel_id}),
        (qa.GetMessage, {"message_id": message.id}),
        (qa.GetReceipts, {"message_id": message.id}),
        (qa.ReadFile, {"file_id": file["id"]}),
        (qa.ListTopics, {"channel_id": channel_id}),
        (qa.PostMessage, {"channel_id": channel_id, "blocks": [{"text": "hi"}]}),
        (qa.UpdateChannelMembers, {"channel_id": channel_id, "add_member_handles": ["qa"]}),
    ):
        with refused("NOT_FOUND"):
            call(**fields)
    members = team.admin.ListChannelMembers(channel_id=channel_id).members
    assert {each.account_id for each in members} == {team.admin.id, team.lead.id, team.dev.id}
    assert team.admin.GetChannel(channel_id=channel_id).channel.member_count == 3
    assert list(team.post("@qa").unresolved_mentions) == ["qa"]
    routed(team.world)

    team.set(clear_handles=["qa"])
    assert owed(qa) == ["!quokka @qa", "quokka @agents", "@qa"]


def test_mail_that_a_node_holds_is_withheld_until_the_rule_is_cleared(team, listen):
    stream = listen(team.qa)
    turn_id = stream.begin(team.qa)
    team.post("kept back")
    routed(team.world)

    team.set(deny_handles=["qa"])
    stream.end(team.qa, turn_id)

    assert_nothing_before_marker(stream, team.qa)
    team.set(clear_handles=["qa"])
    assert stream.texts(team.qa, 1) == ["kept back"]


def test_a_reader_is_delivered_to_and_changes_nothing(team):
    lead, channel_id = team.lead, team.channel.id
    draft = lead.post(team.channel, "draft", streaming=True)
    later = {"post": {"channel_id": channel_id, "blocks": [{"text": "later"}]}, "delay_ms": 1}

    team.set(read_handles=["lead"])

    asked = team.admin.PostMessage(channel_id=channel_id, blocks=[{"text": "news"}, ASK]).message
    assert owed(lead) == ["news"]
    for call, fields in (
        (lead.PostMessage, later["post"]),
        (lead.SchedulePost, later),
        (lead.UpdateMessage, {"message_id": draft.id, "blocks": [{"text": "new"}]}),
        (
            lead.RespondToAsk,
            {"ask_id": asked.blocks[1].ask.ask_id, "answers": [{"question_id": "q"}]},
        ),
        (lead.UpdatePinnedBoard, {"channel_id": channel_id, "pin": {"message_id": asked.id}}),
    ):
        with refused("NOT_FOUND"):
            call(**fields)
    team.dev.post(team.channel, "others still post")


def test_only_a_keeper_changes_a_channel_that_has_a_list(team):
    topic_id, here = team.post("hi").topic_id, {"channel_id": team.channel.id}
    team.set(private=True)

    for call, fields in (
        (team.lead.ReparentChannel, here | {"new_parent_agent_handle": "dev"}),
        (team.lead.SetChannelPolicy, here),
        (team.lead.UpdateChannel, here | {"name": "other"}),
        (team.lead.UpdateChannel, here | {"archived": True}),
        (team.lead.UpdateTopic, {"topic_id": topic_id, "name": "other"}),
        (team.lead.UpdateChannelMembers, here | {"unsubscribe_handles": ["dev"]}),
    ):
        with refused("NOT_FOUND", "access list"):
            call(**fields)
    with refused("PERMISSION_DENIED"):
        team.lead.SetChannelAccess(channel=team.channel.id, private=False)
    team.lead.UpdateChannelMembers(**here, subscribe_handles=["lead"])
    team.admin.UpdateTopic(topic_id=topic_id, name="other")


def test_nobody_gets_into_a_private_tree_channel(world):
    top = world.agent("top")
    anchor, outsider = world.agent("anchor", top), world.agent("outsider", top)
    insider = world.agent("insider", anchor)
    channel = world.tree_channel("secret", anchor)

    world.admin.SetChannelAccess(channel="secret", private=True)

    assert [sees(each, channel) for each in (top, outsider, insider)] == [False, False, True]
    for call, fields in (
        (outsider.ReparentAgent, {"agent_handle": "outsider", "new_parent_handle": "insider"}),
        (anchor.ReparentAgent, {"agent_handle": "outsider", "new_parent_handle": "anchor"}),
        (outsider.ReparentAgent, {"agent_handle": "insider"}),
        (outsider.CreateAgent, {"handle": "mole", "parent_handle": "anchor"}),
        (top.RetireAgent, {"agent_handle": "anchor"}),
    ):
        with refused("FAILED_PRECONDITION", "access list"):
            call(**fields)
    with refused("NOT_FOUND", "access list"):
        anchor.ConvertChannel(channel_id=channel.id)
    assert sees(spawn(insider, "helper"), channel)

    world.admin.RetireAgent(agent_handle="anchor")
    assert [sees(each, channel) for each in (top, outsider, insider)] == [False, False, True]


def test_a_rule_binds_the_subtree_and_the_spawned_wherever_they_go(world):
    team = make_team(world)
    under, spawned = world.agent("under", team.qa), spawn(team.dev, "spawned")
    kid = world.agent("kid", team.dev)
    team.admin.SetChannelAccess(channel="build", deny_handles=["qa"], subtree=True)
    team.admin.SetChannelAccess(channel="build", deny_handles=["dev"])

    with refused("FAILED_PRECONDITION"):
        under.ReparentAgent(agent_handle="under", new_parent_handle="lead")
    spawned.ReparentAgent(agent_handle="spawned", new_parent_handle="lead")
    assert [sees(each, team.channel) for each in (under, spawned, kid)] == [False, False, True]

    for handle in "qa", "dev":
        team.lead.RetireAgent(agent_handle=handle)
    assert [sees(each, team.channel) for each in (under, spawned, kid)] == [False, False, True]
    move(kid, under)
    assert not sees(kid, team.channel)


def test_a_denied_worker_gets_no_job_and_makes_no_request(world):
    dev = world.agent("dev")
    queue = world.admin.CreateChannel(name="jobs", queue=True, member_handles=["dev"]).channel
    world.admin.UpdateChannelMembers(channel_id=queue.id, subscribe_handles=["dev"])
    world.admin.SetChannelAccess(channel="jobs", deny_handles=["dev"])
    world.admin.post(queue, "job")

    assert owed(dev) == []
    with refused("NOT_FOUND"):
        dev.PostRequest(channel_id=queue.id, blocks=[{"text": "do"}], timeout_ms=1_000)
    with refused("INVALID_ARGUMENT", "answer"):
        world.admin.SetChannelAccess(channel="jobs", read_handles=["dev"])
    with refused("FAILED_PRECONDITION", "Clear that rule"):
        world.admin.UpdateChannelMembers(channel_id=queue.id, subscribe_handles=["dev"])


def test_an_admin_sets_the_list_of_a_channel_that_they_do_not_see(world, compass):
    ana, bob = world.user(), world.user()
    lead = world.agent("lead", owner=ana)
    qa = world.agent("qa", lead)
    channel = world.tree_channel("team", lead)
    shared = ana.CreateChannel(name="shared", member_handles=[bob.ref]).channel

    said = compass("channel", "access", f"@{lead.ref}/team", "--deny", qa.ref, "--subtree")

    assert said.split() == f"#team is not private. AGENT RULE SUBTREE {qa.ref} deny yes".split()
    assert not sees(qa, channel)
    with refused("NOT_FOUND", "may set its access"):
        bob.SetChannelAccess(channel=shared.id, private=True)
    assert "is private" in compass("channel", "access", "shared", "--private", key=ana.key)
    assert "no rules" in compass("channel", "access", "#team", "--clear", "@qa", key=ana.key)


def test_a_page_of_channels_is_full_although_some_are_hidden(world):
    lead, outsider = world.agent("lead"), world.agent("outsider")
    for number in range(6):
        channel = world.tree_channel(f"c{number}", lead)
        world.admin.SetChannelAccess(channel=channel.id, private=number < 4)

    page = outsider.ListChannels(page_size=3)

    assert [each.name for each in page.channels] == ["outsider", "c4", "c5"]
    assert not page.next_page_token


def test_a_channel_is_renamed_and_archived(team, compass):
    team.post("owed")
    team.admin.CreateChannel(name="Taken", parent_agent_handle="lead")

    assert "already" in compass.invoke("channel", "rename", "build", "taken").stderr
    assert compass("channel", "rename", "build", "#ship") == "Renamed #build to #ship.\n"
    compass("channel", "archive", "ship")

    assert not sees(team.dev, team.channel)
    assert "@lead/ship" in compass("channel", "list", "--archived")
    assert owed(team.dev) == ["owed"]
    assert "owed" in compass("history", "ship")
    with refused("NOT_FOUND", "archived"):
        team.post("more")
    with refused("INVALID_ARGUMENT", "home"):
        team.admin.UpdateChannel(channel_id=team.dev.home_channel_id, archived=True)
    compass("channel", "archive", "ship", "--undo")
    team.post("more")
    assert sees(team.dev, team.channel)


def test_clearing_a_readers_rule_undoes_its_adding_and_a_person_may_leave(world, compass):
    ana = world.user()
    member, guest = world.agent("member"), world.agent("guest")
    channel = world.channel("secret", [member, ana])
    compass("channel", "access", "secret", "--private", "--read", "member,guest")
    assert sees(guest, channel)

    compass("channel", "access", "secret", "--clear", "member,guest")
    ana.UpdateChannelMembers(channel_id=channel.id, remove_member_handles=[ana.ref])

    assert [sees(each, channel) for each in (member, guest, ana)] == [True, False, False]


def test_explain_names_the_access_list(team, compass):
    team.post("withheld")
    routed(team.world)
    team.set(deny_handles=["qa"])

    assert "access list, and will get this one if" in compass("explain", "build", "qa")


def test_events_tell_a_denied_agent_only_that_the_channel_has_gone(team):
    with closing(Subscriber(team.qa)) as watching:
        team.set(deny_handles=["qa"])
        team.post("quokka")
        team.admin.UpdateChannel(channel_id=team.channel.id, name="quokka")

        frames = watching.drained(team.admin)

    assert "quokka" not in str(frames)
    (gone,) = payloads(frames, "channel_changed")
    assert (gone.channel.id, list(gone.removed_account_ids)) == (team.channel.id, [team.qa.id])
