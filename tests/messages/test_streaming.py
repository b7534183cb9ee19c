from contextlib import closing
from functools import partial

import pytest

from tests.delivery.helpers import make_team, owed
from tests.support.comms import MADE_UP_ID, race, refusal, refusals, sql
from tests.support.errors import refused
from tests.support.subscriber import Subscriber, payloads
from tests.support.waiting import wait_until


@pytest.fixture
def team(world):
    return make_team(world)


def update(actor, message, text, **fields):
    return actor.UpdateMessage(message_id=message.id, blocks=[{"text": text}], **fields).message


def test_a_streaming_post_is_readable_at_once_and_routed_once_when_final(team):
    draft = team.lead.post(team.channel, "@qa a", streaming=True)
    assert draft.streaming
    longer = update(team.lead, draft, "@qa a b")
    assert longer.streaming
    assert team.dev.ListMessages(channel_id=team.channel.id).messages == [longer]
    assert owed(team.dev) == []

    outcomes = race(*[partial(update, team.lead, draft, "@dev done", final=True)] * 4)

    assert refusals(outcomes) == ["FAILED_PRECONDITION"] * 3
    assert (owed(team.dev), owed(team.qa)) == (["!@dev done"], ["@dev done"])
    assert not team.dev.fetch().deliveries[0].message.streaming


def test_final_without_blocks_keeps_the_content(team):
    draft = team.lead.post(team.channel, "all", streaming=True)
    with refused("INVALID_ARGUMENT"):
        team.lead.UpdateMessage(message_id=draft.id)
    assert not team.lead.UpdateMessage(message_id=draft.id, final=True).message.streaming
    assert owed(team.dev) == ["all"]


def test_the_end_of_a_turn_releases_the_post(team):
    turn_id = team.lead.BeginTurn().turn_id
    draft = team.lead.post(team.channel, "half", streaming=True)
    team.lead.EndTurn(turn_id=turn_id)

    assert owed(team.dev) == ["half"]
    assert not team.dev.fetch().deliveries[0].message.interrupted
    with refused("FAILED_PRECONDITION", "correction"):
        update(team.lead, draft, "whole")


def test_the_sweeper_releases_only_posts_that_went_quiet(fleet, world, team):
    _, busy = (team.lead.post(team.channel, text, streaming=True) for text in ("quiet", "busy"))
    age = "UPDATE streaming_posts SET updated_at = updated_at - interval '3 minutes'"
    sql(fleet, world, age)
    update(team.lead, busy, "still busy")
    sql(fleet, world, age)

    assert wait_until(lambda: owed(team.dev)) == ["quiet"]
    assert team.dev.fetch().deliveries[0].message.interrupted


@pytest.mark.parametrize("ending", ["fails", "lapses", "restarts"])
@pytest.mark.slow
def test_the_post_of_a_turn_that_goes_wrong_stays_in_history_and_goes_to_nobody(
    fleet, world, team, listen, ending
):
    earlier = team.lead.post(team.channel, "begun before", streaming=True)
    turn_id = team.lead.BeginTurn().turn_id
    draft = team.lead.post(team.channel, "@dev half a w", streaming=True, client_request_id="re")
    sql(fleet, world, "UPDATE streaming_posts SET updated_at = '2000-01-01'")
    assert wait_until(lambda: owed(team.dev)) == ["begun before"]

    if ending == "fails":
        team.lead.EndTurn(turn_id=turn_id, failed=True)
    elif ending == "lapses":
        sql(fleet, world, "UPDATE turns SET expires_at = now()")
    else:
        listen(team.lead)

    wait_until(lambda: team.dev.GetMessage(message_id=draft.id).message.interrupted)
    stored, _ = team.dev.ListMessages(channel_id=team.channel.id).messages
    assert (stored.blocks[0].text, stored.streaming) == ("@dev half a w", False)
    team.dev.Ack(message_ids=[earlier.id])
    assert owed(team.dev) == []
    (receipt,) = team.admin.GetReceipts(message_id=draft.id, agent_handle="dev").receipts
    assert "will not get it" in receipt.explanation
    with refused("FAILED_PRECONDITION"):
        update(team.lead, draft, "whole", final=True)

    again = team.lead.post(team.channel, "@dev half a w", streaming=True, client_request_id="re")
    update(team.lead, again, "whole", final=True)
    assert owed(team.dev) == ["whole"]


def test_a_persons_edit_is_an_event_and_delivers_nothing(team):
    message = team.post("teh plan")
    assert owed(team.dev) == ["teh plan"]
    team.dev.Ack(message_ids=[message.id])

    with closing(Subscriber(team.dev)) as events:
        edited = update(team.admin, message, "the scheme", final=True)
        (event,) = payloads(events.drained(team.admin), "message_updated")

    assert event.message == edited
    assert owed(team.dev) == []
    assert team.dev.SearchMessages(query="scheme").messages == [edited]
    assert team.dev.SearchMessages(query="plan").messages == []


def test_the_message_of_another_looks_like_none(team):
    draft = team.lead.post(team.channel, "mine", streaming=True)
    for actor in team.dev, team.admin:
        real = refusal(actor.UpdateMessage, message_id=draft.id, final=True)
        assert real == refusal(actor.UpdateMessage, message_id=MADE_UP_ID, final=True)
        assert real[0] == "NOT_FOUND"
