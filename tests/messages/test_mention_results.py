"""What the sender learns of its mentions, and whom an edit steers."""

import pytest

from compass.v1 import oversight_pb2
from tests.delivery.helpers import assert_nothing_before_marker, owed, routed
from tests.support.errors import refused


def edit(author, message, text, **fields):
    return author.UpdateMessage(message_id=message.id, blocks=[{"text": text}], **fields).message


def take(agent):
    got = owed(agent)
    agent.Ack(message_ids=[each.message.id for each in agent.fetch().deliveries])
    return got


def test_a_wide_sign_steers_too(team):
    team.admin.post(team.room, "\uff20worker 检查")

    assert owed(team.worker) == ["!\uff20worker 检查"]


def test_a_post_returns_the_mentions_that_do_nothing(world, team):
    stranger = world.agent("hidden", owner=world.user())
    good = f"@worker @{team.worker.ref} @reports @agents @lead @users @{team.admin.handle}"
    bad = ["chief", "hidden", "parent", "wroker", stranger.owner.handle, stranger.ref]

    posted = team.lead.post(team.room, f"{good} `@code` @{' @'.join(bad)}")

    assert posted.unresolved_mentions == sorted(bad)
    assert team.worker.post(team.room, "@parent @reports").unresolved_mentions == ["reports"]
    assert not team.lead.GetMessage(message_id=posted.id).message.unresolved_mentions


def test_what_the_sender_is_told_agrees_with_routing_among_namesakes(world):
    ana, bob = world.user(), world.user()
    twins = [world.agent("twin", owner=each) for each in (ana, bob)]
    only, shadowed = world.agent("only", owner=ana), world.agent("mine", owner=ana)
    world.agent("mine")
    channel = world.channel("hall", [ana, bob])
    for each in *twins, only, shadowed:
        each.owner.UpdateChannelMembers(channel_id=channel.id, add_member_handles=[each.ref])

    posted = world.admin.post(channel, f"@twin @{twins[0].ref} @only @mine @agents")
    routed(world)

    assert posted.unresolved_mentions == ["mine", "twin"]
    assert world.admin.GetReceipts(message_id=posted.id).unresolved_mentions == ["mine", "twin"]
    assert world.admin.post(world.channel("empty"), "@agents").unresolved_mentions == ["agents"]


def test_a_mention_that_is_only_in_a_question_is_reported(team):
    blocks = [
        {"text": "@lead"},
        {
            "ask": {
                "questions": [
                    {"question_id": "q", "question": f"@lead @worker @{team.admin.handle}?"}
                ]
            }
        },
    ]

    posted = team.admin.PostMessage(channel_id=team.room.id, blocks=blocks).message

    assert (posted.unresolved_mentions, owed(team.worker)) == (["worker"], [])


def test_a_streaming_post_is_judged_when_it_is_finished(team):
    draft = team.lead.post(team.room, "@wor", streaming=True)

    assert not draft.unresolved_mentions
    assert edit(team.lead, draft, "@worker @wroker", final=True).unresolved_mentions == ["wroker"]
    assert owed(team.worker) == ["!@worker @wroker"]


def test_an_edit_steers_whom_it_adds_once_and_tells_nobody_else(world, listen):
    scout, first, reader = (world.agent(each) for each in ("scout", "first", "reader"))
    channel = world.channel("hall", [first], subscribe=[scout, reader])
    message = world.admin.post(channel, "@first @scuot look")
    stream = listen(reader)
    assert (take(scout), take(first)) == (["@first @scuot look"], ["!@first @scuot look"])
    stream.ack(reader, [each.id for each in stream.take(reader, 1)])

    edit(world.admin, message, "@first @scout look")

    assert owed(scout) == ["!@first @scout look"]
    (steer,) = scout.fetch().deliveries
    assert (steer.message.edited_message_id, steer.message.topic_id) == (
        message.id,
        message.topic_id,
    )
    (why,) = world.admin.GetReceipts(message_id=message.id, agent_handle="scout").receipts
    assert why.state == oversight_pb2.RECEIPT_STATE_OFFERED
    receipts = world.admin.GetReceipts(message_id=message.id)
    assert (len(receipts.receipts), receipts.unresolved_mentions) == (3, [])
    assert why in receipts.receipts
    (shown,) = world.admin.ListResolvedMentions(message_ids=[message.id]).messages
    assert shown.names == ["first", "scout"]
    take(scout)

    for text in "look", "@scout look again", f"@{scout.ref} @first look":
        edit(world.admin, message, text)

    assert (owed(scout), owed(first)) == ([], [])
    assert_nothing_before_marker(stream, reader)
    assert owed(reader) == []
    for topic_id in "", message.topic_id:
        history = world.admin.ListMessages(channel_id=channel.id, topic_id=topic_id).messages
        assert [each.id for each in history] == [message.id]
    assert len(world.admin.SearchMessages(query="look").messages) == 1
    with refused("NOT_FOUND"):
        edit(world.admin, steer.message, "@reader")


def test_an_edit_that_races_routing_steers_once(team):
    for n in range(10):
        edit(team.admin, team.admin.post(team.room, "look"), f"@worker {n}")

    assert owed(team.worker) == [f"!@worker {n}" for n in range(10)]


@pytest.mark.slow
def test_an_edit_neither_repeats_a_steer_of_a_large_group_nor_extends_it(world):
    agents = [world.agent(f"a{n}") for n in range(34)]
    channel = world.channel("crowd", agents)
    message = world.admin.post(channel, "@agents go")
    assert take(agents[0]) == ["!@agents go"]
    late, named = world.agent("late"), world.agent("named")
    world.admin.UpdateChannelMembers(channel_id=channel.id, add_member_handles=["late", "named"])

    edit(world.admin, message, "@agents @a0 @named go")

    assert (owed(agents[0]), owed(late), owed(named)) == ([], [], ["!@agents @a0 @named go"])


def test_an_edit_is_no_way_to_steer_where_one_may_not_post(world):
    ana, scout = world.user(), world.agent("scout")
    channel = world.channel("news", [ana, scout])
    message = ana.post(channel, "hello")
    world.admin.SetChannelPolicy(
        channel_id=channel.id, post_policy=1, owner_handle=world.admin.handle
    )

    edit(ana, message, "@scout hello")

    assert owed(scout) == []


@pytest.mark.parametrize(
    ("text", "steered", "unresolved"),
    [
        ("@inside", ["inside"], []),
        ("@outside", [], ["outside"]),
        ("@shadowed", [], ["shadowed"]),
        ("@guest", ["guest"], []),
        ("@inside @outside", ["inside"], ["outside"]),
        ("@inside @guest", ["guest", "inside"], []),
    ],
)
def test_a_name_means_the_same_whatever_else_is_mentioned(world, text, steered, unresolved):
    ana = world.user()
    theirs = [world.agent(each, owner=ana) for each in ("guest", "shadowed")]
    inside, *outsiders = map(world.agent, ("inside", "outside", "shadowed"))
    channel = world.channel("hall", [ana, inside])
    ana.UpdateChannelMembers(channel_id=channel.id, add_member_handles=[a.ref for a in theirs])

    posted = world.admin.post(channel, text)

    assert posted.unresolved_mentions == unresolved
    assert [each.handle for each in (*theirs, inside, *outsiders) if owed(each)] == steered


def test_a_repeated_answer_is_told_of_the_mentions_that_were_stored(world, team):
    question = team.admin.post(team.room, "@worker well?")
    routed(world)
    finishing = {"reply_to_message_id": question.id, "finish": True}

    team.worker.post(team.room, "done, @laed", **finishing)
    repeat = team.worker.post(team.room, "done, @lead and @nobody", **finishing)

    assert repeat.unresolved_mentions == ["laed"]


def test_a_post_that_waits_is_told_at_once(team):
    post = {"channel_id": team.room.id, "blocks": [{"text": "@worker @wroker"}]}

    scheduled = team.lead.SchedulePost(post=post, delay_ms=3_600_000).scheduled

    assert scheduled.message.unresolved_mentions == ["wroker"]
