from compass.v1 import delivery_pb2
from compass.v1 import oversight_pb2 as pb
from tests.delivery.helpers import labels, move, query, routed, subscribe
from tests.support.errors import refused


def states(viewer, message, **request):
    return {
        each.agent_handle: pb.ReceiptState.Name(each.state).removeprefix("RECEIPT_STATE_")
        for each in viewer.GetReceipts(message_id=message.id, **request).receipts
    }


def why(team, message, handle):
    (receipt,) = team.admin.GetReceipts(message_id=message.id, agent_handle=handle).receipts
    return receipt.explanation


def test_a_receipt_follows_a_message_from_post_to_ack(team):
    message = team.admin.post(team.channel, "draft", streaming=True)
    assert states(team.lead, message) == {"dev": "WAITING_TO_ROUTE", "qa": "WAITING_TO_ROUTE"}
    turn_id = team.qa.BeginTurn().turn_id
    query(team.world, "UPDATE turns SET began_at = now() - interval '4 minutes'")
    blocks = [{"text": "@lead @nobody @users"}]
    team.admin.UpdateMessage(message_id=message.id, blocks=blocks, final=True)
    routed(team.world)

    response = team.lead.GetReceipts(message_id=message.id)
    assert list(response.unresolved_mentions) == ["nobody", "users"]
    steered = [
        e.agent_handle for e in response.receipts if e.kind == delivery_pb2.DELIVERY_KIND_STEER
    ]
    assert steered == ["lead"]
    assert states(team.lead, message) == {
        "lead": "OFFLINE",
        "dev": "OFFLINE",
        "qa": "KEPT_UNTIL_TURN_END",
    }
    assert "busy for 4 min" in why(team, message, "qa")

    team.qa.EndTurn(turn_id=turn_id)
    team.qa.Reject(message_ids=[message.id])
    team.dev.fetch()
    team.lead.Ack(message_ids=[message.id])
    assert states(team.lead, message) == {"lead": "ACKED", "dev": "OFFERED", "qa": "PARKED"}
    (acked,) = team.lead.GetReceipts(message_id=message.id, agent_handle="lead").receipts
    assert acked.kind == delivery_pb2.DELIVERY_KIND_STEER

    team.admin.SetAgentPaused(agent_handle="dev", paused=True)
    token = team.lead.GetReceipts(message_id=message.id, page_size=1).next_page_token
    assert states(team.lead, message, page_token=token) == {"dev": "PAUSED", "qa": "PARKED"}


def test_an_explanation_says_why_an_agent_is_not_sent_a_message(team):
    late = team.world.agent("late", team.lead)
    message = team.dev.post(team.channel, "hello")
    routed(team.world)
    subscribe(team, late)
    move(team.qa, None)

    assert "wrote it" in why(team, message, "dev")
    assert "not subscribed" in why(team, message, "lead")
    assert "subscribed after" in why(team, message, "late")
    assert "not a participant" in why(team, message, "qa")
    assert states(team.admin, message) == {}
    with refused("NOT_FOUND"):
        team.qa.GetReceipts(message_id=message.id)


def test_the_beginning_of_an_id_counts_only_messages_that_the_caller_may_read(team):
    shared, private = team.post("shared"), team.admin.post(team.qa.home_channel_id, "private")
    twin = private.id[:-1] + ("0" if private.id[-1] != "0" else "1")
    query(
        team.world,
        """INSERT INTO messages (id, channel_id, topic_id, author_id, body)
           SELECT :twin, channel_id, topic_id, author_id, body FROM messages WHERE id = :id""",
        twin=twin,
        id=shared.id,
    )

    assert team.dev.GetReceipts(message_id=twin[:-1]).message_id == twin
    with refused("INVALID_ARGUMENT"):
        team.admin.GetReceipts(message_id=twin[:-1])
    for viewer, typed in (team.world.user(), twin[:-1]), (team.dev, "not an id at all"):
        with refused("NOT_FOUND"):
            viewer.GetReceipts(message_id=typed)


def test_a_peek_shows_what_is_kept_back_and_leaves_no_trace(team):
    team.dev.BeginTurn()
    for text in "one", "two", "@dev three":
        team.post(text)
    routed(team.world)

    peeked = team.admin.PeekInbox(agent_handle="dev", max_messages=2)

    assert (labels(peeked), peeked.remaining) == (["!@dev three", "one"], 1)
    assert peeked.turn_began_at_unix_ms > 0
    assert [each.redelivered for each in team.dev.fetch().deliveries] == [False]
    for viewer in team.qa, team.world.user():
        with refused("NOT_FOUND"):
            viewer.PeekInbox(agent_handle=team.dev.ref)


def test_resolved_mentions_are_those_that_steered_somebody(team):
    def names(viewer):
        found = viewer.ListResolvedMentions(message_ids=[message.id]).messages
        return [list(each.names) for each in found]

    dev = f"{team.admin.handle}/dev"
    message = team.admin.post(team.channel, f"@Lead @nobody @{dev} @agents @users")
    routed(team.world)
    resolved = [sorted(["agents", dev, "lead"])]
    assert names(team.qa) == resolved
    assert names(team.world.user()) == []

    # As the first release stored it.
    query(team.world, "UPDATE mentions SET resolved = NULL")
    assert names(team.qa) == resolved

    team.admin.UpdateMessage(message_id=message.id, blocks=[{"text": "@nobody"}])
    assert names(team.qa) == [[]]
