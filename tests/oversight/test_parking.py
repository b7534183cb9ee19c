from compass.v1 import oversight_pb2 as pb
from tests.delivery.helpers import owed, query, routed
from tests.oversight.test_loops import notices
from tests.support.errors import refused
from tests.support.waiting import wait_until


def fail(agent, *messages):
    turn_id = agent.BeginTurn(message_ids=[each.id for each in messages]).turn_id
    agent.EndTurn(turn_id=turn_id, failed=True)


def attempts(world):
    return [row[0] for row in query(world, "SELECT attempts FROM retries ORDER BY position")]


def test_the_fifth_failure_alone_parks_a_message_for_that_agent_and_the_rest_flows(team):
    poison, good = team.post("poison"), team.post("good")
    routed(team.world)
    fail(team.dev, poison, good)
    for _ in range(4):
        fail(team.dev, poison)
    assert (attempts(team.world), list(team.admin.ListParked().messages)) == ([4, 0], [])

    fail(team.dev, poison)

    assert (owed(team.dev), owed(team.qa)) == (["good"], ["poison", "good"])
    (parked,) = team.admin.ListParked(agent_handle="dev").messages
    assert (parked.preview, parked.attempts, parked.rejected) == ("poison", 5, False)
    assert list(team.world.user().ListParked().messages) == []


def test_a_rejected_message_is_parked_until_its_owner_retries_or_discards_it(team, listen):
    stream = listen(team.dev, max_messages=2)
    ids = [team.post(text).id for text in ("one", "@dev two", "three")]
    stream.take(team.dev, 3)

    team.dev.Reject(message_ids=ids[:2], reason="not mine")
    team.post("four")

    assert stream.texts(team.dev, 1) == ["four"]
    first = team.admin.ListParked(page_size=1)
    second = team.admin.ListParked(page_token=first.next_page_token)
    parked = [*first.messages, *second.messages]
    assert [(each.message_id, each.reason) for each in parked] == [
        (id, "not mine") for id in ids[:2]
    ]
    stream.ack(team.dev, [each.message.id for each in team.dev.fetch().deliveries])
    with refused("NOT_FOUND", "nothing was changed"):
        team.admin.DiscardParked(agent_handle="dev", message_ids=ids)

    team.admin.DiscardParked(agent_handle="dev", message_ids=ids[:1])
    team.admin.RetryParked(agent_handle="dev", message_ids=ids[1:2])

    assert stream.batch(team.dev) == ([(ids[1], "@dev two", True, True)], 0, True)
    assert team.dev.PeekInbox().parked == 0
    (receipt,) = team.admin.GetReceipts(message_id=ids[0], agent_handle="dev").receipts
    assert receipt.state == pb.RECEIPT_STATE_DISCARDED


def test_a_lapse_spends_an_attempt_unless_the_servers_were_down_and_managers_hear_once(team):
    message = team.post("@lead @dev @qa work")
    routed(team.world)
    for agent in team.lead, team.dev, team.qa:
        agent.BeginTurn(message_ids=[message.id])

    query(
        team.world,
        """
        UPDATE turns SET expires_at = now(),
            began_at = CASE WHEN agent_id = :since_before_any_node THEN '2000-01-01' ELSE now() END
        """,
        since_before_any_node=team.qa.id,
    )

    (for_lead,) = wait_until(lambda: notices(team.lead), timeout=20)
    assert "`dev`, `qa`" in for_lead
    (for_owner,) = set(notices(team.admin)) - {for_lead}
    assert ": `lead`." in for_owner
    spent = query(team.world, "SELECT agent_id, attempts FROM retries")
    assert dict(spent) == {team.lead.id: 1, team.dev.id: 1, team.qa.id: 0}
    assert len(team.admin.PeekInbox(agent_handle="lead").deliveries) == 2
